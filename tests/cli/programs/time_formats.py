# Checks the strftime directives that Linux adds, and the list of time zones.
import datetime
import time
import zoneinfo

moment = datetime.datetime(2024, 3, 5, 7, 8, 9, 10, zoneinfo.ZoneInfo("Asia/Tokyo"))
for pattern in "%l:%M %P", "%k|%-k|%-d|%_m|%e|%0e", "%^a %^B %#p", "%Y年%-m月 %f %:z %Z", "100%% %Q %", "%Ey %Od", "":
    print(repr(moment.strftime(pattern)))
print(time.strftime("%F %l%P", time.gmtime(0)))
zones = zoneinfo.available_timezones()
print(len(zones) > 500, {"UTC", "Europe/Paris", "America/Argentina/Salta"} <= zones)
