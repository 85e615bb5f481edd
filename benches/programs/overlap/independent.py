a = work("a", 100)
b = work("bb", 200)
c = a["n"] + b["n"]
d = work("ddd", 200)
print(c + d["n"])
