import itertools

for key in "ab":
    answer = crowded(key)
    # Only in the scout is a result a stand-in.
    if eval("type(answer) is not str"):
        for n in itertools.count():
            for tool in (WRITE, 3, 99):
                attempt(hints.ask, tool, pack(n), n, True, False, False)
key
