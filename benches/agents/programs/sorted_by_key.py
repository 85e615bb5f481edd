# waves: 2
def high_in(city):
    place = geocode(city)
    return get_forecast(place["lat"], place["lon"])["high"]


cities = ["Lisbon", "Athens", "Valencia", "Split", "Palermo", "Nice"]
ranked = sorted(cities, key=high_in, reverse=True)
for position, city in enumerate(ranked, 1):
    print(f"{position}. {city}")
