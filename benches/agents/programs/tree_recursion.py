# waves: 4
def walk(name, depth=0):
    person = get_user(name)
    print("  " * depth + f"{person['name']} ({person['team']})")
    headcount = 1
    for report in person["reports"]:
        headcount += walk(report, depth + 1)
    return headcount


print("Headcount:", walk("ada"))
