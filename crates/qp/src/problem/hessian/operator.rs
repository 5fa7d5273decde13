//! A Hessian that computes its entries on demand.

use super::shards::Shards;
use crate::scalar::Scalar;

/// A symmetric positive semidefinite matrix P that is too large to store.
///
/// Only [`dim`](Self::dim) and [`block`](Self::block) are required; the rest is for speed. Lists of
/// indices have no repeats, and come in no particular order.
///
/// ```
/// use qp::{Backend, Hessian, Operator, Problem, Settings, Status};
/// use std::sync::Arc;
///
/// /// The covariance of assets whose correlation fades with their distance in a list.
/// struct Fading(usize);
///
/// impl Operator<f64> for Fading {
///     fn dim(&self) -> usize {
///         self.0
///     }
///
///     fn block(&self, rows: &[usize], columns: &[usize], block: &mut [f64]) {
///         let pairs = rows.iter().flat_map(|i| columns.iter().map(|j| i.abs_diff(*j)));
///         for (entry, distance) in block.iter_mut().zip(pairs) {
///             *entry = 0.5_f64.powi(distance as i32);
///         }
///     }
/// }
///
/// // The fully invested portfolio of least variance holds twice as much of the two end assets.
/// const N: usize = 998;
/// let problem = Problem::builder(Hessian::operator(Arc::new(Fading(N))), &[0.0; N])
///     .equalities([[1.0; N]], &[1.0])
///     .lower_bounds(&[0.0; N])
///     .build()?;
/// let settings = Settings::default().backend(Backend::Decomposition).violation_tolerance(1e-10);
/// let solution = problem.solve(&settings)?;
///
/// assert_eq!(solution.status, Status::Optimal);
/// assert!((solution.x[0] - 0.002).abs() < 1e-8 && (solution.x[500] - 0.001).abs() < 1e-8);
/// # Ok::<(), qp::Error>(())
/// ```
pub trait Operator<T>: Send + Sync {
    /// The number of rows, and of columns.
    fn dim(&self) -> usize;

    /// Writes the entries in `rows` and `columns` to `block`, row after row.
    fn block(&self, rows: &[usize], columns: &[usize], block: &mut [T]);

    /// Writes the whole diagonal.
    fn diagonal(&self, diagonal: &mut [T]) {
        for (i, entry) in diagonal.chunks_mut(1).enumerate() {
            self.block(&[i], &[i], entry);
        }
    }

    /// Writes the product of the block in `rows` and `columns` with `x`, which has an entry for
    /// each of `columns`. Decomposition spends most of its time here, so this is the place for
    /// threads and caches.
    fn multiply(&self, rows: &[usize], columns: &[usize], x: &[f64], product: &mut [f64])
    where
        T: Scalar,
    {
        const BLOCK_ENTRIES: usize = 1 << 15;
        let height = BLOCK_ENTRIES.div_ceil(columns.len().max(1)).min(rows.len()).max(1);
        let mut block = vec![T::zero(); height * columns.len()];
        for (rows, product) in rows.chunks(height).zip(product.chunks_mut(height)) {
            self.block(rows, columns, &mut block[..rows.len() * columns.len()]);
            for (i, sum) in product.iter_mut().enumerate() {
                let row = &block[i * columns.len()..];
                *sum = row.iter().zip(x).map(|(p, x)| p.as_f64() * x).sum();
            }
        }
    }

    /// A cheaper matrix that is close to this one. Decomposition searches with it for as long as
    /// that makes progress, and checks its answer with `self`. A poor approximation therefore
    /// costs time, never correctness.
    fn approximation(&self) -> Option<&dyn Operator<f32>> {
        None
    }

    /// A bound e on the error in this row of any product by the approximation: the result must be
    /// within e·Σ√Pⱼⱼ·|xⱼ| of the truth.
    ///
    /// With it, the final check passes over variables that are held at a bound by more than any such
    /// error, and their multipliers are those of the approximation. Unlike a poor approximation, a
    /// bound that is too small can cost correctness. The default is infinity.
    fn approximation_error(&self, row: usize) -> f64 {
        let _ = row;
        f64::INFINITY
    }

    /// The same matrix as D + VVᵀ, if it has that form. [`Backend::Coordinate`](crate::Backend::Coordinate)
    /// needs it, and reads the rows where they lie.
    fn factor(&self) -> Option<Factor<'_, T>> {
        None
    }

    /// The holders of its rows, if they are kept in several places. Decomposition then leaves the gradient
    /// with them. If a block cannot be had, write NaN, and fail the next request.
    fn shards(&self) -> Option<&dyn Shards> {
        None
    }
}

/// D and V of a matrix D + VVᵀ, borrowed from an [`Operator`].
#[derive(Debug)]
pub struct Factor<'a, T = f64> {
    pub(crate) diagonal: &'a [T],
    pub(crate) width: usize,
    pub(crate) rows: Vec<(&'a [u32], &'a [T])>,
}

impl<'a, T> Factor<'a, T> {
    /// V has `width` columns, and a row for each variable. A row is its columns, in ascending
    /// order, and its values. One that has `width` values needs no columns.
    pub fn new(
        diagonal: &'a [T],
        width: usize,
        rows: impl IntoIterator<Item = (&'a [u32], &'a [T])>,
    ) -> Self {
        Self { diagonal, width, rows: rows.into_iter().collect() }
    }
}
