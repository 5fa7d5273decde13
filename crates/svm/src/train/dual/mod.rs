//! One machine's dual: state the quadratic program, solve it, and recover w and b.

mod accuracy;
mod factor;
mod fit;
mod kernel_matrix;
mod lasso;
mod overlap;
mod recovery;
mod sifting;
mod statement;
mod textbook;

pub(crate) use fit::Fitter;
#[cfg(feature = "cluster")]
pub(crate) use kernel_matrix::Remote;
pub(crate) use statement::Sample;
pub use textbook::Duals;
