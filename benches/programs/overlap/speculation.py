user = work("ada", 100)
if user["n"] > 2:
    offer = work("premium", 100)
else:
    offer = work("basic", 100)
print(offer)
