//! Scripts of the kinds that applications run.

use sha1::{Digest, Sha1};

const SCRIPTS: &[(&str, &str)] = &[
    ("relay", "return redis.call(unpack(ARGV))"),
    ("counter", "return redis.call('incr', KEYS[1])"),
    (
        "limiter",
        "local rate, capacity = tonumber(ARGV[1]), tonumber(ARGV[2])
         local time = redis.call('time')
         local now = time[1] + time[2] / 1e6
         local bucket = redis.call('hmget', KEYS[1], 'tokens', 'at')
         local tokens = math.min(capacity, (tonumber(bucket[1]) or capacity) + (now - (tonumber(bucket[2]) or now)) * rate)
         local allowed = tokens >= 1
         if allowed then tokens = tokens - 1 end
         redis.call('hset', KEYS[1], 'tokens', tokens, 'at', now)
         redis.call('expire', KEYS[1], 60)
         return {allowed and 1 or 0, tokens}",
    ),
    (
        "lock",
        "if redis.call('exists', KEYS[1]) == 0 or redis.call('hexists', KEYS[1], ARGV[2]) == 1 then
             redis.call('hincrby', KEYS[1], ARGV[2], 1)
             redis.call('pexpire', KEYS[1], ARGV[1])
             return nil
         end
         return redis.call('pttl', KEYS[1])",
    ),
    (
        "unlock",
        "if redis.call('hexists', KEYS[1], ARGV[1]) == 0 then return nil end
         if redis.call('hincrby', KEYS[1], ARGV[1], -1) > 0 then return 0 end
         redis.call('del', KEYS[1])
         redis.call('publish', 'unlocked:' .. KEYS[1], 0)
         return 1",
    ),
    (
        "cjson",
        "local stored = redis.call('get', KEYS[1])
         local order = stored and cjson.decode(stored) or {id = KEYS[1], attempts = 0, paid = false,
             customer = {name = 'Ada', city = 'London'}, items = {{sku = 'fig', price = 2.5}, {sku = 'pear', price = 1.25}}}
         order.attempts, order.note = order.attempts + 1, ARGV[1]
         redis.call('set', KEYS[1], cjson.encode(order))
         return order.attempts",
    ),
    (
        "cmsgpack",
        "local stored = redis.call('get', KEYS[1])
         local job = stored and cmsgpack.unpack(stored) or {id = KEYS[1], attempts = 0, delay = 5000,
             backoff = {type = 'exponential', factor = 1.5}, tags = {'mail', 'weekly', 'low'}}
         job.attempts, job.note = job.attempts + 1, ARGV[1]
         redis.call('set', KEYS[1], cmsgpack.pack(job))
         return job.attempts",
    ),
    (
        "queue",
        "local job = 'job:' .. redis.call('incr', 'last-job')
         redis.call('hset', job, 'name', 'mail', 'data', ARGV[1], 'attempts', 0)
         redis.call('xadd', 'job-events', 'maxlen', '~', 1000, '*', 'event', 'added', 'job', job)
         redis.call('lpush', 'waiting', job)
         job = redis.call('rpoplpush', 'waiting', 'active')
         redis.call('set', job .. ':lock', 'worker', 'px', 30000)
         redis.call('hincrby', job, 'attempts', 1)
         local fields = redis.call('hgetall', job)
         redis.call('lrem', 'active', -1, job)
         redis.call('del', job, job .. ':lock')
         return {job, fields}",
    ),
    (
        "page",
        "if redis.call('rpush', KEYS[1], ARGV[1]) > 100 then redis.call('lpop', KEYS[1]) end
         return redis.call('lrange', KEYS[1], 0, -1)",
    ),
    ("loop", "local sum = 0 for i = 1, 1000 do sum = sum + i % 7 end return sum"),
    (
        "library",
        "#!lua name=bench\nredis.register_function('counter', function(keys) return redis.call('incr', keys[1]) end)",
    ),
];

/// `@name` stands for a script's source, and `@@name` for its digest.
pub fn expand(word: &str) -> Option<String> {
    let name = word.strip_prefix('@')?;
    let (_, source) = SCRIPTS.iter().find(|(known, _)| *known == name.trim_start_matches('@'))?;
    Some(if name.starts_with('@') { hex::encode(Sha1::digest(source)) } else { String::from(*source) })
}
