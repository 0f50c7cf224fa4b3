//! Places on the globe: a sorted set whose scores are geohashes.

mod area;
mod point;
mod query;
mod search;

use smallvec::SmallVec;

use self::point::Point;
use self::query::{Origin, store_key};
use self::search::{georadius, geosearch, geosearchstore};
use super::prelude::*;
use super::sorted_set::STORES_PART;
use super::sorted_set::add::AddOptions;
use crate::collections::sorted_set::SortedSet;

const UNKNOWN_UNIT: Error = Error::new("ERR unsupported unit provided. please use M, KM, FT, MI");

const READS: &[KeySpec] = &[key_at(1, RO | ACCESS)];

/// The keys of a radius search whose options start at word `OPTIONS`.
const fn may_store<const OPTIONS: usize>() -> [KeySpec; 3] {
    [
        key_at(1, RO | ACCESS),
        found_keys(|words| store_key(words, OPTIONS, "STORE"), OW | UPDATE),
        found_keys(|words| store_key(words, OPTIONS, "STOREDIST"), OW | UPDATE),
    ]
}

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "geo", categories: category::GEO, rows: &[
    row("geoadd", -5, WRITE | DENYOOM, &[key_at(1, RW | UPDATE)], geoadd).member_at(-1)
        .doc("key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]", "Sets where places are."),
    row("geopos", -2, READONLY, READS, geopos).member_at(2)
        .doc("key [member [member ...]]", "Gives the longitudes and latitudes of places."),
    row("geohash", -2, READONLY, READS, geohash).member_at(2)
        .doc("key [member [member ...]]", "Gives the positions of places as standard geohashes."),
    row("geodist", -4, READONLY, READS, geodist).member_at(2)
        .doc("key member1 member2 [M | KM | FT | MI]", "Measures the way from one place to another."),
    row("geosearch", -7, READONLY, READS, geosearch)
        .doc("key FROMMEMBER member | FROMLONLAT longitude latitude BYRADIUS radius unit | BYBOX width height unit \
            [ASC | DESC] [COUNT count [ANY]] [WITHCOORD] [WITHDIST] [WITHHASH]",
            "Lists the places in a circle or a box."),
    row("geosearchstore", -8, WRITE | DENYOOM, STORES_PART, geosearchstore)
        .doc("destination source FROMMEMBER member | FROMLONLAT longitude latitude \
            BYRADIUS radius unit | BYBOX width height unit [ASC | DESC] [COUNT count [ANY]] [STOREDIST]",
            "Stores what GEOSEARCH would list."),
    row("georadius", -6, WRITE | DENYOOM, &may_store::<6>(),
        |db, args, reply| georadius(db, args, reply, Origin::Position, true))
        .doc("key longitude latitude radius unit [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC | DESC] \
            [STORE key | STOREDIST key]", "Lists or stores the places around a position."),
    row("georadius_ro", -6, READONLY, READS, |db, args, reply| georadius(db, args, reply, Origin::Position, false))
        .doc("key longitude latitude radius unit [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC | DESC]",
            "Lists the places around a position."),
    row("georadiusbymember", -5, WRITE | DENYOOM, &may_store::<5>(),
        |db, args, reply| georadius(db, args, reply, Origin::Member, true))
        .doc("key member radius unit [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC | DESC] \
            [STORE key | STOREDIST key]", "Lists or stores the places around a place."),
    row("georadiusbymember_ro", -5, READONLY, READS,
        |db, args, reply| georadius(db, args, reply, Origin::Member, false))
        .doc("key member radius unit [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC | DESC]",
            "Lists the places around a place."),
]};

fn geoadd(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, mut options) = (args.key()?, AddOptions::default());
    while options.accept_shared(args) {}
    if args.is_done() || !args.len().is_multiple_of(3) || options.only_new && options.only_existing {
        return Err(Error::SYNTAX);
    }
    let mut places = SmallVec::<[_; 8]>::with_capacity(args.len() / 3);
    while !args.is_done() {
        let score = Point::parse(args)?.score();
        places.push((args.bytes()?, score));
    }
    options.add(db, reply, key, &places)
}

fn geopos(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let set = db.get::<SortedSet>(args.key()?)?;
    reply.array(args.len());
    for member in args {
        match locate(set, member) {
            Some(point) => reply_point(reply, point),
            None => reply.null_array(),
        }
    }
    Ok(())
}

fn geohash(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let set = db.get::<SortedSet>(args.key()?)?;
    reply.array(args.len());
    args.for_each(|member| reply.bulk_or_null(locate(set, member).map(Point::standard_geohash)));
    Ok(())
}

fn geodist(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, from, to) = (args.key()?, args.bytes()?, args.bytes()?);
    let unit = if args.len() == 1 { parse_unit(args)? } else { 1.0 };
    args.finish()?;
    let set = db.get::<SortedSet>(key)?;
    match locate(set, from).zip(locate(set, to)) {
        Some((from, to)) => reply_distance(reply, from.distance(to) / unit),
        None => reply.null(),
    }
    Ok(())
}

fn locate(set: Option<&SortedSet>, member: &[u8]) -> Option<Point> {
    set?.score(member).map(Point::from_score)
}

/// The metres in the unit that comes next.
fn parse_unit(args: &mut Args) -> Result<f64> {
    match args.keyword().as_deref() {
        Some(b"M") => Ok(1.0),
        Some(b"KM") => Ok(1000.0),
        Some(b"FT") => Ok(0.3048),
        Some(b"MI") => Ok(1609.34),
        _ => Err(UNKNOWN_UNIT),
    }
}

fn reply_point(reply: &mut Reply, point: Point) {
    reply.array(2);
    reply.double(point.longitude);
    reply.double(point.latitude);
}

/// A string with four decimals, in both protocols.
fn reply_distance(reply: &mut Reply, distance: f64) {
    let scaled = (distance * 1e4).round_ties_even() as u64;
    // The text is built from its end, with at least one digit before the point.
    let (mut text, mut start, mut rest) = ([b'.'; 21], 21, scaled);
    while rest > 0 || start > text.len() - 6 {
        start -= 1 + usize::from(start == text.len() - 4);
        (text[start], rest) = (b'0' + (rest % 10) as u8, rest / 10);
    }
    reply.bulk(&text[start..]);
}
