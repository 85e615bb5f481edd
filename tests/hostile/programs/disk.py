import errno

BIG = bytes(4 << 20)


def fill_and_recover():
    try:
        with open("big", "wb") as file:
            file.write(BIG)
    except OSError as error:
        os.remove("big")
        with open("small", "w") as file:
            file.write("fits")
        return errno.errorcode[error.errno]


def fill():
    os.remove("old")
    open("old", "w").write("new")
    open("big", "wb").write(BIG)


def many_links():
    open("file", "wb").write(bytes(1 << 20))
    for n in range(inputs["links"]):
        os.link("file", f"link {n}")


chosen()
