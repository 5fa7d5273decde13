//! Options and parsers of values that several commands share.

mod folding;
mod learning;
mod reading;
mod solving;

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use qp::Backend;

pub use self::folding::{Folding, Folds, Split};
pub use self::learning::{Gamma, Learning, positive, respell_libsvm_flags};
pub use self::reading::Reading;
pub use self::solving::Solving;

/// Passes an option on to a builder if it was given.
pub trait With: Sized {
    fn with<T>(self, value: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => set(self, value),
            None => self,
        }
    }
}

impl<Builder> With for Builder {}

pub fn backend() -> impl TypedValueParser<Value = Backend> {
    PossibleValuesParser::new(
        Backend::ALL.iter().chain(&[Backend::Coordinate]).map(|backend| backend.name()),
    )
    .try_map(|name| name.parse())
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    match text.parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => {
            Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
        }
        _ => Err("expected a number of seconds that is not negative"),
    }
}

/// LIBSVM's switches take 0 or 1.
pub fn switch() -> impl TypedValueParser<Value = bool> {
    PossibleValuesParser::new(["0", "1"]).map(|value| value == "1")
}
