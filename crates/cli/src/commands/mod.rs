//! One module for each command: its arguments, its work and its report.

pub mod compare;
pub mod convert;
pub mod inspect;
pub mod plot;
pub mod predict;
pub mod scale;
pub mod solve;
pub mod train;
pub mod tune;
