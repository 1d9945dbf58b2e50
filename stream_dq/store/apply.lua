#!lua
-- Applies one commit's share to a bucket, if it is the bucket's next. Gives the bucket's position.
-- That is written last, so a run that an error stops is simply made again.
local plan = cjson.decode(ARGV[1])
local position = redis.call("GET", KEYS[1]) or "0"
if position ~= plan.from then return position end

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
redis.call("SET", KEYS[1], plan.to)
return plan.to
