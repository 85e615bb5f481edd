import time

time.sleep(0.01)
wanted = narrow("wanted".title(), 100)
if wanted["name"].isdigit():
    print(narrow("one guess", 100), narrow("another", 100))
print(wanted)
