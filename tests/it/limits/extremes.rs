//! Every form of every data command, with numbers from the edges of each range. `SEEDS` sets how many rounds are played.

use fastrand::Rng;

use crate::contents::{assert_same, logged_contents};
use crate::disk::SimulatedDisk;
use crate::generated::generator::Generator;
use crate::generated::step::is_key;
use crate::generated::{EXTREME_INTEGERS, FAMILIES, OTHER_EXTREMES};
use crate::harness::Harness;
use crate::support::env_or;

const SETTINGS: [&str; 3] = ["proto-max-bulk-len 1mb", "save ", "appendonly yes"];

#[test]
fn extreme_numbers_are_answered_and_leave_data_that_can_be_stored() {
    for (families, seed) in
        FAMILIES.iter().flat_map(|families| (0..env_or("SEEDS", 1)).map(move |seed| (families, seed)))
    {
        let (disk, mut rng) = (SimulatedDisk::default(), Rng::with_seed(seed));
        let mut server = Harness::on_disk(&disk, 1000, &SETTINGS).unwrap();
        let context = format!("{families:?}, seed {seed}");
        for command in Generator::new(families, &[]).round(seed).into_iter().flat_map(|step| step.commands) {
            if let Some(words) = exaggerate(&command.args, &mut rng) {
                send_some_way(&mut server, &words, &mut rng);
            }
            server.send("a", &command.args);
            server.receive("a");
            if rng.u8(..100) == 0 {
                server.advance(rng.i64(0..1000));
            }
        }
        server.advance(0);
        for from in ["log", "snapshot"] {
            let restarted = Harness::on_disk(&disk.kill(), server.engine.now().millis(), &SETTINGS);
            let mut restarted = restarted.unwrap_or_else(|error| panic!("{context}, from the {from}: {error:#}"));
            restarted.advance(0);
            assert_same(&logged_contents(&restarted.engine), &logged_contents(&server.engine), &context);
            server.run("b", "BGREWRITEAOF");
        }
    }
}

/// The command with one or two of its numbers replaced, if it has any.
fn exaggerate(words: &[Vec<u8>], rng: &mut Rng) -> Option<Vec<Vec<u8>>> {
    let is_number = |word: &[u8]| !is_key(word) && word.iter().take(2).any(u8::is_ascii_digit);
    let (places, mut words): (Vec<_>, _) =
        ((1..words.len()).filter(|&at| is_number(&words[at])).collect(), words.to_vec());
    for _ in 0..rng.u8(1..=2) {
        let at = *rng.choice(&places)?;
        let is_integer = str::from_utf8(&words[at]).is_ok_and(|word| word.parse::<i64>().is_ok());
        let extremes: Vec<_> =
            if is_integer && rng.u8(..6) > 0 { EXTREME_INTEGERS } else { OTHER_EXTREMES }.split(' ').collect();
        words[at] = rng.choice(extremes)?.into();
    }
    Some(words)
}

/// Alone, in a transaction or in a script, from a client that then leaves.
fn send_some_way(server: &mut Harness, words: &[Vec<u8>], rng: &mut Rng) {
    let script = ["EVAL", "return redis.pcall(unpack(ARGV))", "0"].map(Vec::from);
    let requests = match rng.u8(..3) {
        0 => vec![words.to_vec()],
        1 => vec![vec!["MULTI".into()], words.to_vec(), vec!["EXEC".into()]],
        _ => vec![[&script, words].concat()],
    };
    requests.iter().for_each(|request| server.send("x", request));
    let replies = server.receive("x").len();
    let is_answered = replies == requests.len();
    assert!(
        is_answered || server.run("b", "INFO clients").info_field("blocked_clients") != "0",
        "{}",
        words.join(&b' ').escape_ascii()
    );
    server.close("x");
}
