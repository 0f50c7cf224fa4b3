//! Processes that follow each other, and change places.

use std::fs;

use super::{get, info, replica_of, server, syncs};
use crate::support::{Cable, Fault, Reply, Server, catch_up, follow, scratch_dir, wait_until};

#[test]
fn a_chain_passes_on_data_functions_and_messages() {
    let primary = server(&[]);
    let mut writer = primary.client();
    let library = "#!lua name=lib\nredis.register_function{function_name='seven', callback=function() return 7 end, flags={'no-writes'}}";
    writer.call(&["FUNCTION", "LOAD", library]);
    let middle = replica_of(&primary, &["--replica-announce-ip", "middle.example", "--replica-announce-port", "7"]);
    // The stream has a database selected when the next replica joins it.
    writer.run_all(["SELECT 5", "SET early 1"].map(String::from));
    catch_up(&primary, &middle);
    let last = replica_of(&middle, &[]);
    let (mut listener, mut reader) = (last.client(), last.client());
    listener.run("SUBSCRIBE news");
    let mut monitor = last.client();
    monitor.run("MONITOR");
    writer.run_all(["SET late 2", "PUBLISH news hello"].map(String::from));
    assert_eq!(listener.read().items()[2], Reply::bulk("hello"));
    while !monitor.read().text().ends_with(&format!(r#"[5 127.0.0.1:{}] "SET" "late" "2""#, middle.port)) {}
    reader.run("SELECT 5");
    assert_eq!(reader.run("MGET early late").items(), [Reply::bulk("1"), Reply::bulk("2")]);
    assert_eq!(reader.run("FCALL seven 0"), Reply::Int(7));
    assert!(info(&primary, "slave0").starts_with("ip=middle.example,port=7,state=online,"));
    assert_eq!(writer.run("CLIENT KILL TYPE replica"), Reply::Int(1));
    assert_eq!(reader.run("CLIENT KILL TYPE master"), Reply::Int(1));
    wait_until("both have resumed", || syncs(&primary) == [1, 1] && syncs(&middle) == [1, 1]);
}

#[test]
fn wait_counts_the_replicas_that_have_the_clients_writes() {
    let primary = server(&[]);
    let (_in_memory, on_disk) =
        (replica_of(&primary, &[]), server(&["--appendonly", "yes", "--appendfsync", "always"]));
    let (cable, mut writer) = (Cable::connect(&primary, &on_disk), primary.client());
    writer.run("SET k 1");
    assert_eq!(writer.run("WAIT 2 0"), Reply::Int(2));
    assert_eq!(writer.run("WAITAOF 0 1 0").items(), [Reply::Int(0), Reply::Int(1)]);
    cable.fail_after(0, Fault::Stall);
    writer.run("SET k 2");
    assert_eq!(writer.run("WAIT 1 0"), Reply::Int(1));
    assert_eq!(writer.run("WAIT 2 20"), Reply::Int(1));
    assert_eq!(writer.run("WAITAOF 0 1 20").items(), [Reply::Int(0), Reply::Int(0)]);
    writer.send(&["WAITAOF", "0", "1", "0"]);
    cable.mend();
    assert_eq!(writer.read().items()[1], Reply::Int(1));
    assert_eq!(get(&on_disk, "k"), Reply::bulk("2"));

    writer.send(&["WAIT", "3", "0"]);
    wait_until("it waits", || info(&primary, "blocked_clients") == "1");
    follow(&primary, cable.port);
    assert!(writer.read().text().starts_with("UNBLOCKED"));
}

#[test]
fn writes_stop_when_a_replica_falls_silent() {
    let (primary, replica) = (server(&["--min-replicas-to-write", "1", "--min-replicas-max-lag", "1"]), server(&[]));
    let (cable, mut writer) = (Cable::connect(&primary, &replica), primary.client());
    wait_until("writes are taken", || writer.run("SET k v") == Reply::ok());
    replica.signal("STOP");
    wait_until("writes are refused", || writer.run("SET k v").text().starts_with("NOREPLICAS"));
    assert_eq!(info(&primary, "min_slaves_good_slaves"), "0");
    drop(cable);
}

#[test]
fn a_writable_replica_expires_its_own_keys() {
    let primary = server(&[]);
    let replica = replica_of(&primary, &["--replica-read-only", "no"]);
    let mut client = replica.client();
    client.run_all(["SET a v PX 1", "SET b v", "PEXPIRE b 1", "SET c v EX 600", "PERSIST c"].map(String::from));
    wait_until("only one is left", || client.run("DBSIZE") == Reply::Int(1));
    assert_eq!(get(&replica, "c"), Reply::bulk("v"));
}

#[test]
fn a_writable_replica_expires_its_own_fields_and_leaves_the_primary_its() {
    let (primary, replica) = (server(&[]), server(&["--replica-read-only", "no"]));
    let (cable, mut client) = (Cable::connect(&primary, &replica), replica.client());
    // The pause keeps the primary from expiring its field.
    let setup = ["MULTI", "HSETEX shared PX 1 FIELDS 1 theirs v", "CLIENT PAUSE 600000 WRITE", "EXEC"];
    primary.client().run_all(["HSET shared kept v"].into_iter().chain(setup).map(String::from));
    catch_up(&primary, &replica);
    cable.unplug();
    let writes = "MULTI; HSETEX shared PX 1 FIELDS 1 own v; HSET a f v; HPEXPIRE a 1 FIELDS 1 f; HSET b f v; \
                  HGETEX b PX 1 FIELDS 1 f; COPY b c; SET d v; COPY b d REPLACE; SET e v PX 1; SWAPDB 0 1; SELECT 1; EXEC";
    client.run_all(writes.split("; ").map(String::from));
    wait_until("only the primary's key is left", || client.run("DBSIZE") == Reply::Int(1));
    wait_until("its own fields have expired", || client.figure("expired_subkeys") >= 5);
    assert_eq!((client.figure("expired_subkeys"), client.run("HKEYS shared").items().len()), (5, 1));
}

#[test]
fn both_ends_free_the_pending_entries_of_a_removed_consumer_unasked() {
    let primary = server(&[]);
    let (replica, mut client) = (replica_of(&primary, &[]), primary.client());
    client.run_all((0..20_000).map(|_| "XADD x * f v".into()).chain(["XGROUP CREATE x g 0".into()]));
    client.run_all(["XREADGROUP GROUP g gone STREAMS x >".into()]);
    catch_up(&primary, &replica);
    let used = |server: &Server| server.client().figure("used_memory");
    let before = [&primary, &replica].map(|server| (server, used(server)));
    assert_eq!(client.run("XGROUP DELCONSUMER x g gone"), Reply::Int(20_000));
    assert_eq!(client.run("XPENDING x g").items()[0], Reply::Int(0));
    for (server, before) in before {
        wait_until("they are freed", || used(server) + (1 << 20) < before);
    }
}

#[test]
fn a_server_that_started_as_a_replica_runs_its_timers_once_promoted() {
    let primary = server(&[]);
    let replica = server(&["--replicaof", "127.0.0.1", &primary.port.to_string()]);
    catch_up(&primary, &replica);
    let mut client = replica.client();
    client.run_all(["REPLICAOF NO ONE", "SET k v PX 1"].map(String::from));
    wait_until("the key has expired unasked", || client.run("DBSIZE") == Reply::Int(0));
}

#[test]
fn after_a_promotion_the_others_resume_from_the_new_primary() {
    let old = server(&[]);
    let [new, other] = [(); 2].map(|()| replica_of(&old, &[]));
    old.client().run("SET k 1");
    [&new, &other].iter().for_each(|replica| catch_up(&old, replica));
    old.client().run("CONFIG SET repl-ping-replica-period 3600");
    catch_up(&old, &other);
    catch_up(&old, &new);
    new.client().run_all(["REPLICAOF NO ONE", "INCR k"].map(String::from));
    assert_eq!(info(&new, "master_replid2"), info(&old, "master_replid"));
    follow(&other, new.port);
    catch_up(&new, &other);
    assert_eq!((syncs(&new), get(&other, "k")), ([0, 1], Reply::bulk("2")));

    // The old primary has gone on by itself, so it must not resume.
    old.client().run("SET stray 1");
    follow(&old, new.port);
    catch_up(&new, &old);
    assert_eq!((syncs(&new), get(&old, "stray")), ([1, 1], Reply::NullBulk));
}

#[test]
fn failover_holds_writes_until_the_replica_has_taken_over() {
    let (old, new) = (server(&[]), server(&[]));
    let (cable, mut writer, mut operator) = (Cable::connect(&old, &new), old.client(), old.client());
    catch_up(&old, &new);
    cable.fail_after(0, Fault::Stall);
    writer.run("SET k 1");
    assert_eq!(operator.run("FAILOVER TIMEOUT 10"), Reply::ok());
    assert_eq!(writer.run("INCR k"), Reply::Int(2), "the failover is abandoned");
    for command in ["FAILOVER", "FAILOVER ABORT", &format!("FAILOVER TO 127.0.0.1 {}", new.port)] {
        assert_eq!(operator.run(command), Reply::ok());
    }
    writer.send(&["INCR", "k"]);
    assert_eq!(info(&old, "master_failover_state"), "waiting-for-sync");
    cable.mend();
    assert!(writer.read().text().starts_with("READONLY"));
    assert_eq!(new.client().run("INCR k"), Reply::Int(3));
    catch_up(&new, &old);
    assert_eq!((syncs(&new), get(&old, "k")), ([0, 1], Reply::bulk("3")));
    assert_eq!(info(&old, "master_failover_state"), "no-failover");
}

#[test]
fn a_shutdown_waits_for_replicas_and_can_be_aborted() {
    let (mut primary, replica) = (server(&["--shutdown-timeout", "600"]), server(&[]));
    let (cable, mut operator) = (Cable::connect(&primary, &replica), primary.client());
    catch_up(&primary, &replica);
    cable.fail_after(0, Fault::Stall);
    operator.run("SET k 1");
    operator.send(&["SHUTDOWN"]);
    wait_until("it is aborted", || primary.client().run("SHUTDOWN ABORT") == Reply::ok());
    assert!(operator.read().is_error());
    operator.run("SET k 2");
    operator.send(&["SHUTDOWN"]);
    cable.mend();
    assert!(primary.process.wait().expect("it ends").success());
    assert_eq!(get(&replica, "k"), Reply::bulk("2"));
}

#[test]
fn a_shutdown_waits_for_a_replica_that_is_still_taking_its_snapshot() {
    let (mut primary, replica) = (server(&["--shutdown-timeout", "600"]), server(&[]));
    let (cable, mut operator) = (Cable::to(&primary), primary.client());
    operator.run_all((0..1000).map(|number| format!("SET k{number} {number}")));
    cable.fail_after(1000, Fault::Stall);
    follow(&replica, cable.port);
    wait_until("it has asked", || syncs(&primary) == [1, 0]);
    // A client of SYNC never acknowledges, so it is not waited for.
    let mut reader = primary.client();
    reader.send(&["SYNC"]);
    wait_until("that has asked too", || syncs(&primary) == [2, 0]);
    operator.run("SET late 1");
    operator.send(&["SHUTDOWN"]);
    wait_until("it is waiting", || primary.client().run("SHUTDOWN ABORT") == Reply::ok());
    assert!(operator.read().is_error());
    operator.send(&["SHUTDOWN"]);
    cable.mend();
    assert!(primary.process.wait().expect("it ends").success());
    assert_eq!(get(&replica, "late"), Reply::bulk("1"));
}

#[test]
fn a_replica_logs_in_as_masteruser_and_its_role_is_written_to_its_file() {
    let (primary, dir) = (server(&[]), scratch_dir());
    let setup = ["ACL SETUSER follower on >secret +psync +replconf", "SET k v", "CONFIG SET requirepass other"];
    primary.client().run_all(setup.map(String::from));
    let file = dir.path().join("replica.conf");
    fs::write(&file, "masteruser follower\nmasterauth wrong\n").expect("write the file");
    let replica = Server::keybell(&[file.to_str().expect("a name")]);
    follow(&replica, primary.port);
    wait_until("it is refused", || replica.client().run("INFO").text().contains("it refused masterauth: -WRONGPASS"));
    replica.client().run_all(["CONFIG SET masterauth secret", "CONFIG REWRITE"].map(String::from));
    wait_until("it has the data", || get(&replica, "k") == Reply::bulk("v"));
    let is_written = || fs::read_to_string(&file).expect("read the file").contains("replicaof 127.0.0.1");
    assert!(is_written());
    replica.client().run_all(["REPLICAOF NO ONE", "CONFIG REWRITE"].map(String::from));
    assert!(!is_written());
}
