traveller = get_traveller("ada")
city = traveller["destination"]

forecast = get_weather(city)
hotels = find_hotels(city, max_price=150)
rate = get_rate("GBP", "EUR")

if traveller["needs_visa"]:
    papers = get_rules(city, "visa")
else:
    papers = get_rules(city, "passport")

best = min(hotels, key=lambda hotel: hotel["price"])
print(f"{traveller['name']} goes to {city}: {forecast}.")
print(f"{best['name']} costs £{best['price'] / rate:.0f} a night.")
print(papers)
