use crate::harness::{Harness, transcript};

#[test]
fn encodings_have_the_names_of_redis() {
    transcript(
        "
        effects off
        a> MSET n 12 s text long 12345678901234567890123456789012345678901234567890    < OK
        a> RPUSH l a              < 1
        a> ZADD z 1 a             < 1
        a> OBJECT ENCODING n      < int
        a> OBJECT ENCODING s      < embstr
        a> OBJECT ENCODING long   < raw
        a> OBJECT ENCODING l      < listpack
        a> OBJECT ENCODING z      < listpack
        a> OBJECT ENCODING none   < (nil)
        a> OBJECT REFCOUNT n      < 1
        ",
    );
}

#[test]
fn idle_time_runs_from_the_last_use() {
    transcript(
        "
        effects off
        a> SET k v              < OK
        clock +90000ms
        a> TTL k                < -1
        a> OBJECT IDLETIME k    < 90
        a> OBJECT IDLETIME k    < 90
        a> OBJECT FREQ k        < -ERR An LFU maxmemory policy is not selected…
        a> GET k                < v
        a> OBJECT IDLETIME k    < 0
        ",
    );
}

#[test]
fn the_use_counter_rises_with_use_and_decays_with_time() {
    let mut server = Harness::at_ms(1000);
    server.transcript(
        "
        effects off
        a> CONFIG SET maxmemory-policy allkeys-lfu lfu-log-factor 0 lfu-decay-time 2    < OK
        a> SET k v              < OK
        a> OBJECT FREQ k        < 5
        a> GET k                < v
        a> GET k                < v
        a> OBJECT FREQ k        < 7
        a> OBJECT IDLETIME k    < -ERR An LFU maxmemory policy is selected…
        clock +360000ms
        a> OBJECT FREQ k        < 4
        a> CONFIG SET lfu-log-factor 10    < OK
        ",
    );
    (0..1000).for_each(|_| _ = server.run("a", "GET k"));
    let count = server.run("a", "OBJECT FREQ k").int().unwrap();
    assert!((9..40).contains(&count), "a thousand reads made the counter {count}");
}
