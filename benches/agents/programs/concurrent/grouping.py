from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)
revenue = defaultdict(float)
statuses = Counter()
order_ids = [order_id for ids in pool.map(list_orders, ["globex", "initech"]) for order_id in ids]
for order in pool.map(get_order, order_ids):
    revenue[order["country"]] += order["total"]
    statuses[order["status"]] += 1

currencies = {"DE": "EUR", "FR": "EUR", "JP": "JPY", "US": "USD"}
rates = {country: pool.submit(get_rate, currencies[country]) for country in revenue}
for country, total in sorted(revenue.items()):
    rate = rates[country].result()["usd"]
    print(f"{country}: ${total * rate:,.2f}")
print(statuses.most_common())
