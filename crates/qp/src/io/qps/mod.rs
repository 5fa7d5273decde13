//! The MPS format for linear programs and its quadratic extension, QPS.

mod draft;
mod line;
mod read;
mod write;

pub(super) use read::read;
pub(super) use write::write;
