//! The figures of INFO as data, and their text.

use std::borrow::Cow;
use std::fmt::{self, Display, Formatter};

type Name = Cow<'static, str>;

#[derive(Default)]
pub struct Report {
    sections: Vec<(&'static str, Vec<(Name, Value)>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Int(i128),
    /// With the number of decimals that are shown.
    Real(f64, usize),
    Text(String),
    /// Shown as `name=value,name=value`.
    Group(Vec<(Name, Value)>),
}

impl Report {
    /// The fields of all sections, in order.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.sections.iter().flat_map(|(_, fields)| fields).map(|(name, value)| (&**name, value))
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.fields().find_map(|(field, value)| (field == name).then_some(value))
    }

    pub(super) fn start(&mut self, title: &'static str) {
        self.sections.push((title, Vec::new()));
    }

    pub(super) fn add(&mut self, name: impl Into<Name>, value: impl Into<Value>) {
        let (_, fields) = self.sections.last_mut().expect("a section has been started");
        fields.push((name.into(), value.into()));
    }

    /// In bytes, and again for people.
    pub(super) fn add_size(&mut self, name: &'static str, bytes: usize) {
        self.add(name, bytes);
        let name = [name, "_human"].concat();
        match bytes.max(1).ilog(1024) {
            0 => self.add(name, format_args!("{bytes}B")),
            power => {
                let unit = char::from(b"KMGTPE"[power as usize - 1]);
                self.add(name, format_args!("{:.2}{unit}", bytes as f64 / 1024f64.powi(power as i32)));
            }
        }
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for (index, (title, fields)) in self.sections.iter().enumerate() {
            write!(out, "{}# {title}\r\n", if index == 0 { "" } else { "\r\n" })?;
            for (name, value) in fields {
                [name, ":"].into_iter().try_for_each(|part| out.write_str(part))?;
                value.fmt(out)?;
                out.write_str("\r\n")?;
            }
        }
        Ok(())
    }
}

impl Value {
    pub fn group(parts: impl IntoIterator<Item = (impl Into<Name>, impl Into<Value>)>) -> Value {
        Value::Group(parts.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }

    pub fn number(&self) -> Option<f64> {
        match *self {
            Value::Int(number) => Some(number as f64),
            Value::Real(number, _) => Some(number),
            Value::Text(_) | Value::Group(_) => None,
        }
    }

    /// One value of a group.
    pub fn part(&self, name: &str) -> Option<&Value> {
        let Value::Group(parts) = self else { return None };
        parts.iter().find_map(|(part, value)| (part == name).then_some(value))
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Value::Int(number) => out.write_str(itoa::Buffer::new().format(*number)),
            Value::Real(number, decimals) => write!(out, "{number:.decimals$}"),
            // So that a path or a script's error cannot pass for another field.
            Value::Text(text) if text.contains(['\r', '\n']) => out.write_str(&text.replace(['\r', '\n'], "_")),
            Value::Text(text) => out.write_str(text),
            Value::Group(parts) => parts.iter().enumerate().try_for_each(|(index, (name, value))| {
                [if index == 0 { "" } else { "," }, name, "="].into_iter().try_for_each(|part| out.write_str(part))?;
                value.fmt(out)
            }),
        }
    }
}

macro_rules! values_from {
    ($($type:ty),+ => |$value:ident| $conversion:expr) => {$(
        impl From<$type> for Value {
            fn from($value: $type) -> Value {
                $conversion
            }
        }
    )+};
}

values_from!(bool, u8, u16, u32, u64, usize, i32, i64 => |number| Value::Int(number as i128));
values_from!(&str, String, fmt::Arguments<'_> => |text| Value::Text(text.to_string()));
