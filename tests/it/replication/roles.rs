//! What each role answers and refuses.

use crate::harness::{Harness, transcript};

#[test]
fn replicaof_changes_the_role_at_once() {
    transcript(
        "a> ROLE                          < [master 0 []]
        a> REPLICAOF primary 65536        < -ERR Invalid master port
        a> REPLICAOF \"a,port=1\" 6379    < -ERR Invalid master host
        a> REPLICAOF no one               < OK
        a> SLAVEOF primary 6379           < OK
        a> REPLICAOF PRIMARY 6379         < OK Already connected to specified master
        a> ROLE                           < [slave primary 6379 connect -1]
        a> CONFIG GET replicaof           < [replicaof \"primary 6379\"]
        a> SET k v                        < -READONLY You can't write against a read only replica.
        a> EVAL \"return redis.call('set', 'k', 'v')\" 0   < -READONLY You can't write against a read only replica.…
        a> PUBLISH news hello             < 0
        a> WAIT 0 0                       < -ERR WAIT cannot be used with replica instances.…
        a> PSYNC ? -1                     < -NOMASTERLINK Can't SYNC while not connected with my master
        a> FAILOVER                       < -ERR FAILOVER is not valid when server is a replica.
        a> REPLICAOF NO ONE               < OK
        a> SET k v                        < OK   ! set k   = same",
    );
}

#[test]
fn demotion_fails_blocked_commands_and_queued_writes() {
    let mut server = Harness::at_ms(1000);
    server.transcript(
        "b> BLPOP queue 0
        c> MULTI                    < OK
        c> SET k v                  < QUEUED
        a> REPLICAOF primary 6379   < OK   b< -UNBLOCKED force unblock from blocking operation…
        c> EXEC                     < -EXECABORT Transaction discarded because of: READONLY…",
    );
    assert!(server.run("a", "INFO commandstats").info_field("cmdstat_blpop").ends_with("failed_calls=1"));
}

#[test]
fn a_replica_may_refuse_stale_reads() {
    transcript(
        "a> CONFIG SET replica-serve-stale-data no   < OK
        a> GET k                                     < (nil)
        a> REPLICAOF primary 6379                    < OK
        a> GET k                                     < -MASTERDOWN Link with MASTER is down…
        a> ECHO here                                 < here
        a> CONFIG SET replica-serve-stale-data yes   < OK
        a> GET k                                     < (nil)",
    );
}

#[test]
fn a_primary_refuses_writes_while_too_few_replicas_are_in_touch() {
    let mut primary = Harness::at_ms(1000);
    primary.transcript(
        "effects off
        a> CONFIG SET min-replicas-to-write 1   < OK
        a> SET k v                              < -NOREPLICAS Not enough good replicas to write.
        a> GET k                                < (nil)
        a> CONFIG SET min-replicas-max-lag 0    < OK
        a> SET k v                              < OK",
    );
}

#[test]
fn the_handshake_and_failover_check_their_arguments() {
    transcript(
        "a> REPLCONF capa                       < -ERR syntax error
        a> REPLCONF capa novelty capa eof       < OK
        a> REPLCONF novelty 1                   < -ERR Unrecognized REPLCONF option: novelty
        a> REPLCONF listening-port many         < -ERR value is not an integer or out of range
        a> REPLCONF ip-address \"a\\r\\nrole:x\"   < -ERR REPLCONF ip-address provided…
        a> REPLCONF rdb-filter-only keys        < -ERR Unsupported rdb-filter-only option: keys
        a> REPLCONF ACK 5
        a> PSYNC ? soon                         < -ERR value is not an integer or out of range
        a> PSYNC ? -1 FAILOVER                  < -ERR PSYNC FAILOVER can't be sent to a master.
        a> FAILOVER                             < -ERR FAILOVER requires connected replicas.
        a> FAILOVER TIMEOUT 0                   < -ERR FAILOVER timeout must be greater than 0
        a> FAILOVER TO host                     < -ERR syntax error
        a> FAILOVER ABORT                       < -ERR No failover in progress.",
    );
}
