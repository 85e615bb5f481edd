# waves: 3
def orders_of(customer):
    for order_id in list_orders(customer):
        yield get_order(order_id)


def line_items(orders):
    for order in orders:
        yield from order["items"]


items = line_items(orders_of("acme"))
value = sum(get_product(item["sku"])["price"] * item["quantity"] for item in items)
print(f"At today's prices, acme's orders are worth ${value:,.2f}")
