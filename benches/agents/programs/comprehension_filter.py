# waves: 2
results = search_products("standing desk")
in_stock = [r for r in results if r["rating"] >= 3.0 and get_stock(r["sku"])["available"] > 0]

print(f"{len(in_stock)} of {len(results)} results are well rated and in stock")
if not in_stock:
    print("Nothing to recommend")
for r in in_stock:
    print(f"- {r['sku']} ({r['rating']} stars)")
