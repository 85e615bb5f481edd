a = read(N)
b = shared(N)
if a < 0:
    stuck(N)
c = read(a)
write(N) + 2 * b - c
