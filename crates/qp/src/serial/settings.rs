//! The stored forms of [`Settings`].
//!
//! The first form began with the back end, had no `version`, `presolve` or `gap_tolerance` in binary
//! formats, and wrote 1e-3 for a violation tolerance that was not set.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Number, duration};
use crate::api::{Backend, Settings};
use crate::error::Error;

const UNSET_IN_FIRST_FORM: f64 = 1e-3;

/// The first item of either form, so that a format which stores items by position can tell them apart.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename = "Version", rename_all = "kebab-case")]
enum Head {
    Auto,
    InteriorPoint,
    ActiveSet,
    Decomposition,
    ConjugateGradient,
    Coordinate,
    #[serde(rename = "2")]
    Second,
}

impl Head {
    fn backend(self) -> Option<Backend> {
        match self {
            Self::Auto => Some(Backend::Auto),
            Self::InteriorPoint => Some(Backend::InteriorPoint),
            Self::ActiveSet => Some(Backend::ActiveSet),
            Self::Decomposition => Some(Backend::Decomposition),
            Self::ConjugateGradient => Some(Backend::ConjugateGradient),
            Self::Coordinate => Some(Backend::Coordinate),
            Self::Second => None,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Settings", default, deny_unknown_fields)]
struct Record {
    version: Head,
    backend: Backend,
    eps_abs: Option<Number>,
    eps_rel: Option<Number>,
    violation_tolerance: Option<Number>,
    max_iterations: Option<usize>,
    time_limit: Option<Number>,
    memory_limit: u64,
    assume_convex: bool,
    shrinking: bool,
    threads: usize,
    presolve: bool,
    gap_tolerance: Option<Number>,
}

const FIELDS: &[&str] = &[
    "version",
    "backend",
    "eps_abs",
    "eps_rel",
    "violation_tolerance",
    "max_iterations",
    "time_limit",
    "memory_limit",
    "assume_convex",
    "shrinking",
    "threads",
    "presolve",
    "gap_tolerance",
];

impl Record {
    fn of(settings: &Settings) -> Self {
        Self {
            version: Head::Second,
            backend: settings.backend,
            eps_abs: settings.eps_abs.map(Number),
            eps_rel: settings.eps_rel.map(Number),
            violation_tolerance: settings.violation_tolerance.map(Number),
            max_iterations: settings.max_iterations,
            time_limit: settings.time_limit.map(|limit| Number(limit.as_secs_f64())),
            memory_limit: settings.memory_limit,
            assume_convex: settings.assume_convex,
            shrinking: settings.shrinking,
            threads: settings.threads,
            presolve: settings.presolve,
            gap_tolerance: settings.gap_tolerance.map(Number),
        }
    }

    fn build(self) -> Result<Settings, Error> {
        let value = |number: Option<Number>| number.map(|number| number.0);
        let is_set = |&value: &f64| self.version == Head::Second || value != UNSET_IN_FIRST_FORM;
        let settings = Settings {
            backend: self.backend,
            eps_abs: value(self.eps_abs),
            eps_rel: value(self.eps_rel),
            violation_tolerance: value(self.violation_tolerance).filter(is_set),
            max_iterations: self.max_iterations,
            time_limit: self.time_limit.map(|limit| duration("time_limit", limit)).transpose()?,
            memory_limit: self.memory_limit,
            assume_convex: self.assume_convex,
            shrinking: self.shrinking,
            threads: self.threads,
            presolve: self.presolve,
            gap_tolerance: value(self.gap_tolerance),
        };
        settings.validate().map(|()| settings)
    }
}

/// A record with no `version` is of the first form.
impl Default for Record {
    fn default() -> Self {
        Self { version: Head::Auto, ..Self::of(&Settings::default()) }
    }
}

struct Visitor;

impl<'de> de::Visitor<'de> for Visitor {
    type Value = Record;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("settings")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Record, A::Error> {
        Record::deserialize(MapAccessDeserializer::new(map))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Record, A::Error> {
        fn next<'de, T: Deserialize<'de>, A: SeqAccess<'de>>(items: &mut A) -> Result<T, A::Error> {
            items.next_element()?.ok_or_else(|| de::Error::custom("the settings end early"))
        }
        let items = &mut items;
        let version: Head = next(items)?;
        let is_first = version != Head::Second;
        Ok(Record {
            version,
            backend: version.backend().map_or_else(|| next(items), Ok)?,
            eps_abs: next(items)?,
            eps_rel: next(items)?,
            violation_tolerance: if is_first { Some(next(items)?) } else { next(items)? },
            max_iterations: next(items)?,
            time_limit: next(items)?,
            memory_limit: next(items)?,
            assume_convex: next(items)?,
            shrinking: next(items)?,
            threads: next(items)?,
            presolve: is_first || next(items)?,
            gap_tolerance: if is_first { None } else { next(items)? },
        })
    }
}

/// After `"version": "2"`, the fields are named after the setters. `time_limit` is in seconds.
impl Serialize for Settings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Record::of(self).serialize(serializer)
    }
}

/// A missing field takes its default. An unknown field or a value out of range is an error. Without a
/// `version`, a `violation_tolerance` of 1e-3 means none, as earlier releases wrote it.
impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let record = deserializer.deserialize_struct("Settings", FIELDS, Visitor)?;
        record.build().map_err(de::Error::custom)
    }
}
