//! The request parser. Arguments borrow from the input, and a declared length allocates nothing.

use bumpalo::Bump;

use super::Error;
use crate::text::{number::parse_int, words};

/// The longest inline request or length line.
const MAX_LINE: usize = 64 * 1024;
/// Whatever `proto-max-bulk-len` says: stored lengths have 32 bits.
pub const MAX_BULK: usize = u32::MAX as usize;
const MAX_ARGS: i64 = i32::MAX as i64;
const MAX_ARGS_BEFORE_AUTH: i64 = 10;
const MAX_BULK_BEFORE_AUTH: usize = 16 * 1024;

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_bulk: usize,
    pub authenticated: bool,
}

impl Limits {
    /// For logs, whose requests were admitted when they were made.
    pub const NONE: Limits = Limits { max_bulk: u32::MAX as usize, authenticated: true };
}

#[derive(Debug, PartialEq)]
pub enum Stop {
    Incomplete(Progress),
    /// The connection gets this error and is closed.
    Invalid(Error),
}

/// How much of an incomplete request has been checked, so that a long one is not read again with every packet.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    at: usize,
    args_left: usize,
    /// The request is at least this long.
    pub least_len: usize,
}

/// Appends the words of the request that starts `input`, and returns its length. An empty request has no words.
/// After a `Stop`, `words` may hold part of the request.
#[inline(always)]
pub fn parse<'a>(input: &'a [u8], limits: Limits, arena: &'a Bump, words: &mut Vec<&'a [u8]>) -> Result<usize, Stop> {
    let progress = match *input {
        [b'*', count @ b'0'..=b'9', b'\r', _, ..] => Progress { at: 4, args_left: digit(count), least_len: 0 },
        [b'*', ..] => long_count(input, limits)?,
        _ => return parse_inline(input, arena, words),
    };
    parse_bulks(input, progress, limits, |word| words.push(word))
}

/// Checks whether the request that stopped at `progress` has now arrived whole.
#[inline]
pub fn resume(input: &[u8], progress: Progress, limits: Limits) -> Result<(), Stop> {
    parse_bulks(input, progress, limits, |_| {}).map(drop)
}

#[inline(always)]
fn parse_bulks<'a>(
    input: &'a [u8],
    progress: Progress,
    limits: Limits,
    mut each: impl FnMut(&'a [u8]),
) -> Result<usize, Stop> {
    let (mut rest, mut args_left) = (&input[progress.at..], progress.args_left);
    while args_left > 0 {
        let progress = || Progress { at: input.len() - rest.len(), args_left, least_len: 0 };
        // No limit is as low as two digits.
        let (len, body) = match *rest {
            [b'$', ones @ b'0'..=b'9', b'\r', _, ref body @ ..] => (digit(ones), body),
            [b'$', tens @ b'1'..=b'9', ones @ b'0'..=b'9', b'\r', _, ref body @ ..] => {
                (10 * digit(tens) + digit(ones), body)
            }
            _ => long_length(rest, progress(), limits)?,
        };
        // As in Redis, the two bytes after an argument are skipped unseen.
        let Some((word, [_, _, later @ ..])) = body.split_at_checked(len) else {
            return Err(Stop::Incomplete(Progress { least_len: input.len() - body.len() + len, ..progress() }));
        };
        each(word);
        (rest, args_left) = (later, args_left - 1);
    }
    Ok(input.len() - rest.len())
}

#[inline(always)]
fn digit(byte: u8) -> usize {
    usize::from(byte - b'0')
}

#[inline(never)]
fn long_count(input: &[u8], limits: Limits) -> Result<Progress, Stop> {
    let (count, rest) =
        number_line(input).ok_or_else(|| unfinished_line(input, Progress::default(), "too big mbulk count string"))?;
    let count = count.filter(|&count| count <= MAX_ARGS).ok_or_else(|| invalid("invalid multibulk length"))?;
    if !limits.authenticated && count > MAX_ARGS_BEFORE_AUTH {
        return Err(invalid("unauthenticated multibulk length"));
    }
    Ok(Progress { at: input.len() - rest.len(), args_left: count.max(0) as usize, least_len: 0 })
}

/// An argument's length, and what follows its line.
#[inline(never)]
fn long_length(line: &[u8], progress: Progress, limits: Limits) -> Result<(usize, &[u8]), Stop> {
    let (len, body) = number_line(line).ok_or_else(|| unfinished_line(line, progress, "too big bulk count string"))?;
    if line[0] != b'$' {
        return Err(Stop::Invalid(Error::Reply(
            [b"ERR Protocol error: expected '$', got '", &line[..1], b"'"].concat().into(),
        )));
    }
    let len = len.and_then(|len| usize::try_from(len).ok()).filter(|&len| len <= limits.max_bulk);
    let len = len.ok_or_else(|| invalid("invalid bulk length"))?;
    if !limits.authenticated && len > MAX_BULK_BEFORE_AUTH {
        return Err(invalid("unauthenticated bulk length"));
    }
    Ok((len, body))
}

/// The number after a line's first byte, if it is one, and what follows the line. `None` until the line is whole.
#[inline]
fn number_line(line: &[u8]) -> Option<(Option<i64>, &[u8])> {
    let end = line.iter().position(|&byte| byte == b'\r')?;
    Some((line.get(1..end).and_then(parse_int), line.get(end + 2..)?))
}

#[inline(never)]
fn parse_inline<'a>(input: &'a [u8], arena: &'a Bump, words: &mut Vec<&'a [u8]>) -> Result<usize, Stop> {
    let Some(end) = memchr::memchr(b'\n', input) else {
        return Err(unfinished_line(input, Progress::default(), "too big inline request"));
    };
    let line = input[..end].strip_suffix(b"\r").unwrap_or(&input[..end]);
    let split = words::split(line).ok_or_else(|| invalid("unbalanced quotes in request"))?;
    words.extend(split.iter().map(|word| &*arena.alloc_slice_copy(word)));
    Ok(end + 1)
}

fn unfinished_line(line: &[u8], progress: Progress, too_long: &str) -> Stop {
    if line.len() > MAX_LINE { invalid(too_long) } else { Stop::Incomplete(progress) }
}

#[cold]
fn invalid(cause: &str) -> Stop {
    Stop::Invalid(format!("ERR Protocol error: {cause}").into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::encode_command;

    const LIMITS: Limits = Limits { max_bulk: 1 << 20, authenticated: true };

    fn parsed(input: &[u8], limits: Limits) -> Result<(usize, Vec<Vec<u8>>), Stop> {
        let (arena, mut words) = (Bump::new(), Vec::new());
        let len = parse(input, limits, &arena, &mut words)?;
        Ok((len, words.iter().map(|word| word.to_vec()).collect()))
    }

    #[test]
    fn a_request_is_incomplete_until_its_last_byte_wherever_it_is_cut() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let words: Vec<Vec<u8>> = (0..rng.usize(1..14))
                .map(|_| (0..rng.usize(..120)).map(|_| b"\r\n$*1a"[rng.usize(..6)]).collect())
                .collect();
            let mut wire = Vec::new();
            encode_command(&mut wire, words.iter().map(Vec::as_slice));
            let cut = rng.usize(..wire.len());
            let Err(Stop::Incomplete(progress)) = parsed(&wire[..cut], LIMITS) else { panic!("seed {seed}") };
            assert_eq!(resume(&wire, progress, LIMITS), Ok(()), "seed {seed}");
            assert_eq!(parsed(&wire, LIMITS), Ok((wire.len(), words)), "seed {seed}");
        }
    }

    #[test]
    fn noise_is_parsed_or_refused_but_never_overrun() {
        for seed in 0..5000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let pieces: [&[u8]; 10] = [b"*", b"$", b"\r\n", b"\r", b"1", b"2", b"-", b"\"", b"99999999999", b"*1\r\n"];
            let noise: Vec<u8> = (0..rng.usize(..12)).flat_map(|_| pieces[rng.usize(..10)]).copied().collect();
            assert!(parsed(&noise, LIMITS).ok().is_none_or(|(len, _)| (1..=noise.len()).contains(&len)), "seed {seed}");
        }
    }

    #[test]
    fn malformed_requests_get_the_errors_of_redis() {
        let stranger = Limits { authenticated: false, ..LIMITS };
        let cases: [(&[u8], Limits, &str); 9] = [
            (b"*x\r\n", LIMITS, "invalid multibulk length"),
            (b"*2147483648\r\n", LIMITS, "invalid multibulk length"),
            (b"*1\r\n+x\r\n", LIMITS, "expected '$', got '+'"),
            (b"*1\r\n$-1\r\n", LIMITS, "invalid bulk length"),
            (b"*1\r\n$1048577\r\n", LIMITS, "invalid bulk length"),
            (b"get \"a\r\n", LIMITS, "unbalanced quotes in request"),
            (&[b'a'; MAX_LINE + 1], LIMITS, "too big inline request"),
            (b"*11\r\n", stranger, "unauthenticated multibulk length"),
            (b"*1\r\n$16385\r\n", stranger, "unauthenticated bulk length"),
        ];
        for (input, limits, cause) in cases {
            assert_eq!(parsed(input, limits), Err(invalid(cause)));
        }
    }
}
