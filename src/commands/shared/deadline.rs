//! The ways in which commands write a deadline.

use crate::clock::Millis;
use crate::protocol::{Error, Result};
use crate::text::number::parse_int;

/// Seconds or milliseconds, from now or from the Unix epoch. Named after SET's options.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TimeForm {
    Ex,
    Px,
    ExAt,
    PxAt,
}

impl TimeForm {
    /// The form that an option in upper case introduces.
    #[inline]
    pub fn named(option: &[u8]) -> Option<TimeForm> {
        match option {
            b"EX" => Some(TimeForm::Ex),
            b"PX" => Some(TimeForm::Px),
            b"EXAT" => Some(TimeForm::ExAt),
            b"PXAT" => Some(TimeForm::PxAt),
            _ => None,
        }
    }

    /// The moment that `amount` means, unless it is out of range.
    #[inline]
    pub fn deadline(self, amount: i64, now: Millis) -> Option<Millis> {
        amount.checked_mul(self.unit())?.checked_add(self.origin(now))
    }

    /// The same for a command that stores a value, where the amount must be positive.
    #[inline]
    pub fn parse(self, amount: &[u8], now: Millis, command: &str) -> Result<Millis> {
        let amount = parse_int(amount).ok_or(Error::NOT_INTEGER)?;
        self.deadline(amount, now).filter(|_| amount > 0).ok_or_else(|| invalid_time(command))
    }

    /// A deadline in this form, to the nearest unit.
    pub fn amount(self, deadline: Millis, now: Millis) -> i64 {
        let millis = deadline.saturating_sub(self.origin(now)).max(0);
        millis / self.unit() + i64::from(millis % self.unit() >= 500)
    }

    /// The same for a hash field, where part of a unit counts as a whole one.
    pub fn amount_rounded_up(self, deadline: Millis, now: Millis) -> i64 {
        self.amount(deadline.saturating_add((self.unit() - 1) / 2), now)
    }

    #[inline]
    fn unit(self) -> Millis {
        if matches!(self, TimeForm::Ex | TimeForm::ExAt) { 1000 } else { 1 }
    }

    #[inline]
    fn origin(self, now: Millis) -> Millis {
        if matches!(self, TimeForm::Ex | TimeForm::Px) { now } else { 0 }
    }
}

bitflags::bitflags! {
    /// What a command asks of the deadline that a key or field already has.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Conditions: u8 {
        const NX = 1;
        const XX = 1 << 1;
        const GT = 1 << 2;
        const LT = 1 << 3;
    }
}

impl Conditions {
    /// The condition that an option in upper case states.
    pub fn named(option: &[u8]) -> Option<Conditions> {
        Conditions::from_name(str::from_utf8(option).ok()?)
    }

    /// Having no deadline counts as having the latest of all.
    pub fn allow(self, old: Option<Millis>, new: Millis) -> bool {
        let met = match old {
            None => Conditions::NX | Conditions::LT,
            Some(old) if new > old => Conditions::XX | Conditions::GT,
            Some(old) if new < old => Conditions::XX | Conditions::LT,
            Some(_) => Conditions::XX,
        };
        met.contains(self)
    }
}

#[cold]
pub fn invalid_time(command: &str) -> Error {
    format!("ERR invalid expire time in '{command}' command").into()
}
