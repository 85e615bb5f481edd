from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)
skus = ["SKU-120", "SKU-245", "SKU-388", "SKU-901"]
warehouses = ["berlin", "dallas", "osaka"]

stock = {(s, w): pool.submit(get_stock, s, warehouse=w) for s in skus for w in warehouses}
low = []
for sku in skus:
    total = 0
    for warehouse in warehouses:
        available = stock[sku, warehouse].result()["available"]
        total += available
        if available < 5:
            low.append((sku, warehouse, available))
    print(f"{sku}: {total} units")

for sku, warehouse, available in low:
    print(f"Restock {sku} in {warehouse} ({available} left)")
