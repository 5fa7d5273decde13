//! The MPS format for linear programs and its quadratic extension, QPS.

mod draft;
mod line;
mod read;
mod write;

pub(super) use line::is_recognised;
pub(super) use read::read;
pub(super) use write::{portable_name, write};
