# waves: 2
candidates = []
for query in ["usb-c dock", "thunderbolt dock", "laptop hub"]:
    candidates += search_products(query)

candidates.sort(key=lambda c: c["rating"], reverse=True)
for rank, candidate in enumerate(candidates[:4], start=1):
    product = get_product(candidate["sku"])
    stock = get_stock(candidate["sku"])
    note = "in stock" if stock["available"] else "sold out"
    print(f"{rank}. {product['name']}, {candidate['rating']} stars, ${product['price']:.2f}, {note}")
