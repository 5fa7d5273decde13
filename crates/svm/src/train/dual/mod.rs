//! One machine's dual: state the quadratic program, solve it, and recover w and b.

mod factor;
mod fit;
mod route;
mod statement;

pub(crate) use fit::{Fit, Fitter};
pub(crate) use statement::Sample;
