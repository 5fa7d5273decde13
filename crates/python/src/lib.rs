//! The compiled half of the `karush` package. It moves arrays, errors and signals between Python
//! and the `qp` and `svm` libraries. `python/karush/_karush.pyi` gives its types.

mod arrays;
mod cluster;
mod error;
mod in_place;
mod model;
mod options;
mod picture;
mod progress;
mod quadratic;
mod rows;
mod threads;
mod trainer;

#[pyo3::pymodule]
mod _karush {
    #[pymodule_export]
    use crate::{
        cluster::{Network, Node},
        error::NotSeparableError,
        model::Model,
        picture::{Picture, plot},
        quadratic::{Batch, Checkpoint, Controller, Derivatives, Path, Problem, Solver, solve_qp},
        trainer::train,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
