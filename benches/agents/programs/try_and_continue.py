# waves: 1
attendees = ["ada", "zed", "fay", "gus", "quinn", "ivy", "jo", "una", "max"]

found, missing = [], []
for name in attendees:
    try:
        user = get_user(name)
    except ToolError:
        missing.append(name)
        continue
    found.append(user["email"])

print("Found:", ", ".join(found))
print("Not in the directory:", ", ".join(missing))
