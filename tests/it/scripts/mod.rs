//! Scripts and the data. What Lua itself does is compared with Redis in `tests/interop/scripts`.

mod busy;
mod functions;
mod sandbox;

use crate::harness::{Harness, transcript};

#[test]
fn a_script_is_logged_by_its_effects_as_one_unit() {
    transcript(
        r#"
        a> EVAL "redis.call('set', KEYS[1], 1, 'px', 50) return redis.call('incr', 'undeclared')" 1 k   < 1
           ! set k  ! expire k  ! incrby undeclared  = MULTI  = SET k 1 PXAT 1050  = incr undeclared  = EXEC
        a> EVAL "return redis.call('get', 'k')" 0     < "1"
        # What was written before an error stays.
        a> EVAL "redis.call('del', 'k') error('x')" 0     < -ERR user_script:1: x script: …   ! del k  = del k
        a> EVAL "redis.set_repl(redis.REPL_NONE) redis.call('set', 'k', 2)" 0   < (nil)  ! set k  = SET k 2
        "#,
    );
}

#[test]
fn blocked_clients_are_served_after_the_whole_script_and_scripts_never_block() {
    transcript(
        r#"
        effects off
        b> BLPOP q 0
        c> WATCH q      < OK
        a> EVAL "redis.call('rpush', 'q', 'x', 'y') return redis.call('lpop', 'q')" 0     < x   b< [q y]
        a> EVAL "return redis.call('blpop', 'q', 0)" 0    < (nil)
        c> MULTI        < OK
        c> EVAL "return 1" 0    < QUEUED
        c> EXEC         < (nil)
        c> MULTI        < OK
        c> EVAL "return 1" 0    < QUEUED
        c> BLPOP q 0    < QUEUED
        c> EXEC         < [1 (nil)]
        a> BLPOP q 0
        "#,
    );
}

#[test]
fn a_script_keeps_its_database_and_protocol_to_itself() {
    transcript(
        r#"
        a> EVAL "redis.call('select', 1) redis.setresp(3) return redis.call('set', 'k', 1)" 0  < OK  ! set k @1  = SET k 1
        a> EVAL "return redis.call('get', 'k') == false" 0    < 1
        "#,
    );
}

#[test]
fn numbers_become_text_as_in_lua_5_1() {
    transcript(
        r#"a> EVAL "return {ARGV[1] + 0.2 .. '', ARGV[1] * 1e16 .. '', tostring(1 / 3)}" 0 0.1   < [0.3 1e+15 0.33333333333333]"#,
    );
}

#[test]
fn positions_and_replacements_in_strings_are_read_as_in_lua_5_1() {
    transcript(
        r#"
        a> EVAL "return {ARGV[1]:sub(2, 2^32), ARGV[1]:sub(-2^40, 1), ARGV[1]:byte(3, 1e12)}" 0 abc   < [bc a 99]
        a> EVAL "return {ARGV[1]:find('', 10)}" 0 abc     < [4 3]
        a> EVAL "return {ARGV[1]:find('b.', -3, true)}" 0 b.b.c     < [3 4]
        a> EVAL "return {ARGV[1]:find('b.', -2^40)}" 0 abc     < [2 3]
        a> EVAL "return {ARGV[1]:match('()$', 2^40), ARGV[1]:sub(3, 2), ARGV[1]:byte(-9)}" 0 abc     < [4 ""]
        a> EVAL "return {ARGV[1]:gsub('b', '%-%0%%', 1)}" 0 abb     < [a-b%b 1]
        a> EVAL "return ARGV[1]:sub(2^40, {})" 0 abc     < -ERR user_script:1: bad argument #3 to 'sub'…
        "#,
    );
}

#[test]
fn a_search_for_plain_text_takes_linear_time() {
    // Comparing at each place in turn would take hours.
    transcript(r#"a> EVAL "return {(('a'):rep(8e6) .. 'b'):find(('a'):rep(4e6) .. 'b')}" 0   < [4000001 8000001]"#);
}

#[test]
fn a_field_that_names_a_type_of_reply_comes_before_any_number_of_elements() {
    transcript(
        r#"
        a> EVAL "local t = {ok = 'fine'} for i = 1, ARGV[1] do t[i] = i end return t" 0 2     < fine
        a> EVAL "local t = {ok = 'fine'} for i = 1, ARGV[1] do t[i] = i end return t" 0 99    < fine
        a> EVAL "return {1, 2, nil, 4, other = 5}" 0     < [1 2]
        "#,
    );
}

#[test]
fn read_only_scripts_change_nothing() {
    transcript(
        r##"
        a> EVAL_RO "return redis.pcall('set', 'k', 1)" 0      < -ERR Write commands are not allowed from read-only scripts.
        a> EVAL "#!lua flags=no-writes\nreturn redis.pcall('publish', 'c', 1)" 0   < -ERR Write commands are not allowed…
        a> EVAL_RO "#!lua\nreturn 1" 0    < -ERR Can not execute a script with write flag using *_ro command.
        "##,
    );
}

#[test]
fn a_script_that_sorts_a_set_by_nothing_gets_one_order() {
    transcript(
        r#"
        effects off
        a> SADD s c a b     < 3
        a> EVAL "return redis.call('sort', 's', 'by', 'nosort')" 0    < [a b c]
        "#,
    );
}

#[test]
fn without_memory_a_script_is_refused_before_its_first_write_or_not_at_all() {
    transcript(
        r##"
        effects off
        a> CONFIG SET maxmemory 1                         < OK
        a> EVAL "return redis.call('set', 'k', 1)" 0      < -OOM command not allowed…
        a> EVAL "return redis.call('get', 'k')" 0         < (nil)
        a> EVAL "#!lua\nreturn 1" 0                       < -OOM command not allowed…
        a> EVAL "redis.call('del', 'k') return redis.call('set', 'k', 1)" 0       < OK
        a> EVAL "#!lua flags=allow-oom\nreturn redis.call('incr', 'k')" 0         < 2
        "##,
    );
}

#[test]
fn an_error_is_counted_once() {
    let mut harness = Harness::at_ms(1000);
    for script in
        ["return redis.call('lset', 'k', 0, 0)", "return redis.pcall('lset', 'k', 0, 0)", "return {err = 'MINE x'}"]
    {
        assert!(harness.call("a", &["EVAL", script, "0"]).is_error());
    }
    let info = harness.run("a", "INFO everything");
    assert_eq!([info.info_field("errorstat_ERR"), info.info_field("errorstat_MINE")], ["count=2", "count=1"]);
    assert!(info.info_field("cmdstat_eval").ends_with("failed_calls=3"));
}

#[test]
fn the_cache_keeps_loaded_scripts_and_the_last_500_others() {
    let mut harness = Harness::at_ms(1000);
    let loaded = harness.call("a", &["SCRIPT", "LOAD", "return ARGV[1]"]).text();
    for number in 2..=600 {
        harness.call("a", &["EVAL", &format!("return {number}"), "0"]);
        harness.call("a", &["EVAL", "return 1", "0"]);
    }
    let info = harness.run("a", "INFO");
    assert_eq!([info.info_field("number_of_cached_scripts"), info.info_field("evicted_scripts")], ["501", "100"]);
    harness.transcript(&format!(
        "a> EVALSHA {loaded} 0 x    < x
         a> EVALSHA E0E1F9FABFC9D4800C877A703B823AC0578FF8DB 0    < 1
         a> SCRIPT FLUSH            < OK
         a> EVALSHA {loaded} 0      < -NOSCRIPT No matching script. Please use EVAL."
    ));
}
