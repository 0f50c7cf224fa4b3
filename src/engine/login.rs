//! Which user a session is, and what becomes of sessions when their users change.
//!
//! Users change only under the whole gate. So a session keeps a copy of its user, and looks for news once a turn.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Client, Context, Engine, Session};
use crate::acl::{Acl, DEFAULT_USER, Dialect, Incident, Reason, Scope, Selector, User, Users};
use crate::keyspace::Owner;
use crate::protocol::{Error, Result};
use crate::pubsub::TopicKind;

const WRONG_PASSWORD: Error = Error::new("WRONGPASS invalid username-password pair or user is disabled.");

pub struct Login {
    pub user: Arc<User>,
    /// No request of the user needs checking.
    pub(super) is_unrestricted: bool,
    /// The default user is on and takes any password, so nobody has to log in.
    is_open: bool,
    /// The edition of the users that this comes from. The server's own sessions are no user's, and have none.
    edition: Option<u64>,
}

impl Default for Login {
    /// For the server's own work, such as a replay.
    fn default() -> Login {
        let user = Arc::new(User::unrestricted(DEFAULT_USER, b""));
        Login { user, is_unrestricted: true, is_open: false, edition: None }
    }
}

impl Login {
    fn of(name: &[u8], acl: &Acl) -> Option<Login> {
        let users = acl.users();
        let (user, default) = (Arc::clone(users.get(name)?), users.default_user());
        Some(Login {
            is_unrestricted: user.selectors().iter().any(Selector::allows_everything),
            is_open: default.is_enabled && default.takes_any_password,
            edition: Some(acl.edition()),
            user,
        })
    }
}

impl Session {
    #[inline]
    pub fn is_authenticated(&self) -> bool {
        self.authenticated || self.login.is_open
    }

    /// Makes it the default user, as which it must log in unless that needs no password.
    pub fn log_out(&mut self, acl: &Acl) {
        self.adopt(Login::of(DEFAULT_USER, acl).expect("the default user exists"));
        self.authenticated = self.login.is_open;
    }

    pub(super) fn as_owner(&self) -> Owner {
        Owner { client: self.client.id, unrestricted_in: self.login.edition.filter(|_| self.login.is_unrestricted) }
    }

    fn adopt(&mut self, login: Login) {
        self.client.profile.lock().user = Arc::clone(&login.user.name);
        self.login = login;
    }
}

impl Engine {
    pub fn dialect(&self) -> Dialect<'static> {
        Dialect::new(self.commands.real(), &self.config())
    }

    /// Reads the users that the settings give, before any client is served.
    pub fn load_users(&self) -> anyhow::Result<()> {
        let loaded = Users::load(&self.config(), self.dialect(), false)?;
        let password = &self.config().requirepass;
        let default = loaded.default_user();
        if !password.is_empty() && (default.takes_any_password || !User::admits(Some(default), password)) {
            tracing::warn!("requirepass has no effect, because the default user is defined by its own rules");
        }
        self.acl.change(|users| *users = loaded);
        Ok(())
    }

    /// Logs a new session in as the user that its certificate names. If that one is missing or off, nothing changes.
    pub fn log_in_by_certificate(&self, session: &mut Session, name: &[u8]) {
        match Login::of(name, &self.acl).filter(|login| login.user.is_enabled) {
            Some(login) => {
                session.adopt(login);
                session.authenticated = true;
            }
            None => {
                let incident = Incident::new(Reason::Certificate, Scope::TopLevel, b"", name);
                let client = format!("id={} addr={}", session.client.id, session.client.peer.address);
                self.acl.log.lock().record(incident, client.into(), self.now().millis(), self.config().acllog_max_len);
            }
        }
    }

    /// For exclusive work.
    pub(super) fn require_password(&self, password: &[u8]) {
        self.acl.change(|users| {
            let mut default = User::clone(users.default_user());
            default.require_password(password);
            users.insert(default);
        });
    }

    fn user_of(&self, client: &Client) -> Option<Arc<User>> {
        let name = Arc::clone(&client.profile.lock().user);
        self.acl.user(&name)
    }
}

impl Context<'_, '_> {
    /// A failure leaves the connection as it was. `command` is for the log.
    pub fn log_in(&mut self, name: &[u8], password: &[u8], command: &[u8]) -> Result<()> {
        let login = Login::of(name, &self.engine.acl);
        let is_admitted = User::admits(login.as_ref().map(|login| &*login.user), password);
        let Some(login) = login.filter(|_| is_admitted) else {
            self.log_denial(Reason::Auth, Scope::TopLevel, command, name);
            return Err(WRONG_PASSWORD);
        };
        self.session.adopt(login);
        self.session.authenticated = true;
        Ok(())
    }

    /// Changes the users, and closes the connections that have lost their right to be. For exclusive work.
    pub fn change_users<R>(&mut self, change: impl FnOnce(&mut Users) -> R) -> R {
        let (engine, clients) = (self.engine, self.engine.clients.all());
        let before: Vec<_> = clients.iter().filter_map(|client| Some((client, engine.user_of(client)?))).collect();
        let result = engine.acl.change(change);
        let mut changed = HashMap::default();
        for (client, old) in before {
            match engine.user_of(client) {
                Some(new) if Arc::ptr_eq(&old, &new) => {}
                Some(new) => _ = changed.insert(client.id, (client, new)),
                None => self.expel(client),
            }
        }
        let mut eavesdroppers = Vec::new();
        for kind in [TopicKind::Channel, TopicKind::Pattern, TopicKind::ShardChannel] {
            for (name, id) in self.db.hub().subscriptions(kind).take_while(|_| !changed.is_empty()) {
                let allows = |selector: &Selector| selector.allows_channel(name, kind == TopicKind::Pattern);
                let refused = changed.get(&id).filter(|(_, user)| !user.selectors().iter().any(allows));
                eavesdroppers.extend(refused.map(|(client, _)| client));
            }
        }
        eavesdroppers.into_iter().for_each(|client: &&Arc<Client>| self.expel(client));
        self.follow_users();
        result
    }

    /// Closes a client's connection. The session's own gets its reply first.
    pub fn expel(&mut self, client: &Client) {
        if client.id == self.session.client.id {
            self.session.closing = true
        } else {
            self.engine.clients.remove(client)
        }
    }

    /// Brings the session's copy of its user up to date.
    #[inline]
    pub fn follow_users(&mut self) {
        if self.session.login.edition.is_some_and(|edition| edition != self.engine.acl.edition()) {
            self.renew_login();
        }
    }

    #[cold]
    fn renew_login(&mut self) {
        let session = &mut *self.session;
        session.login = Login::of(&session.login.user.name, &self.engine.acl).unwrap_or_else(|| {
            // What is left of a transaction may still run, but with no rights.
            session.closing = true;
            let user = Arc::new(User::new(&session.login.user.name, self.engine.dialect()));
            Login { user, is_unrestricted: false, is_open: false, edition: None }
        });
    }
}
