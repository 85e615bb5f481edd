import time


def normalize(n):
    time.sleep(0.03)
    return n * 10


user = work("alice", 80)
if user["n"] > 3:
    score = normalize(user["n"])
    picks = work(user["name"], 150)
    if score > 10 and len(picks) > 1:
        quote = work(picks["name"], 100)
    else:
        quote = work("premium", 60)
else:
    quote = work("basic", 60)
tax = work("UK", 200)
print(quote, tax)
