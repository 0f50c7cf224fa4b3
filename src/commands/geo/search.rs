//! Finding the places in an area, and listing or storing them.

use ref_cast::RefCast;
use smallvec::SmallVec;

use super::area::Area;
use super::point::Point;
use super::query::{Order, Origin, Query, Syntax};
use super::{reply_distance, reply_point};
use crate::collections::sorted_set::SortedSet;
use crate::commands::prelude::*;
use crate::commands::sorted_set::{sort, store};
use crate::text::number::FloatText;

/// How many members one logged ZADD carries.
const LOG_BATCH: usize = 256;

struct Place<'a> {
    name: &'a [u8],
    score: f64,
    /// In metres.
    distance: f64,
}

pub fn georadius(db: &mut Db, args: &mut Args, reply: &mut Reply, origin: Origin, may_store: bool) -> Result<()> {
    search(db, args, reply, Syntax::Radius { origin, may_store }, None)
}

pub fn geosearch(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    search(db, args, reply, Syntax::Search, None)
}

pub fn geosearchstore(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let destination = args.key()?;
    search(db, args, reply, Syntax::SearchStore, Some(destination))
}

fn search(db: &mut Db, args: &mut Args, reply: &mut Reply, syntax: Syntax, destination: Option<Key>) -> Result<()> {
    let set = db.get::<SortedSet>(args.key()?)?;
    let query = Query::parse(args, set, syntax)?;
    let places = match (set, query.centre, query.shape) {
        (Some(set), Some(centre), Some(shape)) => find(set, &Area::new(centre, shape), &query),
        _ => Vec::new(),
    };
    let Some(destination) = destination.or(query.destination) else {
        list(reply, &places, &query);
        return Ok(());
    };
    let score = |place: &Place| if query.stores_distance { place.distance / query.unit } else { place.score };
    let mut members: Vec<_> = places.iter().map(|place| (place.name, score(place))).collect();
    sort(&mut members);
    let result = SortedSet::entry(destination.bytes, members.iter().copied());
    let is_empty = members.is_empty();
    // Looking the key up first puts its expiry, if that is due, before the result in the log.
    if db.is_logging() && (db.entry(destination, Lookup::Quiet).is_some() || !is_empty) {
        log_result(db, destination, SortedSet::ref_cast(&result));
    }
    let event = if syntax == Syntax::SearchStore { Event::Geosearchstore } else { Event::Georadiusstore };
    store(db, reply, destination, result, event);
    Ok(())
}

fn find<'a>(set: &'a SortedSet, area: &Area, query: &Query) -> Vec<Place<'a>> {
    let (mut rank, mut occupied) = (set.rising_ranks(), SmallVec::<[_; 16]>::new());
    for scores in &area.cover() {
        let ranks = rank(scores.start as f64)..rank(scores.end as f64);
        if !ranks.is_empty() {
            occupied.push((area.block_order(scores.start), ranks));
        }
    }
    occupied.sort_unstable_by_key(|(order, ranks)| (*order, ranks.start));
    let candidates = occupied.iter().flat_map(|(_, ranks)| set.range(ranks.clone()));
    let inside = candidates
        .filter_map(|(name, score)| Some(Place { name, score, distance: area.distance_to(Point::from_score(score))? }));
    let count = query.count.unwrap_or(usize::MAX);
    let mut places: Vec<_> = inside.take(if query.takes_any { count } else { usize::MAX }).collect();
    let implied = (query.count.is_some() && !query.takes_any).then_some(Order::NearestFirst);
    if let Some(order) = query.order.or(implied) {
        let compare = |a: &Place, b: &Place| match order {
            Order::NearestFirst => a.distance.total_cmp(&b.distance),
            Order::FarthestFirst => b.distance.total_cmp(&a.distance),
        };
        if count < places.len() {
            places.select_nth_unstable_by(count, compare);
            places.truncate(count);
        }
        places.sort_by(compare);
    }
    places
}

fn list(reply: &mut Reply, places: &[Place], query: &Query) {
    reply.array(places.len());
    for place in places {
        if query.details() > 0 {
            reply.array(1 + query.details());
        }
        reply.bulk(place.name);
        if query.with_distance {
            reply_distance(reply, place.distance / query.unit);
        }
        if query.with_hash {
            reply.int(place.score as i64);
        }
        if query.with_position {
            reply_point(reply, Point::from_score(place.score));
        }
    }
}

/// Another machine may round sines differently or break ties another way, so the log gets the result itself.
fn log_result(db: &mut Db, key: Key, result: &SortedSet) {
    db.log(&[b"DEL", key.bytes]);
    for start in (0..result.len()).step_by(LOG_BATCH) {
        let members = result.range(start..result.len().min(start + LOG_BATCH));
        let batch: Vec<_> = members.map(|(member, score)| (FloatText::new(score), member)).collect();
        let pairs = batch.iter().flat_map(|(score, member)| [score.as_bytes(), member]);
        db.log(&[b"ZADD", key.bytes].into_iter().chain(pairs).collect::<Vec<_>>());
    }
}
