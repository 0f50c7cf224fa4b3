//! Links that break, stall or bring the wrong bytes, and servers that are killed.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};

use super::{IN_MEMORY, get, info, server, syncs};
use crate::support::{Cable, Client, Fault, Reply, Server, catch_up, follow, wait_until};

#[test]
fn a_broken_link_resumes_while_the_backlog_reaches_back() {
    let (primary, replica) = (server(&["--repl-backlog-size", "16kb"]), server(&[]));
    let (cable, mut writer) = (Cable::connect(&primary, &replica), primary.client());
    catch_up(&primary, &replica);
    cable.fail_after(40, Fault::Break);
    writer.run_all(["MULTI", "INCR k", "INCR k", "EXEC"].map(String::from));
    catch_up(&primary, &replica);
    assert_eq!((syncs(&primary), get(&replica, "k")), ([1, 1], Reply::bulk("2")));

    cable.unplug();
    wait_until("the primary has noticed", || info(&primary, "connected_slaves") == "0");
    writer.run_all((0..3000).map(|_| "INCR k".into()));
    cable.plug_into(&primary);
    catch_up(&primary, &replica);
    assert_eq!((syncs(&primary), get(&replica, "k")), ([2, 1], Reply::bulk("3002")));
}

#[test]
fn either_end_resumes_after_it_is_killed() {
    let (mut primary, keybell) = (Server::keybell(&[]), Server::keybell_binary());
    let cable = Cable::to(&primary);
    let settings = ["--replicaof", "127.0.0.1", &cable.port.to_string()];
    let mut replica = Server::keybell(&settings);
    primary.client().run_all(["SELECT 2", "SET k 1"].map(String::from));
    assert_eq!(primary.client().run("WAITAOF 0 1 0").items()[1], Reply::Int(1));
    catch_up(&primary, &replica);
    let mut writer = primary.client();
    writer.run_all(["SELECT 2", "INCR k", "WAIT 1 0"].map(String::from));
    replica = replica.restart(&keybell, &settings);
    writer.run("INCR k");
    catch_up(&primary, &replica);
    assert_eq!(syncs(&primary), [1, 1]);

    writer.run("CONFIG SET repl-ping-replica-period 3600");
    catch_up(&primary, &replica);
    cable.unplug();
    primary = primary.restart(&keybell, &[]);
    primary.client().run_all(["SELECT 2", "INCR k"].map(String::from));
    cable.plug_into(&primary);
    catch_up(&primary, &replica);
    let mut reader = replica.client();
    reader.run("SELECT 2");
    assert_eq!((syncs(&primary), reader.run("GET k")), ([0, 1], Reply::bulk("4")));
}

#[test]
fn the_old_data_is_served_until_the_whole_snapshot_has_come() {
    let (primary, replica) = (server(&[]), server(&[]));
    primary.client().run_all((0..2000).map(|index| format!("SET key:{index} value")));
    replica.client().run("SET old data");
    let cable = Cable::to(&primary);
    cable.fail_after(10_000, Fault::Stall);
    follow(&replica, cable.port);
    wait_until("the snapshot is on its way", || info(&replica, "master_sync_in_progress") == "1");
    cable.unplug();
    wait_until("it has broken off", || info(&replica, "master_sync_in_progress") == "0");
    assert_eq!((get(&replica, "old"), get(&replica, "key:0")), (Reply::bulk("data"), Reply::NullBulk));
    cable.mend();
    cable.plug_into(&primary);
    catch_up(&primary, &replica);
    assert_eq!((get(&replica, "old"), replica.client().run("DBSIZE")), (Reply::NullBulk, Reply::Int(2000)));
}

/// Its snapshot is larger than what waits in memory, and than what the writer may add to a snapshot's backlog.
#[test]
fn a_replica_that_reads_nothing_holds_no_writer_up_and_is_cut_off_at_its_limit() {
    let primary = server(&["--rdbcompression", "no", "--client-output-buffer-limit", "replica 0 0 0"]);
    let (mut writer, replica) = (primary.client(), server(&[]));
    let mut overwrite_all = |letter: &str| {
        (0..400).for_each(|index| _ = writer.call(&["SET", &format!("key:{index}"), &letter.repeat(80_000)]));
    };
    overwrite_all("a");
    let cable = Cable::to(&primary);
    cable.fail_after(1000, Fault::Stall);
    follow(&replica, cable.port);
    wait_until("the snapshot is on its way", || info(&replica, "master_sync_in_progress") == "1");
    overwrite_all("b");
    cable.mend();
    catch_up(&primary, &replica);
    assert_eq!((syncs(&primary), get(&replica, "key:399")), ([1, 0], Reply::bulk("b".repeat(80_000))));

    primary.client().call(&["CONFIG", "SET", "client-output-buffer-limit", "replica 2mb 0 0"]);
    cable.fail_after(0, Fault::Stall);
    overwrite_all("c");
    wait_until("it is cut off", || info(&primary, "client_output_buffer_limit_disconnections") == "1");
    wait_until("its bytes are freed", || primary.client().figure("repl_backlog_histlen") < 2 << 20);
}

#[test]
fn silence_ends_a_link_and_an_unused_backlog_is_dropped() {
    let (primary, replica) = (server(&["--repl-backlog-ttl", "1"]), server(&[]));
    let cable = Cable::connect(&primary, &replica);
    catch_up(&primary, &replica);
    cable.fail_after(0, Fault::Stall);
    replica.client().run("CONFIG SET repl-timeout 1");
    wait_until("the replica gives up", || replica.log().contains("silent for longer than repl-timeout"));
    cable.unplug();
    let id = info(&primary, "master_replid");
    wait_until("the backlog is dropped", || info(&primary, "repl_backlog_active") == "0");
    assert_ne!(info(&primary, "master_replid"), id);
}

#[test]
fn a_damaged_snapshot_is_asked_for_again_and_an_unknown_command_stops_the_link() {
    let (listener, replica) =
        (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("listen"), Server::keybell(IN_MEMORY));
    let port = listener.local_addr().expect("an address").port();
    let answer_with = |checksum: &[u8], stream: &str| {
        let mut link = Client::over(listener.accept().expect("the replica connects").0);
        while link.read().items()[0] != Reply::bulk("PSYNC") {
            link.send_raw(b"+OK\r\n");
        }
        let file = [b"REDIS0011\0\x01k\x03new\xff", checksum].concat();
        write!(link.socket, "\n+FULLRESYNC {} 0\r\n\n${}\r\n", "a".repeat(40), file.len()).expect("send");
        link.send_raw(&[&file, stream.as_bytes()].concat());
        link
    };
    replica.client().run("SET k old");
    follow(&replica, port);
    assert!(answer_with(b"mistaken", "").is_hung_up_on());
    assert_eq!(get(&replica, "k"), Reply::bulk("old"));

    let _link = answer_with(&[0; 8], "APPEND k er\r\nARSET array 0 x\r\nDEL k\r\n");
    wait_until("it has stopped", || info(&replica, "master_link_stopped") == "1");
    assert!(info(&replica, "master_link_error").ends_with("keybell cannot apply the command ARSET"));
    assert_eq!((info(&replica, "master_link_status"), get(&replica, "k")), ("down".into(), Reply::bulk("newer")));

    follow(&replica, port);
    let _link = answer_with(&[0; 8], "");
    wait_until("it has tried again", || get(&replica, "k") == Reply::bulk("new"));
}
