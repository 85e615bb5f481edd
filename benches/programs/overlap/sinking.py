price = total("price".title(), 100)
weight = sum(n * n % 7 for n in range(100_000))
print(price, weight)
