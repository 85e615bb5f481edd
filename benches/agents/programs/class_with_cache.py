# waves: 2
class Workload:
    def __init__(self):
        self.users = {}
        self.rows = []

    def user(self, name):
        if name not in self.users:
            self.users[name] = get_user(name)
        return self.users[name]

    def add(self, issue_id):
        issue = get_issue(issue_id)
        owner = self.user(issue["assignee"])
        self.rows.append((owner["team"], owner["email"], issue["title"]))

    def render(self):
        return "\n".join(" | ".join(row) for row in sorted(self.rows))


report = Workload()
for issue_id in range(110, 118):
    report.add(issue_id)
print(report.render())
