cheap = []
for item in ["tea", "rice", "lentils", "oil", "tomatoes", "salt", "flour", "chocolate"]:
    if shop.price(item)["cents"] < 250:
        cheap.append(item)

print(shop.place_order(cheap))
