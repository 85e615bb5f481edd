from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)


def orders_of(customer):
    return pool.map(get_order, list_orders(customer))


def line_items(orders):
    for order in orders:
        yield from order["items"]


items = line_items(orders_of("acme"))
value = sum(pool.map(lambda item: get_product(item["sku"])["price"] * item["quantity"], items))
print(f"At today's prices, acme's orders are worth ${value:,.2f}")
