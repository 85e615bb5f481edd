# Float arithmetic: a chain of masses on springs.
def simulate(count, steps):
    position = [0.0] * count
    speed = [0.0] * count
    position[1] = 1.0
    for _ in range(steps):
        for i in range(1, count - 1):
            speed[i] += 0.05 * (position[i - 1] - 2.0 * position[i] + position[i + 1])
        for i in range(count):
            position[i] += 0.05 * speed[i]
    return position[count // 4]


print(round(simulate(100, 9000) * 1e9))
