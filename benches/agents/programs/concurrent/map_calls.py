from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)
ada, bo = pool.map(get_user, ["ada", "bo"])
names = ada["reports"] + bo["reports"]
people = list(pool.map(get_user, names))

emails = ", ".join(map(lambda person: person["email"], people))
cities = sorted(set(person["city"] for person in people))
print("Invite:", emails)
print("Joining from:", ", ".join(cities))
