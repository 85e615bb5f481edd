# waves: 2
import json
import re
from datetime import date, timedelta

request = json.loads('{"start": "2026-05-11", "plan": "3 days in Kyoto, 2 days in Osaka, then 2 days in Nara"}')
day = date.fromisoformat(request["start"])

itinerary = []
for days, city in re.findall(r"(\d+) days in (\w+)", request["plan"]):
    place = geocode(f"{city}, Japan")
    for _ in range(int(days)):
        forecast = get_forecast(round(place["lat"], 1), round(place["lon"], 1), date=day.isoformat())
        itinerary.append({"day": day.strftime("%a %d %b"), "city": city, "umbrella": forecast["rain"] > 50})
        day += timedelta(days=1)

print(json.dumps(itinerary, indent=2))
