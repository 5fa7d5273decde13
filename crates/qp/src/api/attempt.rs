//! The record of one method's run within a solve.

use std::fmt;
use std::time::Duration;

use crate::method::Backend;
use crate::named::named;

named! {
    /// A method that some [`Backend`] runs.
    Algorithm {
        /// Goldfarb and Idnani's method, which adds one violated constraint at a time.
        DualActiveSet = "dual-active-set",
        /// Newton's method on the complementarity conditions, which changes many constraints at once.
        PrimalDualActiveSet = "primal-dual-active-set",
        /// A homotopy from any working set to the optimal one, by single changes.
        ParametricActiveSet = "parametric-active-set",
        /// Solves over a small set of variables, while the others rest at their bounds.
        Sifting = "sifting",
        /// Mehrotra's predictor-corrector method.
        InteriorPoint = "interior-point",
        /// Sequential minimal optimisation, over some hundreds of variables at a time.
        Smo = "smo",
        /// Dual coordinate descent.
        CoordinateDescent = "coordinate-descent",
        /// A homotopy like the parametric method's, on a sparse factor and with no need of curvature.
        PrincipalPivoting = "principal-pivoting",
        /// Newton's method on w and the multipliers, where P is an operator with a factor.
        SemismoothNewton = "semismooth-newton",
    }
}

named! {
    /// The problem that an attempt worked on.
    Purpose {
        /// The caller's, after any presolve.
        Solve = "solve",
        /// The correction to a point that was not accurate enough.
        Correction = "correction",
        /// The least violation of the rows, whose multipliers prove infeasibility.
        Infeasibility = "infeasibility",
        /// The steepest ray.
        Ray = "ray",
        /// A feasible point, which a ray or an answer in `f32` needs.
        Feasibility = "feasibility",
        /// A nearer optimum or shorter multipliers, in place of ones that lay far along a flat direction.
        Drift = "drift",
    }
}

named! {
    /// The way in which the KKT equations were solved.
    KktForm {
        /// A dense factorisation in the variables.
        Dense = "dense",
        /// A dense factorisation in the rows and the columns of V.
        Schur = "schur",
        /// A factorisation by stages or bands.
        Envelope = "envelope",
        /// A general sparse factorisation.
        Sparse = "sparse",
        /// Conjugate gradients.
        Iterative = "iterative",
        /// A dense factorisation that is updated for each change of the working set.
        Updated = "updated",
        /// A sparse factorisation that is bordered for each change of the working set.
        Bordered = "bordered",
    }
}

named! {
    /// The precision of an attempt's linear algebra.
    Arithmetic {
        /// `f32`.
        Single = "single",
        /// `f64`.
        Double = "double",
        /// Pairs of the problem's own type, for at least one factorisation.
        DoubleWord = "double-word",
    }
}

named! {
    /// Why an attempt ended.
    Ending {
        /// The verifier accepted its point or its certificate.
        Solved = "solved",
        /// It stopped making progress.
        Stalled = "stalled",
        /// Its iterates suggested that the problem is infeasible or unbounded.
        Diverged = "diverged",
        /// It used up its budget of work.
        OverBudget = "over-budget",
        /// It could not take the problem, or was denied its memory.
        Refused = "refused",
        /// A limit on iterations or time, or the callback, stopped it.
        Stopped = "stopped",
    }
}

/// One method's run within a solve, as listed in [`Solution::attempts`](crate::Solution::attempts).
///
/// ```
/// let problem = qp::Problem::builder([[2.0]], &[-4.0]).upper_bounds(&[1.0]).build()?;
/// for attempt in problem.solve(&Default::default())?.attempts {
///     println!("{attempt}"); // dual-active-set (updated, double): solved after 1 iteration, 1.2µs
///     assert_eq!(attempt.ending, qp::Ending::Solved);
/// }
/// # Ok::<(), qp::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Attempt {
    /// The problem that it worked on.
    pub purpose: Purpose,
    /// The back end that ran it.
    pub backend: Backend,
    /// The method.
    pub algorithm: Algorithm,
    /// How it solved the KKT equations, if it solves any.
    pub form: Option<KktForm>,
    /// The precision in which it did so.
    pub precision: Arithmetic,
    /// Its own iterations.
    pub iterations: usize,
    /// Its own time.
    pub time: Duration,
    /// Why it ended.
    pub ending: Ending,
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { purpose, algorithm, precision, iterations, time, ending, .. } = *self;
        write!(f, "{algorithm} (")?;
        self.form.map_or(Ok(()), |form| write!(f, "{form}, "))?;
        write!(f, "{precision})")?;
        if purpose != Purpose::Solve {
            write!(f, " for {purpose}")?;
        }
        let plural = if iterations == 1 { "" } else { "s" };
        write!(f, ": {ending} after {iterations} iteration{plural}, {time:.1?}")
    }
}
