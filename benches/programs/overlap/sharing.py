for name in ("ada", "ada", "ada", "ada"):
    print(shared(name, 100))
