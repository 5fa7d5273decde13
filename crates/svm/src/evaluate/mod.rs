//! How good a model is: margins, scores, cross-validation and tuning.

mod confusion;
mod grid;
mod margins;
mod metric;
mod ranking;
pub mod score;
mod scores;
mod tuning;
mod validation;

pub use confusion::Confusion;
pub use grid::Grid;
pub use margins::{Margins, RowMargin};
pub use metric::Metric;
pub use scores::{ClassScores, Scores};
pub use tuning::{Trial, Tuning};
pub use validation::Validation;
