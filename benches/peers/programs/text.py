# String methods: write log lines, and take them apart again.
def count(lines):
    seen = {}
    for n in range(lines):
        line = f"2026-03-{n % 28 + 1:02d} {['info', 'warn', 'error'][n % 3].upper()} user={n % 211} path=/a/{n % 17}"
        day, level, *fields = line.split()
        if level.lower().startswith("e") or day.endswith("7"):
            key = "-".join([field.partition("=")[2].replace("/", "_") for field in fields])
            seen[key] = seen.get(key, 0) + 1
    return len(seen), max(seen.values())


print(count(120_000))
