//! The arguments of LMPOP, ZMPOP and their blocking forms.

use crate::protocol::{Args, Error, Result};

pub const NO_KEYS: Error = Error::new("ERR numkeys should be greater than 0");
const NO_COUNT: Error = Error::new("ERR count should be greater than 0");

/// `numkeys key [key ...] end [COUNT count]`
pub struct MultiPop<'a, End> {
    pub keys: &'a [&'a [u8]],
    pub end: End,
    pub count: usize,
}

impl<'a, End> MultiPop<'a, End> {
    /// `end` reads the word that says which end to pop. A blocking form checks its time-out only after this.
    pub fn parse(args: &mut Args<'a>, end: impl FnOnce(&mut Args<'a>) -> Result<End>) -> Result<Self> {
        let key_count = args.at_least(1, NO_KEYS)?;
        let keys = args.several(key_count)?;
        let end = end(args)?;
        let count = if args.len() > 1 && args.accept("COUNT") { args.at_least(1, NO_COUNT)? } else { 1 };
        args.finish()?;
        Ok(MultiPop { keys, end, count })
    }
}
