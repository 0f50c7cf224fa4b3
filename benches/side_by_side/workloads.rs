//! What is measured. A row's name is `scene/size/row`, and [`crate::template`] explains its commands.
//!
//! The rows of a scene share a server, so each leaves the data about as large as it found it.

use crate::scene::*;

const EVERY_SIZE: &[u64] = &[10, 10_000, 1_000_000];
const MILLION: &[u64] = &[1_000_000];
const TEN_MILLION: &[u64] = &[10_000_000];
const ALL_EVENTS: &[&str] = &["--notify-keyspace-events", "KEA"];
const LOG: &[&str] = &["--appendonly", "yes", "--auto-aof-rewrite-percentage", "0"];
const PROMPT_SYNC: &[&str] = &["--repl-diskless-sync-delay", "0"];
const EXPIRY_EVENTS: &[&str] = &["--notify-keyspace-events", "Ex"];

macro_rules! ten_times {
    ($text:expr) => {
        concat!($text, $text, $text, $text, $text, $text, $text, $text, $text, $text)
    };
}

#[rustfmt::skip]
pub const SCENES: &[Scene] = &[
    scene("string", EVERY_SIZE, "SET key:{seq} [32]", &[
        ("GET",           cpu("GET key:{i}")),
        ("GET, depth 16", cpu_at_depth(16, "GET key:{i}")),
        ("GET, depth 1",  cpu_at_depth(1, "GET key:{i}")),
        ("MGET",          cpu("MGET key:{i} key:{10} key:{10} key:{10}")),
        ("EXISTS",        cpu("EXISTS key:{i}")),
        ("SCAN",          cpu("SCAN 0")),
        ("SET",           cpu("SET key:{i} [32]")),
        ("MSET",          cpu("MSET key:{i} [32] key:{10} [32] key:{10} [32]")),
        ("SET EX",        cpu("SET key:{i} [32] EX 3600")),
        ("EXPIRE, TTL",   cpu("EXPIRE key:{i} 3600; TTL key:{i}")),
        ("SET, DEL",      cpu("SET order:{seq} [32] EX 900; DEL order:{seq}")),
        ("INCR",          cpu("INCR counter:{10000}")),
        ("INCRBYFLOAT",   cpu("INCRBYFLOAT total:{10000} 0.25")),
    ]),
    scene("keys", EVERY_SIZE, "SET key:{seq} [32]", &[
        ("TYPE",             cpu("TYPE key:{i}")),
        ("SET, RENAME",      cpu("SET draft:{seq} [32]; RENAME draft:{seq} key:{i}")),
        ("COPY, UNLINK",     cpu("COPY key:{i} other; UNLINK other")),
        ("DUMP",             cpu("DUMP key:{i}")),
        ("RANDOMKEY",        cpu("RANDOMKEY")),
        ("DBSIZE",           cpu("DBSIZE")),
        ("SCAN MATCH",       cpu_at_depth(4, "SCAN 0 MATCH *77 COUNT 1000")),
        ("GETEX",            cpu("GETEX key:{i} EX 3600")),
        ("SET NX, GETDEL",   cpu("SET code:{seq} 123456 NX EX 300; GETDEL code:{seq}")),
        ("APPEND, SETRANGE", cpu("SET text:{10000} [8]; APPEND text:{10000} [8]; SETRANGE text:{10000} 4 [4]")),
    ]),
    scene("server", &[10_000], "SET key:{seq} [32]", &[
        ("PING",   cpu("PING")),
        ("SELECT", cpu("SELECT 0")),
        ("TIME",   cpu("TIME")),
        ("KEYS",   cpu_at_depth(1, "KEYS *77")),
        ("INFO",   cpu_at_depth(1, "INFO")),
    ]),
    scene("long-keys", MILLION,
          "SET com.example.shop.checkout.sessions.by.tenant.and.region.eu-west.customers.carts:{seq}:state [32]", &[
        ("GET", cpu("GET com.example.shop.checkout.sessions.by.tenant.and.region.eu-west.customers.carts:{i}:state")),
        ("SET", cpu("SET com.example.shop.checkout.sessions.by.tenant.and.region.eu-west.customers.carts:{i}:state [32]")),
    ]),
    scene("mixed-sizes", MILLION, "SET k{seq} [1..400]", &[
        ("GET",            cpu("GET k{i}")),
        ("SET",            cpu("SET k{i} [1..400]")),
        ("skewed",         cpu("GET k{skewed}; GET k{skewed}; GET k{skewed}; SET k{skewed} [1..400] EX 3600")),
        ("one hot key",    cpu("INCR hot; EXPIRE hot 60; GET hot")),
        ("misses",         cpu("GET absent{i}")),
        ("MGET of 100",    cpu_at_depth(4, concat!("MGET", ten_times!(ten_times!(" k{1000000}"))))),
        ("short time-outs", cpu("SET code{seq} [4..40] PX 1{20}")),
    ]),
    scene("wide", &[10_000], concat!("HSET h:{seq}", ten_times!(ten_times!(" f{100000} [1..60]")), "; \
                                      SADD s:{seq}", ten_times!(ten_times!(" {1000}")), "; \
                                      ZADD z:{seq}", ten_times!(ten_times!(" {1000}.{100} m{100000}")), "; \
                                      RPUSH l:{seq}", ten_times!(ten_times!(" [1..60]"))), &[
        ("HGETALL",        cpu_at_depth(16, "HGETALL h:{i}")),
        ("HSET, HDEL",     cpu("HSET h:{i} extra [1..60]; HDEL h:{i} extra")),
        ("SMEMBERS",       cpu_at_depth(16, "SMEMBERS s:{i}")),
        ("SISMEMBER",      cpu("SISMEMBER s:{i} {1000}")),
        ("SUNIONSTORE",    cpu_at_depth(16, "SUNIONSTORE both s:{i} s:{10000}")),
        ("ZRANGE",         cpu_at_depth(16, "ZRANGE z:{i} 0 -1 WITHSCORES")),
        ("ZADD, ZREM",     cpu("ZADD z:{i} {1000} extra; ZREM z:{i} extra")),
        ("ZUNIONSTORE",    cpu_at_depth(16, "ZUNIONSTORE both 2 z:{i} z:{10000}")),
        ("LRANGE",         cpu_at_depth(16, "LRANGE l:{i} 0 -1")),
        ("LPOS",           cpu("LPOS l:{i} absent")),
        ("sliding window", cpu("ZREMRANGEBYSCORE w:{i} 0 {seq}; ZADD w:{i} {seq}0 r{seq}; ZCARD w:{i}; PEXPIRE w:{i} 900")),
    ]),
    scene("tls", MILLION, "SET key:{seq} [32]", &[
        ("GET",           Measure::CpuOverTls(Traffic { line: "GET key:{i}", ..USUAL })),
        ("GET, depth 16", Measure::CpuOverTls(Traffic { line: "GET key:{i}", depth: 16, ..USUAL })),
    ]),
    scene("string-16KB", &[10_000], "SET key:{seq} [16384]", &[
        ("GET, SET", cpu_at_depth(4, "GET key:{i}; SET key:{10000} [16384]")),
    ]),
    scene("string-1KB", &[100_000], "SET key:{seq} [1000]", &[
        ("GET, SET", cpu("GET key:{i}; SET key:{100000} [1000]")),
    ]),
    scene("string-1MB", &[100], "SET key:{seq} [1000000]", &[
        ("GET, SET", cpu_at_depth(2, "GET key:{i}; SET key:{100} [1000000]")),
    ]),
    scene("list", EVERY_SIZE, "RPUSH list [32]", &[
        ("LPUSH, RPOP",  cpu("LPUSH list [32]; RPOP list")),
        ("LMOVE",        cpu("LMOVE list list LEFT RIGHT")),
        ("BLPOP",        cpu("RPUSH list [32]; BLPOP list 1")),
        ("LRANGE",       cpu("LRANGE list 0 9")),
        ("LINDEX",       cpu("LINDEX list {i}")),
        ("LSET",         cpu("LSET list {i} [32]")),
        ("LPUSH, LTRIM", cpu("LPUSH list [32]; LTRIM list 0 -2")),
        ("LPUSH, LREM",  cpu("LPUSH list gone; LREM list 1 gone")),
    ]),
    scene("set", EVERY_SIZE, "SADD set m:{seq}; SADD few m:{10}", &[
        ("SISMEMBER",   cpu("SISMEMBER set m:{i}")),
        ("SREM, SADD",  cpu("SREM set m:{i}; SADD set m:{i}")),
        ("SRANDMEMBER", cpu("SRANDMEMBER set")),
        ("SINTER",      cpu("SINTER set few")),
        ("SSCAN",       cpu("SSCAN set 0")),
        ("SADD, SPOP",  cpu("SADD set new:{1000000000000}; SPOP set")),
    ]),
    scene("sorted-set", EVERY_SIZE, "ZADD board {seq} m:{seq}", &[
        ("ZSCORE",        cpu("ZSCORE board m:{i}")),
        ("ZRANK",         cpu("ZRANK board m:{i}")),
        ("ZRANGE",        cpu("ZRANGE board 0 9 WITHSCORES")),
        ("ZRANGEBYSCORE", cpu("ZRANGEBYSCORE board {i} +inf LIMIT 0 10")),
        ("ZCOUNT",        cpu("ZCOUNT board {i} +inf")),
        ("ZREM, ZADD",    cpu("ZREM board m:{i}; ZADD board {i} m:{i}")),
        ("ZADD, ZPOPMIN", cpu("ZADD board -1 first; ZPOPMIN board")),
        ("ZINCRBY",       cpu("ZINCRBY board {1000} m:{i}")),
    ]),
    scene("hash", EVERY_SIZE, "HSET hash f:{seq} {1000}", &[
        ("HGET",       cpu("HGET hash f:{i}")),
        ("HMGET",      cpu("HMGET hash f:{i} f:{10} f:{10}")),
        ("HSET",       cpu("HSET hash f:{i} {1000}")),
        ("HINCRBY",    cpu("HINCRBY hash f:{i} 1")),
        ("HDEL, HSET", cpu("HDEL hash f:{i}; HSET hash f:{i} 1")),
        ("HSCAN",      cpu("HSCAN hash 0")),
        ("HEXPIRE",    cpu("HEXPIRE hash 3600 FIELDS 1 f:{i}")),
    ]),
    scene("hash-records", &[100_000], "HSET user:{seq} name [12] city [9] visits 1", &[
        ("HGETALL",       cpu("HGETALL user:{i}")),
        ("HSET, HINCRBY", cpu("HSET user:{i} city [9]; HINCRBY user:{i} visits 1")),
    ]),
    scene("stream", EVERY_SIZE, "XADD log {seq}-1 event expired key [20]", &[
        ("XRANGE",           cpu("XRANGE log {i} + COUNT 10")),
        ("XREAD",            cpu("XREAD COUNT 10 STREAMS log {i}")),
        ("XREADGROUP, XACK", cpu("XGROUP SETID log g {i}; XREADGROUP GROUP g c COUNT 1 STREAMS log >; \
                                  XACK log g {i}-1")),
        ("XADD",             cpu("XADD log MAXLEN ~ {size} * event expired key [20]")),
    ]).with_setup("XGROUP CREATE log g 0 MKSTREAM"),
    scene("bitmap", EVERY_SIZE, "SETBIT bits {seq} {2}", &[
        ("GETBIT",   cpu("GETBIT bits {i}")),
        ("SETBIT",   cpu("SETBIT bits {i} {2}")),
        ("BITCOUNT", cpu("BITCOUNT bits")),
        ("BITOP",    cpu("BITOP XOR result bits bits")),
        ("BITFIELD", cpu("BITFIELD bits INCRBY u8 {i} 1")),
    ]),
    scene("geo", EVERY_SIZE, "GEOADD places {10}.{999999} {10}.{999999} p:{seq}", &[
        ("GEOADD",    cpu("GEOADD places {10}.{999999} {10}.{999999} p:{i}")),
        ("GEOPOS",    cpu("GEOPOS places p:{i}")),
        ("GEODIST",   cpu("GEODIST places p:{i} p:{10}")),
        ("GEOSEARCH", cpu("GEOSEARCH places FROMMEMBER p:{i} BYRADIUS 2 km ASC")),
    ]),
    scene("hyperloglog", EVERY_SIZE, "PFADD today v:{seq}; PFADD yesterday w:{seq}", &[
        ("PFADD",          cpu("PFADD today v:{i}")),
        ("PFCOUNT",        cpu("PFCOUNT today")),
        ("PFCOUNT of two", cpu("PFCOUNT today yesterday")),
        ("PFMERGE",        cpu("PFMERGE both today yesterday")),
    ]),
    scene("sort", EVERY_SIZE, "RPUSH numbers {1000000000}", &[
        ("SORT", cpu_at_depth(1, "SORT numbers LIMIT 0 10")),
    ]),
    scene("transaction", &[100_000], "", &[
        ("INCR, EXPIRE", cpu("MULTI; INCR hits:{i}; EXPIRE hits:{i} 60; EXEC")),
        ("WATCH",        cpu("WATCH hits:{i}; GET hits:{i}; MULTI; SET hits:{i} 1; EXEC")),
    ]),
    scene("script", &[10_000], "", &[
        ("EVAL",         cpu("EVAL @counter 1 counter:{i}")),
        ("FCALL",        cpu("FCALL counter 1 counter:{i}")),
        ("rate limiter", cpu("EVALSHA @@limiter 1 bucket:{i} 10 100")),
        ("lock, unlock", cpu("EVALSHA @@lock 1 lock:{i} 30000 owner; EVALSHA @@unlock 1 lock:{i} owner")),
        ("cjson",        cpu("EVALSHA @@cjson 1 order:{i} [32]")),
        ("cmsgpack",     cpu("EVALSHA @@cmsgpack 1 job:{i} [32]")),
        ("job queue",    cpu("EVAL @queue 0 [32]")),
        ("100 elements", cpu("EVAL @page 1 page entry:{i}")),
        ("1,000 steps",  cpu("EVAL @loop 0")),
    ]).with_setup("FUNCTION LOAD @library; SCRIPT LOAD @limiter; SCRIPT LOAD @lock; SCRIPT LOAD @unlock; \
                   SCRIPT LOAD @cjson; SCRIPT LOAD @cmsgpack"),
    scene("acl", EVERY_SIZE, "SET key:{seq} [32]", &[
        ("GET", cpu_as("AUTH app secret", "GET key:{i}")),
        ("SET", cpu_as("AUTH app secret", "SET key:{i} [32]")),
    ]).with_setup("ACL SETUSER app on >secret +@all -@dangerous ~cache:* %R~settings:* ~key:*"),

    scene("events", &[100_000], "", &[
        ("SET EX with a listener",       heard("SET key:{i} [32] EX 3600", 1, "PSUBSCRIBE __key*__:*", 4)),
        ("SET with 1,000 idle patterns", unheard("SET key:{i} [32]", 1000, "PSUBSCRIBE __keyspace@0__:tenant{seq}:*")),
        ("SET with 1,000 starred ones",  unheard("SET key:{i} [32]", 1000, "PSUBSCRIBE __keyspace@*__:tenant{seq}:*")),
        ("PUBLISH to 50",                heard("PUBLISH news [64]", 50, "SUBSCRIBE news", 1)),
    ]).with_flags(ALL_EVENTS),
    scene("expiry", &[0, 1_000_000], "SET key:{seq} [32] EX 3600", &[
        ("timers", Measure::Lateness),
    ]).with_flags(EXPIRY_EVENTS),
    scene("expiry", &[0], "", &[
        ("under full load", Measure::LatenessUnderLoad(Traffic { line: "SET k{1000000000000} [32] PX 100", ..USUAL })),
    ]).with_flags(EXPIRY_EVENTS),
    scene("expiry", MILLION, "", &[
        ("all at once", Measure::MassExpiry),
    ]).with_flags(EXPIRY_EVENTS),
    scene("feed", &[0, 1_000_000], "", &[
        ("timers",                 Measure::FeedLateness),
        ("set, take, acknowledge", Measure::FeedThroughput),
    ]).with_flags(LOG),
    scene("feed", &[100_000], "SET key:{seq} [32]", &[
        ("SET with 100 idle rules", Measure::IdleRules(Traffic { line: "SET key:{i} [32]", ..USUAL })),
    ]).with_flags(LOG),

    scene("persistence", &[5_000_000], "SET key:{seq} [32] EX 3600", &[
        ("snapshot under writes",    Measure::Snapshot("SET key:{i} [32] EX 3600")),
        ("start-up from a snapshot", Measure::StartUp { from_log: false }),
        ("start-up from the log",    Measure::StartUp { from_log: true }),
    ]),
    scene("replication", MILLION, "SET key:{seq} [32]", &[
        ("SET",    Measure::CpuWithReplica(Traffic { line: "SET key:{i} [32]", ..USUAL })),
        ("SET EX", Measure::CpuWithReplica(Traffic { line: "SET key:{i} [32] EX 3600", ..USUAL })),
        ("HSET",   Measure::CpuWithReplica(Traffic { line: "HSET user:{100000} city [9]", ..USUAL })),
    ]).with_flags(PROMPT_SYNC),
    scene("replication", &[5_000_000], "SET key:{seq} [32]", &[
        ("full sync", Measure::FullSync),
    ]).with_flags(PROMPT_SYNC),

    scene("scale-keys", TEN_MILLION, "", &[
        ("growth",         Measure::Growth("SET key:{seq} [32] EX 3600")),
        ("memory",         memory(16 + 32)),
        ("timers",         Measure::Lateness),
        ("FLUSHALL ASYNC", Measure::Removal("FLUSHALL ASYNC")),
    ]).with_flags(EXPIRY_EVENTS),
    scene("scale-expiry", TEN_MILLION, "", &[
        ("all at once", Measure::MassExpiry),
    ]).with_flags(EXPIRY_EVENTS),
    scene("scale-collection", TEN_MILLION, "", &[
        ("HSET",              Measure::Growth("HSET huge f:{seq} [8]")),
        ("UNLINK hash",       Measure::Removal("UNLINK huge")),
        ("SADD",              Measure::Growth("SADD huge m:{seq}")),
        ("SREM",              Measure::Growth("SREM huge m:{seq}")),
        ("ZADD",              Measure::Growth("ZADD huge {1000000000} m:{seq}")),
        ("UNLINK sorted set", Measure::Removal("UNLINK huge")),
        ("RPUSH",             Measure::Growth("RPUSH huge [32]")),
        ("UNLINK list",       Measure::Removal("UNLINK huge")),
        ("XADD",              Measure::Growth("XADD huge * key [32]")),
        ("UNLINK stream",     Measure::Removal("UNLINK huge")),
    ]),
    scene("scale-subscriptions", &[100_000], "", &[
        ("SUBSCRIBE",           Measure::Subscriptions("SUBSCRIBE __keyspace@0__:order:{seq}")),
        ("PSUBSCRIBE",          Measure::Subscriptions("PSUBSCRIBE __keyspace@0__:tenant{seq}:*")),
        ("SET beside channels", unheard("SET key:{i} [32]", 100_000, "SUBSCRIBE __keyspace@0__:order:{seq}")),
    ]).with_flags(ALL_EVENTS),

    // A key or member such as `key:{seq}` has 16 bytes, and a score 8.
    scene("memory", MILLION, "SET key:{seq} [32]",                &[("strings", memory(16 + 32))]),
    scene("memory", MILLION, "SET key:{seq} [32] EX 3600",        &[("timers", memory(16 + 32))]),
    scene("memory", MILLION, "SET key:{seq} [2..120]",            &[("mixed strings", memory(16 + 61))]),
    scene("memory", MILLION, "SET key:{seq} [2..120] EX 3600",    &[("mixed timers", memory(16 + 61))]),
    scene("memory", MILLION, "HSET key:{seq} name [12] city [9]", &[("small hashes", memory(16 + 29))]),
    scene("memory", MILLION, "SADD key:{seq} red green blue",     &[("small sets", memory(16 + 12))]),
    scene("memory", MILLION, "RPUSH key:{seq} [10] [10] [10]",    &[("small lists", memory(16 + 30))]),
    scene("memory", MILLION, "HSET hash key:{seq} [32]",          &[("one hash", memory(16 + 32))]),
    scene("memory", MILLION, "SADD set key:{seq}",                &[("one set", memory(16))]),
    scene("memory", MILLION, "RPUSH list [32]",                   &[("one list", memory(32))]),
    scene("memory", MILLION, "ZADD board {1000000000} key:{seq}", &[("one sorted set", memory(16 + 8))]),
    scene("memory", MILLION, "XADD log * key [32]",               &[("one stream", memory(32))]),
];
