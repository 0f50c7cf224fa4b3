//! Makes up requests for any command from the arguments that COMMAND DOCS gives for it.

use super::Reply;

/// A word of a request, or a gap for one.
#[derive(Clone, PartialEq)]
pub enum Slot {
    Word(String),
    Key,
    Value,
}

/// One form of the command `name`, such as `client|list`. `docs` is the reply to `COMMAND DOCS name`.
pub fn outline(name: &str, docs: &Reply, rng: &mut fastrand::Rng) -> Vec<Slot> {
    let mut slots: Vec<_> = name.split('|').map(|word| Slot::Word(word.into())).collect();
    // Every list has the same length, so that each count is right.
    let length = rng.usize(1..=2);
    parts(&docs.items()[1]).iter().for_each(|argument| add(argument, length, rng, &mut slots));
    slots
}

fn add(argument: &Reply, length: usize, rng: &mut fastrand::Rng, slots: &mut Vec<Slot>) {
    let text = |name| argument.field(name).map(Reply::text);
    let has = |flag| argument.field("flags").is_some_and(|flags| flags.items().iter().any(|has| has.text() == flag));
    if has("optional") && rng.bool() {
        return;
    }
    for round in 0..if has("multiple") { length } else { 1 } {
        slots.extend(text("token").filter(|_| round == 0 || has("multiple_token")).map(Slot::Word));
        match &*text("type").expect("an argument has a type") {
            "pure-token" => {}
            "key" => slots.push(Slot::Key),
            "block" => parts(argument).iter().for_each(|part| add(part, length, rng, slots)),
            "oneof" => add(rng.choice(parts(argument)).expect("a choice"), length, rng, slots),
            _ if text("name").is_some_and(|name| name.starts_with("num")) => slots.push(Slot::Word(length.to_string())),
            _ => slots.push(Slot::Value),
        }
    }
}

fn parts(argument: &Reply) -> &[Reply] {
    argument.field("arguments").map_or(&[], Reply::items)
}
