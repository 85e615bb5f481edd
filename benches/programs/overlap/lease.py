import time

time.sleep(0.4)
print(leased("rate", 100))
