n, going = 0, True
while going:
    n, going = n + 1, more()
    with open("squares", "a") as file:
        print(n * n, file=file)
sum(map(int, open("squares")))
