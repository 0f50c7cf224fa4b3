//! Replies that come later, for commands that wait for something other than keys.

use crate::engine::{Answer, Context, Deferred};
use crate::protocol::{Reply, Result};

pub fn defer(
    context: &mut Context,
    is_open_ended: bool,
    answer: impl Future<Output = Result<Answer>> + Send + 'static,
) -> Result<()> {
    context.session.deferred = Some(Deferred { answer: Box::pin(answer), is_open_ended });
    Ok(())
}

pub fn answer(write: impl FnOnce(&mut Reply) + Send + 'static) -> Result<Answer> {
    Ok(Box::new(write))
}
