#!lua flags=allow-oom
-- Takes, renews or gives up a lease. The relay needs its own even when memory is full.
local holder, milliseconds = unpack(ARGV)
local current = redis.call("GET", KEYS[1])
if current and current ~= holder then return false end
if milliseconds == "0" then
  redis.call("DEL", KEYS[1])
else
  redis.call("SET", KEYS[1], holder, "PX", milliseconds)
end
return 1
