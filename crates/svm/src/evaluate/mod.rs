//! How good a model is: margins, scores, cross-validation and tuning.

mod confusion;
mod margins;
mod matching;
pub mod score;
mod validation;

pub use confusion::Confusion;
pub use margins::{Margins, RowMargin};
pub use validation::{Grid, Trial, Tuning, Validation};
