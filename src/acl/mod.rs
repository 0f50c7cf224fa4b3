//! Access control: who the users are, what each may do, and the record of what was refused.
//!
//! It knows commands only through [`Vocabulary`]. `engine/access.rs` holds requests against these rights.

mod log;
mod pattern;
mod rules;
mod selector;
mod user;
mod users;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

pub use self::log::{Incident, Log, Reason, Scope};
pub use self::rules::{Dialect, Fault, Named, RuleError, Vocabulary};
pub use self::selector::{Access, Selector};
pub use self::user::{DEFAULT_USER, User};
pub use self::users::Users;

pub struct Acl {
    users: RwLock<Users>,
    edition: AtomicU64,
    pub log: Mutex<Log>,
}

impl Acl {
    pub fn new(users: Users) -> Acl {
        Acl { users: RwLock::new(users), edition: AtomicU64::new(1), log: Mutex::default() }
    }

    pub fn users(&self) -> RwLockReadGuard<'_, Users> {
        self.users.read()
    }

    pub fn user(&self, name: &[u8]) -> Option<Arc<User>> {
        self.users().get(name).cloned()
    }

    /// Grows with each change to the users, so that a copy of one can be kept until then.
    #[inline]
    pub fn edition(&self) -> u64 {
        self.edition.load(Relaxed)
    }

    pub fn change<R>(&self, change: impl FnOnce(&mut Users) -> R) -> R {
        let mut users = self.users.write();
        self.edition.fetch_add(1, Relaxed);
        change(&mut users)
    }
}
