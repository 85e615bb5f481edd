from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)
expenses = [
    ("hotel", 420.0, "EUR"), ("train", 88.5, "CHF"), ("dinner", 61.2, "EUR"), ("taxi", 34.0, "GBP"),
    ("conference", 900.0, "CAD"), ("lunch", 25.0, "SGD"), ("flight", 710.0, "AUD"),
]
currencies = sorted({currency for _, _, currency in expenses})
rates = {rate["currency"]: rate["usd"] for rate in pool.map(get_rate, currencies)}

in_usd = {item: round(amount * rates[currency], 2) for item, amount, currency in expenses}
for item, amount in in_usd.items():
    print(f"{item:<12}{amount:>10.2f}")
print(f"{'total':<12}{sum(in_usd.values()):>10.2f}")
