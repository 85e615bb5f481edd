from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)
guest = pool.submit(get_user, "lou")
rate = pool.submit(get_rate, "EUR")
host = get_user("cy")
venues = pool.submit(web_search, f"team dinner in {host['city']}")
place = geocode(host["city"])
forecast = get_forecast(place["lat"], place["lon"], date="2026-06-03")
guest, rate, venues = guest.result(), rate.result(), venues.result()

print(f"{guest['name']} travels from {guest['city']} to {host['city']}")
print(f"Expect {forecast['high']} C and a {forecast['rain']}% chance of rain")
print(f"Budget: EUR {500 / rate['usd']:.0f}")
print("Dinner:", venues[0]["title"])
