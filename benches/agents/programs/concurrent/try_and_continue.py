from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)
attendees = ["ada", "zed", "fay", "gus", "quinn", "ivy", "jo", "una", "max"]

found, missing = [], []
for name, pending in [(name, pool.submit(get_user, name)) for name in attendees]:
    try:
        user = pending.result()
    except ToolError:
        missing.append(name)
        continue
    found.append(user["email"])

print("Found:", ", ".join(found))
print("Not in the directory:", ", ".join(missing))
