//! A place in the stream of records that a primary sends to its replicas, and how files remember one.

use arrayvec::ArrayString;

use crate::protocol::encode_command;

const RECORD_PREFIX: &str = "keybell:1:position:";
const FIELDS: [&str; 3] = ["repl-id", "repl-offset", "repl-stream-db"];

/// Names a stream. Two servers at one offset of one stream hold the same data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamId(ArrayString<40>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub id: StreamId,
    /// How many bytes of the stream lie before it.
    pub offset: u64,
    /// The database that they leave selected.
    pub database: usize,
}

impl StreamId {
    pub fn parse(text: &[u8]) -> Option<StreamId> {
        let is_valid = text.len() == 40 && text.iter().all(u8::is_ascii_hexdigit);
        ArrayString::from(str::from_utf8(text).ok().filter(|_| is_valid)?).ok().map(StreamId)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A new one, which no other server has.
impl Default for StreamId {
    fn default() -> StreamId {
        StreamId::parse(&[(); 40].map(|()| fastrand::digit(16) as u8)).expect("these are forty digits")
    }
}

impl Position {
    /// As AUX fields of a snapshot, under Redis's names.
    pub fn fields(self) -> impl Iterator<Item = (String, Vec<u8>)> {
        FIELDS.into_iter().map(String::from).zip(self.words().map(String::into_bytes))
    }

    pub fn from_fields<'a>(field: impl Fn(&str) -> Option<&'a [u8]>) -> Option<Position> {
        Position::from_words(FIELDS.into_iter().map_while(field))
    }

    /// Appends a record that tells a reader of the log where in the stream the next records are, or that they are no
    /// part of one.
    pub(super) fn write_record(position: Option<Position>, log: &mut Vec<u8>) {
        let message =
            RECORD_PREFIX.to_owned() + &position.map(|position| position.words().join(" ")).unwrap_or_default();
        encode_command(log, [b"PING", message.as_bytes()].into_iter());
    }

    /// What the argument of a logged PING says, if it is such a record.
    pub fn from_record(message: &[u8]) -> Option<Option<Position>> {
        let words = message.strip_prefix(RECORD_PREFIX.as_bytes())?.split(|&byte| byte == b' ');
        Some(Position::from_words(words))
    }

    fn words(self) -> [String; 3] {
        [self.id.as_str().to_owned(), self.offset.to_string(), self.database.to_string()]
    }

    fn from_words<'a>(mut words: impl Iterator<Item = &'a [u8]>) -> Option<Position> {
        let id = StreamId::parse(words.next()?)?;
        let mut number = || u64::try_from(crate::text::number::parse_int(words.next()?)?).ok();
        Some(Position { id, offset: number()?, database: number()? as usize })
    }
}
