//! TLS on the real binary: who is let in, changes at run time, and connections that go out.

use std::fs;
use std::io::Write;
use std::net::Shutdown;

use rcgen::{CertificateParams, IsCa, KeyUsagePurpose};
use rustls::{CipherSuite, HandshakeKind, ProtocolVersion};

use crate::support::{Authority, Client, Reply, Server, TlsClient, encode, wait_until};

/// A server with certificates, and its TLS port.
fn start(authority: &Authority, settings: &[&str]) -> (Server, u16) {
    let options = authority.options();
    let server = Server::keybell(&[&options.iter().map(String::as_str).collect::<Vec<_>>(), settings].concat());
    let port = server.open_port("tls-port");
    (server, port)
}

fn is_served(mut client: TlsClient) -> bool {
    client.socket.write_all(b"PING\r\n").is_ok() && client.try_read().is_ok_and(|reply| reply.text() == "PONG")
}

#[test]
fn clients_are_let_in_by_their_certificates_as_the_setting_says() {
    let (authority, stranger) = (Authority::default(), Authority::default());
    authority.issue("lapsed", |params| params.not_after = rcgen::date_time_ymd(2001, 1, 1));
    let (server, port) = start(&authority, &[]);
    let identities = [Some((&authority, "client")), None, Some((&stranger, "client")), Some((&authority, "lapsed"))];
    for (setting, expected) in
        [("yes", [true, false, false, false]), ("optional", [true, true, false, false]), ("no", [true; 4])]
    {
        assert_eq!(server.client().run(&format!("CONFIG SET tls-auth-clients {setting}")), Reply::ok());
        let served =
            identities.map(|identity| is_served(Client::connect_tls(port, &authority.client_config(identity))));
        assert_eq!(served, expected, "{setting}");
    }
}

#[test]
fn a_trusted_certificate_vouches_for_others_only_if_it_is_an_authority_and_in_date() {
    let authority = Authority::default();
    let (server, port) = start(&authority, &[]);
    let vouches = |adjust: fn(&mut CertificateParams)| {
        let signer = Authority::new(adjust);
        assert_eq!(server.client().call(&["CONFIG", "SET", "tls-ca-cert-file", &signer.path("ca.crt")]), Reply::ok());
        is_served(Client::connect_tls(port, &authority.client_config(Some((&signer, "client")))))
    };
    assert!(vouches(|params| params.key_usages = vec![KeyUsagePurpose::KeyCertSign]));
    assert!(!vouches(|params| params.key_usages = vec![KeyUsagePurpose::DigitalSignature]));
    assert!(!vouches(|params| params.is_ca = IsCa::ExplicitNoCa));
    assert!(!vouches(|params| params.is_ca = IsCa::NoCa));
    assert!(!vouches(|params| params.not_after = rcgen::date_time_ymd(2001, 1, 1)));
    assert!(!vouches(|params| params.not_before = rcgen::date_time_ymd(4000, 1, 1)));
}

#[test]
fn long_replies_arrive_whole_and_the_last_one_before_the_hang_up() {
    let authority = Authority::default();
    let (_server, port) = start(&authority, &[]);
    let (mut client, mut rng) = (authority.connect(port), fastrand::Rng::with_seed(1));
    let values: Vec<Vec<u8>> = (0..24).map(|power| vec![rng.u8(..); rng.usize(..=1 << power)]).collect();
    for value in &values {
        assert_eq!(client.call(&[b"ECHO", &value[..]]).bytes(), Some(&value[..]));
    }
    let mut pipeline = Vec::new();
    values.iter().for_each(|value| encode(&mut pipeline, &[b"ECHO", &value[..]]));
    client.send_raw(&pipeline);
    client.socket.flush().unwrap();
    // With no farewell, as many clients leave.
    client.socket.sock.shutdown(Shutdown::Write).unwrap();
    assert!(values.iter().all(|value| client.read().bytes() == Some(&value[..])));
    assert!(client.is_hung_up_on());
}

#[test]
fn stalled_and_mistaken_handshakes_hold_up_no_one() {
    let authority = Authority::default();
    let (server, port) = start(&authority, &["--workers", "1", "--maxclients", "5"]);
    let mut stalled: Vec<_> = (0..50).map(|_| Client::connect(port)).collect();
    stalled.iter_mut().step_by(2).for_each(|client| client.send_raw(&[0x16, 3, 1, 2, 0, 1]));
    let mut plain = Client::connect(port);
    plain.send_raw(b"SET k v\r\n");
    assert!(plain.try_read().is_err());
    assert_eq!(authority.connect(port).run("EXISTS k"), Reply::Int(0));
    assert_eq!(server.client().run("PING").text(), "PONG");
}

#[test]
fn a_renewed_certificate_is_taken_up_while_old_connections_go_on() {
    let (old, new) = (Authority::default(), Authority::default());
    let (_server, port) = start(&old, &[]);
    let mut veteran = old.connect(port);
    let renew = ["CONFIG", "SET", "tls-cert-file", &old.path("server.crt")];
    let replace = |file| fs::copy(new.path(file), old.path(file)).unwrap();

    replace("server.crt");
    assert!(veteran.call(&renew).text().contains("does not belong to the first certificate"));
    assert!(is_served(old.connect(port)));

    replace("server.key");
    replace("ca.crt");
    assert_eq!(veteran.call(&renew), Reply::ok());
    assert!(is_served(new.connect(port)) && !is_served(old.connect(port)) && is_served(veteran));
}

#[test]
fn unusable_settings_are_refused_with_their_cause_and_change_nothing() {
    let authority = Authority::default();
    let (server, port) = start(&authority, &[]);
    let (key, encrypted) = (authority.path("server.key"), authority.path("encrypted.key"));
    fs::write(&encrypted, fs::read_to_string(&key).unwrap().replace("PRIVATE", "ENCRYPTED PRIVATE")).unwrap();
    for (name, value, cause) in [
        ("tls-cert-file", "absent.crt", "cannot read"),
        ("tls-cert-file", &key, "holds no PEM certificates"),
        ("tls-cert-file", ".", "is not a regular file"),
        ("tls-key-file", "", "needs both"),
        ("tls-key-file", &encrypted, "is encrypted"),
        ("tls-ca-cert-file", "", "needs tls-ca-cert-file or tls-ca-cert-dir"),
        ("tls-protocols", "TLSv1.1", "must include TLSv1.2 or TLSv1.3"),
        ("tls-ciphers", "RC4-MD5", "selects none of"),
        ("tls-port", &server.port.to_string(), "already in use"),
    ] {
        let reply = server.client().call(&["CONFIG", "SET", name, value]);
        assert!(reply.is_error() && reply.text().contains(cause), "{name}: {reply:?}");
        assert!(is_served(authority.connect(port)), "{name}");
    }
    let log = Server::try_start(&Server::keybell_binary(), &["--tls-port", "1"]).err().unwrap();
    assert!(log.contains("cannot set up TLS: TLS needs both a certificate file and a key file"), "{log}");
}

#[test]
fn versions_ciphers_and_resumption_follow_the_settings() {
    let authority = Authority::default();
    let (server, port) = start(&authority, &[]);
    let second_handshake = |settings: &str| {
        assert_eq!(server.client().run(&format!("CONFIG SET {settings}")), Reply::ok());
        let config = authority.client_config(Some((&authority, "client")));
        assert!(is_served(Client::connect_tls(port, &config)));
        let mut client = Client::connect_tls(port, &config);
        client.run("PING");
        let tls = &client.socket.conn;
        let is_resumed = tls.handshake_kind() == Some(HandshakeKind::Resumed);
        (tls.protocol_version().unwrap(), tls.negotiated_cipher_suite().unwrap().suite(), is_resumed)
    };
    assert_eq!(
        second_handshake("tls-ciphersuites TLS_CHACHA20_POLY1305_SHA256"),
        (ProtocolVersion::TLSv1_3, CipherSuite::TLS13_CHACHA20_POLY1305_SHA256, true)
    );
    assert_eq!(
        second_handshake("tls-protocols TLSv1.2 tls-ciphers AES128:ALL tls-prefer-server-ciphers yes"),
        (ProtocolVersion::TLSv1_2, CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, true)
    );
    assert!(!second_handshake("tls-session-caching no").2);
    assert!(!second_handshake("tls-session-caching yes tls-session-cache-timeout 0").2);
}

#[test]
fn migrate_uses_tls_and_sends_nothing_to_a_stranger() {
    let (authority, stranger) = (Authority::default(), Authority::default());
    let (source, _) = start(&authority, &["--tls-cluster", "yes"]);
    let ((target, port), (_impostor, wrong_port)) =
        (start(&authority, &[]), start(&stranger, &["--tls-auth-clients", "no"]));
    let mut client = source.client();
    client.run("SET k v");
    assert!(client.run(&format!("MIGRATE 127.0.0.1 {wrong_port} k 0 60000")).text().starts_with("IOERR"));
    assert_eq!(client.run(&format!("MIGRATE 127.0.0.1 {port} k 0 60000")), Reply::ok());
    assert_eq!(target.client().run("GET k"), Reply::bulk("v"));
}

#[test]
fn a_server_with_only_a_tls_port_is_found_by_ping_from_its_settings() {
    let authority = Authority::default();
    let (server, port) = start(&authority, &[]);
    assert_eq!(server.client().run("CONFIG SET port 0"), Reply::ok());
    let ping = |args: &[&str]| Server::tool(&[&["ping"], args].concat()).output().unwrap().status.success();
    let (port, options) = (port.to_string(), authority.options());
    let [ca, cert, key] = ["ca.crt", "client.crt", "client.key"].map(|file| authority.path(file));
    assert!(ping(&["-p", &port, "--tls", "--cacert", &ca, "--cert", &cert, "--key", &key]));
    assert!(!ping(&["-p", &port, "--tls", "--cacert", &ca]) && !ping(&["-p", &port]));
    let options: Vec<_> = options.iter().map(String::as_str).collect();
    assert!(ping(&[&["--", "--port", "0", "--tls-port", &port], &options[..]].concat()));
}

#[test]
fn no_damage_to_a_certificate_panics_its_reader() {
    let authority = Authority::default();
    let der = <rustls::pki_types::CertificateDer as rustls::pki_types::pem::PemObject>::from_pem_file;
    let der = der(authority.path("client.crt")).unwrap().to_vec();
    assert_eq!(keybell::config::common_name(&der), Some(&b"client"[..]));
    for index in 0..der.len() {
        assert_eq!(keybell::config::common_name(&der[..index]), None);
        for byte in [0, 0x30, 0x80, 0xa0, 0xff] {
            let damaged = [&der[..index], &[byte], &der[index + 1..]].concat();
            assert!(keybell::config::common_name(&damaged).is_none_or(|name| name.len() <= "client".len()));
        }
    }
}

#[test]
fn a_certificate_logs_its_client_in_as_the_user_that_it_names() {
    let authority = Authority::default();
    authority.issue("nobody", |_| {});
    let (server, port) = start(&authority, &[]);
    let mut operator = server.client();
    operator.run_all(["ACL SETUSER client on +@all".into(), "CONFIG SET requirepass secret".into()]);
    let who =
        |name| Client::connect_tls(port, &authority.client_config(Some((&authority, name)))).run("ACL WHOAMI").text();
    assert!(who("client").starts_with("NOAUTH"));
    assert_eq!(operator.run("CONFIG SET tls-auth-clients-user CN"), Reply::ok());
    assert!(who("client") == "client" && who("nobody").starts_with("NOAUTH"));
}

#[test]
fn a_replica_follows_its_primary_over_tls() {
    let authority = Authority::default();
    let (primary, port) = start(&authority, &["--repl-diskless-sync-delay", "0"]);
    let (replica, _) = start(&authority, &["--tls-replication", "yes"]);
    let (mut writer, mut reader) = (primary.client(), replica.client());
    writer.run("SETRANGE before 3000000 x");
    reader.run(&format!("REPLICAOF 127.0.0.1 {port}"));
    wait_until("the data has been copied", || reader.run("STRLEN before") == Reply::Int(3_000_001));
    // More than the sockets hold, so that the end of it must be flushed.
    writer.call(&["SET", "after", &"x".repeat(12_000_000)]);
    assert_eq!(writer.run("WAIT 1 50000"), Reply::Int(1));
    assert_eq!(reader.run("STRLEN after"), Reply::Int(12_000_000));
}
