# waves: 3
for summary in list_issues(page=1):
    if summary["state"] != "open":
        continue
    issue = get_issue(summary["id"])
    if issue["priority"] == "low":
        continue
    owner = get_user(issue["assignee"])
    print(f"#{issue['id']} [{issue['priority']}] {issue['title']} -> {owner['email']}")
