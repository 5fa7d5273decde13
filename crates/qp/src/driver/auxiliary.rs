//! Seeks a certificate by solving an auxiliary problem that always has an optimum, and whose optimum is
//! a certificate if one exists.
//!
//! ```text
//! least violation    min Σ(sᵢ + tᵢ)   subject to  l ≤ Ax + s − t ≤ u,  lb ≤ x ≤ ub,  s, t ≥ 0
//! steepest ray       min qᵀd          subject to  Pd = 0,  d and Ad recede,  |d| ≤ 1
//! ```
//!
//! If the first has a positive optimum, its multipliers are a Farkas certificate. If the second has
//! a negative one, d is a ray. Both are written in the problem's [scaling](crate::backend::scaling).

use std::mem::take;
use std::ops::ControlFlow::{self, Break, Continue};

use super::presolve::Presolve;
use super::{Driver, Role, policy};
use crate::api::{Activity, Purpose, Solution};
use crate::backend::convexity::Shape;
use crate::backend::{Context, Stop};
use crate::linalg::dense;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;
use crate::tolerance::rounding;
use crate::verify::{Feasible, Point, Verifier};

/// Looks for a Farkas certificate, unless that was done before or some point is feasible.
pub(super) fn seek_farkas<T: Scalar>(context: &mut Context<T>) -> ControlFlow<Stop> {
    let problem = context.problem;
    if !take(&mut context.record.may_be_infeasible) || problem.num_rows() == 0 {
        return Continue(());
    }
    if let Some((row, side)) = furthest_out_of_reach(problem) {
        context.point.y.fill(T::zero());
        context.point.y[row] = side;
        context.offer_farkas()?;
    }
    let elastic = least_violation(problem, &context.scaling.of(problem).size);
    let Some(found) = solve(context, &elastic, Purpose::Infeasibility)? else {
        return Continue(());
    };
    context.point.y.copy_from_slice(&found.y);
    context.offer_farkas()
}

/// Looks for a ray, unless that was done before or there can be none.
pub(super) fn seek_ray<T: Scalar>(context: &mut Context<T>) -> ControlFlow<Stop> {
    let problem = context.problem;
    if !take(&mut context.record.may_be_unbounded) || context.convexity.shape == Shape::Definite {
        return Continue(());
    }
    let size = &context.scaling.of(problem).size;
    let Some(recession) = steepest_ray(problem, size) else { return Continue(()) };
    let Some(found) = solve(context, &recession, Purpose::Ray)? else { return Continue(()) };
    context.point.x.copy_from_slice(&found.x);
    context.offer_ray()
}

/// If the verifier has accepted the ray in `context.point`, this decides between unbounded and
/// infeasible.
pub(super) fn conclude_from_ray<T: Scalar>(
    context: &mut Context<T>,
    role: Role,
) -> ControlFlow<Stop> {
    let Some(ray) = context.record.ray.take() else { return Continue(()) };
    let feasible = find_feasible(context, role)?;
    context.accept(ray.verdict(feasible))
}

/// Seeks the feasible point nearest to the origin, since far along a ray any violation looks like
/// rounding.
fn find_feasible<T: Scalar>(context: &mut Context<T>, role: Role) -> ControlFlow<Stop, Feasible> {
    let (problem, n, criterion) =
        (context.problem, context.problem.num_variables(), context.criterion);
    let size = &context.scaling.of(problem).size;
    let weights: Vec<T> = size[..n].iter().map(|&size| (size * size).recip()).collect();
    let nearest = problem.with_objective(Hessian::diagonal(&weights), vec![T::zero(); n]);
    let (mut point, mut verifier) = (Point::default(), Verifier::default());
    point.reset(&nearest);
    if let Some(feasible) = verifier.judge_feasible(&nearest, &point, criterion) {
        return Continue(feasible);
    }
    if role.poses_auxiliaries
        && let Some(mut found) = solve(context, &nearest, Purpose::Feasibility)?
    {
        point.exchange(&mut found);
        if let Some(feasible) = verifier.judge_feasible(&nearest, &point, criterion) {
            return Continue(feasible);
        }
        context.point.y.copy_from_slice(&point.y);
        context.offer_farkas()?;
    }
    seek_farkas(context)?;
    Break(Stop::Finished)
}

/// Solves an auxiliary problem, which may not pose another. `None` if no back end can take it.
pub(super) fn solve<T: Scalar>(
    context: &mut Context<T>,
    problem: &Problem<T>,
    purpose: Purpose,
) -> ControlFlow<Stop, Option<Solution<T>>> {
    let confirms = purpose == Purpose::Infeasibility && context.has_verdict();
    let choose = if confirms { policy::backend_to_confirm } else { policy::backend_after };
    let backend = choose(&context.monitor.attempts, context.settings.backend);
    let settings = context.settings.with_default_criterion().backend(backend);
    // The problems that undo a drift fix many variables, which leaves an interior point no interior.
    let presolve = if purpose == Purpose::Drift { Presolve::IfItPays } else { Presolve::Never };
    let role = Role {
        is_step: false,
        presolve,
        poses_auxiliaries: false,
        corrects: context.has_correction,
        repeated: false,
    };
    let found = Driver::in_role(role).solve_derived(problem, &settings, purpose, context.monitor);
    context.monitor.poll()?;
    Continue(found.ok())
}

/// The row that the bounds alone keep furthest from a limit, for the size of its terms, and the sign
/// of its multiplier. No certificate is easier to read, and it shows even if it is far smaller than the
/// error of an auxiliary solve.
fn furthest_out_of_reach<T: Scalar>(problem: &Problem<T>) -> Option<(usize, T)> {
    let (n, m) = problem.shape();
    let (mut furthest, mut found) = (T::zero(), None);
    for (row, side) in (0..m).flat_map(|row| [(row, T::one()), (row, -T::one())]) {
        let limit = side * problem.limit(n + row, Activity::of_multiplier(side));
        let (mut shortfall, mut terms) = (-limit, limit.abs());
        for (j, a) in problem.a.row(row).entries() {
            let least = side * a * problem.limit(j, Activity::of_multiplier(-side * a));
            (shortfall, terms) = (shortfall + least, terms + least.abs());
        }
        if shortfall / terms > furthest {
            (furthest, found) = (shortfall / terms, Some((row, side)));
        }
    }
    found
}

fn least_violation<T: Scalar>(problem: &Problem<T>, size: &[T]) -> Problem<T> {
    let (n, m) = problem.shape();
    let mut elastic = problem.with_objective(Hessian::zero(n), vec![T::zero(); n]);
    let mut slacks = Vec::new();
    for i in 0..m {
        for (limit, sign) in [(problem.lower[n + i], T::one()), (problem.upper[n + i], -T::one())] {
            slacks.extend(limit.is_finite().then_some((i, sign, size[n + i].recip())));
        }
    }
    elastic.append_slacks(&slacks);
    elastic.hessian = Hessian::zero(elastic.num_variables());
    elastic
}

/// `None` if the bounds or the lack of a linear cost already rule a ray out.
fn steepest_ray<T: Scalar>(problem: &Problem<T>, size: &[T]) -> Option<Problem<T>> {
    let n = problem.num_variables();
    let mut recession = problem.with_objective(Hessian::zero(n), problem.q.clone());
    let Problem { lower, upper, .. } = &mut recession;
    for k in 0..lower.len() {
        let reach = if k < n { size[k] } else { T::infinity() };
        lower[k] = if lower[k].is_finite() { T::zero() } else { -reach };
        upper[k] = if upper[k].is_finite() { T::zero() } else { reach };
    }
    let mut recession = recession.without_curvature(&problem.hessian)?;
    let Problem { q, lower, upper, .. } = &mut recession;
    let cost = |j: usize, d: T| problem.q[j] * d;
    let fall: T = (0..n).map(|j| -cost(j, lower[j]).min(cost(j, upper[j]))).sum();
    if !(fall > T::zero()) {
        return None;
    }
    // A penalty that dwarfs any possible fall leaves its variable no part in a ray. Left in, it would
    // only inflate the multipliers.
    for j in 0..n {
        if cost(j, lower[j] + upper[j]) * T::epsilon().sqrt() > fall {
            (lower[j], upper[j], q[j]) = (T::zero(), T::zero(), T::zero());
        }
    }
    Some(recession)
}

impl<T: Scalar> Problem<T> {
    /// Adds the constraint Px = 0 for the P of `hessian`, unless that is an operator.
    pub(super) fn without_curvature(mut self, hessian: &Hessian<T>) -> Option<Self> {
        let n = self.num_variables();
        let mut pin = |j: usize| (self.lower[j], self.upper[j]) = (T::zero(), T::zero());
        let flat = match hessian.as_matrix() {
            Some(p) => {
                // A variable that P couples to no other cannot move at all, which is better said so.
                let coupled = |j: usize| p.row(j).entries().any(|(i, _)| i != j);
                (0..n).filter(|&j| !coupled(j) && p.row(j).get(j) != T::zero()).for_each(&mut pin);
                let rows: Vec<usize> = (0..n).filter(|&j| coupled(j)).collect();
                independent_rows(p, &rows).unwrap_or_else(|| {
                    Matrix::of_rows(n, rows.iter().map(|&j| p.row(j).entries())).in_best_storage()
                })
            }
            None => {
                let (diagonal, factor) = hessian.as_low_rank()?;
                (0..n).filter(|&j| diagonal[j] != T::zero()).for_each(&mut pin);
                factor.transposed()
            }
        };
        self.lower.resize(self.lower.len() + flat.nrows(), T::zero());
        self.upper.resize(self.lower.len(), T::zero());
        self.a = Matrix::stacked(n, vec![self.a, flat]);
        Some(self)
    }
}

/// For a dense P, the rows of its pivoted Cholesky factor on these `variables`, which have the same null space. P's
/// own rows are dependent to rounding and have the square of the factor's condition number, so a solve with them needs
/// double-word arithmetic.
fn independent_rows<T: Scalar>(p: &Matrix<T>, variables: &[usize]) -> Option<Matrix<T>> {
    let (values, n, count) = (p.as_dense()?, p.nrows(), variables.len());
    let entry = |a: usize, b: usize| values[variables[a] * n + variables[b]];
    let roots = Vec::from_iter((0..count).map(|a| entry(a, a).sqrt()));
    roots.iter().all(|root| root.is_normal()).then_some(())?;
    let mut factor = faer::Mat::from_fn(count, count, |a, b| entry(a, b) / roots[a] / roots[b]);
    let (order, rank) = dense::pivoted_cholesky(factor.as_mut())?;
    let least = rounding::<T>() * T::of(count as f64).sqrt();
    let rank = (0..rank).take_while(|&k| factor[(k, k)].powi(2) > least).count();
    let mut rows = vec![T::zero(); rank * n];
    for (k, row) in rows.chunks_mut(n).enumerate() {
        for (place, &a) in order.iter().enumerate().skip(k) {
            row[variables[a]] = roots[a] * factor[(place, k)] / factor[(k, k)];
        }
    }
    Some(Matrix::dense(rank, n, rows))
}
