#!lua
-- Applies one commit's share to a bucket, if it is the bucket's next. Gives the bucket's position,
-- or -1 if a table that it would write has lost rows. bucket.lua describes the position's key.
local plan = cjson.decode(ARGV[1])
local position, listed = string.match(redis.call("GET", KEYS[1]) or "0", "(%d+) ?(.*)")
if position ~= plan.from then return position end

local sizes = listed == "" and {} or cjson.decode(listed)
for name, index in pairs(plan.tables) do
  if sizes[name] and sizes[name] ~= redis.call("HLEN", KEYS[index]) then return -1 end
end

local at = 2
for _, step in ipairs(plan.steps) do
  local key = KEYS[step[2]]
  if step[1] ~= "ADOPT" then
    redis.call(step[1], key, unpack(ARGV, at, at + step[3] - 1))
    at = at + step[3]
  else
    -- The next key takes this one's place.
    redis.call("UNLINK", key)
    if redis.call("EXISTS", KEYS[step[2] + 1]) == 1 then
      redis.call("RENAME", KEYS[step[2] + 1], key)
    end
  end
end

if plan.keeps_sizes or listed ~= "" then
  for name, index in pairs(plan.tables) do
    sizes[name] = redis.call("HLEN", KEYS[index])
  end
  redis.call("SET", KEYS[1], plan.to .. " " .. cjson.encode(sizes))
else
  redis.call("SET", KEYS[1], plan.to)
end
return plan.to
