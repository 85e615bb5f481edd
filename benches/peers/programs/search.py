# Sets and tuples: breadth-first search through a grid with walls.
def distance(size):
    seen = {(0, 0)}
    frontier = [(0, 0)]
    steps = 0
    while frontier:
        following = []
        for x, y in frontier:
            for cell in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)):
                if 0 <= cell[0] < size and 0 <= cell[1] < size and cell not in seen:
                    if (cell[0] * 7 + cell[1] * cell[1]) % 11 != 3:
                        seen.add(cell)
                        following.append(cell)
        frontier = following
        steps += 1
    return steps, len(seen)


print(distance(400))
