# ruff: noqa: F821
"""Find the files that the last ten commits changed most."""

from collections import Counter

commits = repo.log(limit=11)
lines = Counter()
for commit in commits[:-1]:
    for change in repo.show_at(commit["id"], patch=False)["changes"]:
        lines[change["path"]] += change["additions"] + change["deletions"]

print(f"Since {commits[-1]['subject']!r}:")
for path, count in lines.most_common(5):
    print(f"{count:6} {path}")
