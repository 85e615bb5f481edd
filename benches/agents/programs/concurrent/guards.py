from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)


def describe(summary):
    issue = get_issue(summary["id"])
    if issue["priority"] == "low":
        return None
    owner = get_user(issue["assignee"])
    return f"#{issue['id']} [{issue['priority']}] {issue['title']} -> {owner['email']}"


still_open = [summary for summary in list_issues(page=1) if summary["state"] == "open"]
for line in filter(None, pool.map(describe, still_open)):
    print(line)
