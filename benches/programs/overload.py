for n in range(12):
    found = look(n)
    sum(range(inputs))
    if found == 3:
        break
