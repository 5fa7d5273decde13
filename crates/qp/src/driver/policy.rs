//! Every choice of a back end, every retry and every hand-over. `docs/back-ends.md` states the rule.
//!
//! A plan is a list of attempts. They run in order until one earns a verdict or the caller's limit
//! is reached, and one that cannot take the problem is passed over.

use super::presolve::Presolve;
use crate::api::{Backend, Criterion, Settings};
use crate::backend::Method;
use crate::backend::active::ActiveSet;
use crate::backend::convexity::Shape;
use crate::backend::coordinate::Coordinate;
use crate::backend::decomposition::{self, Decomposition};
use crate::backend::interior::InteriorPoint;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;

/// Up to this many variables, setting up an interior point takes longer than an active-set solve.
const TINY: usize = 40;
/// Up to this many variables, a dense factorisation is affordable whatever the sparsity.
const MEDIUM: usize = 1000;
/// Up to this many variables, the active set takes seconds, which is better than no verdict.
const LAST_RESORT: usize = 3000;
/// What an iteration by conjugate gradients is likely to cost, in products with P and A.
const PRODUCTS_PER_ITERATION: f64 = 1000.0;
/// Rows count as short if they have fewer entries than this, on average.
const SHORT_ROW: usize = 20;

/// Where an attempt starts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum StartFrom {
    /// The caller's start, which may be none.
    Given,
    /// The same, but skipped if an iteration costs more than [`PRODUCTS_PER_ITERATION`].
    GivenIfCheap,
    /// The same, but skipped if an earlier attempt ran. It gives up once its iterations cost more than
    /// those of the attempt that was skipped.
    GivenIfFirst,
    /// The best point of the attempts before.
    Best,
    /// No start. It is skipped if that back end has already run without one.
    Cold,
}

impl StartFrom {
    pub fn is_needless(self, another_ran: bool) -> bool {
        self == Self::GivenIfFirst && another_ran
    }

    /// `cost` gives that of an iteration, in products.
    pub fn is_too_costly(self, cost: impl FnOnce() -> f64) -> bool {
        self == Self::GivenIfCheap && cost() > PRODUCTS_PER_ITERATION
    }
}

pub(super) type Plan = &'static [(Backend, StartFrom)];
pub(super) const MAX_ATTEMPTS: usize = 4;

/// A warm start can leave the active set on a nearly dependent working set, hence the cold retry.
const ACTIVE_SET: Plan =
    &[(Backend::ActiveSet, StartFrom::Given), (Backend::ActiveSet, StartFrom::Cold)];

/// Conjugate gradients need the least memory, so they run if the other back ends are denied theirs.
const LEAST_MEMORY: (Backend, StartFrom) = (Backend::ConjugateGradient, StartFrom::GivenIfFirst);

const ACTIVE_SET_FIRST: Plan = &[
    (Backend::ActiveSet, StartFrom::Given),
    (Backend::ActiveSet, StartFrom::Cold),
    (Backend::InteriorPoint, StartFrom::Best),
    LEAST_MEMORY,
];

/// An interior point drifts far along directions in which the optimum is not unique, and its best
/// point is then a poor start.
const INTERIOR_POINT_FIRST: Plan = &[
    (Backend::InteriorPoint, StartFrom::Given),
    (Backend::ActiveSet, StartFrom::Best),
    (Backend::ActiveSet, StartFrom::Cold),
    LEAST_MEMORY,
];

/// Conjugate gradients soon give up on an ill-conditioned system, and a costly factor is then the
/// only way.
const LARGE: Plan = &[
    (Backend::InteriorPoint, StartFrom::GivenIfCheap),
    (Backend::ConjugateGradient, StartFrom::GivenIfFirst),
    (Backend::InteriorPoint, StartFrom::Cold),
];

const CONJUGATE_GRADIENT: Plan = &[(Backend::ConjugateGradient, StartFrom::Given)];
const INTERIOR_POINT: Plan = &[(Backend::InteriorPoint, StartFrom::Given)];
const DECOMPOSITION: Plan = &[(Backend::Decomposition, StartFrom::Given)];
const COORDINATE: Plan = &[(Backend::Coordinate, StartFrom::Given)];

/// The method behind each name.
pub(super) fn method<T: Scalar>(backend: Backend) -> Box<dyn Method<T>> {
    match backend {
        Backend::InteriorPoint | Backend::Auto => Box::new(InteriorPoint::default()),
        Backend::ConjugateGradient => Box::new(InteriorPoint::iterative()),
        Backend::ActiveSet => Box::new(ActiveSet::default()),
        Backend::Decomposition => Box::new(Decomposition),
        Backend::Coordinate => Box::new(Coordinate),
    }
}

/// `repeated` says that the problem is one of a sequence. The plan does not depend on the start, so
/// a sequence stays with one back end and its memory.
pub(super) fn plan<T: Scalar>(
    problem: &Problem<T>,
    settings: &Settings,
    shape: Shape,
    repeated: bool,
) -> Plan {
    match settings.backend {
        Backend::InteriorPoint => INTERIOR_POINT,
        Backend::ActiveSet => ACTIVE_SET,
        Backend::Decomposition => DECOMPOSITION,
        Backend::Coordinate => COORDINATE,
        Backend::ConjugateGradient => CONJUGATE_GRADIENT,
        Backend::Auto if takes_operator(problem, settings) => {
            if decomposition::accepts(problem) {
                DECOMPOSITION
            } else {
                CONJUGATE_GRADIENT
            }
        }
        Backend::Auto if suits_active_set(problem, shape, repeated) => ACTIVE_SET_FIRST,
        Backend::Auto if problem.num_variables() <= LAST_RESORT => INTERIOR_POINT_FIRST,
        Backend::Auto => LARGE,
    }
}

/// The test that the answer must meet. Only the methods that work by violations take LIBSVM's.
pub(super) fn criterion<T: Scalar>(
    problem: &Problem<T>,
    settings: &Settings,
    plan: Plan,
) -> Criterion {
    if !is_first_order(plan[0].0) {
        return Criterion::of::<T>(settings);
    }
    let criterion = Criterion::with_violations::<T>(settings);
    match (criterion.violation_and_gap(), problem.hessian.is_operator()) {
        (Some((violation, gap)), true) => Criterion::Audited { violation, gap },
        _ => criterion,
    }
}

/// Whether a point that `backend` leaves without a verdict is worth a correction. Conjugate gradients
/// that gave way to a factorisation would only give way again.
pub(super) fn corrects(backend: Backend, fallback_cost: Option<f64>) -> bool {
    !is_first_order(backend) && (backend != Backend::ConjugateGradient || fallback_cost.is_none())
}

fn is_first_order(backend: Backend) -> bool {
    matches!(backend, Backend::Decomposition | Backend::Coordinate)
}

/// The same problem, if dense arrays hide that it is sparse. A `Solver` must keep their storage, since
/// its updates may fill them.
pub(super) fn in_sparse_storage<T: Scalar>(problem: &Problem<T>) -> Option<Problem<T>> {
    (problem.num_variables() > 2 * TINY).then_some(())?;
    let p = problem.hessian.as_matrix().and_then(Matrix::sparse_copy).map(Hessian::new);
    let a = problem.a.sparse_copy();
    (p.is_some() || a.is_some()).then(|| Problem {
        hessian: p.unwrap_or_else(|| problem.hessian.clone()),
        a: a.unwrap_or_else(|| problem.a.clone()),
        q: problem.q.clone(),
        lower: problem.lower.clone(),
        upper: problem.upper.clone(),
        ..*problem
    })
}

/// Presolve would only hide the equalities that decomposition looks for, and the active set solves a
/// small problem sooner than it is reduced.
pub(super) fn presolve<T: Scalar>(
    problem: &Problem<T>,
    settings: &Settings,
    plan: Plan,
    wanted: Presolve,
) -> Presolve {
    let is_small = plan[0].0 == Backend::ActiveSet && problem.num_variables() <= 2 * TINY;
    match wanted {
        Presolve::IfItPays
            if is_small || !settings.presolve || settings.backend == Backend::Decomposition =>
        {
            Presolve::Never
        }
        wanted => wanted,
    }
}

/// Whether P is an operator that the plan can use without forming it.
pub(super) fn takes_operator<T: Scalar>(problem: &Problem<T>, settings: &Settings) -> bool {
    problem.hessian.is_operator()
        && match settings.backend {
            Backend::Decomposition | Backend::ConjugateGradient | Backend::Coordinate => true,
            Backend::Auto => {
                let entries = 2.0 * (problem.num_variables() as f64).powi(2);
                decomposition::accepts(problem)
                    || settings.check_memory::<T>(Backend::Auto, entries).is_err()
            }
            Backend::InteriorPoint | Backend::ActiveSet => false,
        }
}

/// The active set needs to know whether P is definite, even if convexity is assumed.
pub(super) fn needs_shape<T: Scalar>(problem: &Problem<T>, settings: &Settings) -> bool {
    !settings.assume_convex
        || settings.backend == Backend::ActiveSet
        || (settings.backend == Backend::Auto && problem.num_variables() <= MEDIUM)
}

fn suits_active_set<T: Scalar>(problem: &Problem<T>, shape: Shape, repeated: bool) -> bool {
    let (n, m) = problem.shape();
    // In a sequence, updating a dense factor beats a new one, whether or not P is definite.
    let updates_pay = repeated && n <= MEDIUM / 2;
    n <= TINY
        || match problem.hessian.as_matrix() {
            Some(p) => {
                let dense = p.as_dense().is_some()
                    || (problem.a.as_dense().is_some() && 4 * m >= n && 4 * n >= m);
                // Many sparse rows cost the active set as if they were dense. Short ones also turn
                // dependent as bounds take their variables, which ends block pivoting.
                let short = !repeated && problem.a.values().len() < SHORT_ROW * m;
                let many = if short { 2 * m >= n } else { m > 2 * n };
                let many_sparse_rows = problem.a.as_dense().is_none() && many && n > 4 * TINY;
                (dense || n <= 2 * TINY)
                    && !many_sparse_rows
                    && (shape == Shape::Definite || updates_pay)
            }
            None => problem.hessian.factor().is_some_and(|v| v.as_dense().is_some()) && updates_pay,
        }
}
