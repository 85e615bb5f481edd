# waves: 2
import re

answer = None
for hit in web_search("tinyqueue license"):
    page = fetch(hit["url"])
    match = re.search(r"under the (\w+) license", page["text"])
    if match:
        answer = (match.group(1), hit["url"])
        break

if answer:
    print(f"License: {answer[0]} (source: {answer[1]})")
else:
    print("No license found")
