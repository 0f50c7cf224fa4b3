//! How a connection becomes a replica's link. `server/replication` takes it from there.

use std::sync::Arc;

use tracing::info;

use crate::commands::prelude::*;
use crate::config::Primary;
use crate::engine::Link;
use crate::keyspace::{Conditions, StreamId};
use crate::protocol::Keyword;
use crate::replication::{Handshake, Phase, Replica, Request};
use crate::text::number::parse_int;
use crate::text::words;

pub fn replconf(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    if !args.len().is_multiple_of(2) {
        return Err(Error::SYNTAX);
    }
    let handshake = context.session.handshake.get_or_insert_default();
    while let Some(option) = args.keyword() {
        match &*option {
            b"LISTENING-PORT" => handshake.port = args.int()?.try_into().or(Err(Error::NOT_INTEGER))?,
            b"IP-ADDRESS" => {
                let refusal = Error::new("ERR REPLCONF ip-address provided by replica instance is not a host's name");
                handshake.host = Some(super::host(args.bytes()?).ok_or(refusal)?);
            }
            b"CAPA" => match &*Keyword::new(args.bytes()?) {
                b"EOF" => handshake.reads_marked_end = true,
                b"PSYNC2" => handshake.knows_renaming = true,
                _ => {}
            },
            b"RDB-ONLY" => handshake.wants_only_snapshot = super::wait::zero_or_one(args)?,
            b"RDB-FILTER-ONLY" => filter(handshake, args.bytes()?)?,
            // These only permit something, or describe the replica.
            b"RDB-NO-COMPRESS" | b"RDB-NO-CHECKSUM" | b"VERSION" => _ = args.next(),
            // They mean something only on a link, and never have a reply.
            b"ACK" | b"GETACK" => return Ok(()),
            _ => return Err(Error::join(&[b"ERR Unrecognized REPLCONF option: ", option.as_sent])),
        }
    }
    reply.ok();
    Ok(())
}

fn filter(handshake: &mut Handshake, list: &[u8]) -> Result<()> {
    let wanted = words::split(list).ok_or(Error::new("ERR Missing rdb-filter-only values"))?;
    if let Some(other) = wanted.iter().find(|name| !name.eq_ignore_ascii_case(b"functions")) {
        return Err(Error::join(&[b"ERR Unsupported rdb-filter-only option: ", other]));
    }
    (handshake.omits_keys, handshake.omits_functions) = (true, wanted.is_empty());
    Ok(())
}

pub fn sync(context: &mut Context, _: &mut Args, _: &mut Reply) -> Result<()> {
    check_can_serve(context)?;
    attach(context, Request::Legacy, None);
    Ok(())
}

/// The offset is that of the first byte wanted, counting from 1.
pub fn psync(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (name, offset) = (args.bytes()?, parse_int(args.bytes()?).ok_or(Error::NOT_INTEGER)?);
    let (id, offset) = (StreamId::parse(name), u64::try_from(offset).ok().and_then(|offset| offset.checked_sub(1)));
    let Context { engine, db, session } = context;
    if args.accept("FAILOVER") {
        if db.config().replicaof.is_none() {
            return Err(Error::new("ERR PSYNC FAILOVER can't be sent to a master."));
        } else if id.is_none() || id != db.position().map(|position| position.id) {
            return Err(Error::new("ERR PSYNC FAILOVER replid must match my replid."));
        }
        engine.promote(db);
    }
    let (client, journal) = (session.client.id, &engine.keyspace.journal);
    check_can_serve(context)?;
    if !id.zip(offset).is_some_and(|(id, offset)| journal.add_reader(client, id, offset)) {
        context
            .engine
            .replication
            .update(context.db.time(), |status| status.syncs.not_resumed += u64::from(name != b"?"));
        attach(context, Request::Full, None);
        return Ok(());
    }
    attach(context, Request::Resume, offset);
    match context.db.position().filter(|_| context.session.handshake.as_ref().is_some_and(|said| said.knows_renaming)) {
        Some(position) => reply.status(&format!("CONTINUE {}", position.id.as_str())),
        None => reply.status("CONTINUE"),
    }
    Ok(())
}

fn check_can_serve(context: &Context) -> Result<()> {
    if context.engine.replication.status().failover.is_some() {
        Err(Error::new("NOMASTERLINK Can't SYNC while failing over"))
    } else if context.db.conditions().contains(Conditions::LINK_DOWN) {
        Err(Error::new("NOMASTERLINK Can't SYNC while not connected with my master"))
    } else {
        Ok(())
    }
}

fn attach(Context { engine, db, session }: &mut Context, request: Request, acknowledged: Option<u64>) {
    let (client, handshake) = (&session.client, session.handshake.get_or_insert_default());
    let own_host = client.peer.address.rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']']));
    let address = Primary { host: handshake.host.clone().unwrap_or_else(|| own_host.into()), port: handshake.port };
    let resumes = request == Request::Resume;
    info!(host = address.host, port = address.port, resumes, "A replica asks for the stream");
    let replica = Replica {
        client: client.id,
        mailbox: Arc::clone(&client.mailbox),
        address,
        phase: if resumes { Phase::Online } else { Phase::AwaitsSnapshot },
        will_acknowledge: request != Request::Legacy && !handshake.wants_only_snapshot,
        acknowledged,
        synced: None,
        heard_at: db.time(),
    };
    engine.replication.update(db.time(), |status| {
        *(if resumes { &mut status.syncs.resumed } else { &mut status.syncs.full }) += 1;
        status.replicas.push(replica);
        status.asked_at = None;
    });
    client.profile.lock().link = Some(Link::Replica);
    (handshake.request, session.closing) = (Some(request), true);
}
