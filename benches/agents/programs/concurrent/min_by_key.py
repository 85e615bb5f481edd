from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)
CARRIERS = ["dhl", "ups", "fedex", "dpd", "gls"]
COST_PER_DAY = 1.5

order = get_order(4821)


def cost(carrier):
    quote = quote_shipping(carrier, order["country"])
    return quote["price"] + COST_PER_DAY * quote["days"]


costs = dict(zip(CARRIERS, pool.map(cost, CARRIERS)))
best = min(CARRIERS, key=costs.get)
print(f"Ship order {order['id']} to {order['country']} with {best}")
