#!lua flags=allow-oom
-- args: id, token, lease, joined, received (how many parts this worker knows that it has); and `parts` (how many
-- there are) to take one, or else `piece` (drafted), if any
--
-- Each worker takes parts one by one, under a lease of its own, and hands in one piece for all of them. The last
-- one keeps its piece, gets the others', and becomes the job's owner. No worker ever waits for another.
local name, me = key('job-parts', args.id), args.token
local pool = record_at(name) or {}

local function taken_by(worker)
  local parts = {}
  for part in string.gmatch(pool['taken:' .. worker] or '', '%d+') do parts[#parts + 1] = tonumber(part) end
  return parts
end

local mine = taken_by(me)
local is_forgotten = args.joined and not pool['lease:' .. me] or #mine < args.received
if is_forgotten or redis.call('HGET', key('job', args.id), 'status') ~= 'running' then return answer({lost = true}) end
-- A reply was lost. Its part is this worker's, and no one else will compute it.
if #mine > args.received then return answer({part = mine[args.received + 1], more = true}) end

local returned, others, pieces = cjson.decode(pool.returned or '[]'), 0, {}
for field, value in pairs(pool) do
  local kind, worker = string.match(field, '^(%a+):(.*)')
  if kind == 'piece' then
    pieces[#pieces + 1] = value
  elseif kind == 'lease' and worker ~= me and tonumber(value) >= now then
    others = others + 1
  elseif kind == 'lease' and worker ~= me then
    for _, part in ipairs(taken_by(worker)) do returned[#returned + 1] = part end
    redis.call('HDEL', name, field, 'taken:' .. worker)
  end
end

local part = args.parts and table.remove(returned)
redis.call('HSET', name, 'returned', '[' .. table.concat(returned, ',') .. ']', 'lease:' .. me, now + args.lease)
if args.parts then
  if not part and tonumber(pool.next or 0) < args.parts then part = redis.call('HINCRBY', name, 'next', 1) - 1 end
  if part then redis.call('HSET', name, 'taken:' .. me, (pool['taken:' .. me] or '') .. ' ' .. part) end
  return answer({part = part})
end

if #returned > 0 then return answer({more = true}) end
redis.call('SREM', key('jobs-open'), args.id)
if others == 0 then
  redis.call('HSET', key('job', args.id), 'token', me)
  redis.call('ZADD', key('jobs-due'), now + args.lease, args.id)
  return answer({pieces = '[' .. table.concat(pieces, ',') .. ']'})
end
if pool['taken:' .. me] then
  if not args.piece or not all_drafted({args.piece}) then return answer({wanted = true}) end
  hold({args.piece})
  redis.call('HSET', name, 'piece:' .. me, cjson.encode(args.piece))
end
redis.call('HDEL', name, 'lease:' .. me, 'taken:' .. me)
return answer({lost = true})
