import datetime
import time

before, began = time.process_time(), time.monotonic()
time.sleep(0.2)
print(time.process_time() - before < (time.monotonic() - began) / 2)
before = time.process_time()
sum(range(10**5))
print(time.process_time() > before)
for year in (1960, 2026, 2050):
    print(datetime.datetime(year, 3, 4, 5, 6, 7).strftime("%s %%s %Y"), datetime.date(year, 1, 2).strftime("%s"))
print(time.strftime("%s", time.gmtime(2**32)))
