//! The forms that P can take, and the checks on its entries.

use std::fmt;
use std::sync::Arc;

use crate::error::{Error, check_entries, check_size};
use crate::linalg::dot;
use crate::linalg::matrix::Matrix;
use crate::problem::operator::Operator;
use crate::scalar::Scalar;
use crate::tolerance;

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
pub struct Hessian<T = f64>(pub(crate) Structure<T>);

#[derive(Clone)]
pub(crate) enum Structure<T> {
    /// Both triangles, exactly symmetric once validated.
    Explicit(Matrix<T>),
    LowRank(LowRank<T>),
    Operator(Arc<dyn Operator<T>>),
}

/// The quadratic ½xᵀDx + ½‖Vᵀx − d‖². The target d is zero except in least squares.
#[derive(Clone, Debug)]
pub(crate) struct LowRank<T> {
    pub diagonal: Vec<T>,
    /// V, with a row for each variable.
    pub factor: Matrix<T>,
    pub target: Vec<T>,
}

impl<T: Scalar> LowRank<T> {
    /// w = Vᵀx − d.
    pub fn write_w(&self, x: &[T], w: &mut [T]) {
        w.iter_mut().zip(&self.target).for_each(|(w, &d)| *w = -d);
        self.factor.add_transposed_times(x, w);
    }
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
        Self(Structure::LowRank(LowRank { diagonal: diagonal.to_vec(), factor, target }))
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

    /// The diagonal of P.
    pub(crate) fn write_diagonal(&self, out: &mut Vec<T>) {
        out.clear();
        match &self.0 {
            Structure::Explicit(p) => out.extend((0..p.nrows()).map(|j| p.row(j).get(j))),
            Structure::LowRank(LowRank { diagonal, factor, .. }) => {
                let squares = |j: usize| dot(factor.row(j).values(), factor.row(j).values());
                out.extend(diagonal.iter().enumerate().map(|(j, &d)| d + squares(j)));
            }
            Structure::Operator(operator) => {
                out.resize(operator.dim(), T::zero());
                operator.diagonal(out);
            }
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

/// Whether `a` and `b`, mirror images between the diagonal entries given, differ only by rounding.
fn nearly_equal<T: Scalar>(a: T, b: T, diagonal: impl FnOnce() -> (T, T)) -> bool {
    a == b || {
        let (first, second) = diagonal();
        let size = (first.abs().sqrt() * second.abs().sqrt()).max(a.abs());
        (a - b).abs() <= tolerance::asymmetry::<T>() * size
    }
}

fn is_mirrored<T: Scalar>(matrix: &Matrix<T>, i: usize, j: usize, value: T) -> bool {
    nearly_equal(value, matrix.row(j).get(i), || (matrix.row(i).get(i), matrix.row(j).get(j)))
}

/// Checks the `n × n` matrix whose rows lie end to end in `p`.
fn check_dense_symmetry<T: Scalar>(p: &[T], n: usize) -> Result<(), Error> {
    for row in 0..n {
        for column in 0..row {
            let diagonal = || (p[row * n + row], p[column * n + column]);
            if !nearly_equal(p[row * n + column], p[column * n + row], diagonal) {
                return Err(Error::NotSymmetric { row, column });
            }
        }
    }
    Ok(())
}

fn average_triangles<T: Scalar>(p: &mut [T], n: usize) {
    for i in 0..n {
        for j in 0..i {
            let (below, above) = (p[i * n + j], p[j * n + i]);
            let mean = below + (above - below) * T::of(0.5);
            (p[i * n + j], p[j * n + i]) = (mean, mean);
        }
    }
}

fn symmetrise<T: Scalar>(matrix: &mut Matrix<T>) -> Result<(), Error> {
    let n = matrix.nrows();
    if let Some(p) = matrix.as_dense() {
        check_dense_symmetry(p, n)?;
        average_triangles(matrix.values_mut(), n);
        return Ok(());
    }
    let stray = matrix.entries().find(|&(i, j, value)| !is_mirrored(matrix, i, j, value));
    if let Some((row, column, _)) = stray {
        return Err(Error::NotSymmetric { row, column });
    }
    // In place, so that new values in a symmetric pattern allocate nothing.
    let mut place = 0;
    for i in 0..n {
        for k in 0..matrix.row(i).values().len() {
            let j = matrix.row(i).column(k);
            let Some(mirror) = matrix.place(j, i) else {
                let halves = matrix.pattern().map(|(i, j, value)| (i, j, value * T::of(0.5)));
                let both = halves.flat_map(|(i, j, half)| [(i, j, half), (j, i, half)]);
                *matrix = Matrix::from_triplets(n, n, both)?;
                return Ok(());
            };
            let values = matrix.values_mut();
            let mean = values[place] + (values[mirror] - values[place]) * T::of(0.5);
            (values[place], values[mirror], place) = (mean, mean, place + 1);
        }
    }
    Ok(())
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
