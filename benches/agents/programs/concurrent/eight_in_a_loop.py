from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)
skus = ["SKU-101", "SKU-214", "SKU-230", "SKU-377", "SKU-415", "SKU-562", "SKU-608", "SKU-793"]

total = 0
for sku, product in zip(skus, pool.map(get_product, skus)):
    print(f"{sku}: {product['name']} ${product['price']:.2f}")
    total += product["price"]
print(f"Total: ${total:.2f}")
