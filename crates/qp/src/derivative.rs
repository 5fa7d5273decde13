//! Derivatives of the solution by the data: implicit differentiation of the KKT conditions, as in
//! OptNet (Amos and Kolter, 2017), on the active set alone.
//!
//! Near a regular optimum the active rows and bounds stay active, so x solves an equality-constrained
//! problem. Let those constraints be Ax = b, with multipliers y, and let g be the gradient of a loss
//! at x. One solve of the adjoint system
//!
//! ```text
//! ┌ P  Aᵀ ┐ ┌ u ┐     ┌ g ┐
//! └ A  0  ┘ └ v ┘ = − └ 0 ┘
//! ```
//!
//! gives all the loss's derivatives: ∂q = u, ∂b = −v, ∂P = ½(uxᵀ + xuᵀ) and ∂A = yuᵀ + vxᵀ. That
//! system is the KKT conditions of min ½uᵀPu + gᵀu subject to Au = 0, so the solver solves it, with
//! the factorisation that suits its structure, and the verifier checks it.

use crate::error::{check_entries, check_size};
use crate::linalg::Sums;
use crate::named::named;
use crate::{
    Activity, Algorithm, Error, Problem, Scalar, Settings, Solution, Solver, Status, tolerance,
};

named! {
    /// Why the derivatives of a solution may not exist.
    Degeneracy {
        /// A limit holds with no multiplier. The derivatives are those from one side.
        WeaklyActive = "weakly-active",
        /// The active limits depend on each other, or nearly, so the multipliers are not unique. The
        /// derivatives by the objective hold, and those by the constraints are one choice of many.
        DependentLimits = "dependent-limits",
        /// The loss differs between optima, or x is too ill-conditioned to tell. All are given as zero.
        NotUnique = "not-unique",
        /// The solution is not an optimum. All are given as zero.
        NotOptimal = "not-optimal",
    }
}

/// The derivatives of a loss by a problem's data, from [`Problem::derivatives`].
///
/// Those by a matrix are computed entry by entry, so a sparse one costs only its own entries. The
/// derivative by an equality's right side is the sum of those by its two limits.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Derivatives<T = f64> {
    /// Why they may not exist, if the solution is degenerate.
    pub degeneracy: Option<Degeneracy>,
    /// By q.
    pub linear_cost: Vec<T>,
    /// By d, in least squares.
    pub target: Vec<T>,
    /// By lb.
    pub lower_bounds: Vec<T>,
    /// By ub.
    pub upper_bounds: Vec<T>,
    /// By l.
    pub lower_row_limits: Vec<T>,
    /// By u.
    pub upper_row_limits: Vec<T>,
    x: Vec<T>,
    y: Vec<T>,
    w: Vec<T>,
}

impl<T: Scalar> Derivatives<T> {
    /// By P\[i, j\]. They are symmetric, so changing both mirror images counts twice. If
    /// P = D + VVᵀ, the diagonal holds the derivatives by D.
    ///
    /// # Panics
    /// If the entry lies outside P.
    #[inline]
    pub fn hessian(&self, i: usize, j: usize) -> T {
        T::of(0.5) * (self.linear_cost[i] * self.x[j] + self.x[i] * self.linear_cost[j])
    }

    /// By V\[j, k\] if P = D + VVᵀ, which is C\[k, j\] in least squares.
    ///
    /// # Panics
    /// If the entry lies outside V.
    #[inline]
    pub fn factor(&self, j: usize, k: usize) -> T {
        self.linear_cost[j] * self.w[k] - self.x[j] * self.target[k]
    }

    /// By A\[i, j\].
    ///
    /// # Panics
    /// If the entry lies outside A.
    #[inline]
    pub fn rows(&self, i: usize, j: usize) -> T {
        let by_limits = self.lower_row_limits[i] + self.upper_row_limits[i];
        self.y[i] * self.linear_cost[j] - by_limits * self.x[j]
    }

    fn zero(problem: &Problem<T>, degeneracy: Degeneracy) -> Self {
        let sizes = [problem.num_variables(), problem.num_rows(), problem.target().len()];
        let [x, y, w] = sizes.map(|len| vec![T::zero(); len]);
        Self {
            degeneracy: Some(degeneracy),
            linear_cost: x.clone(),
            target: w.clone(),
            lower_bounds: x.clone(),
            upper_bounds: x.clone(),
            lower_row_limits: y.clone(),
            upper_row_limits: y.clone(),
            x,
            y,
            w,
        }
    }
}

impl<T: Scalar> Problem<T> {
    /// The derivatives of a loss by all the data, given the loss's `gradient` at the optimal x.
    /// With a unit vector as the gradient, they are those of one variable.
    ///
    /// The back end, threads and limits of `settings` apply. Its tolerances do not, since the
    /// gradient has units of its own.
    ///
    /// ```
    /// // x = (b/2, b/2) is the point nearest to the origin with x₀ + x₁ ≥ b.
    /// let problem = qp::Problem::builder([[1.0_f64, 0.0], [0.0, 1.0]], &[0.0, 0.0]);
    /// let (problem, settings) = (problem.at_least([[1.0, 1.0]], &[3.0]).build()?, Default::default());
    /// let of_x0 = problem.derivatives(&problem.solve(&settings)?, &[1.0, 0.0], &settings)?;
    /// assert!((of_x0.lower_row_limits[0] - 0.5).abs() < 1e-12 && of_x0.degeneracy.is_none());
    /// # Ok::<(), qp::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a length is wrong or the gradient is not finite, or as for [`solve`](Self::solve).
    pub fn derivatives(
        &self,
        solution: &Solution<T>,
        gradient: &[T],
        settings: &Settings,
    ) -> Result<Derivatives<T>, Error> {
        differentiate(&mut adjoint_solver(self, settings)?, vectors_of(self), solution, gradient)
    }
}

/// q, d, lb, ub, l and u of a problem whose matrices are kept elsewhere.
pub(crate) type Vectors<'a, T> = [&'a [T]; 6];

pub(crate) fn vectors_of<T: Scalar>(problem: &Problem<T>) -> Vectors<'_, T> {
    let ((lb, ub), (l, u)) = (problem.bounds(), problem.row_limits());
    [problem.linear_cost(), problem.target(), lb, ub, l, u]
}

pub(crate) fn adjoint_solver<T: Scalar>(
    problem: &Problem<T>,
    settings: &Settings,
) -> Result<Solver<T>, Error> {
    problem.claim_working_memory(settings.backend)?;
    // P was judged within the problem's limits, which the adjoint problem does not have.
    let settings = settings.with_default_criterion().assume_convex(true);
    let mut solver = Solver::new(problem.clone(), settings)?;
    solver.set_target(&vec![T::zero(); problem.target().len()])?;
    Ok(solver)
}

/// `solver` is an [`adjoint_solver`] with the problem's matrices.
pub(crate) fn differentiate<T: Scalar>(
    solver: &mut Solver<T>,
    vectors: Vectors<T>,
    solution: &Solution<T>,
    gradient: &[T],
) -> Result<Derivatives<T>, Error> {
    let (n, m) = (solver.problem().num_variables(), solver.problem().num_rows());
    check_size("the length of the gradient", n, gradient.len())?;
    check_entries("the gradient", gradient, T::is_finite)?;
    if solution.status != Status::Optimal {
        return Ok(Derivatives::zero(solver.problem(), Degeneracy::NotOptimal));
    }
    let Solution { x, y, z, w, active_rows, active_bounds, .. } = solution;
    // An operator has no derivatives by its factor, so a w that it was given does not count.
    let w = if solver.problem().hessian().is_operator() { &Vec::new() } else { w };
    for (what, expected, vector) in [
        ("the length of x", n, x),
        ("the length of y", m, y),
        ("the length of z", n, z),
        ("the length of w", vectors[1].len(), w),
    ] {
        check_size(what, expected, vector.len())?;
    }

    let (lb, ub) = fixed_at(active_bounds, |_| T::zero());
    let (l, u) = fixed_at(active_rows, |_| T::zero());
    solver.set_linear_cost(gradient)?;
    solver.set_bounds(&lb, &ub)?;
    solver.set_row_limits(&l, &u)?;
    solver.start_from_active_set(active_rows, active_bounds)?;
    let adjoint = solver.solve()?;
    if adjoint.status != Status::Optimal {
        return Ok(Derivatives::zero(solver.problem(), Degeneracy::NotUnique));
    }
    let (lower_bounds, upper_bounds) = by_side(active_bounds, z, &adjoint.z);
    let (lower_row_limits, upper_row_limits) = by_side(active_rows, y, &adjoint.y);
    let (linear_cost, target) =
        (adjoint.x.clone(), adjoint.w[..w.len()].iter().map(|&w| -w).collect());

    // These methods give multipliers only to limits that are independent.
    let mut limits = active_bounds.iter().zip(&adjoint.z).chain(active_rows.iter().zip(&adjoint.y));
    let last = adjoint.attempts.last().map(|attempt| attempt.algorithm);
    let shown_independent =
        matches!(last, Some(Algorithm::DualActiveSet | Algorithm::ParametricActiveSet))
            && limits.all(|(&activity, &v)| activity == Activity::Inactive || v != T::zero());
    let degeneracy = if !shown_independent && has_dependent_limits(solver, active_rows)? {
        Some(Degeneracy::DependentLimits)
    } else {
        has_weakly_active_limit(solver.problem(), vectors, solution)
            .then_some(Degeneracy::WeaklyActive)
    };
    let (x, y, w) = (x.clone(), y.clone(), w.clone());
    Ok(Derivatives {
        degeneracy,
        linear_cost,
        target,
        lower_bounds,
        upper_bounds,
        lower_row_limits,
        upper_row_limits,
        x,
        y,
        w,
    })
}

/// Limits that fix each active constraint at its `value`, and leave the others free.
fn fixed_at<T: Scalar>(activities: &[Activity], value: impl Fn(usize) -> T) -> (Vec<T>, Vec<T>) {
    let limits = activities.iter().enumerate().map(|(k, activity)| match activity {
        Activity::Inactive => (T::neg_infinity(), T::infinity()),
        _ => (value(k), value(k)),
    });
    limits.unzip()
}

/// The derivatives −v by the lower and the upper limits. Of an equality's two, the one that binds
/// is the one that its multiplier pushes on.
fn by_side<T: Scalar>(activities: &[Activity], multipliers: &[T], v: &[T]) -> (Vec<T>, Vec<T>) {
    let sides =
        activities.iter().zip(multipliers).zip(v).map(
            |((activity, &multiplier), &v)| match activity {
                Activity::Inactive => (T::zero(), T::zero()),
                Activity::Lower => (-v, T::zero()),
                Activity::Both if multiplier < T::zero() => (-v, T::zero()),
                Activity::Upper | Activity::Both => (T::zero(), -v),
            },
        );
    sides.unzip()
}

/// Equations are independent if they can be met with an arbitrary right side, so this solves with a
/// generic one. Bounds alone are always independent.
fn has_dependent_limits<T: Scalar>(
    solver: &mut Solver<T>,
    rows: &[Activity],
) -> Result<bool, Error> {
    if rows.iter().all(|&activity| activity == Activity::Inactive) {
        return Ok(false);
    }
    let a = solver.problem().rows();
    let (l, u) = fixed_at(rows, |i| a.row(i).generic_right_side(i));
    if solver.set_row_limits(&l, &u).is_err() {
        return Ok(true);
    }
    Ok(solver.solve()?.status != Status::Optimal)
}

/// Whether some inequality has both a negligible slack and a negligible multiplier. Each is set
/// against its own equation, so units do not matter. Terms that hold x grow with the distance from
/// the origin, so only their rounding counts.
fn has_weakly_active_limit<T: Scalar>(
    matrices: &Problem<T>,
    [q, d, lb, ub, l, u]: Vectors<T>,
    solution: &Solution<T>,
) -> bool {
    let Solution { x, y, z, w, active_rows, active_bounds, .. } = solution;
    let (a, zeros) = (matrices.rows(), |len| vec![T::zero(); len]);
    let (mut values, mut value_terms) = (zeros(y.len()), zeros(y.len()));
    Sums::Measured(&mut values, &mut value_terms).add_times(a, x);
    // The terms of each entry of Aᵀy, and of Px + q.
    let (mut unused, mut forces) = (zeros(x.len()), zeros(x.len()));
    Sums::Measured(&mut unused, &mut forces).add_transposed_times(a, y);
    let mut terms: Vec<T> = q.iter().map(|q| q.abs()).collect();
    let lifted: Vec<_> = w.iter().zip(d).map(|(&w, &d)| w.abs() + d.abs()).collect();
    matrices.hessian().apply(x, &lifted, &mut Sums::Measured(&mut unused, &mut terms));
    let mut curvature = unused;
    matrices.hessian().write_diagonal(&mut curvature);

    let rounding = tolerance::rounding::<T>();
    let least_force = |j: usize| rounding * terms[j] + tolerance::optimality::<T>() * forces[j];
    // The error in a free variable from rounding in its own equation.
    let play = |j: usize| match active_bounds[j] {
        Activity::Inactive if curvature[j] > T::zero() => {
            rounding * (terms[j] + forces[j]) / curvature[j]
        }
        _ => T::zero(),
    };
    let touches = |limits: [T; 2], value: T, error: T| {
        limits.into_iter().any(|limit| (limit - value).abs() <= error)
    };
    let weak_bound = |j: usize| match active_bounds[j] {
        _ if lb[j] == ub[j] => false,
        Activity::Inactive => touches([lb[j], ub[j]], x[j], rounding * x[j].abs() + play(j)),
        _ => z[j].abs() <= least_force(j),
    };
    let weak_row = |i: usize| match active_rows[i] {
        _ if l[i] == u[i] => false,
        Activity::Inactive => {
            let moved: T = a.row(i).entries().map(|(j, entry)| entry.abs() * play(j)).sum();
            touches([l[i], u[i]], values[i], rounding * value_terms[i] + moved)
        }
        _ => a.row(i).entries().all(|(j, entry)| (y[i] * entry).abs() <= least_force(j)),
    };
    (0..x.len()).any(weak_bound) || (0..y.len()).any(weak_row)
}
