# waves: 5
from collections import Counter

activity = Counter()
cursor = None
while True:
    response = list_events(cursor=cursor)
    for event in response["events"]:
        activity[event["actor"]] += 1
    cursor = response["next_cursor"]
    if not cursor:
        break

for actor, count in activity.most_common(5):
    print(f"{actor}: {count} events")
