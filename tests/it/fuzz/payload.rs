//! A payload that RESTORE accepts is a value like any other.
//!
//! An input is a byte that varies the commands that use the value, and a payload without its checksum.

use keybell::rdb::payload;

use super::lines::runs;
use super::server::{CONFIG, Server, assert_restorable};
use super::{Target, as_bytes};

pub const TARGET: Target = Target { check, seeds, mutate: as_bytes };

/// It stands for any checksum.
pub const NO_CHECKSUM: [u8; 8] = [0; 8];

/// Values in layouts that keybell does not write, each with its description.
pub const OLD_LAYOUTS: [(&[u8], &str); 12] = [
    (b"\x01\x02\x01a\xc1\x00\x01", "list None a, 256"),
    (b"\x0a\x15\x15\0\0\0\0\0\0\0\x03\0\0\x01a\x03\xf3\x02\xf0\xff\xff\xff\xff", "list None a, 2, -1"),
    (b"\x03\x02\x01a\x031.5\x01b\xff", "zset None b -inf, a 1.5"),
    (b"\x09\x09\x01\x01f\x01\x02v..\xff", "hash None f v None"),
    (b"\x16\x02\x09\x01f\x01v\x00\x01g\x01w", "hash None f v Some(9), g w None"),
    (b"\x17\x0f\x0f\0\0\0\x03\0\x81f\x02\x81v\x02\x09\x01\xff", "hash None f v Some(9)"),
    (b"\x00\xc3\x05\x0a\x00a\xe0\x00\x00", "string None aaaaaaaaaa"),
    (b"\x0b\x0c\x02\0\0\0\x02\0\0\0\x01\0\x07\0", "set None 1, 7"),
    (b"\x0c\x10\x10\0\0\0\0\0\0\0\x02\0\0\x01a\x03\xf3\xff", "zset None a 2"),
    (b"\x0d\x10\x10\0\0\0\0\0\0\0\x02\0\0\x01a\x03\xf3\xff", "hash None a 2 None"),
    (b"\x0e\x01\x10\x10\0\0\0\0\0\0\0\x02\0\0\x01a\x03\xf3\xff", "list None a, 2"),
    (b"\x0f\0\0\x05\x01\0", "stream None (Id { ms: 5, seq: 1 }, Id { ms: 0, seq: 0 }, 0, 0) ‹0›"),
];

fn check(input: &[u8]) {
    let Some((&variant, input)) = input.split_first() else { return };
    let sealed = [input, &NO_CHECKSUM].concat();
    let Some(verified) = payload::verify(&sealed) else { return };
    let Ok(entry) = verified.restore(b"k", None, &CONFIG) else { return };
    assert_restorable(&entry);

    let mut server = Server::empty();
    let reply = server.harness.call("a", &[&b"RESTORE"[..], b"k", b"0", &sealed]);
    assert!(!reply.is_error(), "{reply:?}");
    server.use_values(variant);
    server.assert_durable();
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = OLD_LAYOUTS.map(|(value, _)| [b"\0", value, b"\x0e\0"].concat()).to_vec();
    for commands in runs(150) {
        Server::after(&commands).each_entry(|_, entry| {
            let dump = payload::dump(entry, &CONFIG);
            seeds.push([&[dump.len() as u8], &dump[..dump.len() - NO_CHECKSUM.len()]].concat());
        });
    }
    seeds.sort();
    seeds
}
