//! The general forms that a setting's value takes: yes or no, a number, a size, a choice, text.
//!
//! The wording of each complaint is Redis's, because CONFIG SET sends it to clients.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use crate::text::number::parse_int;

/// A value, or what is wrong with its text.
pub type Parsed<T> = Result<T, Cow<'static, str>>;

/// A way to spell values of type `T`.
pub trait Syntax<T> {
    fn parse(&self, text: &[u8]) -> Parsed<T>;

    /// The spelling that CONFIG GET shows, which `parse` reads back.
    fn show(&self, value: &T) -> Vec<u8>;

    /// A few words on what it accepts.
    fn describe(&self) -> String;

    fn arity(&self) -> Arity {
        Arity::One
    }

    /// Overridden where the new value depends on the old one.
    fn update(&self, value: &mut T, text: &[u8]) -> Parsed<()> {
        *value = self.parse(text)?;
        Ok(())
    }

    /// A test that only the final value must pass, and not one that a later mention replaces.
    fn check(&self, _: &T) -> Parsed<()> {
        Ok(())
    }
}

/// How the words after a directive's name become the text that a [`Syntax`] parses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arity {
    /// There is exactly one.
    One,
    /// They are joined by spaces.
    Many,
    /// They are quoted and joined, so that each keeps its bounds.
    Quoted,
}

pub struct YesNo;

impl Syntax<bool> for YesNo {
    fn parse(&self, text: &[u8]) -> Parsed<bool> {
        Ok(OneOf(&["yes", "no"]).parse(text).or(Err("argument must be 'yes' or 'no'"))? == "yes")
    }

    fn show(&self, value: &bool) -> Vec<u8> {
        if *value { "yes" } else { "no" }.into()
    }

    fn describe(&self) -> String {
        "yes, no".into()
    }
}

/// A decimal integer between two inclusive bounds.
pub struct Int(pub i64, pub i64);

impl<T: TryFrom<i64> + Display> Syntax<T> for Int {
    fn parse(&self, text: &[u8]) -> Parsed<T> {
        let Self(min, max) = *self;
        let number = parse_int(text).ok_or("argument couldn't be parsed into an integer")?;
        T::try_from(number).ok().filter(|_| (min..=max).contains(&number)).ok_or_else(|| out_of_range(min, max))
    }

    fn show(&self, value: &T) -> Vec<u8> {
        value.to_string().into()
    }

    fn describe(&self) -> String {
        let Self(min, max) = *self;
        if max < i32::MAX.into() { format!("{min} to {max}") } else { format!("{min} or more") }
    }
}

/// A number of bytes between two inclusive bounds, with an optional unit: `1k` is 1000 and `1kb` is 1024.
pub struct Size(pub u64, pub u64);

impl Size {
    pub const ANY: Self = Self(0, u64::MAX);

    pub const fn at_least(min: u64) -> Self {
        Self(min, i64::MAX as u64)
    }
}

impl Syntax<usize> for Size {
    fn parse(&self, text: &[u8]) -> Parsed<usize> {
        let Self(min, max) = *self;
        let bytes = bytes_in(text).ok_or("argument must be a memory value")?;
        usize::try_from(bytes).ok().filter(|_| (min..=max).contains(&bytes)).ok_or_else(|| out_of_range(min, max))
    }

    fn show(&self, value: &usize) -> Vec<u8> {
        value.to_string().into()
    }

    fn describe(&self) -> String {
        if self.0 == 0 { "size".into() } else { format!("size, {} or more", self.0) }
    }
}

fn bytes_in(text: &[u8]) -> Option<u64> {
    if text.is_empty() {
        return Some(0);
    }
    let (digits, unit) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let unit = match &unit.to_ascii_lowercase()[..] {
        b"" | b"b" => 1,
        b"k" => 1_000,
        b"m" => 1_000_000,
        b"g" => 1_000_000_000,
        b"kb" => 1 << 10,
        b"mb" => 1 << 20,
        b"gb" => 1 << 30,
        _ => return None,
    };
    from_text::<u64>(digits)?.checked_mul(unit)
}

/// A file's permission bits, in octal.
pub struct Permissions;

impl Syntax<u32> for Permissions {
    fn parse(&self, text: &[u8]) -> Parsed<u32> {
        let bits = u32::from_str_radix(&String::from_utf8_lossy(text), 8);
        let bits = bits.or(Err("argument couldn't be parsed as an octal number"))?;
        if bits <= 0o777 { Ok(bits) } else { Err(out_of_range(0, 777)) }
    }

    fn show(&self, value: &u32) -> Vec<u8> {
        format!("{value:o}").into()
    }

    fn describe(&self) -> String {
        "octal, 0 to 777".into()
    }
}

/// One of these words, in any case.
pub struct OneOf(pub &'static [&'static str]);

impl OneOf {
    pub fn position(&self, text: &[u8]) -> Parsed<usize> {
        let position = self.0.iter().position(|word| word.as_bytes().eq_ignore_ascii_case(text));
        position.ok_or_else(|| format!("argument(s) must be one of the following: {}", self.describe()).into())
    }
}

impl Syntax<&'static str> for OneOf {
    fn parse(&self, text: &[u8]) -> Parsed<&'static str> {
        Ok(self.0[self.position(text)?])
    }

    fn show(&self, value: &&'static str) -> Vec<u8> {
        (*value).into()
    }

    fn describe(&self) -> String {
        self.0.join(", ")
    }
}

/// Any of these words. The first stands for none of the others.
pub struct AnyOf(pub &'static [&'static str]);

impl Syntax<Vec<&'static str>> for AnyOf {
    fn parse(&self, text: &[u8]) -> Parsed<Vec<&'static str>> {
        let given = text.split(|&byte| byte == b' ').map(|word| OneOf(self.0).parse(word));
        let given = given.collect::<Parsed<Vec<_>>>()?;
        Ok(self.0[1..].iter().copied().filter(|word| given.contains(word)).collect())
    }

    fn show(&self, value: &Vec<&'static str>) -> Vec<u8> {
        if value.is_empty() { self.0[0].into() } else { value.join(" ").into() }
    }

    fn describe(&self) -> String {
        format!("any of {}", self.0.join(", "))
    }

    fn arity(&self) -> Arity {
        Arity::Many
    }
}

/// A variant of an enum that [`choice!`] declared.
pub struct Choice;

/// Declares an enum whose variants are spelled as the given words.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant),+
        }

        impl $name {
            const WORDS: OneOf = OneOf(&[$($word),+]);

            /// The word for it in a configuration file.
            pub fn name(self) -> &'static str {
                Self::WORDS.0[self as usize]
            }
        }

        impl Syntax<$name> for Choice {
            fn parse(&self, text: &[u8]) -> Parsed<$name> {
                Ok([$($name::$variant),+][$name::WORDS.position(text)?])
            }

            fn show(&self, value: &$name) -> Vec<u8> {
                value.name().into()
            }

            fn describe(&self) -> String {
                $name::WORDS.describe()
            }
        }
    };
}
pub(super) use choice;

/// Free text: any bytes for a `Vec<u8>`, and UTF-8 for a `String`.
pub struct Text;

impl Syntax<Vec<u8>> for Text {
    fn parse(&self, text: &[u8]) -> Parsed<Vec<u8>> {
        Ok(text.into())
    }

    fn show(&self, value: &Vec<u8>) -> Vec<u8> {
        value.clone()
    }

    fn describe(&self) -> String {
        "text".into()
    }
}

impl Syntax<String> for Text {
    fn parse(&self, text: &[u8]) -> Parsed<String> {
        let text = from_text::<String>(text).filter(|text| !text.contains('\0'));
        Ok(text.ok_or("argument must be UTF-8 text without NUL bytes")?)
    }

    fn show(&self, value: &String) -> Vec<u8> {
        value.as_str().into()
    }

    fn describe(&self) -> String {
        "text".into()
    }
}

/// Another syntax, and then a function that refuses or adjusts what it parsed.
pub struct Then<S, T>(pub S, pub fn(T) -> Parsed<T>);

impl<S: Syntax<T>, T> Syntax<T> for Then<S, T> {
    fn parse(&self, text: &[u8]) -> Parsed<T> {
        self.0.parse(text).and_then(self.1)
    }

    fn show(&self, value: &T) -> Vec<u8> {
        self.0.show(value)
    }

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn arity(&self) -> Arity {
        self.0.arity()
    }
}

/// The words of an [`Arity::Many`] value.
pub fn words(text: &[u8]) -> Vec<&[u8]> {
    if text.is_empty() { Vec::new() } else { text.split(|&byte| byte == b' ').collect() }
}

/// The spelling of an [`Arity::Many`] value.
pub fn spaced(words: impl IntoIterator<Item = impl Display>) -> Vec<u8> {
    words.into_iter().map(|word| word.to_string()).collect::<Vec<_>>().join(" ").into()
}

pub fn from_text<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

fn out_of_range(min: impl Display, max: impl Display) -> Cow<'static, str> {
    format!("argument must be between {min} and {max} inclusive").into()
}
