-- Renews a process's leases on one tenant's slots, and puts back those that the store has lost.
-- KEYS: the leases. ARGV: a lease's milliseconds, then the name of each.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local lease = tonumber(ARGV[1])

for index = 2, #ARGV do
  redis.call('ZADD', KEYS[1], now + lease, ARGV[index])
end
if redis.call('PTTL', KEYS[1]) < lease then
  redis.call('PEXPIRE', KEYS[1], lease)
end
return 0
