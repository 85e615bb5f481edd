from collections import deque
from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(32)
start = "https://wiki.example/home"
queue = deque([(start, 0, pool.submit(fetch, start))])
seen = {start}

while queue:
    url, depth, pending = queue.popleft()
    page = pending.result()
    print(f"{depth} {url}: {page['title']}")
    if depth >= 3:
        continue
    for link in page["links"]:
        if link not in seen:
            seen.add(link)
            queue.append((link, depth + 1, pool.submit(fetch, link)))

print(f"Crawled {len(seen)} pages")
