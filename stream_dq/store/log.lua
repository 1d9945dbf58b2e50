#!lua flags=no-writes
-- Tells whether a cluster's log still has all of its keys, each of which moves on its own.
local position, _, format, _, outbox, sizes, counters, head = unpack(KEYS)
local stamp_bytes, first_checked_format = tonumber(ARGV[1]), tonumber(ARGV[2])
if redis.call("STRLEN", head) <= stamp_bytes then return redis.call("EXISTS", position) == 0 end
if redis.call("EXISTS", position, format) < 2 then return false end

local is_checked = tonumber(redis.call("GET", format)) >= first_checked_format
if is_checked and redis.call("HEXISTS", counters, "whole") == 0 then return false end

local commits = redis.call("XLEN", outbox)
local events = tonumber(redis.call("HGET", counters, "outbox") or 0)
return commits == redis.call("XLEN", sizes) and (commits > 0) == (events > 0)
