//! What can happen to a key, by the names and classes of keyspace notifications.

use crate::config::NotifyFlags;

macro_rules! events {
    ($($class:ident: $($variant:ident $name:literal),+;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Event {
            $($($variant,)+)+
        }

        impl Event {
            pub const ALL: &[Event] = &[$($(Event::$variant,)+)+];

            pub fn name(self) -> &'static str {
                match self {
                    $($(Event::$variant => $name,)+)+
                }
            }

            #[inline]
            pub fn class(self) -> NotifyFlags {
                match self {
                    $($(Event::$variant)|+ => NotifyFlags::$class,)+
                }
            }
        }
    };
}

events! {
    GENERIC: Del "del", Expire "expire", Persist "persist", RenameFrom "rename_from", RenameTo "rename_to",
        MoveFrom "move_from", MoveTo "move_to", CopyTo "copy_to", Restore "restore";

    STRING: Set "set", Setrange "setrange", Incrby "incrby", Incrbyfloat "incrbyfloat", Append "append",
        Setbit "setbit", Pfadd "pfadd";

    LIST: Lpush "lpush", Rpush "rpush", Lpop "lpop", Rpop "rpop", Linsert "linsert", Lset "lset", Lrem "lrem",
        Ltrim "ltrim", Sortstore "sortstore";

    SET: Sadd "sadd", Srem "srem", Spop "spop", Sinterstore "sinterstore", Sunionstore "sunionstore",
        Sdiffstore "sdiffstore";

    HASH: Hset "hset", Hdel "hdel", Hincrby "hincrby", Hincrbyfloat "hincrbyfloat", Hexpire "hexpire",
        Hpersist "hpersist", Hexpired "hexpired", Hlapsed "hdel";

    ZSET: Zadd "zadd", Zincr "zincr", Zrem "zrem", Zremrangebyscore "zremrangebyscore",
        Zremrangebyrank "zremrangebyrank", Zremrangebylex "zremrangebylex", Zpopmin "zpopmin", Zpopmax "zpopmax",
        Zinterstore "zinterstore", Zunionstore "zunionstore", Zdiffstore "zdiffstore", Zrangestore "zrangestore",
        Georadiusstore "georadiusstore", Geosearchstore "geosearchstore";

    STREAM: Xadd "xadd", Xtrim "xtrim", Xdel "xdel", Xsetid "xsetid", XgroupCreate "xgroup-create",
        XgroupDestroy "xgroup-destroy", XgroupSetid "xgroup-setid", XgroupCreateconsumer "xgroup-createconsumer",
        XgroupDelconsumer "xgroup-delconsumer";

    EXPIRED: Expired "expired";
    EVICTED: Evicted "evicted";
    KEY_MISS: Keymiss "keymiss";
    NEW: New "new";
    OVERWRITTEN: Overwritten "overwritten";
    TYPE_CHANGED: TypeChanged "type_changed";
}

impl Event {
    /// A field that is given a deadline in the past is announced as deleted, as in Redis, but has expired to a feed.
    #[inline(always)]
    pub fn in_feeds(self) -> Event {
        if self == Event::Hlapsed { Event::Hexpired } else { self }
    }

    /// As in Redis, a stream's groups and counters are not part of what WATCH guards.
    #[inline]
    pub fn trips_watches(self) -> bool {
        self.class() != NotifyFlags::STREAM || matches!(self, Event::Xadd | Event::Xtrim | Event::Xdel)
    }
}
