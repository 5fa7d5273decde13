//! The methods, and what they share.

pub(crate) mod active;
pub(crate) mod context;
pub(crate) mod convexity;
pub(crate) mod decomposition;
pub(crate) mod interior;
pub(crate) mod kkt;
pub(crate) mod monitor;
mod refine;
pub(crate) mod scaling;
pub(crate) mod start;
