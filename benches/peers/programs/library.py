# Library code in C: JSON there and back, and a regular expression over it.
import json
import re

rows = [{"id": n, "email": f"user{n}@host{n % 13}.example", "tags": ["a", "b"], "score": n / 8} for n in range(2000)]
found = 0
for _ in range(30):
    text = json.dumps(rows)
    rows = json.loads(text)
    found += len(re.findall(r"user\d*7@host1\d?\.example", text))
print(found, len(text))
