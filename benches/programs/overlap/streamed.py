a = work("a", 100)
b = work(a["name"] + "b", 100)
c = work("c", 100)
total = a["n"] + b["n"] + c["n"]
print(total)
