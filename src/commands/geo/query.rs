//! The arguments of the searching commands.

use std::ops::Range;

use super::area::Shape;
use super::point::Point;
use super::{locate, parse_unit};
use crate::collections::sorted_set::SortedSet;
use crate::commands::prelude::*;
use crate::text::number::parse_float;

const UNKNOWN_MEMBER: Error = Error::new("ERR could not decode requested zset member");
const NEGATIVE_RADIUS: Error = Error::new("ERR radius cannot be negative");
const NEGATIVE_BOX: Error = Error::new("ERR height or width cannot be negative");
const NO_COUNT: Error = Error::new("ERR COUNT must be > 0");
const ANY_WITHOUT_COUNT: Error = Error::new("ERR the ANY argument requires COUNT argument");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Position,
    Member,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// The centre and the radius come before the options.
    Radius {
        origin: Origin,
        may_store: bool,
    },
    Search,
    SearchStore,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    NearestFirst,
    FarthestFirst,
}

#[derive(Default)]
pub struct Query<'a> {
    origin: Option<Origin>,
    /// Both are present unless the key is missing.
    pub centre: Option<Point>,
    pub shape: Option<Shape>,
    /// The metres in the unit of distance.
    pub unit: f64,
    pub order: Option<Order>,
    pub count: Option<usize>,
    /// The first `count` places found will do.
    pub takes_any: bool,
    pub with_distance: bool,
    pub with_hash: bool,
    pub with_position: bool,
    pub destination: Option<Key<'a>>,
    pub stores_distance: bool,
}

impl<'a> Query<'a> {
    /// Reads what follows the key, which holds `set`.
    pub fn parse(args: &mut Args<'a>, set: Option<&SortedSet>, syntax: Syntax) -> Result<Query<'a>> {
        let mut query = Query::default();
        match syntax {
            Syntax::Radius { origin: Origin::Member, .. } if set.is_none() => _ = args.several(3)?,
            Syntax::Radius { origin, .. } => {
                query.read_centre(args, set, origin)?;
                query.read_circle(args)?;
            }
            Syntax::Search | Syntax::SearchStore => {}
        }
        while let Some(option) = args.keyword() {
            query.read_option(&option, args, set, syntax)?;
        }
        query.check(args.request()[0], syntax)?;
        Ok(query)
    }

    /// How many details follow each place's name.
    pub fn details(&self) -> usize {
        usize::from(self.with_distance) + usize::from(self.with_hash) + usize::from(self.with_position)
    }

    fn read_option(
        &mut self,
        option: &[u8],
        args: &mut Args<'a>,
        set: Option<&SortedSet>,
        syntax: Syntax,
    ) -> Result<()> {
        let is_search = matches!(syntax, Syntax::Search | Syntax::SearchStore);
        let follow = |count| is_search && args.len() >= count;
        match option {
            b"WITHDIST" => self.with_distance = true,
            b"WITHHASH" => self.with_hash = true,
            b"WITHCOORD" => self.with_position = true,
            b"ANY" => self.takes_any = true,
            b"ASC" => self.order = Some(Order::NearestFirst),
            b"DESC" => self.order = Some(Order::FarthestFirst),
            b"COUNT" => self.count = Some(args.int()?.try_into().ok().filter(|&count| count > 0).ok_or(NO_COUNT)?),
            b"STORE" | b"STOREDIST" if matches!(syntax, Syntax::Radius { may_store: true, .. }) => {
                (self.destination, self.stores_distance) = (Some(args.key()?), option == b"STOREDIST");
            }
            b"STOREDIST" if syntax == Syntax::SearchStore => self.stores_distance = true,
            b"FROMMEMBER" if follow(1) && self.origin != Some(Origin::Position) => {
                self.read_centre(args, set, Origin::Member)?;
            }
            b"FROMLONLAT" if follow(2) && self.origin != Some(Origin::Member) => {
                self.read_centre(args, set, Origin::Position)?;
            }
            b"BYRADIUS" if follow(2) && !matches!(self.shape, Some(Shape::Box { .. })) => self.read_circle(args)?,
            b"BYBOX" if follow(3) && !matches!(self.shape, Some(Shape::Circle { .. })) => self.read_box(args)?,
            _ => return Err(Error::SYNTAX),
        }
        Ok(())
    }

    fn read_centre(&mut self, args: &mut Args, set: Option<&SortedSet>, origin: Origin) -> Result<()> {
        self.origin = Some(origin);
        self.centre = match origin {
            Origin::Position => Some(Point::parse(args)?),
            Origin::Member => locate(set, args.bytes()?),
        };
        if self.centre.is_none() && set.is_some() { Err(UNKNOWN_MEMBER) } else { Ok(()) }
    }

    fn read_circle(&mut self, args: &mut Args) -> Result<()> {
        let radius = parse_length(args, "radius")?;
        if radius < 0.0 {
            return Err(NEGATIVE_RADIUS);
        }
        self.unit = parse_unit(args)?;
        self.shape = Some(Shape::Circle { radius: radius.abs() * self.unit });
        Ok(())
    }

    fn read_box(&mut self, args: &mut Args) -> Result<()> {
        let (width, height) = (parse_length(args, "width")?, parse_length(args, "height")?);
        if width < 0.0 || height < 0.0 {
            return Err(NEGATIVE_BOX);
        }
        self.unit = parse_unit(args)?;
        self.shape = Some(Shape::Box { width: width * self.unit, height: height * self.unit });
        Ok(())
    }

    fn check(&self, command: &[u8], syntax: Syntax) -> Result<()> {
        let is_search = matches!(syntax, Syntax::Search | Syntax::SearchStore);
        if self.details() > 0 && (self.destination.is_some() || syntax == Syntax::SearchStore) {
            let storing = if is_search { "GEOSEARCHSTORE" } else { "STORE option in GEORADIUS" };
            Err(format!("ERR {storing} is not compatible with WITHDIST, WITHHASH and WITHCOORD options").into())
        } else if is_search && self.origin.is_none() {
            Err(Error::join(&[b"ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for ", command]))
        } else if is_search && self.shape.is_none() {
            Err(Error::join(&[b"ERR exactly one of BYRADIUS and BYBOX can be specified for ", command]))
        } else if self.takes_any && self.count.is_none() {
            Err(ANY_WITHOUT_COUNT)
        } else {
            Ok(())
        }
    }
}

fn parse_length(args: &mut Args, name: &str) -> Result<f64> {
    parse_float(args.bytes()?).ok_or_else(|| format!("ERR need numeric {name}").into())
}

/// Where the key of the last `keyword` option is, among options that start at word `at`.
pub fn store_key(words: &[&[u8]], at: usize, keyword: &str) -> Range<usize> {
    let (mut options, mut found) = (Args::new(words, at), 0..0);
    while !options.is_done() {
        if options.accept(keyword) {
            let key_at = words.len() - options.len();
            found = key_at..key_at + 1;
        } else {
            // The other option's key could be spelled like this option.
            _ = options.accept("STORE") || options.accept("STOREDIST");
        }
        options.next();
    }
    found
}
