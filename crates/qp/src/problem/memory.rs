//! The memory that a solve needs beside its factors.

use super::Problem;
use crate::error::Error;
use crate::linalg::matrix::Matrix;
use crate::linalg::{ask_system, bytes_of};
use crate::method::Backend;
use crate::scalar::Scalar;

// `tests/memory.rs` holds the back ends to these bounds.

/// How many vectors with an entry for each variable and row, and how many copies of the matrices, a
/// first-order method needs together with the verifier and presolve.
const FIRST_ORDER: [f64; 2] = [80.0, 1.0];
/// The other methods also transpose the matrices, and assemble and order a KKT matrix.
const FACTORING: [f64; 2] = [128.0, 4.0];

impl<T: Scalar> Problem<T> {
    /// Fails unless the system would now grant what `backend` needs beside its factors.
    pub(crate) fn claim_working_memory(&self, backend: Backend) -> Result<(), Error> {
        ask_system(self.working_memory(backend))
    }

    /// The bytes that `backend` needs beside its factors.
    pub(crate) fn working_memory(&self, backend: Backend) -> f64 {
        let [vectors, copies] = match backend {
            Backend::Decomposition | Backend::Coordinate => FIRST_ORDER,
            _ => FACTORING,
        };
        let size = |matrix: &Matrix<T>| {
            let indices = matrix.as_compressed().map_or(0, |(_, columns)| size_of_val(columns));
            (size_of_val(matrix.values()) + indices) as f64
        };
        let matrices = [Some(&self.a), self.hessian.stored()];
        let stored: f64 = matrices.into_iter().flatten().map(size).sum();
        let length = (self.lower.len() + self.hessian.rank()) as f64;
        // Indices and some vectors are as wide in `f32`.
        bytes_of::<f64>(vectors * length) + copies * stored
    }
}
