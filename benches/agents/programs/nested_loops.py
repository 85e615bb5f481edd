# waves: 1
skus = ["SKU-120", "SKU-245", "SKU-388", "SKU-901"]
warehouses = ["berlin", "dallas", "osaka"]

low = []
for sku in skus:
    total = 0
    for warehouse in warehouses:
        available = get_stock(sku, warehouse=warehouse)["available"]
        total += available
        if available < 5:
            low.append((sku, warehouse, available))
    print(f"{sku}: {total} units")

for sku, warehouse, available in low:
    print(f"Restock {sku} in {warehouse} ({available} left)")
