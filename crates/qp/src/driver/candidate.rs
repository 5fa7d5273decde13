//! The methods that a solve can choose among.

use std::time::Duration;

use crate::api::{Algorithm, Arithmetic, Attempt, Backend, Ending, Purpose};
use crate::backend::active::{dual, parametric, pivoting, primal_dual, sifting};
use crate::backend::first_order::{FirstOrder, newton};
use crate::backend::{Method, interior};
use crate::scalar::Scalar;

/// A method, with the kind of linear algebra that it uses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Candidate {
    Dual,
    Parametric,
    Pivoting,
    PrimalDual,
    Sifting,
    InteriorPoint,
    IterativePrimalDual,
    IterativeInteriorPoint,
    Smo,
    Coordinate,
    Newton,
    /// Stores an operator, and solves that problem by the candidates that need a matrix.
    Stored,
}

use Candidate::*;

impl Candidate {
    pub const ALL: [Self; 12] = [
        Dual,
        Parametric,
        Pivoting,
        PrimalDual,
        Sifting,
        InteriorPoint,
        IterativePrimalDual,
        IterativeInteriorPoint,
        Smo,
        Coordinate,
        Newton,
        Stored,
    ];

    /// The back end that runs it if the caller has `named` this one. If they differ, it may not run.
    pub fn backend(self, named: Backend) -> Backend {
        match (self, named) {
            (PrimalDual | Pivoting, Backend::InteriorPoint)
            | (Stored, Backend::ActiveSet | Backend::ConjugateGradient) => named,
            (Dual | Parametric | Pivoting | PrimalDual | Sifting | Newton, _) => Backend::ActiveSet,
            (InteriorPoint | Stored, _) => Backend::InteriorPoint,
            (IterativePrimalDual | IterativeInteriorPoint, _) => Backend::ConjugateGradient,
            (Smo, _) => Backend::Decomposition,
            (Coordinate, _) => Backend::Coordinate,
        }
    }

    pub fn algorithm(self) -> Algorithm {
        match self {
            Dual => Algorithm::DualActiveSet,
            Parametric => Algorithm::ParametricActiveSet,
            PrimalDual | IterativePrimalDual => Algorithm::PrimalDualActiveSet,
            InteriorPoint | IterativeInteriorPoint | Stored => Algorithm::InteriorPoint,
            Pivoting => Algorithm::PrincipalPivoting,
            Sifting => Algorithm::Sifting,
            Smo => Algorithm::Smo,
            Coordinate => Algorithm::CoordinateDescent,
            Newton => Algorithm::SemismoothNewton,
        }
    }

    /// The record of an attempt that has not begun.
    pub fn attempt<T>(self, purpose: Purpose, named: Backend) -> Attempt {
        let is_double = size_of::<T>() == size_of::<f64>();
        Attempt {
            purpose,
            backend: self.backend(named),
            algorithm: self.algorithm(),
            form: None,
            precision: if is_double { Arithmetic::Double } else { Arithmetic::Single },
            iterations: 0,
            time: Duration::ZERO,
            ending: Ending::Stopped,
        }
    }

    pub fn method<T: Scalar>(self) -> Box<dyn Method<T>> {
        match self.algorithm() {
            Algorithm::DualActiveSet => Box::new(dual::Dual::default()),
            Algorithm::ParametricActiveSet => Box::new(parametric::Parametric::default()),
            Algorithm::PrimalDualActiveSet => Box::new(primal_dual::PrimalDual::default()),
            Algorithm::PrincipalPivoting => Box::new(pivoting::Pivoting::default()),
            Algorithm::Sifting => Box::new(sifting::Sifting::default()),
            Algorithm::InteriorPoint => Box::new(interior::InteriorPoint::default()),
            Algorithm::Smo => Box::new(FirstOrder(Backend::Decomposition)),
            Algorithm::CoordinateDescent => Box::new(FirstOrder(Backend::Coordinate)),
            Algorithm::SemismoothNewton => Box::new(newton::Newton),
        }
    }

    pub fn is_complete(self) -> bool {
        matches!(self, Parametric | InteriorPoint | Stored)
    }

    pub fn is_first_order(self) -> bool {
        matches!(self, Smo | Coordinate | Newton)
    }

    /// Whether it factors the KKT matrix.
    pub fn is_direct(self) -> bool {
        matches!(self, PrimalDual | InteriorPoint)
    }
}
