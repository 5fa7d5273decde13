//! Everything that stands on `qp` alone.

mod batch;
mod control;
mod derivatives;
mod input;
mod path;
mod problem;
mod runner;
mod settings;
mod solution;
mod solver;
mod standard_form;

pub use batch::Batch;
pub use control::Controller;
pub use derivatives::Derivatives;
pub use path::Path;
pub use problem::Problem;
pub use solver::{Checkpoint, Solver};
pub use standard_form::solve_qp;
