total = 0
for length in range(1, 9):
    total += shop.price("x" * length)["cents"]
print(total)
