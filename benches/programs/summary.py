import json
from collections import Counter


def describe(word, count):
    if count > 1:
        return f"{word} appears {count} times"
    return f"{word} appears once"


reply = work("the quick fox and the lazy dog", 0)
words = reply["name"].split()
counts = Counter(words)
lines = []
for word, count in counts.most_common():
    lines.append(describe(word, count))

summary = {
    "characters": reply["n"],
    "words": len(words),
    "longest": max(words, key=len),
    "lines": lines[:3],
}
if summary["words"] > 3:
    print(json.dumps(summary, indent=2))
