//! Reads a row's syntax into the tree of arguments from which redis-cli makes its hints.
//!
//! `[a]` is optional, `<a | b>` is a choice, `a [a ...]` repeats, and a word with no lower case is sent as it stands.

use std::iter::Peekable;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Argument {
    /// The keyword that comes first.
    pub token: Option<&'static str>,
    pub shape: Shape,
    pub optional: bool,
    pub repeats: bool,
    /// Each repetition starts with the token.
    pub token_repeats: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Shape {
    /// Nothing follows the token.
    #[default]
    Token,
    Value(&'static str),
    OneOf(Vec<Argument>),
    Block(Vec<Argument>),
}

pub fn parse(syntax: &'static str) -> Vec<Argument> {
    match &mut *choices(&mut symbols(syntax).peekable()) {
        [only] => std::mem::take(only),
        several => vec![group(several.to_vec())],
    }
}

impl Argument {
    pub fn name(&self) -> String {
        match (&self.shape, self.token) {
            (Shape::Value(name), _) => (*name).into(),
            (Shape::OneOf(parts) | Shape::Block(parts), None) => {
                parts.iter().map(Argument::name).collect::<Vec<_>>().join("-")
            }
            (_, token) => token.unwrap_or_default().to_lowercase(),
        }
    }

    pub fn is_key(&self) -> bool {
        let Shape::Value(name) = self.shape else { return false };
        name.trim_end_matches(char::is_numeric).ends_with("key")
            || ["source", "destination", "src", "dst"].contains(&name)
    }

    fn of(shape: Shape) -> Argument {
        Argument { shape, ..Argument::default() }
    }

    fn is_once(&self) -> bool {
        !self.optional && !self.repeats
    }
}

fn symbols(mut text: &'static str) -> impl Iterator<Item = &'static str> {
    std::iter::from_fn(move || {
        text = text.trim_start();
        let end = text.find(|letter| " []<>()|".contains(letter)).map_or(text.len(), |end| end.max(1));
        let (symbol, rest) = text.split_at(end);
        text = rest;
        Some(symbol).filter(|symbol| !symbol.is_empty())
    })
}

/// The sequences between bars, up to a closing bracket.
fn choices(symbols: &mut Peekable<impl Iterator<Item = &'static str>>) -> Vec<Vec<Argument>> {
    let (mut choices, mut sequence) = (Vec::new(), Vec::new());
    while let Some(symbol) = symbols.next_if(|symbol| !["]", ">", ")"].contains(symbol)) {
        match symbol {
            "|" => choices.push(std::mem::take(&mut sequence)),
            "..." => sequence = vec![repeated(sequence)],
            "[" | "<" | "(" => {
                let inner = group(self::choices(symbols));
                symbols.next();
                if symbol == "[" { add_optional(&mut sequence, inner) } else { sequence.push(inner) }
            }
            _ if symbol.contains(char::is_lowercase) => sequence.push(Argument::of(Shape::Value(symbol))),
            _ => sequence.push(Argument { token: Some(symbol), ..Argument::default() }),
        }
    }
    choices.push(sequence);
    choices
}

/// `a b [a b ...]` is one argument that repeats.
fn add_optional(sequence: &mut Vec<Argument>, argument: Argument) {
    match (0..sequence.len()).find(|&start| repeated(sequence[start..].to_vec()) == argument) {
        Some(start) => _ = sequence.splice(start.., [argument]),
        None => sequence.push(Argument { optional: true, ..argument }),
    }
}

fn repeated(sequence: Vec<Argument>) -> Argument {
    let argument = block(sequence);
    Argument { repeats: true, token_repeats: argument.token.is_some(), ..argument }
}

fn group(choices: Vec<Vec<Argument>>) -> Argument {
    let mut choices: Vec<_> = choices.into_iter().map(block).collect();
    if choices.len() == 1 { choices.remove(0) } else { Argument::of(Shape::OneOf(choices)) }
}

/// A sequence as one argument. A leading keyword becomes its token.
fn block(mut sequence: Vec<Argument>) -> Argument {
    match &mut *sequence {
        [only] => std::mem::take(only),
        [first, rest @ ..] if first.shape == Shape::Token && first.is_once() => match rest {
            [only] if only.token.is_none() && !only.optional => Argument { token: first.token, ..std::mem::take(only) },
            _ => Argument { token: first.token, ..Argument::of(Shape::Block(rest.to_vec())) },
        },
        _ => Argument::of(Shape::Block(sequence)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `?` is optional, `+` repeats and `++` repeats with its token.
    fn show(arguments: &[Argument], separator: &str) -> String {
        let show = |argument: &Argument| {
            let body = match &argument.shape {
                Shape::Token => String::new(),
                Shape::Value(name) => (*name).into(),
                Shape::OneOf(parts) => format!("({})", show(parts, "|")),
                Shape::Block(parts) => format!("({})", show(parts, " ")),
            };
            let marks = [(argument.repeats, "+"), (argument.token_repeats, "+"), (argument.optional, "?")];
            let marks: String = marks.iter().filter(|mark| mark.0).map(|mark| mark.1).collect();
            format!("{}{body}{marks}", argument.token.map(|token| format!("{token}:")).unwrap_or_default())
        };
        arguments.iter().map(show).collect::<Vec<_>>().join(separator)
    }

    #[test]
    fn the_usual_notation_becomes_a_tree() {
        for (syntax, tree) in [
            ("", ""),
            ("key [key ...] timeout", "key+ timeout"),
            ("key field value [field value ...]", "key (field value)+"),
            ("[channel [channel ...]]", "channel+?"),
            ("key [NX | XX] [EX seconds | KEEPTTL]", "key (NX:|XX:)? (EX:seconds|KEEPTTL:)?"),
            ("[LIMIT offset count] [GET pattern [GET pattern ...]]", "LIMIT:(offset count)? GET:pattern++?"),
            ("[WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN>]", "WEIGHTS:weight+? AGGREGATE:(SUM:|MIN:)?"),
            ("key <* | id> [<MAXLEN | MINID> [= | ~] threshold]", "key (*:|id) ((MAXLEN:|MINID:) (=:|~:)? threshold)?"),
        ] {
            assert_eq!(show(&parse(syntax), " "), tree);
        }
    }
}
