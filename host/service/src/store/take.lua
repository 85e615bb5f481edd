-- Takes one of a tenant's slots, and counts the run against its rate.
-- KEYS: the leases, the rate. ARGV: the lease's name, its milliseconds, max_runs, the rate's runs (0 for no rate)
-- and its period in milliseconds.
-- Returns 0 if taken, -1 if every slot is in use, and otherwise the milliseconds until the rate allows a run.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local lease, max_runs, runs, period = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])

redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
if redis.call('ZCARD', KEYS[1]) >= max_runs then
  return -1
end
if runs > 0 then
  -- The debt is in runs, and is paid off evenly over the period.
  local last = redis.call('HMGET', KEYS[2], 'debt', 'at')
  local passed = math.max(0, now - (tonumber(last[2]) or now))
  local debt = math.max(0, (tonumber(last[1]) or 0) - passed * runs / period) + 1
  if debt > runs then
    return math.ceil((debt - runs) * period / runs)
  end
  redis.call('HSET', KEYS[2], 'debt', debt, 'at', now)
  redis.call('PEXPIRE', KEYS[2], period)
end
redis.call('ZADD', KEYS[1], now + lease, ARGV[1])
if redis.call('PTTL', KEYS[1]) < lease then
  redis.call('PEXPIRE', KEYS[1], lease)
end
return 0
