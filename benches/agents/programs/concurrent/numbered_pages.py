from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)
issues = []
page = 1
while True:
    batches = list(pool.map(list_issues, range(page, page + 4)))
    for batch in batches:
        issues.extend(batch)
    if not all(batches):
        break
    page += 4

still_open = [issue for issue in issues if issue["state"] == "open"]
print(f"{len(still_open)} of {len(issues)} issues are open")
