//! A connection's bytes mean the same whether they arrive whole or in pieces, to the parser and to the engine.
//!
//! The first byte of an input is the size of the pieces.

use std::sync::LazyLock;

use bumpalo::Bump;
use bytes::Buf;
use keybell::clock::Time;
use keybell::engine::{Engine, Next, Peer};
use keybell::protocol::request::{self, Limits, Progress, Stop};
use keybell::protocol::{Error, Reply};

use super::lines::{Line, generated, to_text};
use super::{Target, as_bytes};
use crate::support::encode;

pub const TARGET: Target = Target { check, seeds, mutate: as_bytes };

/// No request changes it, and no reply depends on the connection's number.
static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let options = ["keybell", "--user default on >secret +echo +ping +multi +exec", "--rename-command hello ''"];
    let config = keybell::config::from_command_line(options).expect("valid settings");
    let table = keybell::commands::TABLE.renamed(&config.rename_command).expect("valid new names");
    let engine = Engine::new(config, table, 1, || Time::from_millis(1000));
    engine.load_users().expect("valid users");
    engine
});

fn check(input: &[u8]) {
    let Some((&piece, input)) = input.split_first().filter(|(piece, _)| **piece > 0) else { return };
    let (piece, whole) = (usize::from(piece), input.len().max(1));
    for authenticated in [false, true] {
        let limits = Limits { max_bulk: 1 << 20, authenticated };
        assert_eq!(parse(input, piece, limits), parse(input, whole, limits));
    }
    for words in parse(input, whole, Limits::NONE).0 {
        let mut again = to_text([&words]);
        encode(&mut again, &words);
        assert_eq!(parse(&again, again.len(), Limits::NONE), (vec![words.clone(), words], None));
    }
    assert_eq!(serve(input, piece).escape_ascii().to_string(), serve(input, whole).escape_ascii().to_string());
}

/// The requests, and the error that ends them.
fn parse(input: &[u8], piece: usize, limits: Limits) -> (Vec<Line>, Option<Error>) {
    let (arena, mut requests, mut start, mut progress) = (Bump::new(), Vec::new(), 0, Progress::default());
    for end in (piece..input.len()).step_by(piece).chain([input.len()]) {
        while start < end {
            let (arrived, mut words) = (&input[start..end], Vec::new());
            let resumed = request::resume(arrived, std::mem::take(&mut progress), limits);
            match resumed.and_then(|()| request::parse(arrived, limits, &arena, &mut words)) {
                Ok(len) => start += len,
                Err(Stop::Invalid(error)) => return (requests, Some(error)),
                Err(Stop::Incomplete(so_far)) => {
                    progress = so_far;
                    break;
                }
            }
            requests.push(words.into_iter().map(Vec::from).collect());
        }
    }
    (requests, None)
}

/// All that a connection is sent.
fn serve(input: &[u8], piece: usize) -> Vec<u8> {
    let mut session = ENGINE.connect(Peer { is_local: true, ..Peer::default() }).expect("the client is admitted");
    let (mut reply, mut start, mut end, mut next) = (Reply::default(), 0, 0, Next::Input);
    while next == Next::Others || next == Next::Input && end < input.len() {
        end = input.len().min(end + piece);
        let turn = ENGINE.run(&mut session, &input[start..end], &mut reply, None);
        (start, next) = (start + turn.consumed, turn.next);
    }
    ENGINE.disconnect(&mut session, None).expect("the gate is open");
    reply.output.copy_to_bytes(reply.output.remaining()).into()
}

fn seeds() -> Vec<Vec<u8>> {
    let commands: Vec<_> = generated().filter(|words| words.concat().len() < 200).step_by(40).collect();
    let seed = |(index, pair): (usize, &[&Line])| {
        let opening = ["", "AUTH secret\r\n", "AUTH secret\r\nMULTI\nECHO 'a b'\nEXEC\nRESET\n"][index % 3];
        let mut input = [&[1 + index as u8 % 9], opening.as_bytes()].concat();
        encode(&mut input, pair[0]);
        input.extend(to_text([pair[1]]));
        input
    };
    commands.chunks_exact(2).enumerate().map(seed).collect()
}
