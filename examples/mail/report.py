# ruff: noqa: F821
"""Count primes, and mail a notice. The Host connects and builds the message during the count."""

primes = [n for n in range(2, 50_000) if all(n % d for d in range(2, int(n**0.5) + 1))]
print(f"{len(primes)} primes")
assert not inputs.get("dry_run"), "a dry run sends nothing"

sent = outbox.send("team@example.com", "The count is done", "The primes below 50,000 are counted.")
print("sent to", *sent["recipients"])
