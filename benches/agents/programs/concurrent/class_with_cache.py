from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)


class Workload:
    def __init__(self):
        self.users = {}
        self.rows = []

    def add_all(self, issue_ids):
        issues = list(pool.map(get_issue, issue_ids))
        names = list({issue["assignee"] for issue in issues} - self.users.keys())
        self.users.update(zip(names, pool.map(get_user, names)))
        for issue in issues:
            owner = self.users[issue["assignee"]]
            self.rows.append((owner["team"], owner["email"], issue["title"]))

    def render(self):
        return "\n".join(" | ".join(row) for row in sorted(self.rows))


report = Workload()
report.add_all(range(110, 118))
print(report.render())
