# waves: 3
host = get_user("cy")
guest = get_user("lou")
place = geocode(host["city"])
forecast = get_forecast(place["lat"], place["lon"], date="2026-06-03")
rate = get_rate("EUR")
venues = web_search(f"team dinner in {host['city']}")

print(f"{guest['name']} travels from {guest['city']} to {host['city']}")
print(f"Expect {forecast['high']} C and a {forecast['rain']}% chance of rain")
print(f"Budget: EUR {500 / rate['usd']:.0f}")
print("Dinner:", venues[0]["title"])
