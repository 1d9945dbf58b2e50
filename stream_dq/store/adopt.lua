#!lua flags=allow-oom
-- Puts each table of a rebuilt state in the place of the old one. KEYS holds them in pairs.
for at = 1, #KEYS, 2 do
  redis.call("UNLINK", KEYS[at + 1])
  if redis.call("EXISTS", KEYS[at]) == 1 then
    redis.call("RENAME", KEYS[at], KEYS[at + 1])
  end
end
