//! Clients that wait for data, shown with lists.

use std::collections::BTreeSet;
use std::io::Write;
use std::net::Shutdown;
use std::thread;

use crate::harness::{show, transcript};
use crate::support::{Client, Reply, Server};

#[test]
fn the_first_to_wait_is_the_first_served() {
    transcript(
        r"
        c> BLPOP q 0
        b> BRPOP other q 0
        d> BLMPOP 0 1 q LEFT COUNT 5
        e> BLPOP q 0
        a> RPUSH q x       < 1   c< [q x]   ! rpush q  ! lpop q  ! del q
            = MULTI  = same  = LPOP q  = EXEC
        c> BLPOP q 0
        a> RPUSH q x y z   < 3   b< [q z]   d< [q [x y]]   ! rpush q  ! rpop q  ! lpop q  ! del q
            = MULTI  = same  = RPOP q  = LPOP q 2  = EXEC
        effects off
        a> RPUSH other x   < 1
        a> RPUSH q x y z   < 3   e< [q x]   c< [q y]
        a> LRANGE q 0 -1   < [z]
        ",
    );
}

#[test]
fn a_key_named_twice_is_served_once() {
    transcript(
        r"
        effects off
        b> BLPOP q r q r 0
        a> RPUSH q x y   < 2   b< [q x]
        a> RPUSH r z     < 1
        a> LLEN q        < 1
        ",
    );
}

#[test]
fn moves_wake_each_other_in_a_chain() {
    transcript(
        r"
        d> BLPOP three 0
        c> BRPOPLPUSH two three 0
        b> BLMOVE one two LEFT RIGHT 0
        a> RPUSH one x   < 1   b< x   c< x   d< [three x]
            ! rpush one  ! rpush two  ! lpop one  ! del one  ! lpush three  ! rpop two  ! del two
            ! lpop three  ! del three
            = MULTI  = same  = LMOVE one two LEFT RIGHT  = RPOPLPUSH two three  = LPOP three  = EXEC
        ",
    );
}

#[test]
fn a_circle_of_moves_ends() {
    transcript(
        r"
        effects off
        b> BRPOPLPUSH one two 0
        c> BRPOPLPUSH two one 0
        d> BRPOPLPUSH one one 0
        e> BRPOPLPUSH one one 0
        a> RPUSH one x       < 1   b< x   c< x   d< x   e< x
        a> LRANGE one 0 -1   < [x]
        ",
    );
}

#[test]
fn a_move_to_the_wrong_type_fails_and_leaves_the_element_to_the_next() {
    transcript(
        r"
        b> BLMOVE q s LEFT LEFT 0
        c> BLPOP q 0
        a> SET s x     < OK   ! set s   = same
        a> RPUSH q x   < 1    b< -WRONGTYPE…   c< [q x]   ! rpush q  ! lpop q  ! del q
            = MULTI  = same  = LPOP q  = EXEC
        ",
    );
}

#[test]
fn data_wakes_however_it_arrives() {
    transcript(
        r"
        effects off
        a> RPUSH source a b c d e   < 5
        b> BLPOP renamed 0
        a> RENAME source renamed    < OK   b< [renamed a]
        b> BLPOP copied 0
        a> COPY renamed copied      < 1    b< [copied b]
        b> SELECT 1                 < OK
        b> BLPOP renamed 0
        a> MOVE renamed 1           < 1    b< [renamed b]
        b> BLMOVE copied moved LEFT LEFT 0
        c> BLPOP renamed 0
        a> SWAPDB 0 1               < OK   b< c   c< [renamed c]
        b> LRANGE moved 0 -1        < [c]
        b> BLMOVE far near LEFT LEFT 0
        a> COPY renamed far DB 1    < 1    b< d
        a> EXISTS near              < 0
        ",
    );
}

#[test]
fn nothing_but_a_list_in_its_own_database_wakes() {
    transcript(
        r"
        effects off
        b> BLPOP q 0
        a> SET q x     < OK
        a> FLUSHALL    < OK
        a> SELECT 1    < OK
        a> RPUSH q x y    < 2
        a> PEXPIRE q 5    < 1
        skip +6ms
        a> SWAPDB 0 1  < OK
        c> RPUSH q y   < 1   b< [q y]
        ",
    );
}

#[test]
fn a_transaction_wakes_only_with_what_it_leaves() {
    transcript(
        r"
        effects off
        b> BLPOP q 0
        a> MULTI         < OK
        a> RPUSH q x     < QUEUED
        a> DEL q         < QUEUED
        a> EXEC          < [1 1]
        a> MULTI         < OK
        a> RPUSH q x     < QUEUED
        a> LPUSH q y     < QUEUED
        a> LLEN q        < QUEUED
        a> SELECT 1      < QUEUED
        a> EXEC          < [1 2 2 OK]   b< [q y]
        ",
    );
}

#[test]
fn nothing_waits_inside_a_transaction() {
    transcript(
        r"
        a> MULTI                    < OK
        a> BLPOP q 0                < QUEUED
        a> BLMOVE q r LEFT LEFT 0   < QUEUED
        a> BLMPOP 0 1 q LEFT        < QUEUED
        a> EXEC                     < [(nil) (nil) (nil)]
        ",
    );
}

#[test]
fn being_served_disturbs_watches() {
    transcript(
        r"
        effects off
        b> BLMOVE q r LEFT LEFT 0
        c> WATCH r     < OK
        a> RPUSH q x   < 1   b< x
        c> MULTI       < OK
        c> EXEC        < (nil)
        ",
    );
}

#[test]
fn time_outs_are_fractional_and_never_early() {
    transcript(
        r"
        b> BLPOP q 0.25
        c> BLMOVE q r LEFT LEFT 0.0001
        d> BLPOP q 0
        clock +1ms
        clock +1ms     c< (nil)
        clock +248ms
        clock +1ms     b< (nil)
        a> RPUSH q x   < 1   d< [q x]   ! rpush q  ! lpop q  ! del q
            = MULTI  = same  = LPOP q  = EXEC
        a> BLPOP q -1      < -ERR timeout is negative
        a> BLPOP q nan     < -ERR timeout is not a float or out of range
        a> BLPOP q 1e30    < -ERR timeout is out of range
        a> BLPOP q 9223372036854775   < -ERR timeout is out of range
        ",
    );
}

#[test]
fn a_fruitless_try_keeps_the_place_and_the_deadline() {
    transcript(
        r"
        effects off
        b> BLPOP q 0.1
        c> BLPOP q 0.1
        clock +60ms
        a> SET q x     < OK
        a> DEL q       < 1
        a> RPUSH q x   < 1   b< [q x]
        clock +41ms    c< (nil)
        ",
    );
}

#[test]
fn a_client_that_hangs_up_takes_nothing() {
    transcript(
        r"
        b> BLMOVE q r LEFT LEFT 0
        c> BLPOP other q 0
        close b
        close c
        a> RPUSH q x   < 1   ! rpush q   = same
        ",
    );
}

#[test]
fn commands_behind_a_blocked_one_wait_their_turn() {
    transcript(
        r"
        effects off
        b> BLPOP q 0
        b> RPUSH r y
        b> BLPOP q 0.01
        b> PING
        c> BLPOP r 0
        a> RPUSH q x   < 1   b< [q x]   b< 1   c< [r y]
        clock +11ms    b< (nil)   b< PONG
        ",
    );
}

#[test]
fn a_pipeline_resumes_after_each_wait_on_a_socket() {
    let server = Server::keybell(&["--workers", "3"]);
    let (mut waiter, mut writer) = (server.client(), server.client());
    waiter.send_raw(b"BLPOP q 0.01\r\nPING\r\nBLPOP q 9223372036\r\nPING done\r\n");
    assert_eq!(waiter.read(), Reply::NullArray);
    assert_eq!(show(&waiter.read()), "PONG");
    writer.run("RPUSH q x");
    assert_eq!([show(&waiter.read()), show(&waiter.read())], ["[q x]", "done"]);
}

#[test]
fn a_socket_that_closes_while_waiting_takes_nothing_and_runs_nothing() {
    let server = Server::keybell(&["--workers", "3"]);
    let (mut waiter, mut writer) = (server.client(), server.client());
    waiter.send_raw(b"BLPOP q 0\r\nSET behind 1\r\n");
    waiter.socket.shutdown(Shutdown::Write).expect("hang up");
    waiter.try_read().expect_err("the server hangs up in turn");
    writer.run("RPUSH q x");
    assert_eq!([show(&writer.run("LLEN q")), show(&writer.run("EXISTS behind"))], ["1", "0"]);
}

/// Time-outs race with pushes, and commands that need one shard with those that need the whole keyspace.
#[test]
fn every_element_reaches_exactly_one_of_many_consumers() {
    const EACH: usize = 400;
    const STAGES: [&str; 3] = ["BLMOVE in mid LEFT RIGHT 0", "BLMOVE in mid LEFT RIGHT 0.001", "BRPOPLPUSH mid out 0"];
    const TAKERS: [&str; 4] = ["BLPOP out 0", "BLPOP out 0.001", "BLPOP idle out 0.001", "BRPOP mid out 0"];
    let server = Server::keybell(&["--workers", "4"]);
    let (sender, taken) = std::sync::mpsc::channel();
    for command in STAGES.into_iter().chain(TAKERS) {
        let (mut client, sender) = (server.client(), sender.clone());
        thread::spawn(move || repeat(&mut client, command, |element| sender.send(element).expect("the test listens")));
    }
    thread::scope(|scope| {
        for key in ["in", "mid", "out"] {
            let mut producer = server.client();
            scope.spawn(move || (0..EACH).for_each(|n| drop(producer.run(&format!("RPUSH {key} {key}{n}")))));
        }
    });
    let patience = std::time::Duration::from_secs(60);
    let elements: BTreeSet<_> = (0..3 * EACH).map(|_| taken.recv_timeout(patience).expect("an element")).collect();
    assert_eq!(elements.len(), 3 * EACH);
    assert_eq!(server.client().run("DBSIZE"), Reply::Int(0));
}

/// Sends `command` until the connection ends, and passes on the elements that it pops.
fn repeat(client: &mut Client, command: &str, popped: impl Fn(String)) {
    while client.socket.write_all(format!("{command}\r\n").as_bytes()).is_ok()
        && let Ok(reply) = client.try_read()
    {
        if let Reply::Array(pair) = reply {
            popped(pair[1].text());
        }
    }
}
