from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)


def high_in(city):
    place = geocode(city)
    return get_forecast(place["lat"], place["lon"])["high"]


cities = ["Lisbon", "Athens", "Valencia", "Split", "Palermo", "Nice"]
highs = dict(zip(cities, pool.map(high_in, cities)))
ranked = sorted(cities, key=highs.get, reverse=True)
for position, city in enumerate(ranked, 1):
    print(f"{position}. {city}")
