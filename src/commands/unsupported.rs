//! The commands of Redis that keybell lacks. They have rows so that they can say so, and so that ACL rules can name them.

use super::prelude::*;

const NO_CLUSTER: Error = Error::new("ERR This instance has cluster support disabled");
const OPERATOR: Flags = ADMIN | NOSCRIPT;

#[rustfmt::skip]
pub const ARRAYS: Family = Family { group: "array", categories: category::ARRAY, rows: &[
    lacking("arcount", READONLY | FAST), lacking("ardel", WRITE | FAST), lacking("ardelrange", WRITE),
    lacking("arget", READONLY | FAST), lacking("argetrange", READONLY), lacking("argrep", READONLY),
    lacking("arinfo", READONLY), lacking("arinsert", WRITE | FAST), lacking("arlastitems", READONLY),
    lacking("arlen", READONLY | FAST), lacking("armget", READONLY | FAST), lacking("armset", WRITE | FAST),
    lacking("arnext", READONLY | FAST), lacking("arop", READONLY), lacking("arring", WRITE),
    lacking("arscan", READONLY), lacking("arseek", WRITE | FAST), lacking("arset", WRITE | FAST),
]};

#[rustfmt::skip]
pub const VECTOR_SETS: Family = Family { group: "module", categories: 0, rows: &[
    lacking("vadd", 0), lacking("vcard", 0), lacking("vdim", 0), lacking("vemb", 0), lacking("vgetattr", 0),
    lacking("vinfo", 0), lacking("vismember", 0), lacking("vlinks", 0), lacking("vrandmember", 0),
    lacking("vrange", 0), lacking("vrem", 0), lacking("vsetattr", 0), lacking("vsim", 0),
]};

#[rustfmt::skip]
pub const HYPERLOGLOG: Family = Family { group: "hyperloglog", categories: category::HYPERLOGLOG, rows: &[
    lacking("pfdebug", WRITE | ADMIN), lacking("pfselftest", ADMIN),
]};

#[rustfmt::skip]
pub const SERVER: Family = Family { group: "server", categories: 0, rows: &[
    container("module").doc("", "Shows that there are no modules."),
    row("module|list", 2, OPERATOR, &[], no_modules)
        .doc("", "Returns an empty list."),
    help_row("module|help"),
    lacking("module|load", OPERATOR), lacking("module|loadex", OPERATOR), lacking("module|unload", OPERATOR),
    Row { flags: UNSUPPORTED, ..container("hotkeys").doc("", "Not supported.") },
    lacking("hotkeys|get", OPERATOR), lacking("hotkeys|reset", OPERATOR), lacking("hotkeys|start", OPERATOR),
    lacking("hotkeys|stop", OPERATOR), lacking("hotkeys|help", 0),
    clustered("trimslots", WRITE).categories(category::KEYSPACE | category::DANGEROUS),
]};

#[rustfmt::skip]
pub const CLUSTER: Family = Family { group: "cluster", categories: 0, rows: &[
    clustered("asking", FAST).categories(category::CONNECTION),
    clustered("readonly", FAST).categories(category::CONNECTION),
    clustered("readwrite", FAST).categories(category::CONNECTION),
    Row { flags: UNSUPPORTED, ..container("cluster").doc("", "Not supported.") },
    clustered("cluster|addslots", ADMIN), clustered("cluster|addslotsrange", ADMIN),
    clustered("cluster|bumpepoch", ADMIN), clustered("cluster|count-failure-reports", ADMIN),
    clustered("cluster|countkeysinslot", 0), clustered("cluster|delslots", ADMIN),
    clustered("cluster|delslotsrange", ADMIN), clustered("cluster|failover", ADMIN),
    clustered("cluster|flushslots", ADMIN), clustered("cluster|forget", ADMIN), clustered("cluster|getkeysinslot", 0),
    clustered("cluster|help", 0), clustered("cluster|info", 0), clustered("cluster|keyslot", 0),
    clustered("cluster|links", 0), clustered("cluster|meet", ADMIN), clustered("cluster|migration", ADMIN),
    clustered("cluster|myid", 0), clustered("cluster|myshardid", 0), clustered("cluster|nodes", 0),
    clustered("cluster|replicas", ADMIN), clustered("cluster|replicate", ADMIN), clustered("cluster|reset", ADMIN | NOSCRIPT),
    clustered("cluster|saveconfig", ADMIN), clustered("cluster|set-config-epoch", ADMIN),
    clustered("cluster|setslot", ADMIN), clustered("cluster|shards", 0), clustered("cluster|slaves", ADMIN),
    clustered("cluster|slot-stats", 0), clustered("cluster|slots", 0), clustered("cluster|syncslots", ADMIN),
]};

/// `flags` are those from which its ACL categories follow.
const fn lacking(name: &'static str, flags: Flags) -> Row {
    let arity = if is_subcommand(name) { -2 } else { -1 };
    server_row(name, arity, flags | UNSUPPORTED | LOADING | STALE, refuse).doc("", "Not supported.")
}

/// Clients tell a standalone server by this error.
const fn clustered(name: &'static str, flags: Flags) -> Row {
    Row { handler: Handler::Data(|_, _, _| Err(NO_CLUSTER)), ..lacking(name, flags) }
}

const fn is_subcommand(name: &str) -> bool {
    let mut rest = name.as_bytes();
    while let [first, tail @ ..] = rest
        && *first != b'|'
    {
        rest = tail;
    }
    !rest.is_empty()
}

fn refuse(context: &mut Context, args: &mut Args, _: &mut Reply) -> Result<()> {
    Err(Error::unsupported(context.engine.commands.real().find(args.request()).expect("it is running").row.name))
}

fn no_modules(_: &mut Db, _: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.array(0);
    Ok(())
}
