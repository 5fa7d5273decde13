//! Decides whether P is positive definite, semidefinite or neither, by factoring it.
//!
//! P passes as convex if P + τ·diag(P) has a Cholesky factor. The shift is relative to the diagonal,
//! so the units of the variables do not matter. τ is first the rounding of the arithmetic, and then
//! that of storing P in single precision, as covariances often are.

use super::monitor::Monitor;
use crate::api::{Backend, Settings};
use crate::error::{Error, beyond_indices};
use crate::linalg::dense::{cholesky, stride_for};
use crate::linalg::matrix::Matrix;
use crate::linalg::sparse::{Analysis, Pivots, SparseLdlt, Triangle};
use crate::linalg::{Budget, largest, make_room};
use crate::problem::hessian::{Hessian, Structure};
use crate::scalar::Scalar;
use crate::tolerance::{
    AFFORDABLE_FLOPS, definite_pivot, negative_curvature, noise, stored_curvature,
};

/// Up to this size a dense factorisation takes less time than a sparse analysis.
const ALWAYS_DENSE: usize = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Shape {
    #[default]
    Unknown,
    /// Positive definite, with room to spare for rounding.
    Definite,
    /// Convex, and singular or nearly so.
    Semidefinite,
    NotConvex {
        variable: usize,
    },
}

#[derive(Default)]
pub(crate) struct Convexity<T> {
    pub shape: Shape,
    /// The share of its diagonal that P needs to be convex, if that is more than rounding.
    pub shift: T,
    examined: bool,
    /// The Cholesky factor of P if `has_factor`, and otherwise scratch.
    factor: Vec<T>,
    has_factor: bool,
    /// The analysis of a sparse P, which new values in the same pattern reuse.
    sparse: Option<SparseLdlt<T>>,
    diagonal: Vec<T>,
}

impl<T: Scalar> Convexity<T> {
    pub fn forget(&mut self) {
        (self.shape, self.shift) = (Shape::Unknown, T::zero());
        (self.examined, self.has_factor) = (false, false);
    }

    /// Makes room to examine another P like the one that `other` has seen.
    pub fn reserve_like(&mut self, other: &Self) {
        make_room(&mut self.factor, other.factor.len());
        self.diagonal.clone_from(&other.diagonal);
        self.sparse.clone_from(&other.sparse);
    }

    /// What is known of a principal submatrix. A dense one that is smaller is examined anew, since
    /// the active set needs its factor.
    pub fn of_part(&self, whole: &Hessian<T>, part: &Hessian<T>) -> Self {
        let (same, &Self { shape, shift, examined, .. }) = (whole.dim() == part.dim(), self);
        if !same && part.as_matrix().is_some_and(is_dense) {
            return Self::default();
        }
        let factor = self.factor().filter(|_| same).map(<[T]>::to_vec);
        Self {
            shape,
            shift,
            examined,
            has_factor: factor.is_some(),
            factor: factor.unwrap_or_default(),
            ..Self::default()
        }
    }

    /// The Cholesky factor of a definite P, if the check made a dense one.
    pub fn factor(&self) -> Option<&[T]> {
        self.has_factor.then_some(&self.factor)
    }

    /// Fails if P was found not to be convex and the caller did not waive the check.
    pub fn require(&self, settings: &Settings) -> Result<(), Error> {
        match self.shape {
            Shape::NotConvex { variable } if !settings.assume_convex => {
                Err(Error::NotConvex { variable })
            }
            _ => Ok(()),
        }
    }

    /// Finds the shape, unless that was done. It stays unknown if the caller's limit cuts in.
    pub fn examine(
        &mut self,
        hessian: &Hessian<T>,
        settings: &Settings,
        monitor: &mut Monitor,
    ) -> Result<(), Error> {
        if self.examined {
            return Ok(());
        }
        self.shape = match &hessian.0 {
            Structure::Operator(_) => Shape::Unknown,
            Structure::LowRank(low_rank) => of_diagonal(&low_rank.diagonal),
            Structure::Explicit(p) => self.of_matrix(p, settings, monitor)?,
        };
        self.examined = true;
        if monitor.stopped().is_some() {
            self.forget();
        }
        Ok(())
    }

    fn of_matrix(
        &mut self,
        p: &Matrix<T>,
        settings: &Settings,
        monitor: &mut Monitor,
    ) -> Result<Shape, Error> {
        let n = p.nrows();
        self.diagonal.clear();
        self.diagonal.extend((0..n).map(|j| p.row(j).get(j)));
        if !is_dense(p)
            && let Some(shape) = by_gershgorin(p, &self.diagonal)
        {
            return Ok(shape);
        }
        if !self.prepare(p, settings)? {
            return Ok(Shape::Unknown);
        }
        if is_dense(p)
            && let Ok(least) = self.factor_shifted(p, |_, entry| entry, settings, monitor)
        {
            self.has_factor = least > definite_pivot::<T>();
            return Ok(if self.has_factor { Shape::Definite } else { Shape::Semidefinite });
        }
        let most = largest(self.diagonal.iter().copied());
        let width = (0..n).map(|j| p.row(j).values().len()).max().unwrap_or(0);
        let (mut shape, stored) = (Shape::Unknown, stored_curvature::<T>(width));
        for (share, shift) in [(negative_curvature::<T>(), T::zero()), (stored, stored)] {
            let raise = |j: usize, entry: T| {
                (entry + share * entry.max(T::zero()) + rounding_allowance(p, j, entry, most))
                    .min(T::max_value())
            };
            shape = match self.factor_shifted(p, raise, settings, monitor) {
                // A singular P leaves a pivot of some multiple of the shift, so the margin is wide.
                Ok(least) if least > share.sqrt() && !is_dense(p) => Shape::Definite,
                Ok(_) => Shape::Semidefinite,
                Err(variable) => Shape::NotConvex { variable },
            };
            if !matches!(shape, Shape::NotConvex { .. }) {
                self.shift = shift;
                break;
            }
        }
        Ok(shape)
    }

    /// Makes room for a factor. Returns false if a back end that needs none could not afford it.
    fn prepare(&mut self, p: &Matrix<T>, settings: &Settings) -> Result<bool, Error> {
        let (n, backend) = (p.nrows(), settings.backend);
        if is_dense(p) {
            if self.factor.len() < stride_for(n) * n {
                // P is as large, so only the system's refusal counts, and not the caller's limit.
                settings
                    .clone()
                    .memory_limit(u64::MAX)
                    .claim_memory::<T>(backend, (n * n) as f64)?;
                make_room(&mut self.factor, stride_for(n) * n);
            }
            return Ok(true);
        }
        let write = |triangle: &mut Triangle<T>| {
            (0..n)
                .for_each(|j| triangle.push_column(p.row(j).pattern().take_while(|&(i, _)| i < j)));
        };
        self.sparse.take_if(|ldlt| !ldlt.reload(write));
        if self.sparse.is_none() {
            let mut triangle = Triangle::with_capacity(n, p.values().len() / 2 + n);
            write(&mut triangle);
            let analysis = Analysis::of(&triangle, 0, &[]).ok_or(beyond_indices(backend))?;
            let granted = settings.claim_memory::<T>(backend, analysis.storage());
            let optional = matches!(backend, Backend::Auto | Backend::ConjugateGradient);
            if optional && (granted.is_err() || analysis.flops > AFFORDABLE_FLOPS) {
                return Ok(false);
            }
            granted?;
            self.sparse = Some(SparseLdlt::new(triangle, analysis).ok_or(beyond_indices(backend))?);
        }
        Ok(true)
    }

    /// Factors P with each diagonal entry put through `raise`. Returns the least pivot over its
    /// diagonal entry, or the variable whose pivot is not positive.
    fn factor_shifted(
        &mut self,
        p: &Matrix<T>,
        raise: impl Fn(usize, T) -> T,
        settings: &Settings,
        monitor: &mut Monitor,
    ) -> Result<T, usize> {
        let (n, diagonal) = (p.nrows(), &self.diagonal[..]);
        let share = |j: usize, pivot: T| {
            if diagonal[j] > T::zero() { pivot / diagonal[j] } else { T::zero() }
        };
        let Some(ldlt) = self.sparse.as_mut().filter(|_| !is_dense(p)) else {
            let (stride, par) = (stride_for(n), settings.parallelism((n as f64).powi(3) / 3.0));
            for j in 0..n {
                p.row(j).write_to(&mut self.factor[j * stride..][..n]);
                self.factor[j * stride + j] = raise(j, diagonal[j]);
            }
            cholesky(&mut self.factor, n, stride, Budget::new(par, monitor))?;
            let shares = (0..n).map(|j| share(j, self.factor[j * stride + j].powi(2)));
            return Ok(shares.fold(T::one(), T::min));
        };
        let budget = Budget::new(settings.parallelism(ldlt.flops), monitor);
        ldlt.factor((0..n).map(|j| raise(j, diagonal[j])), Pivots::AsFound, budget);
        ldlt.pivots().try_fold(T::one(), |least: T, (j, pivot)| {
            if pivot > T::zero() { Ok(least.min(share(j, pivot))) } else { Err(j) }
        })
    }

    /// The least eigenvalue of P to within a few per cent, or zero if it is not negative beyond
    /// rounding. It bisects on the shift that lets P be factored.
    pub fn least_eigenvalue(p: &Matrix<T>, settings: &Settings) -> Result<T, Error> {
        const BISECTIONS: usize = 11;
        let (n, mut check) = (p.nrows(), Self::default());
        let settings =
            &Settings { backend: Backend::InteriorPoint, time_limit: None, ..settings.clone() };
        check.diagonal.extend((0..n).map(|j| p.row(j).get(j)));
        check.prepare(p, settings)?;
        let monitor = &mut Monitor::start(settings, None);
        let mut factors =
            |shift: T| check.factor_shifted(p, |_, entry| entry + shift, settings, monitor).is_ok();
        let norm = largest((0..n).map(|j| p.row(j).values().iter().map(|p| p.abs()).sum::<T>()));
        let (mut low, mut high): (T, T) = (T::epsilon().powi(2) * norm, T::of(2.0) * norm);
        if norm == T::zero() || factors(low) {
            return Ok(T::zero());
        }
        for _ in 0..BISECTIONS {
            let middle = low.sqrt() * high.sqrt();
            *(if factors(middle) { &mut high } else { &mut low }) = middle;
        }
        Ok(-(low.sqrt() * high.sqrt()))
    }
}

fn is_dense<T: Scalar>(p: &Matrix<T>) -> bool {
    p.as_dense().is_some() || p.nrows() <= ALWAYS_DENSE
}

/// What a diagonal entry is allowed if it may be the rounding error of a zero, as a projection or a
/// Schur complement leaves. Such errors come off the diagonal too, so one alone in its row is taken as
/// it stands. A positive one may be in small units instead, unless its whole row is rounding beside a
/// variable that it is coupled to. `most` is the largest entry of the diagonal.
fn rounding_allowance<T: Scalar>(p: &Matrix<T>, j: usize, entry: T, most: T) -> T {
    let others = || p.row(j).entries().filter(|&(i, _)| i != j);
    if entry < T::min_positive_value() {
        let scale = if others().next().is_some() { most } else { T::zero() };
        return noise::<T>() * scale + T::min_positive_value().sqrt();
    }
    if entry > noise::<T>() * most {
        return T::zero();
    }
    let rounding = noise::<T>() * largest(others().map(|(i, _)| p.row(i).get(i)));
    if p.row(j).values().iter().all(|entry| entry.abs() <= rounding) { rounding } else { T::zero() }
}

fn of_diagonal<T: Scalar>(diagonal: &[T]) -> Shape {
    match diagonal.iter().position(|&d| d < T::zero()) {
        Some(variable) => Shape::NotConvex { variable },
        None if diagonal.contains(&T::zero()) => Shape::Semidefinite,
        None => Shape::Definite,
    }
}

/// Gershgorin's theorem settles a diagonally dominant P without a factorisation.
fn by_gershgorin<T: Scalar>(p: &Matrix<T>, diagonal: &[T]) -> Option<Shape> {
    let mut strictly = true;
    for (j, &own) in diagonal.iter().enumerate() {
        let others = p.row(j).values().iter().map(|entry| entry.abs()).sum::<T>() - own.abs();
        (others <= own + negative_curvature::<T>() * own).then_some(())?;
        strictly &= others < own - definite_pivot::<T>() * own;
    }
    Some(if strictly { Shape::Definite } else { Shape::Semidefinite })
}
