//! Holds requests against users' rights. What a request needs is read from its row of the command table.

use super::row::{self, Channels, KeyUse, NO_AUTH};
use super::{Client, Command, Context, Engine};
use crate::acl::{Access, Incident, Reason, Scope, Selector, User};
use crate::keyspace::{Db, Key, Waiter};
use crate::protocol::{Error, Result};

const GONE: Error = Error::new("ERR the connection is closing");

/// Why a user may not make a request. Of several selectors' denials, the greatest is the one that got furthest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Denial {
    reason: Reason,
    /// Which word is the key or channel.
    position: usize,
    /// The user may use that key, but it is a feed of others that the user may not read.
    is_for_feed: bool,
}

/// A request of the right arity.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub command: &'a Command,
    pub words: &'a [&'a [u8]],
}

impl<'a> Attempt<'a> {
    #[inline]
    pub fn check(self, user: &User, db: &Db) -> Result<(), Denial> {
        let mut furthest = Denial { reason: Reason::Command, position: 0, is_for_feed: false };
        for selector in user.selectors() {
            match self.check_selector(selector, db) {
                Ok(()) => return Ok(()),
                Err(denial) => furthest = furthest.max(denial),
            }
        }
        Err(furthest)
    }

    #[inline]
    fn check_selector(self, selector: &Selector, db: &Db) -> Result<(), Denial> {
        let Attempt { command: &Command { id, row, .. }, words } = self;
        let require = |is_met: bool, reason, position| {
            if is_met { Ok(()) } else { Err(Denial { reason, position, is_for_feed: false }) }
        };
        require(selector.allows_command(id, words) || row.has(NO_AUTH), Reason::Command, 0)?;
        for spec in if selector.allows_all_keys() { &[] } else { row.keys } {
            if spec.usage & row::NOT_KEY != 0 || spec.is_miscounted(words) {
                continue;
            }
            let access = access_for(spec.usage_in(words));
            for position in spec.positions(words) {
                require(selector.allows_key(words[position], access), Reason::Key, position)?;
                if (db.has_or_had_feeds() || row.feeds_from.is_some())
                    && !self.may_use_feed(words[position], selector, db)
                {
                    return Err(Denial { reason: Reason::Key, position, is_for_feed: true });
                }
            }
        }
        let (end, are_patterns) = match row.channels {
            None => return Ok(()),
            Some(Channels::First) => (2, false),
            Some(Channels::All) => (words.len(), false),
            Some(Channels::Patterns) => (words.len(), true),
        };
        (1..end).try_for_each(|at| require(selector.allows_channel(words[at], are_patterns), Reason::Channel, at))
    }

    /// A feed holds the values of all that its rule matches. That goes for each rule that has written to `key`, and
    /// for one being set.
    fn may_use_feed(self, key: &[u8], selector: &Selector, db: &Db) -> bool {
        let new = self.command.row.feeds_from.and_then(|pattern| pattern(self.words));
        db.feed_patterns(Key::new(key)).chain(new.as_deref()).all(|pattern| selector.reads_all(pattern))
    }

    /// The denial in words. They name the key or channel only if `in_full`.
    pub fn explain(self, denial: Denial, user: &User, in_full: bool) -> Vec<u8> {
        let (kind, object) = (denial.reason.name().as_bytes(), self.object(denial));
        let cause: &[u8] =
            if denial.is_for_feed { b": a feed needs read access to all that its rule matches" } else { b"" };
        let verb: &[u8] = match denial.reason {
            Reason::Command => b"run",
            _ if in_full => b"access",
            _ => return [b"No permissions to access a ", kind, cause].concat(),
        };
        [b"User ", &*user.name, b" has no permissions to ", verb, b" the '", object, b"' ", kind, cause].concat()
    }

    fn object(self, denial: Denial) -> &'a [u8] {
        if denial.reason == Reason::Command { self.command.row.name.as_bytes() } else { self.words[denial.position] }
    }

    fn refusal(self, denial: Denial, user: &User, code: &str) -> Error {
        Error::join(&[code.as_bytes(), &self.explain(denial, user, false)])
    }
}

#[inline]
fn access_for(usage: KeyUse) -> Access {
    let mut access = Access::empty();
    access.set(Access::READ, usage & row::ACCESS != 0);
    access.set(Access::WRITE, usage & (row::INSERT | row::UPDATE | row::DELETE) != 0);
    access
}

impl Context<'_, '_> {
    /// Refuses a request that the session's user may not make, and logs that. `Scope::Transaction` is for EXEC.
    #[inline]
    pub fn authorize(&mut self, command: &Command, words: &[&[u8]], scope: Scope) -> Result<()> {
        if self.session.login.is_unrestricted { Ok(()) } else { self.check_rights(Attempt { command, words }, scope) }
    }

    pub fn is_permitted(&self, command: &Command, words: &[&[u8]]) -> bool {
        Attempt { command, words }.check(&self.session.login.user, &self.db).is_ok()
    }

    /// For a running command that reaches keys which it does not name: whether a selector that allows the request may
    /// also read all that `glob` matches.
    pub fn may_read_all(&self, words: &[&[u8]], glob: &[u8]) -> bool {
        let login = &self.session.login;
        login.is_unrestricted || {
            let command = self.engine.commands.real().find(words).expect("the request is running");
            let allows = |selector| Attempt { command, words }.check_selector(selector, &self.db).is_ok();
            login.user.selectors().iter().any(|selector| selector.reads_all(glob) && allows(selector))
        }
    }

    #[inline(never)]
    fn check_rights(&mut self, attempt: Attempt, scope: Scope) -> Result<()> {
        attempt.check(&self.session.login.user, &self.db).or_else(|_| self.check_again(attempt, scope))
    }

    /// What stood in the way may be a feed's former rule, whose entries have gone since.
    #[cold]
    fn check_again(&mut self, attempt: Attempt, scope: Scope) -> Result<()> {
        attempt.command.keys(attempt.words, |key| self.db.review_former_rules(key));
        attempt.check(&self.session.login.user, &self.db).map_err(|denial| self.deny(attempt, denial, scope))
    }

    #[cold]
    fn deny(&mut self, attempt: Attempt, denial: Denial, scope: Scope) -> Error {
        self.log_denial(denial.reason, scope, attempt.object(denial), &self.session.login.user.name.clone());
        match scope {
            Scope::TopLevel => attempt.refusal(denial, &self.session.login.user, "NOPERM "),
            Scope::Script => attempt.refusal(denial, &self.session.login.user, "ERR ACL failure in script: "),
            Scope::Transaction => Error::from(format!(
                "NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. This \
                 command is no longer allowed for the following reason: no permission to {}",
                match denial.reason {
                    Reason::Command => "execute the command or subcommand",
                    Reason::Key => "touch the specified keys",
                    _ => "access one of the channels used as arguments",
                }
            )),
        }
    }

    pub(super) fn log_denial(&mut self, reason: Reason, scope: Scope, object: &[u8], username: &[u8]) {
        let is_queueing = scope == Scope::TopLevel && self.session.transaction.is_open();
        let incident = Incident::new(reason, if is_queueing { Scope::Transaction } else { scope }, object, username);
        let protocol = self.session.client.profile.lock().protocol;
        self.update_profile(protocol);
        self.engine.log_incident(&self.db, incident, &self.session.client);
    }
}

impl Engine {
    /// Checks a blocked command again before it is served, unless its user was unrestricted and still must be.
    pub(super) fn reauthorize(&self, db: &Db, waiter: &Waiter, attempt: Attempt) -> Result<()> {
        if waiter.owner.unrestricted_in == Some(self.acl.edition()) {
            return Ok(());
        }
        let client = self.clients.get(waiter.owner.client).ok_or(GONE)?;
        let name = client.profile.lock().user.clone();
        let user = self.acl.user(&name).ok_or(GONE)?;
        attempt.check(&user, db).map_err(|denial| {
            self.log_incident(
                db,
                Incident::new(denial.reason, Scope::TopLevel, attempt.object(denial), &name),
                &client,
            );
            attempt.refusal(denial, &user, "NOPERM ")
        })
    }

    fn log_incident(&self, db: &Db, incident: Incident, client: &Client) {
        let mut line = Vec::new();
        client.describe(db, &mut line);
        self.acl.log.lock().record(incident, line, db.now(), db.config().acllog_max_len);
    }
}
