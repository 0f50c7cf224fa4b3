//! LCS: what two strings have in common.

use super::bytes_or_empty;
use crate::collections::string::Str;
use crate::commands::prelude::*;
use crate::text::subsequence::{Run, longest_common};

const NOT_STRINGS: Error = Error::new("ERR The specified keys must contain string values");
const LEN_WITH_IDX: Error = Error::new("ERR If you want both the length and indexes, please just use IDX.");
const TOO_LARGE: Error = Error::new("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len");

/// What Redis needs for each pair of positions. keybell needs no more, but the same limit also bounds the time.
const BYTES_PER_CELL: usize = 4;

pub fn lcs(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let keys = [args.key()?, args.key()?];
    if keys.map(|key| db.get::<Str>(key).is_err()).contains(&true) {
        return Err(NOT_STRINGS);
    }
    let (mut only_len, mut indices, mut with_lens, mut shortest) = (false, false, false, 0);
    while let Some(option) = args.keyword() {
        match &*option {
            b"LEN" => only_len = true,
            b"IDX" => indices = true,
            b"WITHMATCHLEN" => with_lens = true,
            b"MINMATCHLEN" => shortest = usize::try_from(args.int()?).unwrap_or(0),
            _ => return Err(Error::SYNTAX),
        }
    }
    if only_len && indices {
        return Err(LEN_WITH_IDX);
    }
    let [left, right] = keys.map(|key| bytes_or_empty(db.view::<Str>(key)));
    if (left.len() + 1).saturating_mul(right.len() + 1) > db.config().proto_max_bulk_len / BYTES_PER_CELL {
        return Err(TOO_LARGE);
    }
    let mut runs = longest_common(left, right);
    let len = runs.iter().map(|run| run.len).sum();
    if indices {
        runs.retain(|run| run.len >= shortest);
        reply.map(2);
        reply.bulk("matches");
        reply.array(runs.len());
        runs.iter().for_each(|run| reply_run(reply, run, with_lens));
        reply.bulk("len");
        reply.count(len);
    } else if only_len {
        reply.count(len);
    } else {
        reply.bulk(runs.iter().rev().flat_map(|run| &left[run.left..][..run.len]).copied().collect::<Vec<_>>());
    }
    Ok(())
}

fn reply_run(reply: &mut Reply, run: &Run, with_len: bool) {
    reply.array(2 + usize::from(with_len));
    for start in [run.left, run.right] {
        reply.array(2);
        reply.count(start);
        reply.count(start + run.len - 1);
    }
    if with_len {
        reply.count(run.len);
    }
}
