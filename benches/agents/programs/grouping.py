# waves: 3
from collections import Counter, defaultdict

revenue = defaultdict(float)
statuses = Counter()
for customer in ["globex", "initech"]:
    for order_id in list_orders(customer):
        order = get_order(order_id)
        revenue[order["country"]] += order["total"]
        statuses[order["status"]] += 1

currencies = {"DE": "EUR", "FR": "EUR", "JP": "JPY", "US": "USD"}
for country, total in sorted(revenue.items()):
    rate = get_rate(currencies[country])["usd"]
    print(f"{country}: ${total * rate:,.2f}")
print(statuses.most_common())
