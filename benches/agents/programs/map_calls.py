# waves: 2
names = get_user("ada")["reports"] + get_user("bo")["reports"]
people = list(map(get_user, names))

emails = ", ".join(map(lambda person: person["email"], people))
cities = sorted(set(person["city"] for person in people))
print("Invite:", emails)
print("Joining from:", ", ".join(cities))
