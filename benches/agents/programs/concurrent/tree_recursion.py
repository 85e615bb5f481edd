from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)


def load(name):
    person = get_user(name)
    return person, [pool.submit(load, report) for report in person["reports"]]


def walk(node, depth=0):
    person, reports = node
    print("  " * depth + f"{person['name']} ({person['team']})")
    headcount = 1
    for report in reports:
        headcount += walk(report.result(), depth + 1)
    return headcount


print("Headcount:", walk(load("ada")))
