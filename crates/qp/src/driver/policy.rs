//! How [`Backend::Auto`] chooses. The rule is stated in `docs/back-ends.md`.

use crate::api::Backend;
use crate::backend::convexity::Shape;
use crate::problem::Problem;
use crate::problem::hessian::Structure;
use crate::scalar::Scalar;

/// Up to this many variables, setting up an interior point takes longer than an active-set solve.
const TINY: usize = 40;

/// Up to this many variables, a dense factorisation is affordable whatever the sparsity.
pub(crate) const MEDIUM: usize = 1000;

/// Up to this many variables, the active set takes seconds, which is better than no verdict.
const LAST_RESORT: usize = 3000;

/// The back end to run, and the one to try if that falls short.
pub(crate) fn choose<T: Scalar>(
    problem: &Problem<T>,
    shape: Shape,
    warm: bool,
) -> (Backend, Option<Backend>) {
    let (n, m) = problem.shape();
    let active_set = match &problem.hessian.0 {
        Structure::Explicit(p) => {
            let dense = p.as_dense().is_some()
                || (problem.a.as_dense().is_some() && 4 * m >= n && 4 * n >= m);
            shape == Shape::Definite && (dense || n <= 2 * TINY)
        }
        // Least squares with more rows than variables.
        Structure::LowRank(low_rank) => {
            low_rank.factor.as_dense().is_some() && low_rank.target.len() >= n && n <= MEDIUM / 2
        }
        Structure::Operator(_) => false,
    };
    if active_set || n <= TINY || (warm && n <= MEDIUM / 2) {
        (Backend::ActiveSet, Some(Backend::InteriorPoint))
    } else {
        (Backend::InteriorPoint, (n <= LAST_RESORT).then_some(Backend::ActiveSet))
    }
}
