import re
from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)
answer = None
hits = web_search("tinyqueue license")
for hit, page in zip(hits, pool.map(fetch, [hit["url"] for hit in hits])):
    match = re.search(r"under the (\w+) license", page["text"])
    if match:
        answer = (match.group(1), hit["url"])
        break

if answer:
    print(f"License: {answer[0]} (source: {answer[1]})")
else:
    print("No license found")
