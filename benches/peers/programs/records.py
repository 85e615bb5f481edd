# Dicts and sorting: group orders by customer, and rank the customers.
def report(count):
    orders = [{"customer": f"c{n * 7919 % 2003}", "total": n * 31 % 997, "open": n % 3 == 0} for n in range(count)]
    totals = {}
    for order in sorted(orders, key=lambda order: (order["total"], order["customer"])):
        if not order["open"]:
            totals[order["customer"]] = totals.get(order["customer"], 0) + order["total"]
    return sorted(totals.items(), key=lambda item: (-item[1], item[0]))[:3]


for _ in range(4):
    print(report(25_000))
