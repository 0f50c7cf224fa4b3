//! What a script cannot do. The tests that need the server's own stack use a real one.

use crate::harness::{Harness, transcript};
use crate::support::{Reply, Server};

#[test]
fn nothing_outside_is_reachable_and_nothing_outlasts_a_script() {
    let mut harness = Harness::at_ms(1000);
    let mut error = |script: &str| {
        let reply = harness.call("a", &["EVAL", script, "0"]);
        assert!(reply.is_error(), "{script} gave {reply:?}");
        reply.text()
    };
    for name in ["io", "require", "dofile", "loadfile", "print", "debug", "getfenv", "setfenv", "buffer"] {
        assert!(error(&format!("return {name}")).contains(&format!("nonexistent global variable '{name}'")));
    }
    assert!(error("coroutine.wrap(function() return io end)()").contains("nonexistent global variable 'io'"));
    for field in ["os.execute", "os.getenv", "string.dump"] {
        assert!(error(&format!("{field}()")).contains("attempt to call"));
    }
    for target in ["x", "_G.x", "redis.call", "cjson.x", "getmetatable('').__index", "getmetatable(_G).__index"] {
        assert!(error(&format!("{target} = 1")).contains("Attempt to modify a readonly table"));
    }
    for script in ["rawset(_G, 'x', 1)", "setmetatable(_G, nil)", "table.insert(math, 1)", "loadstring('x = 1')()"] {
        assert!(error(script).contains("modify a readonly table"), "{script}");
    }
    assert!(error("\x1bLua").starts_with("ERR Error compiling script"));
    error("assert(loadstring('\\6\\3\\0\\0'))");
}

#[test]
fn each_run_has_keys_and_arguments_of_its_own() {
    transcript(
        r#"
        a> EVAL "setmetatable(KEYS, {__index = ARGV}) return KEYS[1]" 0 x     < x
        a> EVAL "return {#KEYS, ARGV[1], getmetatable(KEYS)}" 1 k y           < [1 y]
        a> EVAL "return {#KEYS, ARGV[1], getmetatable(KEYS)}" 0 z             < [0 z]
        "#,
    );
}

#[test]
fn a_script_that_outgrows_its_memory_fails_and_gives_it_back() {
    let mut harness = Harness::at_ms(1000);
    assert_eq!(harness.run("a", "CONFIG SET script-memory-limit 4mb"), Reply::ok());
    assert_eq!(harness.run("a", "SETRANGE big 5000000 x"), Reply::Int(5_000_001));
    let shared_parts = "local t = {('x'):rep(50000)} for i = 1, 14 do t = {t, t} end";
    for script in [
        "return ('x'):rep(1e9)",
        "local t = {} for i = 1, 1e9 do t[i] = {('x'):rep(1000) .. i} end",
        "return redis.call('get', 'big')",
        "return load(function() return (' '):rep(50000) end)",
        "local t = {} for i = 1, 100 do t[i] = ('x'):rep(50000) end return struct.pack(('s'):rep(100), unpack(t))",
        &format!("{shared_parts} return t"),
        &format!("{shared_parts} return cjson.encode(t)"),
        &format!("{shared_parts} return cmsgpack.pack(t)"),
    ] {
        assert!(harness.call("a", &["EVAL", script, "0"]).text().contains("not enough memory"), "{script}");
        let next = harness.call("a", &["EVAL", "return #redis.call('echo', ('x'):rep(500000))", "0"]);
        assert_eq!(next, Reply::Int(500_000), "after {script}");
    }
    assert!(harness.call("a", &["EVAL", "return 1", "0", &"x".repeat(5_000_000)]).is_error());
    assert!(harness.call("a", &["EVAL", "x = 1", "0"]).text().contains("readonly table"));
}

#[test]
fn the_effects_that_wait_for_a_scripts_end_are_limited() {
    for (listening, call) in [
        ("PING", "'set', 'k', ARGV[1]"),
        ("SUBSCRIBE news", "'publish', 'news', ARGV[1]"),
        ("SUBSCRIBE __keyevent@0__:keymiss", "'get', ARGV[1]"),
    ] {
        let mut harness = Harness::at_ms(1000);
        assert_eq!(harness.run("a", "CONFIG SET script-memory-limit 2mb notify-keyspace-events Em"), Reply::ok());
        harness.run("b", listening);
        let (script, text) = (format!("for i = 1, ARGV[2] do redis.call({call}) end return 1"), "x".repeat(100_000));
        let refusal = harness.call("a", &["EVAL", &script, "0", &text, "30"]).text();
        assert!(refusal.starts_with("ERR not enough memory for the script's log records"), "{call} gave {refusal}");
        assert_eq!(harness.call("a", &["EVAL", &script, "0", &text, "8"]), Reply::Int(1), "{call}");
    }
}

#[test]
fn a_full_cache_refuses_scripts_and_keeps_those_that_were_loaded() {
    let mut harness = Harness::at_ms(1000);
    assert_eq!(harness.run("a", "CONFIG SET script-memory-limit 4mb"), Reply::ok());
    let script = |number| format!("return {number} --{}", "x".repeat(300_000));
    let digests = [1, 2, 3].map(|number| harness.call("a", &["SCRIPT", "LOAD", &script(number)]).text());
    assert!(harness.call("a", &["SCRIPT", "LOAD", &script(4)]).text().starts_with("OOM the script cache is full"));
    assert_eq!(harness.call("a", &["EVALSHA", &digests[0], "0"]), Reply::Int(1));
}

#[test]
fn no_nesting_exhausts_the_servers_stack() {
    let server = Server::keybell(&["--save", ""]);
    let mut client = server.client();
    let deep = "local t = {} for i = 1, 5000 do t = {t} end";
    let at_the_bottom = |work: &str| {
        format!(
            "local function f(n) if n == 0 then {work} end return (('x'):gsub('x', function() return f(n - 1) end)) end return f(90)"
        )
    };
    for script in [
        "local function f() return f() + 1 end return f()".into(),
        "local function f() return assert(pcall(f)) end return f()".into(),
        "local function f() return coroutine.wrap(f)() end return f()".into(),
        "return tostring(setmetatable({}, {__tostring = function(t) return tostring(t) end}))".into(),
        "return ('a'):rep(5000):match(('a?'):rep(5000))".into(),
        format!("return {}1", "(".repeat(50_000)),
        format!("return 1{}", "+x".repeat(50_000)),
        format!("{deep} return t"),
        at_the_bottom("assert(loadstring(('return function() '):rep(5000)))"),
        at_the_bottom("assert(loadstring('return ' .. ('{'):rep(5000)))"),
        at_the_bottom(&format!("{deep} local j = cjson.new() j.encode_max_depth(1e6) j.encode(t)")),
        at_the_bottom("local j = cjson.new() j.decode_max_depth(1e6) j.decode(('['):rep(50000))"),
        at_the_bottom("cmsgpack.unpack(('\\145'):rep(50000))"),
    ] {
        assert!(client.call(&["EVAL", &script, "0"]).is_error(), "{}", &script[..script.len().min(200)]);
    }
    assert_eq!(client.call(&["EVAL", "return 1", "0"]), Reply::Int(1));
}

#[test]
fn random_input_to_the_libraries_is_read_or_refused() {
    let mut harness = Harness::at_ms(1000);
    let script = "pcall(cjson.decode, ARGV[1]) pcall(cmsgpack.unpack, ARGV[2]) pcall(struct.unpack, ARGV[3], ARGV[2])
        pcall(struct.pack, ARGV[3], 1, -1e300, ARGV[2]) pcall(struct.size, ARGV[3])
        return cjson.decode(cjson.encode{ARGV[2]})[1] == cmsgpack.unpack(cmsgpack.pack(ARGV[2]))";
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..2000 {
        let [json, bytes, format] = [&b"[]{}:,\"\\ud80.-+exinf\0"[..], &Vec::from_iter(0..=255), b"bHlTiIfdxcs<>!0139"]
            .map(|alphabet| (0..rng.usize(..12)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect::<Vec<_>>());
        let reply = harness.call("a", &[b"EVAL", script.as_bytes(), b"0", &json, &bytes, &format]);
        assert_eq!(reply, Reply::Int(1), "{json:?} {bytes:?} {format:?}");
    }
}
