# waves: 2
issues = []
page = 1
while True:
    batch = list_issues(page=page)
    if not batch:
        break
    issues.extend(batch)
    page += 1

still_open = [issue for issue in issues if issue["state"] == "open"]
print(f"{len(still_open)} of {len(issues)} issues are open")
