//! HyperLogLog. The bytes and estimates here are Redis 8.8.0's.

use crate::harness::{Harness, show, transcript};

#[test]
fn a_sketch_has_the_bytes_that_redis_gives_it() {
    transcript(
        r#"
        a> PFADD h        < 1    ! pfadd h   = same
        a> PFADD h a      < 1    ! pfadd h   = same
        a> PFADD h a      < 0
        a> PFCOUNT h      < 1    = same
        a> PFCOUNT h      < 1
        a> GET h          < "HYLL\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00q\xa6\x84NW"
        a> PFADD g b      < 1    ! pfadd g   = same
        a> PFCOUNT g h no   < 2
        a> PFMERGE h g no   < OK   ! pfadd h   = same
        a> GET h          < "HYLL\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x80q\xa6\x84K\xfb\x80BZ"
        "#,
    );
}

#[test]
fn estimates_hold_across_the_change_of_form() {
    let mut server = Harness::at_ms(0);
    for (key, numbers) in [("few", 0..300), ("many", 200..20_000)] {
        server.run("a", &format!("PFADD {key}{}", numbers.map(|n| format!(" e{n}")).collect::<String>()));
    }
    let commands = ["STRLEN few", "PFCOUNT few", "PFCOUNT many", "PFCOUNT few many", "PFMERGE few many", "STRLEN few"];
    assert_eq!(
        commands.map(|command| show(&server.run("a", command))),
        ["713", "302", "19708", "19901", "OK", "12304",]
    );
}

#[test]
fn other_strings_and_damaged_sketches_are_refused() {
    transcript(
        r#"
        effects off
        a> MSET empty "" short "HYLL\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80\x00"   < OK
        a> SET long "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80\x7f\xfe\x83"      < OK
        a> SET cut "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80\x7f"               < OK
        effects on
        a> PFADD empty a    < -WRONGTYPE Key is not a valid HyperLogLog string value.
        a> PFMERGE empty    < -WRONGTYPE Key is not a valid HyperLogLog string value.
        a> PFCOUNT short    < -WRONGTYPE Key is not a valid HyperLogLog string value.
        a> PFCOUNT long     < -INVALIDOBJ Corrupted HLL object detected
        a> PFMERGE h long   < -INVALIDOBJ Corrupted HLL object detected
        a> PFADD cut a      < -INVALIDOBJ Corrupted HLL object detected
        "#,
    );
}
