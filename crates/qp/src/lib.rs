//! A convex quadratic programming solver that checks every verdict.
//!
//! ```text
//! minimise ½xᵀPx + qᵀx + c    subject to    l ≤ Ax ≤ u,    lb ≤ x ≤ ub
//! ```
//!
//! ```
//! use qp::{Problem, Settings, Status};
//!
//! let problem = Problem::builder([[4.0_f64, 1.0], [1.0, 2.0]], &[1.0, 1.0])
//!     .equalities([[1.0, 1.0]], &[1.0])
//!     .bounds(&[0.0, 0.0], &[0.7, 0.7])
//!     .build()?;
//! let solution = problem.solve(&Settings::default())?;
//!
//! assert_eq!(solution.status, Status::Optimal);
//! assert!((solution.x[0] - 0.3).abs() < 1e-9 && solution.x[1] == 0.7);
//! # Ok::<(), qp::Error>(())
//! ```
//!
//! Bad input is an [`Error`]; every outcome is a [`Status`]. Whichever [`Backend`] runs, one
//! verifier judges its answer on the caller's own data. For a sequence of related problems, use a
//! [`Solver`], and for one whose vectors move along a line, a [`Path`].
//!
//! | Feature | Gives |
//! |---|---|
//! | `parallel` (default) | Large factorisations and products on rayon's current thread pool. Turn it off for WebAssembly |
//! | `serde` | `Serialize` and `Deserialize` for [`Problem`], [`Settings`] and [`Solution`] |
//! | `io` | The `io` module, for QPS, MPS, LP and JSON files; implies `serde` |
//! | `ndarray`, `nalgebra` | Their matrices convert into a [`Matrix`] |

// The layers. Each imports only those above it.
mod named;

mod cost;
mod method;
mod scalar;
mod tolerance;

mod error;
mod linalg;
mod problem;

mod api;
mod verify;

mod backend;
mod driver;
mod solver;

mod derivative;
mod diagnosis;
mod path;

mod arrays;
mod batch;
pub mod control;
#[cfg(feature = "serde")]
mod serial;
pub mod shard;

#[cfg(feature = "io")]
pub mod io;

/// The version of faer whose matrices convert into a [`Matrix`].
pub use faer;

pub use api::{
    Activity, Algorithm, Arithmetic, Attempt, Backend, Conflict, Criterion, Ending, KktForm,
    Progress, Purpose, Residuals, Settings, Solution, Status,
};
pub use batch::Batch;
pub use derivative::{Degeneracy, Derivatives};
pub use diagnosis::{LimitWeights, Relaxation};
pub use error::Error;
pub use linalg::matrix::Matrix;
pub use path::Path;
pub use problem::hessian::{Factor, Hessian, Operator};
pub use problem::{Direction, Penalty, Problem, ProblemBuilder};
pub use scalar::Scalar;
pub use solver::{Checkpoint, Solver};
pub use verify::Check;
