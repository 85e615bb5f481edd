# waves: 4
from collections import deque

start = "https://wiki.example/home"
queue = deque([(start, 0)])
seen = {start}

while queue:
    url, depth = queue.popleft()
    page = fetch(url)
    print(f"{depth} {url}: {page['title']}")
    if depth >= 3:
        continue
    for link in page["links"]:
        if link not in seen:
            seen.add(link)
            queue.append((link, depth + 1))

print(f"Crawled {len(seen)} pages")
