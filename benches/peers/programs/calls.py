# Function calls: ways to make change, by plain recursion.
def ways(amount, coins, index):
    if amount == 0:
        return 1
    if amount < 0 or index == len(coins):
        return 0
    return ways(amount - coins[index], coins, index) + ways(amount, coins, index + 1)


print(ways(330, [50, 25, 10, 5, 1], 0))
