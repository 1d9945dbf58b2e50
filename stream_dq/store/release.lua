#!lua flags=allow-oom
-- Drops the parcels with scores in a range, but none from the outbox's oldest entry on.
local parcels, ends, sizes = unpack(KEYS)
local least, most = unpack(ARGV)
local oldest = redis.call("XRANGE", sizes, "-", most, "COUNT", 1)[1]
if oldest then most = "(" .. string.match(oldest[1], "%d+") end
for _, label in ipairs(redis.call("ZRANGE", ends, least, most, "BYSCORE")) do
  redis.call("HDEL", parcels, label)
  redis.call("ZREM", ends, label)
end
