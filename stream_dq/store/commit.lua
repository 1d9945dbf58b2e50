#!lua
-- Applies one commit, or nothing. Lua has no rollback, so every check comes before the first
-- write; the first line makes Redis refuse the whole script when its memory is full.
local position_key, lease, format, log, outbox, sizes, counters = unpack(KEYS, 1, 7)
local plan, written_keys, events, order = cjson.decode(ARGV[1]), unpack(ARGV, 2, 4)

local holder = redis.call("GET", lease)
if holder and holder ~= plan.holder then return false end
if (redis.call("GET", position_key) or "0") ~= plan.from then return false end
-- On a cluster the position must also have come about by the commits that the writer saw.
if plan.stamp and redis.call("GETRANGE", KEYS[8], 0, 15) ~= plan.stamp then return false end
for _, field in ipairs(plan.needed) do
  if redis.call("HEXISTS", KEYS[field[1]], field[2]) == 0 then return false end
end

-- An ACL that forbids a command would otherwise stop the script only when it gets there.
for _, write in ipairs({
  {"HSET", counters, "", ""}, {"HDEL", counters, ""}, {"HINCRBY", counters, "", ""},
  {"XADD", log, "", "", ""}, {"SET", format, ""},
}) do
  if not redis.acl_check_cmd(unpack(write)) then
    return redis.error_reply("NOPERM this user may not run " .. write[1])
  end
end

-- Each step is a command, the index of its key and how many of the arguments it takes.
local at = 5
for _, step in ipairs(plan.steps) do
  redis.call(step[1], KEYS[step[2]], unpack(ARGV, at, at + step[3] - 1))
  at = at + step[3]
end
for name, amount in pairs(plan.counts) do
  redis.call("HINCRBY", counters, name, amount)
end
redis.call("XADD", log, "MINID", plan.oldest, plan.to, "keys", written_keys, "by", plan.holder)
if plan.events ~= "0" then
  redis.call("XADD", outbox, plan.to, "events", events, "order", order)
  redis.call("XADD", sizes, plan.to, "size", plan.events)
  redis.call("HINCRBY", counters, "outbox", plan.events)
end
redis.call("SET", format, plan.format, "NX")
redis.call("SET", position_key, plan.to)
return 1
