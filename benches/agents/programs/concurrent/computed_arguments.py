import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

pool = ThreadPoolExecutor(32)
request = json.loads('{"start": "2026-05-11", "plan": "3 days in Kyoto, 2 days in Osaka, then 2 days in Nara"}')
day = date.fromisoformat(request["start"])

legs = re.findall(r"(\d+) days in (\w+)", request["plan"])
stops = []
for (days, city), place in zip(legs, pool.map(geocode, [f"{city}, Japan" for _, city in legs])):
    for _ in range(int(days)):
        forecast = pool.submit(get_forecast, round(place["lat"], 1), round(place["lon"], 1), date=day.isoformat())
        stops.append((day, city, forecast))
        day += timedelta(days=1)

itinerary = [
    {"day": day.strftime("%a %d %b"), "city": city, "umbrella": forecast.result()["rain"] > 50}
    for day, city, forecast in stops
]
print(json.dumps(itinerary, indent=2))
