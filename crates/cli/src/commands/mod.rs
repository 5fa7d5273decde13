//! One module for each command: its arguments, its work and its report.

pub mod compare;
pub mod convert;
pub mod solve;
