from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)
candidates = []
for results in pool.map(search_products, ["usb-c dock", "thunderbolt dock", "laptop hub"]):
    candidates += results

candidates.sort(key=lambda c: c["rating"], reverse=True)
skus = [candidate["sku"] for candidate in candidates[:4]]
details = zip(candidates, pool.map(get_product, skus), pool.map(get_stock, skus))
for rank, (candidate, product, stock) in enumerate(details, start=1):
    note = "in stock" if stock["available"] else "sold out"
    print(f"{rank}. {product['name']}, {candidate['rating']} stars, ${product['price']:.2f}, {note}")
