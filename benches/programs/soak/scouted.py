total = 0
for step in range(4):
    total += slow(N + step)
(total - 12) // 4
