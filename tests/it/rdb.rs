//! The RDB reader on layouts that no current server writes, and on damage.

use std::io::{BufReader, Read};

use fastrand::Rng;
use keybell::config::Config;
use keybell::rdb::{self, Cause, payload};

use crate::contents::{contents, describe, exclusive, random_write};
use crate::fuzz::payload::OLD_LAYOUTS;
use crate::harness::Harness;
use crate::snapshot::{begin, load, save};

#[test]
fn old_layouts_are_read() {
    for (value, wanted) in OLD_LAYOUTS {
        assert_eq!(restore(value).unwrap_or_else(|cause| panic!("{wanted}: {cause}")), wanted);
    }
}

#[test]
fn values_that_would_break_an_invariant_are_refused() {
    let cases: [(&[u8], &str); 13] = [
        (b"\x00\x80\xff\xff\xff\xffab", "ends too soon"),
        (b"\x00\x81\x7f\xff\xff\xff\xff\xff\xff\xffab", "a string of 9223372036854775807 bytes"),
        (b"\x00\xc3\x01\x80\xff\xff\xff\xff\x00", "impossible length"),
        (b"\x02\x81\xff\xff\xff\xff\xff\xff\xff\xff\x01a", "ends too soon"),
        (b"\x01\x00", "empty"),
        (b"\x04\x00", "empty"),
        (b"\x02\x02\x011\xc0\x01", "twice"),
        (b"\x04\x02\x01f\x01v\x01f\x01w", "twice"),
        (b"\x03\x02\x01a\x011\x01a\x012", "twice"),
        (b"\x05\x01\x01a\0\0\0\0\0\0\xf8\x7f", "not a number"),
        (b"\x10\x0a\x0a\0\0\0\x01\0\x81f\x02\xff", "middle of a member"),
        (b"\x18\xff\xff\xff\xff\xff\xff\xff\x7f\x01\x01\x01f\x01v", "out of range"),
        (b"\x07\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03", "module type ReJSON-RL"),
    ];
    for (value, complaint) in cases {
        let cause = restore(value).expect_err(complaint).to_string();
        assert!(cause.contains(complaint), "{cause}");
    }
}

#[test]
fn a_stream_out_of_order_is_refused() {
    let mut harness = Harness::at_ms(1000);
    ["XADD s 1-5 f v", "XADD s 1-9 f v"].iter().for_each(|command| _ = harness.run("a", command));
    let mut value = dump(&mut harness, "s");
    // The second entry's flags, and its ID less the first's.
    let at = value.windows(6).position(|items| items == b"\x02\x01\x00\x01\x04\x01").expect("the entry");
    value[at + 4] = 0;
    assert!(restore(&value).is_err_and(|cause| cause.to_string().contains("out of order")));
}

#[test]
fn a_fault_in_a_file_is_named_with_its_place() {
    let cases: [(&[u8], &str); 7] = [
        (b"*1\r\n$4\r\nPING", "at byte 9: this is not an RDB file"),
        (b"REDIS0015", "at byte 9: keybell cannot hold data in version 15 of the RDB format"),
        (b"REDIS0009\x02\x01k\x02\x00\x00", "at byte 15, key k: a collection has the same member twice"),
        (b"REDIS0009\xff12345678", "at byte 18: the checksum does not match the data"),
        (b"REDIS0004\x00\x01k\x00\x00\x01k\x00\xff", "at byte 18, key k: a database has the same key twice"),
        (b"REDIS0010\xf6\x01a", "at byte 10: keybell cannot hold a function from a release candidate of Redis 7"),
        (b"VALKEY080\xf3", "at byte 10: keybell cannot hold a slot migration that is under way"),
    ];
    for (mut file, wanted) in cases {
        let error = rdb::check(&mut file, &Config::default()).expect_err(wanted);
        assert_eq!(error.to_string().replace('"', ""), wanted);
    }
}

#[test]
fn hints_and_old_deadlines_in_a_file_are_understood() {
    let sizes = b"REDIS0012\xfe\x01\xfb\x81\x7f\xff\xff\xff\xff\xff\xff\xff\x00\xf4\x05\x01\x00";
    let keys = b"\xfd\x09\0\0\0\xf8\x2a\x00\x01k\x01v\xf9\x07\x00\x01l\x01w\xff\0\0\0\0\0\0\0\0";
    load(&[&sizes[..], keys].concat()).transcript(
        "a> SELECT 1            < OK
        a> PEXPIRETIME k        < 9000
        a> OBJECT IDLETIME k    < 42
        a> PEXPIRETIME l        < -1",
    );
}

#[test]
fn empty_collections_in_a_file_are_skipped_with_their_deadlines() {
    let empty = b"\x01\x01l\x00\x02\x01s\x00\x05\x01z\x00\xfd\x09\0\0\0\x04\x01h\x00";
    load(&[&b"REDIS0004"[..], empty, b"\x00\x01k\x01v\xff"].concat()).transcript(
        "a> KEYS *          < [k]
        a> PEXPIRETIME k    < -1",
    );
}

#[test]
fn loading_takes_exactly_the_files_bytes_however_they_arrive() {
    let file = random_file(&mut Rng::with_seed(0), 60);
    for capacity in [1, 7, 4096, 1 << 20] {
        let mut source = BufReader::with_capacity(capacity, file.chain(&b"what follows"[..]));
        let summary = rdb::check(&mut source, &Config::default()).expect("the file is sound");
        assert_eq!((summary.bytes, summary.aux("note")), (file.len() as u64, Some(&b"12"[..])));
        assert_eq!(std::io::read_to_string(source).expect("text"), "what follows");
    }
}

#[test]
fn a_file_with_any_change_is_refused() {
    let mut rng = Rng::with_seed(1);
    let file = random_file(&mut rng, 25);
    for round in 0..300 {
        let cut = rdb::check(&mut &file[..rng.usize(..file.len())], &Config::default());
        assert!(matches!(cut, Err(rdb::Error { cause: Cause::Truncated, .. })), "round {round}");
        // A version before 5 would have no checksum.
        let mut changed = file.clone();
        changed[rng.usize(9..file.len())] ^= rng.u8(1..);
        assert!(rdb::check(&mut &*changed, &Config::default()).is_err(), "round {round}");
    }
}

/// With the checksum out of the way, what is accepted must be a value like any other.
#[test]
fn a_mutated_value_is_refused_or_sound() {
    let setup = [
        "RPUSH k a 1 -5000 70000 b",
        "SADD k a b 3",
        "ZADD k 1 a 2.5 b",
        "HSET k a 1 b 2; HPEXPIRE k 5000 FIELDS 1 a",
        "XADD k 1-1 a 1; XADD k 2-1 b 2; XADD k IDMP p m * a 3; XGROUP CREATE k g 0; XREADGROUP GROUP g c STREAMS k >; \
         XNACK k g FAIL IDS 1 2-1",
    ];
    let uses = "LPOP k; SPOP k; ZPOPMIN k; HTTL k FIELDS 1 a; XINFO STREAM k FULL; XINFO CONSUMERS k g; XADD k * f v; \
        XREADGROUP GROUP g d CLAIM 0 STREAMS k >; XPENDING k g - + 9; XAUTOCLAIM k g e 0 0; XDEL k 1-1; XTRIM k MAXLEN 0";
    let (mut harness, mut accepted) = (Harness::at_ms(1000), 0);
    for (seed, commands) in setup.iter().enumerate() {
        harness.run("a", "DEL k");
        commands.split(';').for_each(|command| assert!(!harness.run("a", command).is_error(), "{command}"));
        let (original, mut rng) = (dump(&mut harness, "k"), Rng::with_seed(seed as u64));
        for _ in 0..20 * original.len() {
            let value = mutated(&original, &mut rng);
            let Ok(described) = restore(&value) else { continue };
            accepted += 1;
            harness.call("a", &[b"RESTORE", &b"k"[..], b"0", &framed(&value), b"REPLACE"]);
            let entry = contents(&mut exclusive(&harness.engine)).into_values().next();
            assert_eq!(entry.as_ref(), Some(&described), "seed {seed}");
            let db = exclusive(&harness.engine);
            let again = payload::dump(db.entries().next().expect("the key"), db.config());
            drop(db);
            assert_eq!(restore(&again[..again.len() - 10]).ok(), Some(described), "seed {seed}");
            uses.split(';').for_each(|command| _ = harness.run("a", command));
        }
    }
    assert!(accepted > 100, "some changes leave a value sound");
}

fn mutated(original: &[u8], rng: &mut Rng) -> Vec<u8> {
    let (mut value, at) = (original.to_vec(), rng.usize(..original.len()));
    match rng.u8(..6) {
        0 => _ = value.remove(at),
        1 => _ = value.splice(at..=at, [0x81].into_iter().chain((u64::MAX >> rng.u8(..2)).to_be_bytes())),
        2 => value[at] = value[at].wrapping_add_signed(rng.i8(-2..=2)),
        3 => value[0] = rng.u8(..30),
        _ => value[at] = rng.u8(..),
    }
    value
}

fn random_file(rng: &mut Rng, writes: usize) -> Vec<u8> {
    let mut harness = Harness::at_ms(1000);
    (0..writes).for_each(|_| _ = harness.call("a", &random_write(rng)));
    save(&harness.engine, begin(&harness.engine).0)
}

/// Without version and checksum.
fn dump(harness: &mut Harness, key: &str) -> Vec<u8> {
    let reply = harness.call("a", &["DUMP", key]);
    reply.bytes().and_then(<[u8]>::split_last_chunk::<10>).expect("a payload").0.to_vec()
}

fn restore(value: &[u8]) -> Result<String, Cause> {
    static CONFIG: std::sync::LazyLock<Config> = std::sync::LazyLock::new(Config::default);
    payload::verify(&framed(value)).expect("framed").restore(b"k", None, &CONFIG).map(|entry| describe(&entry))
}

fn framed(value: &[u8]) -> Vec<u8> {
    [value, b"\x0e\0\0\0\0\0\0\0\0\0"].concat()
}
