//! Streams: entries, trimming, groups, blocked readers, idempotent producers, and replay of their log.

use fastrand::Rng;

use crate::harness::{Harness, show, transcript};
use crate::support::{Client, Reply};

/// A stream `s` of the entries 1-0 to `len`-0, with a group `g` that has read none.
fn with_group(len: usize) -> Harness {
    let mut harness = Harness::at_ms(1000);
    harness.run("a", "XGROUP CREATE s g 0 MKSTREAM");
    (1..=len).for_each(|ms| _ = harness.run("a", &format!("XADD s {ms} f v")));
    harness.observe();
    harness
}

#[test]
fn ids_only_go_up_and_are_logged_as_chosen() {
    transcript(
        r"
        a> XADD s * a 1           < 1000-0   ! xadd s   = XADD s 1000-0 a 1
        clock -500ms
        a> XADD s * a 2 b 3       < 1000-1   ! xadd s   = XADD s 1000-1 a 2 b 3
        a> XADD s 1000-* a 4      < 1000-2   ! xadd s   = XADD s 1000-2 a 4
        a> XADD s 999-* a 5       < -ERR The ID specified in XADD is equal or smaller…
        a> XADD t 0-0 a 5         < -ERR The ID specified in XADD must be greater than 0-0
        a> XADD t NOMKSTREAM * a 5   < (nil)
        a> XRANGE s (1000-0 + COUNT 1   < [[1000-1 [a …
        a> XDEL s 1000-2 7        < 1        ! xdel s   = same
        a> XREVRANGE s + - COUNT 1      < [[1000-1 [a …
        a> XSETID s 18446744073709551615-18446744073709551615   < OK   ! xsetid s   = same
        a> XADD s * a 6           < -ERR The stream has exhausted the last possible ID…
        ",
    );
}

#[test]
fn approximate_trimming_takes_whole_blocks_and_is_logged_exactly() {
    with_group(250).transcript(
        r"
        a> XTRIM s MAXLEN ~ 151            < 0
        a> XTRIM s MAXLEN ~ 0 LIMIT 99     < 0
        a> XADD s MAXLEN ~ 60 * f v        < 1000-0   ! xadd s   ! xtrim s   = XADD s MINID 100-1 1000-0 f v
        a> XTRIM s MINID 103               < 2        ! xtrim s   = XTRIM s MINID 102-1
        a> XADD s MAXLEN 500 * f v         < 1000-1   ! xadd s    = XADD s 1000-1 f v
        ",
    );
}

#[test]
fn deliveries_are_logged_with_their_times_and_counts() {
    with_group(3).transcript(
        r"
        a> XREADGROUP GROUP g ann COUNT 2 STREAMS s >   < [[s [[1-0 [f v]] [2-0 [f v]]]]]   ! xgroup-createconsumer s
           = MULTI   = XCLAIM s g ann 0 1-0 2-0 TIME 1000 RETRYCOUNT 1 FORCE JUSTID
           = XGROUP SETID s g 2-0 ENTRIESREAD 2   = EXEC
        clock +50ms
        a> XDEL s 1                            < 1   ! xdel s   = same
        a> XREADGROUP GROUP g ann STREAMS s 0  < [[s [[1-0 (nil)] [2-0 [f v]]]]]
           = XCLAIM s g ann 0 2-0 TIME 1050 RETRYCOUNT 2 FORCE JUSTID
        clock +20ms
        a> XPENDING s g - + 9                  < [[1-0 ann 70 1] [2-0 ann 20 2]]
        a> XAUTOCLAIM s g ann 21 0             < [0-0 [] [1-0]]   = XACK s g 1-0
        a> XNACK s g SILENT IDS 1 2            < 1   = same
        a> XPENDING s g - + 9                  < [[2-0 …
        a> XCLAIM s g ann 99999 2 JUSTID       < [2-0]   = XCLAIM s g ann 0 2-0 TIME 1070 RETRYCOUNT 1 FORCE JUSTID
        a> XDELEX s ACKED IDS 2 2 3            < [2 2]
        a> XACKDEL s g ACKED IDS 2 2 3         < [1 -1]   ! xdel s   = same
        a> XACK s g 2                          < 0
        ",
    );
}

#[test]
fn lag_is_unknown_while_a_deletion_lies_ahead() {
    with_group(3).transcript(
        r"
        effects off
        a> XDEL s 2         < 1
        a> XINFO GROUPS s   < [[name g consumers 0 pending 0 last-delivered-id 0-0 entries-read (nil) lag (nil)]]
        a> XREADGROUP GROUP g ann NOACK STREAMS s >   < [[s [[1-0 [f v]] [3-0 [f v]]]]]
        a> XADD s 4 f v     < 4-0
        a> XINFO GROUPS s   < [[name g consumers 1 pending 0 last-delivered-id 3-0 entries-read 3 lag 1]]
        ",
    );
}

#[test]
fn a_new_entry_reaches_every_reader_and_one_consumer() {
    with_group(0).transcript(
        r"
        effects off
        b> XREAD BLOCK 0 STREAMS other s $ $
        c> XREADGROUP GROUP g cat BLOCK 0 STREAMS s >
        d> XREADGROUP GROUP g dan BLOCK 0 STREAMS s >
        e> XREAD BLOCK 10 STREAMS s 5
        a> XADD s 1 f v          < 1-0   b< [[s [[1-0 [f v]]]]]   c< [[s [[1-0 [f v]]]]]
        clock +11ms              e< (nil)
        a> XGROUP DESTROY s g    < 1     d< -NOGROUP No such key 's' or consumer group 'g' in XREADGROUP…
        ",
    );
}

#[test]
fn a_blocked_claimer_wakes_when_an_entry_becomes_idle_enough() {
    with_group(0).transcript(
        r"
        effects off
        a> XREADGROUP GROUP g ann BLOCK 0 STREAMS s >
        b> XREADGROUP GROUP g bob BLOCK 0 CLAIM 100 STREAMS s >
        c> XREADGROUP GROUP g cat BLOCK 0 CLAIM 300 STREAMS s >
        clock +500ms
        p> XADD s 1 f v          < 1-0   a< [[s [[1-0 [f v]]]]]
        clock +99ms
        clock +1ms               b< [[s [[1-0 [f v] 100 1]]]]
        clock +299ms
        clock +1ms               c< [[s [[1-0 [f v] 300 2]]]]
        b> XREADGROUP GROUP g bob BLOCK 0 CLAIM 100 STREAMS s >
        c> XNACK s g FAIL IDS 1 1   < 1
        clock +0ms               b< [[s [[1-0 [f v] 1900 3]]]]
        # A deleted entry can never be claimed, and must not keep the timers busy.
        p> XDEL s 1              < 1
        b> XREADGROUP GROUP g bob BLOCK 500 CLAIM 100 STREAMS s >
        clock +200ms
        clock +301ms             b< (nil)
        ",
    );
}

#[test]
fn groups_do_not_disturb_a_watch() {
    with_group(1).transcript(
        r"
        effects off
        b> WATCH s                  < OK
        a> XGROUP CREATE s h 0      < OK
        a> XREADGROUP GROUP h ann STREAMS s >   < [[s [[1-0 [f v]]]]]
        b> MULTI                    < OK
        b> EXEC                     < []
        ",
    );
}

#[test]
fn a_repeated_message_is_added_once_until_it_is_forgotten() {
    let mut harness = with_group(0);
    harness.transcript(
        r"
        a> XCFGSET s IDMP-DURATION 1 IDMP-MAXSIZE 2   < OK   = same
        a> XADD s IDMP p one * f v       < 1000-0   ! xadd s
           = MULTI   = XADD s 1000-0 f v   = XIDMPRECORD s p one 1000-0   = EXEC
        clock +1000ms
        a> XADD s IDMP p one * f v       < 1000-0
        effects off
        clock +1ms
        a> XADD s IDMP p one * f v       < 2001-0
        a> XADD s IDMPAUTO p * a 1 b 2   < 2001-1
        a> XADD s IDMPAUTO p * b 2 a 1   < 2001-1
        a> XADD s IDMP p two * f v       < 2001-2
        a> XADD s IDMP p one * f v       < 2001-3
        clock +1001ms
        ",
    );
    let info = show(&harness.run("a", "XINFO STREAM s"));
    assert!(info.contains("pids-tracked 0 iids-tracked 0 iids-added 5 iids-duplicates 2"), "{info}");
}

#[test]
fn the_log_rebuilds_the_stream_later_and_with_other_blocks() {
    for seed in 0..20 {
        let (mut rng, mut primary, mut replica) = (Rng::with_seed(seed), Harness::at_ms(1000), Harness::at_ms(9000));
        primary.run("a", "CONFIG SET stream-node-max-entries 4");
        for _ in 0..300 {
            primary.run("a", &random_command(&mut rng));
            primary.advance(rng.i64(0..2));
        }
        let mut log = Client::over(std::io::Cursor::new(primary.engine.keyspace.journal.exchange(Vec::new())));
        while let Ok(record) = log.try_read() {
            let reply = replica.call("a", &record.items().iter().filter_map(Reply::bytes).collect::<Vec<_>>());
            assert!(!reply.is_error() && !reply.items().iter().any(Reply::is_error), "seed {seed}: {record:?}");
        }
        assert_eq!(logged_state(&mut replica), logged_state(&mut primary), "seed {seed}");
    }
}

fn random_command(rng: &mut Rng) -> String {
    let (id, count, user) = (rng.u32(1000..1150), rng.u8(1..5), format!("g{} c{}", rng.u8(..2), rng.u8(..3)));
    let (group, references) = (&user[..2], ["KEEPREF", "DELREF", "ACKED"][rng.usize(..3)]);
    match rng.u8(..18) {
        0..5 => "XADD s * f v".into(),
        5 => format!("XADD s {references} MAXLEN ~ 30 * f v"),
        6 => format!("XADD s IDMP p m{id} MAXLEN 40 * f v"),
        7 => format!("XGROUP CREATE s {group} $ MKSTREAM"),
        8 | 9 => format!("XREADGROUP GROUP {user} COUNT {count} STREAMS s >"),
        10 => format!("XREADGROUP GROUP {user} COUNT {count} CLAIM 20 NOACK STREAMS s >"),
        11 => format!("XREADGROUP GROUP {user} COUNT {count} STREAMS s 0"),
        12 => format!("XAUTOCLAIM s {user} 10 0 COUNT {count}"),
        13 => format!("XCLAIM s {user} 5 {id} FORCE IDLE {count}"),
        14 => format!("XNACK s {group} SILENT IDS 1 {id} FORCE"),
        15 => format!("XACKDEL s {group} {references} IDS 1 {id}"),
        16 => format!("XDELEX s {references} IDS 1 {id}"),
        _ => format!("XTRIM s MINID ~ {} {references}", id - 120),
    }
}

/// All of a stream but what each server notes for itself.
fn logged_state(harness: &mut Harness) -> Vec<String> {
    let own = ["radix-tree-keys", "radix-tree-nodes", "iids-duplicates", "seen-time", "active-time"];
    let info = show(&harness.run("a", "XINFO STREAM s FULL COUNT 0"));
    let words: Vec<_> = info.split(' ').collect();
    words.windows(2).filter(|pair| !own.contains(&pair[0])).map(|pair| pair[1].to_owned()).collect()
}
