//! The bound on what one request may copy. By naming a value many times, a small request can ask for any amount.

use super::{Error, Result};
use crate::memory;

pub struct Allowance(usize);

impl Allowance {
    /// What is allowed on top of one copy of all that the server holds.
    pub const LEAST: usize = 1 << 30;
    pub const UNLIMITED: Allowance = Allowance(usize::MAX);
    pub const EXCEEDED: Error =
        Error::new("ERR the result is too large: it may be at most 1 GiB more than the memory in use");

    /// For a request whose copies so far take `held` bytes of the memory in use.
    pub fn beside(held: usize) -> Allowance {
        Allowance(Allowance::LEAST + memory::used().saturating_sub(held))
    }

    #[inline]
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.0 = self.0.checked_sub(bytes).ok_or(Allowance::EXCEEDED)?;
        Ok(())
    }
}
