#!lua flags=no-writes
-- Gives a bucket's position, or -1 if it has lost rows. The first key holds the position and, from
-- format 3 on, a space and the size of each table as JSON. The other keys are the tables.
local position, listed = string.match(redis.call("GET", KEYS[1]) or "0", "(%d+) ?(.*)")
local sizes = listed == "" and {} or cjson.decode(listed)
local name_starts = #KEYS[1] - #"position" + 1
for at = 2, #KEYS do
  local size = sizes[string.sub(KEYS[at], name_starts)]
  if size and size ~= redis.call("HLEN", KEYS[at]) then return -1 end
end
return position
