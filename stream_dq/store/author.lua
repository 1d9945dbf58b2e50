#!lua flags=no-writes
-- Tells who made the commit that ends at a position, without sending its keys back.
local entry = redis.call("XRANGE", KEYS[1], ARGV[1], ARGV[1])[1]
return entry and entry[2][4]
