# waves: 2
CARRIERS = ["dhl", "ups", "fedex", "dpd", "gls"]
COST_PER_DAY = 1.5

order = get_order(4821)


def cost(carrier):
    quote = quote_shipping(carrier, order["country"])
    return quote["price"] + COST_PER_DAY * quote["days"]


best = min(CARRIERS, key=cost)
print(f"Ship order {order['id']} to {order['country']} with {best}")
