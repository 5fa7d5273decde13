//! Decides whether P is positive definite, semidefinite or neither, by factoring it.
//!
//! P passes as convex if P + τ·diag(P) has a Cholesky factor, with τ at rounding level. The shift
//! is relative to the diagonal, so the units of the variables do not matter.

use crate::api::Settings;
use crate::error::Error;
use crate::linalg::dense::{cholesky, stride_for};
use crate::linalg::matrix::Matrix;
use crate::linalg::sparse::{Pivots, SparseLdlt, Triangle};
use crate::linalg::{largest, make_room};
use crate::problem::hessian::{Hessian, Structure};
use crate::scalar::Scalar;
use crate::tolerance::{definite_pivot, negative_curvature};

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
    /// The Cholesky factor of P if `has_factor`, and otherwise scratch.
    factor: Vec<T>,
    has_factor: bool,
}

impl<T: Scalar> Convexity<T> {
    pub fn forget(&mut self) {
        (self.shape, self.has_factor) = (Shape::Unknown, false);
    }

    /// Makes room to examine a dense P.
    pub fn reserve(&mut self, n: usize) {
        make_room(&mut self.factor, stride_for(n) * (n + 1));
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

    /// Finds the shape, unless it is known.
    pub fn examine(&mut self, hessian: &Hessian<T>, settings: &Settings) -> Result<(), Error> {
        if self.shape != Shape::Unknown {
            return Ok(());
        }
        self.shape = match &hessian.0 {
            Structure::Operator(_) => Shape::Unknown,
            Structure::LowRank(low_rank) => of_diagonal(&low_rank.diagonal),
            Structure::Explicit(p) if p.as_dense().is_some() || p.nrows() <= ALWAYS_DENSE => {
                let n = p.nrows();
                self.of_dense(n, settings, |j, column| p.row(j).write_to(column))
            }
            Structure::Explicit(p) => of_sparse(p, settings)?,
        };
        Ok(())
    }

    /// Finds the shape of the dense matrix whose rows lie end to end in `p`.
    pub fn examine_dense(&mut self, p: &[T], n: usize, settings: &Settings) {
        self.shape =
            self.of_dense(n, settings, |j, column| column.copy_from_slice(&p[j * n..][..n]));
    }

    fn of_dense(
        &mut self,
        n: usize,
        settings: &Settings,
        write: impl Fn(usize, &mut [T]),
    ) -> Shape {
        let (stride, par) = (stride_for(n), settings.parallelism((n as f64).powi(3) / 3.0));
        // The diagonal of P is kept after the last column.
        make_room(&mut self.factor, stride * (n + 1));
        let (factor, diagonal) = self.factor.split_at_mut(stride * n);
        for j in 0..n {
            write(j, &mut factor[j * stride..][..n]);
            diagonal[j] = factor[j * stride + j];
        }
        let factored = cholesky(factor, n, stride, par).is_ok();
        let clear = |j: usize| factor[j * stride + j].powi(2) > definite_pivot::<T>() * diagonal[j];
        self.has_factor = factored && (0..n).all(clear);
        if factored {
            return if self.has_factor { Shape::Definite } else { Shape::Semidefinite };
        }
        let most = largest(diagonal[..n].iter().copied());
        for j in 0..n {
            write(j, &mut factor[j * stride..][..n]);
            let column = &mut factor[j * stride..][..n];
            let coupled =
                diagonal[j] >= T::zero() || column.iter().filter(|&&p| p != T::zero()).count() > 1;
            column[j] = shifted(diagonal[j], if coupled { most } else { T::zero() });
        }
        match cholesky(factor, n, stride, par) {
            Ok(()) => Shape::Semidefinite,
            Err(variable) => Shape::NotConvex { variable },
        }
    }
}

/// A diagonal entry with its allowance for rounding. One that is not positive, or has underflowed,
/// has no scale of its own, and may be the rounding error of a sum as large as the `most` on the diagonal.
/// Such sums leave errors off the diagonal too, so an entry that is alone in its row is taken as it is.
fn shifted<T: Scalar>(entry: T, most: T) -> T {
    if entry >= T::min_positive_value() {
        (entry + negative_curvature::<T>() * entry).min(T::max_value())
    } else {
        entry + T::of(4.0) * T::epsilon() * most + T::min_positive_value().sqrt()
    }
}

fn of_diagonal<T: Scalar>(diagonal: &[T]) -> Shape {
    match diagonal.iter().position(|&d| d < T::zero()) {
        Some(variable) => Shape::NotConvex { variable },
        None if diagonal.contains(&T::zero()) => Shape::Semidefinite,
        None => Shape::Definite,
    }
}

fn of_sparse<T: Scalar>(p: &Matrix<T>, settings: &Settings) -> Result<Shape, Error> {
    let n = p.nrows();
    let diagonal: Vec<T> = (0..n).map(|j| p.row(j).get(j)).collect();
    // Gershgorin's theorem settles a diagonally dominant P without a factorisation.
    let (mut dominant, mut strictly) = (true, true);
    for j in 0..n {
        let others =
            p.row(j).values().iter().map(|entry| entry.abs()).sum::<T>() - diagonal[j].abs();
        dominant &= others <= diagonal[j] + negative_curvature::<T>() * diagonal[j];
        strictly &= others < diagonal[j] - definite_pivot::<T>() * diagonal[j];
    }
    if dominant {
        return Ok(if strictly { Shape::Definite } else { Shape::Semidefinite });
    }

    // Variables that P does not touch are left out of the factorisation.
    let touched: Vec<usize> = (0..n).filter(|&j| p.row(j).entries().next().is_some()).collect();
    let mut position = vec![0; n];
    let mut triangle = Triangle::with_capacity(touched.len(), p.values().len() / 2 + n);
    for (place, &j) in touched.iter().enumerate() {
        position[j] = place;
        let above = p.row(j).entries().take_while(|&(i, _)| i < j);
        triangle.push_column(above.map(|(i, entry)| (position[i], entry)));
    }
    let mut ldlt = SparseLdlt::analyse(triangle).map_err(|_| Error::Unsupported {
        backend: settings.backend,
        reason: "the factor of P, which the convexity check needs, has over 2³¹ entries",
    })?;
    settings.check_memory::<T>(settings.backend, ldlt.fill() as f64)?;
    let most = largest(diagonal.iter().copied());
    ldlt.factor(
        touched.iter().map(|&j| {
            let coupled = p.row(j).entries().any(|(i, _)| i != j);
            shifted(diagonal[j], if coupled { most } else { T::zero() })
        }),
        Pivots::AsFound,
        settings.parallelism(ldlt.flops()),
    );
    let mut shape = if touched.len() == n { Shape::Definite } else { Shape::Semidefinite };
    for (place, pivot) in ldlt.pivots() {
        let variable = touched[place];
        if !(pivot > T::zero()) {
            return Ok(Shape::NotConvex { variable });
        }
        // A singular P leaves a pivot of some multiple of the shift, so the margin must be wide.
        if diagonal[variable] <= T::zero()
            || pivot <= definite_pivot::<T>().sqrt() * diagonal[variable]
        {
            shape = Shape::Semidefinite;
        }
    }
    Ok(shape)
}
