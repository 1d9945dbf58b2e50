#!lua flags=allow-oom
-- Puts each table of a rebuilt state in the place of the old one. KEYS holds them in pairs,
-- after the keys of the position and of the format, which keeps earlier releases out from now on.
if (redis.call("GET", KEYS[1]) or "0") ~= ARGV[1] then return false end
redis.call("SET", KEYS[2], ARGV[2])
for at = 3, #KEYS, 2 do
  redis.call("UNLINK", KEYS[at + 1])
  if redis.call("EXISTS", KEYS[at]) == 1 then
    redis.call("RENAME", KEYS[at], KEYS[at + 1])
  end
end
return 1
