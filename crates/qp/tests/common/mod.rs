//! Problems whose answers are known by construction, and checks that share no code with the solver.

// Each program that includes this module uses a part of it.
#![allow(dead_code)]

pub mod audit;
pub mod data;
pub mod exact;
pub mod extended;
pub mod generate;
pub mod instance;
pub mod random;
pub mod scenario;
pub mod shapes;
pub mod trial;
pub mod twists;

/// The back ends that take every problem.
pub const GENERAL: [qp::Backend; 3] =
    [qp::Backend::Auto, qp::Backend::InteriorPoint, qp::Backend::ActiveSet];
