//! CPLEX's LP format, in which a problem is written as algebra.

mod read;
mod scanner;
mod write;

pub(super) use read::read;
pub(super) use scanner::is_recognised;
pub(super) use write::{portable_name, write};

/// Opens the comment that names the variable, fixed at 1, whose cost is the objective's constant.
const CONSTANT_REMARK: &str = "Objective constant:";
