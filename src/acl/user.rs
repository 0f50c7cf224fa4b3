//! A user: its passwords, and the selectors that say what it may do.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

use super::rules::{MAX_LISTED, is_one_word, join_selectors};
use super::{Dialect, Fault, RuleError, Selector};
use crate::text::words;

pub const DEFAULT_USER: &[u8] = b"default";

type Hash = [u8; 32];

#[derive(Clone)]
pub struct User {
    pub name: Arc<[u8]>,
    pub is_enabled: bool,
    /// `nopass`
    pub takes_any_password: bool,
    /// Only remembered: every payload is checked.
    skips_sanitizing: bool,
    passwords: Vec<Hash>,
    /// The first takes the rules that are outside parentheses.
    selectors: Vec<Selector>,
}

impl User {
    /// It is off, and may run no command.
    pub fn new(name: &[u8], dialect: Dialect) -> User {
        User::with_selector(name, Selector::new(dialect))
    }

    /// It is on, and may do anything. The empty password stands for any.
    pub fn unrestricted(name: &[u8], password: &[u8]) -> User {
        let mut user = User { is_enabled: true, ..User::with_selector(name, Selector::everything()) };
        user.require_password(password);
        user
    }

    fn with_selector(name: &[u8], selector: Selector) -> User {
        User {
            name: name.into(),
            is_enabled: false,
            takes_any_password: false,
            skips_sanitizing: false,
            passwords: Vec::new(),
            selectors: vec![selector],
        }
    }

    pub fn check_name(name: &[u8]) -> Result<(), &'static str> {
        match name {
            [] => Err("Usernames can't be empty"),
            _ if is_one_word(name) => Ok(()),
            _ => Err("Usernames can't contain spaces or null characters"),
        }
    }

    #[inline]
    pub fn selectors(&self) -> &[Selector] {
        &self.selectors
    }

    /// Whether `password` logs `user` in. The time that it takes tells neither how near the attempt came nor whether
    /// the user exists.
    pub fn admits(user: Option<&User>, password: &[u8]) -> bool {
        let attempt = hash(password);
        user.is_some_and(|user| {
            let is_known = user.passwords.iter().fold(Choice::from(0), |found, known| found | known.ct_eq(&attempt));
            user.is_enabled && (user.takes_any_password || is_known.into())
        })
    }

    /// Replaces its passwords, as `requirepass` does.
    pub fn require_password(&mut self, password: &[u8]) {
        self.takes_any_password = password.is_empty();
        self.passwords = if password.is_empty() { Vec::new() } else { vec![hash(password)] };
    }

    pub fn with_rules(mut self, words: &[impl AsRef<[u8]>], dialect: Dialect) -> Result<User, RuleError> {
        for rule in join_selectors(words)? {
            self.apply(&rule, dialect).map_err(|fault| RuleError::new(fault, &rule))?;
        }
        Ok(self)
    }

    fn apply(&mut self, rule: &[u8], dialect: Dialect) -> Result<(), Fault> {
        match &rule.to_ascii_lowercase()[..] {
            b"" => {}
            b"on" => self.is_enabled = true,
            b"off" => self.is_enabled = false,
            b"sanitize-payload" => self.skips_sanitizing = false,
            b"skip-sanitize-payload" => self.skips_sanitizing = true,
            b"nopass" => (self.takes_any_password, self.passwords) = (true, Vec::new()),
            b"resetpass" => (self.takes_any_password, self.passwords) = (false, Vec::new()),
            b"clearselectors" => self.selectors.truncate(1),
            b"reset" => *self = User::new(&self.name, dialect),
            [b'>', ..] => self.add_password(hash(&rule[1..]))?,
            [b'#', ..] => self.add_password(parse_hash(&rule[1..])?)?,
            [b'<', ..] => self.remove_password(hash(&rule[1..]))?,
            [b'!', ..] => self.remove_password(parse_hash(&rule[1..])?)?,
            [b'(', .., b')'] => {
                let mut selector = Selector::new(dialect);
                for rule in words::split(&rule[1..rule.len() - 1]).ok_or(Fault::Syntax)? {
                    selector.apply(&rule, dialect.vocabulary)?;
                }
                self.selectors.push(selector);
            }
            _ => self.selectors[0].apply(rule, dialect.vocabulary)?,
        }
        Ok(())
    }

    fn add_password(&mut self, hash: Hash) -> Result<(), Fault> {
        self.takes_any_password = false;
        if !self.passwords.contains(&hash) {
            self.passwords.push(hash);
        }
        if self.passwords.len() > MAX_LISTED { Err(Fault::TooMany) } else { Ok(()) }
    }

    fn remove_password(&mut self, hash: Hash) -> Result<(), Fault> {
        self.passwords.remove(self.passwords.iter().position(|known| *known == hash).ok_or(Fault::NoSuchPassword)?);
        Ok(())
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let state = if self.is_enabled { "on" } else { "off" };
        let sanitizing = if self.skips_sanitizing { "skip-sanitize-payload" } else { "sanitize-payload" };
        [Some(state), self.takes_any_password.then_some("nopass"), Some(sanitizing)].into_iter().flatten().collect()
    }

    pub fn password_hashes(&self) -> impl ExactSizeIterator<Item = String> {
        self.passwords.iter().map(hex::encode)
    }

    /// Its name, then the rules that make it anew.
    pub fn definition(&self) -> Vec<Vec<u8>> {
        let mut words = vec![self.name.to_vec()];
        words.extend(self.flags().into_iter().map(Vec::from));
        words.extend(self.password_hashes().map(|hash| format!("#{hash}").into_bytes()));
        words.extend(self.selectors[0].rules());
        for selector in &self.selectors[1..] {
            let mut rules: Vec<_> = selector.rules().into_iter().map(quote_in_selector).collect();
            rules[0].insert(0, b'(');
            rules.last_mut().expect("a selector has a command rule").push(b')');
            words.extend(rules);
        }
        words
    }

    /// As ACL LIST and the ACL file have it.
    pub fn line(&self) -> Vec<u8> {
        [&b"user "[..], &self.definition().join(&b' ')].concat()
    }
}

/// Between parentheses, quotes are special, and a word that ends with `)` is the last.
fn quote_in_selector(rule: Vec<u8>) -> Vec<u8> {
    let is_plain = !rule.ends_with(b")") && !rule.iter().any(|byte| b"\"'".contains(byte));
    if is_plain { rule } else { words::quote(&rule).into() }
}

fn hash(password: &[u8]) -> Hash {
    Sha256::digest(password).into()
}

fn parse_hash(digits: &[u8]) -> Result<Hash, Fault> {
    hex::FromHex::from_hex(digits).ok().filter(|_| !digits.iter().any(u8::is_ascii_uppercase)).ok_or(Fault::BadHash)
}
