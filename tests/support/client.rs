//! A blocking connection that speaks RESP2 and RESP3.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use redis_protocol::resp2::encode::encode_borrowed;
use redis_protocol::resp2::types::BorrowedFrame;
use redis_protocol::resp3::decode::complete::decode_range;
use redis_protocol::resp3::types::RangeFrame;

use super::Reply;

/// How long a silent server is waited for.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Client<S = TcpStream> {
    pub socket: S,
    buffer: Vec<u8>,
    /// `buffer[start..end]` has arrived and is not yet decoded.
    start: usize,
    end: usize,
}

impl Client {
    pub fn connect(port: u16) -> Self {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).expect("connect");
        socket.set_nodelay(true).expect("set TCP_NODELAY");
        socket.set_read_timeout(Some(PATIENCE)).expect("set a time-out");
        socket.set_write_timeout(Some(PATIENCE)).expect("set a time-out");
        Self::over(socket)
    }
}

impl<S: Read + Write> Client<S> {
    pub fn over(socket: S) -> Self {
        Self { socket, buffer: vec![0; 64 * 1024], start: 0, end: 0 }
    }

    /// Runs a command whose arguments are separated by spaces.
    pub fn run(&mut self, command: &str) -> Reply {
        self.call(&command.split_whitespace().collect::<Vec<_>>())
    }

    /// Runs commands that must not fail in one pipeline.
    pub fn run_all(&mut self, commands: impl IntoIterator<Item = String>) {
        let mut pipeline = Vec::new();
        let commands = commands.into_iter();
        let count = commands.map(|command| encode(&mut pipeline, &command.split(' ').collect::<Vec<_>>())).count();
        self.send_raw(&pipeline);
        self.skip(count);
    }

    pub fn call(&mut self, args: &[impl AsRef<[u8]>]) -> Reply {
        self.send(args);
        self.read()
    }

    pub fn send(&mut self, args: &[impl AsRef<[u8]>]) {
        let mut request = Vec::new();
        encode(&mut request, args);
        self.send_raw(&request);
    }

    pub fn send_raw(&mut self, bytes: &[u8]) {
        self.socket.write_all(bytes).expect("send");
    }

    pub fn read(&mut self) -> Reply {
        self.try_read().expect("read a reply")
    }

    /// A hang-up is [`ErrorKind::UnexpectedEof`].
    pub fn try_read(&mut self) -> io::Result<Reply> {
        let (aggregate, length): (fn(_) -> _, _) = match self.token()? {
            Token::Scalar(frame, bytes) => return scalar(&frame, bytes),
            Token::Null(b'$') => return Ok(Reply::NullBulk),
            Token::Null(_) => return Ok(Reply::NullArray),
            Token::Aggregate(b'~', length) => (Reply::Set, length),
            Token::Aggregate(b'%', length) => (Reply::Map, length),
            Token::Aggregate(b'>', length) => (Reply::Push, length),
            Token::Aggregate(_, length) => (Reply::Array, length),
        };
        (0..length).map(|_| self.try_read()).collect::<io::Result<Vec<_>>>().map(aggregate)
    }

    /// Whether the server closes the connection with nothing more to say.
    pub fn is_hung_up_on(&mut self) -> bool {
        self.try_read()
            .is_err_and(|error| matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset))
    }

    /// A figure from INFO.
    #[track_caller]
    pub fn figure(&mut self, name: &str) -> usize {
        self.run("INFO").info_field(name).parse().expect("a number")
    }

    /// Discards `count` replies, none of which may hold an error.
    pub fn skip(&mut self, mut count: usize) {
        while count > 0 {
            match self.token().expect("read a reply") {
                Token::Scalar(RangeFrame::SimpleError { .. }, bytes) => panic!("{}", bytes.escape_ascii()),
                Token::Aggregate(_, length) => count += length,
                _ => {}
            }
            count -= 1;
        }
    }

    /// `redis-protocol` decodes only the scalars: it would reorder maps and sets, and start a long reply over
    /// after every read.
    fn token(&mut self) -> io::Result<Token<'_>> {
        loop {
            let unread = &self.buffer[self.start..self.end];
            if let [kind @ (b'*' | b'~' | b'%' | b'>'), ..] | [kind @ b'$', b'-', ..] = *unread {
                if let Some(end) = memchr::memchr(b'\n', unread) {
                    self.start += end + 1;
                    return header(kind, unread[1..end].trim_ascii_end());
                }
            } else if unread.len() >= b"_\r\n".len()
                && let Some((frame, length)) = decode_range(unread).map_err(io::Error::other)?
            {
                self.start += length;
                return Ok(Token::Scalar(frame, &self.buffer[self.start - length..self.start]));
            }
            self.fill()?;
        }
    }

    fn fill(&mut self) -> io::Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.end == self.buffer.len() {
            self.buffer.resize(2 * self.end, 0);
        }
        match self.socket.read(&mut self.buffer[self.end..])? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            length => self.end += length,
        }
        Ok(())
    }
}

/// The status and body of the answer to a request such as `GET /metrics`.
pub fn http(port: u16, request: &str) -> (u16, String) {
    let (mut client, mut response) = (Client::connect(port), String::new());
    client.send_raw(format!("{request} HTTP/1.0\r\nHost: localhost\r\n\r\n").as_bytes());
    client.socket.read_to_string(&mut response).expect("read a response");
    let (head, body) = response.split_once("\r\n\r\n").expect("a head");
    (head.split(' ').nth(1).and_then(|status| status.parse().ok()).expect("a status"), body.into())
}

/// Appends one request to a pipeline.
pub fn encode(pipeline: &mut Vec<u8>, args: &[impl AsRef<[u8]>]) {
    let args: Vec<_> = args.iter().map(|arg| BorrowedFrame::BulkString(arg.as_ref())).collect();
    let (request, start) = (BorrowedFrame::Array(&args), pipeline.len());
    pipeline.resize(start + request.encode_len(false), 0);
    encode_borrowed(&mut pipeline[start..], &request, false).expect("the room was just made");
}

enum Token<'a> {
    /// A frame and the bytes that its ranges point into.
    Scalar(RangeFrame, &'a [u8]),
    /// One of RESP2's nulls, by type byte.
    Null(u8),
    /// A type byte and the number of replies that follow.
    Aggregate(u8, usize),
}

fn header(kind: u8, length: &[u8]) -> io::Result<Token<'static>> {
    if length == b"-1" {
        return Ok(Token::Null(kind));
    }
    let length: usize = String::from_utf8_lossy(length).parse().map_err(io::Error::other)?;
    Ok(Token::Aggregate(kind, if kind == b'%' { 2 * length } else { length }))
}

fn scalar(frame: &RangeFrame, bytes: &[u8]) -> io::Result<Reply> {
    let copy = |&(start, end): &(usize, usize)| bytes[start..end].to_vec();
    Ok(match frame {
        RangeFrame::SimpleString { data, .. } => Reply::Status(copy(data)),
        RangeFrame::SimpleError { data, .. } | RangeFrame::BlobError { data, .. } => Reply::Error(copy(data)),
        RangeFrame::BlobString { data, .. } => Reply::Bulk(copy(data)),
        RangeFrame::VerbatimString { data, .. } => Reply::Verbatim(copy(data)),
        RangeFrame::BigNumber { data, .. } => Reply::BigNumber(copy(data)),
        RangeFrame::Double { .. } => Reply::Double(copy(&(1, bytes.len() - 2))),
        RangeFrame::Number { data, .. } => Reply::Int(*data),
        RangeFrame::Boolean { data, .. } => Reply::Bool(*data),
        RangeFrame::Null => Reply::Null,
        _ => return Err(io::Error::other(format!("not a reply: {}", bytes.escape_ascii()))),
    })
}
