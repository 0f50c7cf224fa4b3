//! The queue between MULTI and EXEC, which runs as one unit under all its keys' locks.

use smallvec::SmallVec;

use super::row::{EXCLUSIVE, Flags, MAY_NEED_GATE};
use super::{Command, Context};
use crate::acl::Scope;
use crate::keyspace::Key;
use crate::memory;
use crate::protocol::{Error, Reply, Result, Words};

const DOOMED: Error = Error::new("EXECABORT Transaction discarded because of previous errors.");

#[derive(Default)]
pub struct Transaction {
    open: bool,
    /// A command was refused, so EXEC will be.
    doomed: bool,
    /// Each with its number of words.
    commands: Vec<(&'static Command, usize)>,
    words: Words,
}

impl Transaction {
    pub fn open(&mut self) {
        self.open = true;
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.open
    }

    pub fn queued(&self) -> Option<usize> {
        self.open.then_some(self.commands.len())
    }

    /// The bytes queued, which count against the limit on a client's input.
    pub fn size(&self) -> usize {
        self.words.size() + size_of_val(&*self.commands)
    }

    /// Whether any queued command has one of `flags`.
    pub(super) fn holds(&self, flags: Flags) -> bool {
        self.commands.iter().any(|(command, _)| command.row.has(flags))
    }

    pub(super) fn any(&self, test: impl Fn(&Command, &[&[u8]]) -> bool) -> bool {
        self.requests(&self.words.slices()).any(|(command, words)| test(command, words))
    }

    pub(super) fn doom(&mut self) {
        self.doomed = self.open;
    }

    fn close(&mut self) {
        (self.open, self.doomed) = (false, false);
        memory::recycle(&mut self.commands);
        self.words.clear();
    }

    fn requests<'w>(&self, mut words: &'w [&'w [u8]]) -> impl Iterator<Item = (&'static Command, &'w [&'w [u8]])> {
        self.commands
            .iter()
            .map(move |&(command, len)| (command, words.split_off(..len).expect("the words are queued")))
    }
}

impl Context<'_, '_> {
    pub(super) fn enqueue(&mut self, command: &'static Command, words: &[&[u8]], reply: &mut Reply) {
        let transaction = &mut self.session.transaction;
        if !transaction.doomed {
            transaction.commands.push((command, words.len()));
            transaction.words.extend(words.iter().copied());
        }
        reply.status("QUEUED");
    }

    /// Runs the queue, unless a watched key has changed.
    pub fn exec(&mut self, reply: &mut Reply) -> Result<()> {
        let mut transaction = std::mem::take(&mut self.session.transaction);
        let outcome = self.run_queue(&transaction, reply);
        if outcome != Err(Error::NeedsGate) {
            transaction.close();
        }
        self.session.transaction = transaction;
        outcome
    }

    /// Drops the queue and the watches.
    pub fn discard(&mut self) -> Result<()> {
        self.unwatch()?;
        self.session.transaction.close();
        Ok(())
    }

    /// Inside EXEC nothing is watched any more, so this leaves the transaction's locks alone.
    pub fn unwatch(&mut self) -> Result<()> {
        if self.session.watched.keys().len() > 0 {
            self.db.lock(&self.session.watched.keys().collect::<Vec<_>>())?;
            self.db.unwatch(&mut self.session.watched);
        }
        Ok(())
    }

    fn run_queue(&mut self, transaction: &Transaction, reply: &mut Reply) -> Result<()> {
        let words = transaction.words.slices();
        if transaction.holds(EXCLUSIVE | MAY_NEED_GATE) {
            self.db.exclusive()?;
        } else {
            let mut keys: SmallVec<[Key; 8]> = self.session.watched.keys().collect();
            transaction.requests(&words).for_each(|(command, words)| command.keys(words, |key| keys.push(key)));
            self.db.lock(&keys)?;
        }
        let was_disturbed = self.db.unwatch(&mut self.session.watched);
        if transaction.doomed {
            return Err(DOOMED);
        }
        if was_disturbed {
            reply.null_array();
            return Ok(());
        }
        reply.array(transaction.commands.len());
        self.db.may_wait = false;
        for (command, words) in transaction.requests(&words) {
            match self.authorize(command, words, Scope::Transaction) {
                Ok(()) => self.call(command, words, reply).expect("a command that needs the gate says so in its row"),
                Err(error) => self.reply_error(&error, reply),
            }
        }
        self.db.may_wait = true;
        Ok(())
    }
}
