left_open = open("/data/seven")
for path in ("/data/new", "/tmp/new"):
    with open(path, "x") as file:
        file.write("N")
int(open("/data/new").read()) + int(open("/tmp/new").read()) + int(left_open.read()) - 7
