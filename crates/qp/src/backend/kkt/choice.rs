//! Chooses the form of the KKT system that needs the least work.

use super::dense::Dense;
use super::iterative::Iterative;
use super::schur::Schur;
use super::singletons::{Singletons, Split};
use super::sparse::{self, Sparse};
use super::{Factorisation, count_stored};
use crate::api::{Backend, KktForm, Settings};
use crate::error::{Error, beyond_indices};
use crate::linalg::ask_system;
use crate::linalg::sparse::{Analysis, Triangle};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::AFFORDABLE_FLOPS;

/// The least that the sparse form costs for each entry, with its share of the analysis, in dense
/// operations.
const ANALYSIS_COST: f64 = 700.0;
/// What the blocked forms pay for each entry in the few solves after a factorisation.
const SOLVES_COST: f64 = 100.0;

/// With this share of its entries, a matrix fills in completely in any order.
const FULL: f64 = 0.5;

/// One operation in double-word arithmetic takes as long as this many dense ones.
const DOUBLE_WORD_FLOP: f64 = 50.0;

/// Singletons are worth a copy of the rest from this share of the variables.
const SINGLETONS: f64 = 0.2;

/// A form that has been chosen, but not yet given its memory.
pub(super) struct Choice<T> {
    /// The [work](crate::cost) of a factorisation. It is zero if there is none.
    pub cost: f64,
    form: Elimination<T>,
}

enum Elimination<T> {
    /// The dense form and the iterative one may work on the core alone.
    Dense(Option<Split<T>>),
    Iterative(Option<Split<T>>),
    Schur,
    Sparse(Triangle<T>, Analysis),
}

impl<T: Scalar> Choice<T> {
    /// The cheapest factorisation.
    pub fn direct(problem: &Problem<T>) -> Self {
        let split = Split::of(problem, SINGLETONS);
        let core = split.as_ref().map_or(problem, |split| &split.core);
        let (dense, schur) = (Dense::flops(core), Schur::flops(problem));
        let blocked = match schur < dense {
            true => Self { cost: schur.max(1.0), form: Elimination::Schur },
            false => Self { cost: dense.max(1.0), form: Elimination::Dense(split) },
        };
        // An analysis cannot pay if the blocked form is cheap, or if the matrix is mostly full.
        let ((n, m), entries) = (problem.shape(), sparse::count_entries(problem) as f64);
        let places = n as f64 * (0.5 * n as f64 + (m + problem.hessian.rank()) as f64);
        if blocked.cost <= ANALYSIS_COST * entries || entries > FULL * places {
            return blocked;
        }
        let triangle = sparse::assemble(problem);
        match Analysis::of(&triangle, sparse::first_stage(problem), sparse::diagonals(problem)) {
            Some(analysis)
                if analysis.cost() < blocked.cost + SOLVES_COST * count_stored(problem) =>
            {
                Self { cost: analysis.cost(), form: Elimination::Sparse(triangle, analysis) }
            }
            _ => blocked,
        }
    }

    /// A sparse factorisation in double-word arithmetic, unless it would take too long.
    pub(super) fn in_double_words(problem: &Problem<T>) -> Option<Self> {
        let triangle = sparse::assemble(problem);
        let analysis = Analysis::of(&triangle, 0, sparse::diagonals(problem))?.in_double_words();
        let cost = DOUBLE_WORD_FLOP * analysis.flops;
        (cost <= AFFORDABLE_FLOPS)
            .then_some(Self { cost, form: Elimination::Sparse(triangle, analysis) })
    }

    pub fn iterative(problem: &Problem<T>) -> Self {
        Self { cost: 0.0, form: Elimination::Iterative(Split::of(problem, 0.0)) }
    }

    pub fn kind(&self) -> KktForm {
        match &self.form {
            Elimination::Dense(_) => KktForm::Dense,
            Elimination::Iterative(_) => KktForm::Iterative,
            Elimination::Schur => KktForm::Schur,
            Elimination::Sparse(_, analysis) if analysis.is_envelope() => KktForm::Envelope,
            Elimination::Sparse(..) => KktForm::Sparse,
        }
    }

    pub(super) fn build(
        self,
        problem: &Problem<T>,
        settings: &Settings,
    ) -> Result<Box<dyn Factorisation<T>>, Error> {
        type Built<T> = Result<Box<dyn Factorisation<T>>, Error>;
        let on_core =
            |split: Option<Split<T>>, build: &dyn Fn(&Problem<T>) -> Built<T>| -> Built<T> {
                let Some(split) = split else { return build(problem) };
                let inner = build(&split.core)?;
                Ok(Box::new(Singletons::new(split, inner)))
            };
        match self.form {
            Elimination::Dense(split) => {
                on_core(split, &|core| Ok(Box::new(Dense::new(core, settings)?)))
            }
            Elimination::Iterative(split) => {
                on_core(split, &|core| Ok(Box::new(Iterative::new(core))))
            }
            Elimination::Schur => Ok(Box::new(Schur::new(problem, settings)?)),
            Elimination::Sparse(triangle, analysis) => {
                settings.check_memory::<T>(Backend::InteriorPoint, analysis.storage())?;
                ask_system(analysis.footprint(&triangle))?;
                let sparse = Sparse::new(problem, triangle, analysis, self.cost);
                Ok(Box::new(sparse.ok_or(beyond_indices(Backend::InteriorPoint))?))
            }
        }
    }
}
