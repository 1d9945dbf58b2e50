#!lua flags=allow-oom
-- Puts each table of a rebuilt state in the place of the old one. KEYS holds them in pairs,
-- after the key of the format, which keeps earlier releases out from now on.
redis.call("SET", KEYS[1], ARGV[1])
for at = 2, #KEYS, 2 do
  redis.call("UNLINK", KEYS[at + 1])
  if redis.call("EXISTS", KEYS[at]) == 1 then
    redis.call("RENAME", KEYS[at], KEYS[at + 1])
  end
end
