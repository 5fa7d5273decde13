//! Everything that stands on `qp` alone.

mod batch;
mod control;
mod derivatives;
mod input;
mod problem;
mod runner;
mod settings;
mod solution;
mod solver;
mod standard_form;

pub use batch::Batch;
pub use control::Controller;
pub use derivatives::Derivatives;
pub use problem::Problem;
pub use solver::Solver;
pub use standard_form::solve_qp;
