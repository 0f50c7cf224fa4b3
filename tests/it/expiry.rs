use crate::harness::{Harness, transcript};

#[test]
fn a_key_lives_through_its_last_millisecond_and_is_announced_once() {
    transcript(
        "
        a> SET order unpaid PX 500   < OK      ! set order  ! expire order  = SET order unpaid PXAT 1500
        clock +500ms
        a> GET order                 < unpaid
        clock +1ms                             ! expired order              = DEL order
        clock +1000ms
        a> GET order                 < (nil)
        ",
    );
}

#[test]
fn an_overdue_key_expires_when_a_command_meets_it() {
    transcript(
        r#"
        a> SET n 7 PX 10   < OK   ! set n  ! expire n       = SET n 7 PXAT 1010
        skip +11ms
        a> INCR n          < 1    ! expired n  ! incrby n   = MULTI  = DEL n  = INCR n  = EXEC
        clock +100ms
        a> GET n           < "1"
        "#,
    );
}

#[test]
fn a_timer_that_was_cancelled_or_moved_does_not_fire_at_its_old_time() {
    transcript(
        "
        effects off
        a> SET deleted v PX 10       < OK
        a> SET overwritten v PX 10   < OK
        a> SET extended v PX 10      < OK
        a> SET hastened v PX 90      < OK
        a> DEL deleted               < 1
        a> SET overwritten v         < OK
        a> SET extended v PX 50      < OK
        a> SET hastened v PX 5       < OK
        effects on
        clock +6ms    ! expired hastened   = DEL hastened
        clock +44ms
        clock +1ms    ! expired extended   = DEL extended
        clock +100ms
        ",
    );
}

#[test]
fn timers_survive_the_clock_stepping_back() {
    transcript(
        "
        a> SET k v PX 10   < OK   ! set k  ! expire k  = SET k v PXAT 1010
        clock -500ms
        a> SET j v PX 10   < OK   ! set j  ! expire j  = SET j v PXAT 510
        clock +11ms               ! expired j          = DEL j
        clock +500ms              ! expired k          = DEL k
        ",
    );
}

#[test]
fn keys_expire_in_deadline_order_across_shards_and_databases() {
    for seed in 0..3 {
        let (mut harness, mut rng) = (Harness::at_ms(0), fastrand::Rng::with_seed(seed));
        let mut deadlines = std::collections::BTreeMap::new();
        for _ in 0..3000 {
            let (key, deadline) = (rng.u32(..2000), rng.i64(1..400));
            harness.run("a", &format!("SELECT {}", key % 3));
            harness.run("a", &format!("SET {key} v PXAT {deadline}"));
            deadlines.insert(key.to_string(), deadline);
        }
        harness.observe();
        let (mut now, mut last) = (0, 0);
        while !deadlines.is_empty() {
            let step = rng.i64(1..80);
            now += step;
            harness.advance(step);
            for event in harness.observe().remove("!").unwrap_or_default() {
                let deadline = deadlines.remove(event.split(' ').nth(1).unwrap()).expect("announced once");
                assert!(last <= deadline && deadline < now, "seed {seed}: {event}");
                last = deadline;
            }
            assert!(deadlines.values().all(|&deadline| deadline >= now), "seed {seed}");
        }
    }
}

#[test]
fn writers_cannot_outrun_an_expiry_thread_that_never_gets_to_run() {
    let mut server = Harness::at_ms(1_000);
    server.engine.keyspace.alarm.allow_help(true);
    for number in 0..5000 {
        match number % 50 {
            0 => server.run(
                "a",
                &format!("MSETEX 40{} PX 5", (0..40).map(|n| format!(" m{number}:{n} v")).collect::<String>()),
            ),
            _ => server.run("a", &format!("SET k{number} v PX 5")),
        };
        server.skip((number % 20 == 0).into());
    }
    // 36 keys come each millisecond, and live for six.
    assert!(server.run("a", "DBSIZE").int() < Some(400));
}

#[test]
fn only_writers_help_expiry_and_not_while_it_is_held_back() {
    let mut server = Harness::at_ms(1_000);
    server.run("a", "SET k v PX 5");
    server.skip(100);
    server.run("a", "SET other v");
    server.engine.keyspace.alarm.allow_help(true);
    assert_eq!([(); 2].map(|()| server.run("a", "DBSIZE").int()), [Some(2); 2]);
    server.run("a", "SET other w");
    assert_eq!(server.run("a", "DBSIZE").int(), Some(1));
}
