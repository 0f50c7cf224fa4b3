//! Bitmaps.

use crate::harness::transcript;

#[test]
fn a_bit_is_reported_only_if_it_changes_the_string() {
    transcript(
        r"
        a> SETBIT b 9 0    < 0   ! setbit b   = same
        a> SETBIT b 9 0    < 0
        a> SETBIT b 9 1    < 0   ! setbit b   = same
        a> SETBIT b 9 1    < 1
        a> GETBIT b 4294967295      < 0
        a> SETBIT b 4294967296 1    < -ERR bit offset is not an integer or out of range
        a> SETBIT b 0 2    < -ERR bit is not an integer or out of range
        a> STRLEN b        < 2
        ",
    );
}

#[test]
fn ranges_count_bytes_or_bits() {
    transcript(
        r#"
        effects off
        a> SET b "\x0f\xff\xff"       < OK
        a> BITCOUNT b                 < 20
        a> BITCOUNT b 5 -10 BIT       < 10
        a> BITCOUNT b -20 -10         < 4
        a> BITCOUNT b -10 -20         < 0
        a> BITCOUNT b -9223372036854775808 9223372036854775807 BIT   < 20
        a> BITPOS b 1 -10 -20         < 4
        a> BITPOS b 0 1               < 24
        a> BITPOS b 0 1 -1            < -1
        a> BITPOS b 0 3               < -1
        a> BITPOS b 1 6 7 BIT         < 6
        a> BITPOS no 0 5 2            < 0
        "#,
    );
}

#[test]
fn operations_pad_short_sources_with_zeros() {
    transcript(
        r#"
        effects off
        a> MSET x "\xf0\xf0" y "\xcc" z "\xaa\xaa\xaa"   < OK
        a> BITOP AND r x y z     < 3
        a> GET r                 < "\x80\x00\x00"
        a> BITOP XOR r x y z     < 3
        a> GET r                 < "\x96Z\xaa"
        a> BITOP DIFF r x y z    < 3
        a> GET r                 < "\x10P\x00"
        a> BITOP DIFF1 r x y z   < 3
        a> GET r                 < "\x0e\n\xaa"
        a> BITOP ANDOR r x y z   < 3
        a> GET r                 < "\xe0\xa0\x00"
        a> BITOP ONE r x y z     < 3
        a> GET r                 < "\x16Z\xaa"
        effects on
        a> BITOP NOT r r         < 3   ! set r   = same
        a> GET r                 < "\xe9\xa5U"
        a> BITOP OR r no         < 0   ! del r   = same
        "#,
    );
}

#[test]
fn fields_wrap_saturate_or_fail() {
    transcript(
        r"
        a> BITFIELD f SET i8 #1 127 INCRBY i8 8 1 GET u4 8       < [0 -128 8]   ! setbit f   = same
        a> BITFIELD f OVERFLOW SAT INCRBY i8 8 -1 OVERFLOW FAIL INCRBY i8 8 -1   < [-128 (nil)]
        a> BITFIELD f OVERFLOW SAT SET u8 0 -1 GET u8 0          < [0 255]      ! setbit f   = same
        a> BITFIELD f SET i64 19 9223372036854775807 INCRBY i64 19 1   < [0 -9223372036854775808]
            ! setbit f   = same
        a> BITFIELD f SET u8 0 1 GET u64 0                       < -ERR Invalid bitfield type…
        a> BITFIELD f GET u8 #2305843009213693952                < -ERR bit offset is not an integer or out of range
        a> BITFIELD_RO f GET u8 0 GET i5 4000                    < [255 0]
        a> BITFIELD_RO f SET u8 0 1                              < -ERR BITFIELD_RO only supports the GET subcommand
        a> BITFIELD g OVERFLOW FAIL SET u2 100 9                 < [(nil)]      = same
        a> STRLEN g                                              < 13
        ",
    );
}
