//! The forms that P can take. No code outside this folder matches on them.
//!
//! Every form is P = H + VVᵀ. H is a matrix, a diagonal or an operator, and V has columns only in the
//! low-rank form. The solver never multiplies V by Vᵀ: it carries w = Vᵀx − d as a variable, where
//! the target d is zero except in least squares. [`product`] has the products with H and V.

mod block;
mod edit;
mod operator;
mod product;
pub(crate) mod shards;
mod stored;
mod symmetry;

use std::fmt;
use std::sync::Arc;

pub use operator::{Factor, Operator};
pub(crate) use stored::misfit;
use symmetry::{average_triangles, is_mirrored, symmetrise};

use crate::error::{Error, check_entries, check_size};
use crate::linalg::matrix::Matrix;
use crate::linalg::zeroed;
use crate::scalar::Scalar;

/// The matrix P of the objective ½xᵀPx: explicit, diagonal plus low rank, or an operator.
///
/// Anything that converts into a [`Matrix`] converts into a `Hessian` that is given whole.
///
/// ```
/// use qp::{Hessian, Problem};
///
/// // Three ways to say [[2, 1], [1, 2]].
/// let whole = Hessian::new([[2.0, 1.0], [1.0, 2.0]]);
/// let triangle = Hessian::from_lower([[2.0, 0.0], [1.0, 2.0]])?;
/// let low_rank = Hessian::low_rank(&[1.0, 1.0], [[1.0], [1.0]]);
/// for hessian in [whole, triangle, low_rank] {
///     let problem = Problem::builder(hessian, &[-3.0_f64, -3.0]).build()?;
///     assert!((problem.solve(&Default::default())?.objective + 3.0).abs() < 1e-9);
/// }
/// # Ok::<(), qp::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Hessian<T = f64>(Structure<T>);

#[derive(Clone)]
enum Structure<T> {
    /// Both triangles, exactly symmetric once validated.
    Explicit(Matrix<T>),
    LowRank(LowRank<T>),
    Operator(Arc<dyn Operator<T>>),
}

/// The quadratic ½xᵀDx + ½‖Vᵀx − d‖².
#[derive(Clone, Debug)]
struct LowRank<T> {
    diagonal: Vec<T>,
    /// V, with a row for each variable.
    factor: Matrix<T>,
    target: Vec<T>,
}

impl<T: Scalar> Hessian<T> {
    /// P given whole. It must be symmetric up to rounding.
    pub fn new(matrix: impl Into<Matrix<T>>) -> Self {
        Self(Structure::Explicit(matrix.into()))
    }

    /// P = 0 for `n` variables: a linear program.
    pub fn zero(n: usize) -> Self {
        Self::new(Matrix::zeros(n, n))
    }

    /// A diagonal P.
    pub fn diagonal(diagonal: &[T]) -> Self {
        let rows = diagonal.iter().copied().enumerate().map(std::iter::once);
        Self::new(Matrix::of_rows(diagonal.len(), rows).in_best_storage())
    }

    /// P given by its lower triangle, diagonal included.
    ///
    /// # Errors
    /// If the matrix is not square, or an entry above the diagonal is neither zero nor equal to
    /// its mirror image.
    pub fn from_lower(triangle: impl Into<Matrix<T>>) -> Result<Self, Error> {
        Self::mirrored(&triangle.into(), |i, j| i >= j)
    }

    /// P given by its upper triangle, diagonal included.
    ///
    /// # Errors
    /// If the matrix is not square, or an entry below the diagonal is neither zero nor equal to
    /// its mirror image.
    pub fn from_upper(triangle: impl Into<Matrix<T>>) -> Result<Self, Error> {
        Self::mirrored(&triangle.into(), |i, j| i <= j)
    }

    /// P = D + VVᵀ, which is never formed. `diagonal` is D, and `factor` is V, with a row for
    /// each variable. The solution's [`w`](crate::Solution::w) is Vᵀx.
    pub fn low_rank(diagonal: &[T], factor: impl Into<Matrix<T>>) -> Self {
        let factor = factor.into();
        let target = vec![T::zero(); factor.ncols()];
        Self::with_target(diagonal.to_vec(), factor, target)
    }

    /// A P that computes blocks on demand. It is assumed to be symmetric and convex.
    pub fn operator(operator: Arc<dyn Operator<T>>) -> Self {
        Self(Structure::Operator(operator))
    }

    /// P, whole, unless it is low-rank or an operator.
    pub fn as_matrix(&self) -> Option<&Matrix<T>> {
        match &self.0 {
            Structure::Explicit(matrix) => Some(matrix),
            _ => None,
        }
    }

    /// D and V, if P = D + VVᵀ.
    pub fn as_low_rank(&self) -> Option<(&[T], &Matrix<T>)> {
        match &self.0 {
            Structure::LowRank(low_rank) => Some((&low_rank.diagonal, &low_rank.factor)),
            _ => None,
        }
    }

    /// The Hessian of ½xᵀDx + ½‖Vᵀx − d‖², which holds the `target` d.
    pub(crate) fn with_target(diagonal: Vec<T>, factor: Matrix<T>, target: Vec<T>) -> Self {
        Self(Structure::LowRank(LowRank { diagonal, factor, target }))
    }

    /// The same P exactly, unless it is an operator.
    pub(crate) fn in_double(&self) -> Option<Hessian> {
        let exact = |values: &[T]| values.iter().map(|value| value.as_f64()).collect();
        match &self.0 {
            Structure::Explicit(matrix) => Some(Hessian::new(matrix.in_double())),
            Structure::LowRank(LowRank { diagonal, factor, target }) => {
                Some(Hessian::with_target(exact(diagonal), factor.in_double(), exact(target)))
            }
            Structure::Operator(_) => None,
        }
    }

    /// Whether the entries are computed on demand. A product can then cost as much as a solve.
    pub(crate) fn is_operator(&self) -> bool {
        matches!(self.0, Structure::Operator(_))
    }

    pub(crate) fn as_matrix_mut(&mut self) -> Option<&mut Matrix<T>> {
        match &mut self.0 {
            Structure::Explicit(matrix) => Some(matrix),
            _ => None,
        }
    }

    /// d, with an entry for each column of V.
    pub(crate) fn target(&self) -> &[T] {
        match &self.0 {
            Structure::LowRank(low_rank) => &low_rank.target,
            _ => &[],
        }
    }

    pub(crate) fn target_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            Structure::LowRank(low_rank) => &mut low_rank.target,
            _ => &mut [],
        }
    }

    /// Whether H is diagonal.
    pub(crate) fn is_diagonal(&self) -> bool {
        match &self.0 {
            Structure::Explicit(p) => p.pattern().all(|(i, j, _)| i == j),
            Structure::LowRank(_) => true,
            Structure::Operator(_) => false,
        }
    }

    /// Whether Pⱼⱼ is positive. An operator's is taken to be.
    pub(crate) fn is_curved(&self, j: usize) -> bool {
        match &self.0 {
            Structure::Explicit(p) => p.row(j).get(j) > T::zero(),
            Structure::LowRank(LowRank { diagonal, factor, .. }) => {
                diagonal[j] > T::zero() || factor.row(j).entries().next().is_some()
            }
            Structure::Operator(_) => true,
        }
    }

    /// The matrix that it stores, which is P or V.
    pub(crate) fn stored(&self) -> Option<&Matrix<T>> {
        self.as_matrix().or(self.factor())
    }

    /// The mean of a dense `n × n` matrix and its transpose, however much they differ.
    pub(crate) fn symmetric_part(n: usize, mut values: Vec<T>) -> Self {
        average_triangles(&mut values, n);
        Self::new(Matrix::dense(n, n, values))
    }

    /// The number of variables.
    pub(crate) fn dim(&self) -> usize {
        self.0.dim()
    }

    /// V, if P = D + VVᵀ.
    pub(crate) fn factor(&self) -> Option<&Matrix<T>> {
        self.as_low_rank().map(|(_, factor)| factor)
    }

    /// The number of columns of V, or zero in the other forms.
    pub(crate) fn rank(&self) -> usize {
        self.factor().map_or(0, Matrix::ncols)
    }

    /// An upper bound on the rank of P, from its form and its zeros.
    pub(crate) fn most_rank(&self) -> usize {
        let curved = match &self.0 {
            Structure::LowRank(low_rank) => {
                low_rank.diagonal.iter().filter(|&&d| d != T::zero()).count()
            }
            _ => (0..self.dim()).filter(|&j| self.is_curved(j)).count(),
        };
        self.dim().min(curved + self.rank())
    }

    /// The diagonal of P.
    pub(crate) fn write_diagonal(&self, out: &mut Vec<T>) {
        zeroed(out, self.dim());
        self.0.diagonal(out);
    }

    /// The diagonal of H.
    pub(crate) fn write_unlifted_diagonal(&self, out: &mut Vec<T>) {
        match self.as_low_rank() {
            Some((diagonal, _)) => diagonal.clone_into(out),
            None => self.write_diagonal(out),
        }
    }

    /// P with one more variable for each entry of `diagonal`.
    pub(crate) fn with_slacks(self, diagonal: &[T]) -> Result<Self, Error> {
        let (n, total) = (self.dim(), self.dim() + diagonal.len());
        match self.0 {
            Structure::Explicit(p) => {
                let prices = (n..total).zip(diagonal).map(|(j, &price)| (j, j, price));
                Ok(Self::new(Matrix::from_triplets(total, total, p.pattern().chain(prices))?))
            }
            Structure::LowRank(LowRank { diagonal: own, factor, target }) => {
                let factor = Matrix::from_triplets(total, target.len(), factor.entries())?;
                Ok(Self::with_target([&own, diagonal].concat(), factor, target))
            }
            Structure::Operator(_) => Err(Error::InvalidSetting {
                name: "P",
                requirement: "a matrix or low-rank for rows to be soft",
            }),
        }
    }

    fn mirrored(triangle: &Matrix<T>, inside: fn(usize, usize) -> bool) -> Result<Self, Error> {
        let n = triangle.nrows();
        check_size("the number of columns of P", n, triangle.ncols())?;
        triangle.check_finite("P")?;
        let mut entries = Vec::with_capacity(2 * triangle.values().len());
        for (i, j, value) in triangle.entries() {
            if inside(i, j) {
                entries.push((i, j, value));
                entries.extend((i != j).then_some((j, i, value)));
            } else if !is_mirrored(triangle, i, j, value) {
                let fault = format!("P[{i}, {j}] lies outside the triangle that was named");
                return Err(Error::InvalidMatrix(fault));
            }
        }
        Ok(Self::new(Matrix::from_triplets(n, n, entries)?))
    }

    /// Checks sizes and entries, and removes asymmetry at rounding level.
    pub(crate) fn validate(&mut self, n: usize) -> Result<(), Error> {
        match &mut self.0 {
            Structure::Explicit(matrix) => {
                check_size("the number of rows of P", n, matrix.nrows())?;
                check_size("the number of columns of P", n, matrix.ncols())?;
                matrix.check_finite("P")?;
                symmetrise(matrix)
            }
            Structure::LowRank(LowRank { diagonal, factor, target }) => {
                check_size("the length of D", n, diagonal.len())?;
                check_size("the number of rows of V", n, factor.nrows())?;
                check_size("the length of d", factor.ncols(), target.len())?;
                check_entries("D", diagonal, T::is_finite)?;
                check_entries("d", target, T::is_finite)?;
                factor.check_finite("V")
            }
            Structure::Operator(operator) => check_size("the size of P", n, operator.dim()),
        }
    }
}

impl<T: Scalar, M: Into<Matrix<T>>> From<M> for Hessian<T> {
    fn from(matrix: M) -> Self {
        Self::new(matrix)
    }
}

impl<T: fmt::Debug> fmt::Debug for Structure<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Structure::Explicit(matrix) => matrix.fmt(f),
            Structure::LowRank(low_rank) => low_rank.fmt(f),
            Structure::Operator(operator) => write!(f, "Operator({0} × {0})", operator.dim()),
        }
    }
}
