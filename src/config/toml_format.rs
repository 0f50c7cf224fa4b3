//! The TOML format: one flat table, with the names of redis.conf as its keys.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use toml::{Spanned, Value};

use super::document::Directive;
use super::syntax::Arity;
use super::{Origin, Setting};
use crate::text::number::parse_int;
use crate::text::words::split;

pub fn parse(path: &Path, text: &[u8]) -> Result<Vec<(Directive, Range<usize>)>> {
    let origin_at = |at| Origin::File { path: path.into(), line: memchr::memchr_iter(b'\n', &text[..at]).count() + 1 };
    let source = str::from_utf8(text)
        .map_err(|error| anyhow!("{}: a TOML file must be saved as UTF-8", origin_at(error.valid_up_to())))?;
    // The error's full text would quote the line, password and all.
    let table: BTreeMap<Spanned<String>, Spanned<Value>> = toml::from_str(source)
        .map_err(|error| anyhow!("{}: {}", origin_at(error.span().map_or(0, |span| span.start)), error.message()))?;

    let mut entries = Vec::new();
    for (key, value) in &table {
        let (name, origin) = (key.get_ref().replace('_', "-"), origin_at(key.span().start));
        let mentions = mentions(&name, value.get_ref(), &source[value.span()])
            .map_err(|cause| anyhow!("{origin}: {}: {cause}", name.escape_debug()))?;
        for args in mentions {
            let directive = Directive { name: name.clone().into(), args, origin: origin.clone() };
            entries.push((directive, key.span().start..value.span().end));
        }
    }
    // The order of a TOML file's keys has no meaning, so its own always win over those that it includes.
    entries.sort_by_key(|(directive, span)| (!directive.is_include(), span.start));
    Ok(entries)
}

/// The arguments of each redis.conf line that a key stands for.
fn mentions(name: &str, value: &Value, spelling: &str) -> Result<Vec<Vec<Vec<u8>>>, &'static str> {
    let items: Vec<Vec<u8>> = match value {
        // Permissions are read as octal digits, so `0o770` must not turn into 504.
        Value::Integer(bits) if name.eq_ignore_ascii_case("unixsocketperm") && spelling.starts_with("0o") => {
            vec![format!("{bits:o}").into()]
        }
        Value::Array(items) => items.iter().map(word).collect::<Result<_, _>>()?,
        _ => vec![word(value)?],
    };
    match Setting::find(name.as_bytes()).map(|setting| setting.arity) {
        Some(Arity::One | Arity::Many) => Ok(vec![items]),
        Some(Arity::Quoted) => items.iter().map(|line| split(line).ok_or("unbalanced quotes")).collect(),
        None => Ok(items.into_iter().map(|item| vec![item]).collect()),
    }
}

fn word(value: &Value) -> Result<Vec<u8>, &'static str> {
    match value {
        Value::String(text) => Ok(text.as_str().into()),
        Value::Integer(number) => Ok(number.to_string().into()),
        Value::Float(number) => Ok(number.to_string().into()),
        Value::Boolean(yes) => Ok(if *yes { "yes" } else { "no" }.into()),
        Value::Table(_) => Err("settings go at the top level, not in a table"),
        Value::Array(_) | Value::Datetime(_) => Err("expected a string, a number, a boolean or a list of those"),
    }
}

pub fn spell(setting: &Setting, value: &[u8]) -> Result<String> {
    let name = &setting.name;
    let value = match parse_int(value) {
        Some(number) => Value::from(number),
        None => Value::from(str::from_utf8(value).with_context(|| format!("TOML cannot hold the value of {name}"))?),
    };
    Ok(format!("{name} = {value}"))
}
