from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)
results = search_products("standing desk")
rated = [r for r in results if r["rating"] >= 3.0]
stock = pool.map(get_stock, [r["sku"] for r in rated])
in_stock = [r for r, s in zip(rated, stock) if s["available"] > 0]

print(f"{len(in_stock)} of {len(results)} results are well rated and in stock")
if not in_stock:
    print("Nothing to recommend")
for r in in_stock:
    print(f"- {r['sku']} ({r['rating']} stars)")
