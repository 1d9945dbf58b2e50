#!lua flags=allow-oom
-- Drops published entries from the outbox. It must run when memory is full, since it frees some.
local outbox, sizes, counters = unpack(KEYS)
local through, following = unpack(ARGV)
local dropped = 0
for _, entry in ipairs(redis.call("XRANGE", sizes, "-", through)) do
  dropped = dropped + entry[2][2]
end
if dropped > 0 then
  redis.call("XTRIM", outbox, "MINID", following)
  redis.call("XTRIM", sizes, "MINID", following)
  redis.call("HINCRBY", counters, "outbox", -dropped)
end
