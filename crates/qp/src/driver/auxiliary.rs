//! Problems that always have an optimum, and whose optimum is a certificate if one exists.
//!
//! ```text
//! least violation    min Σ(sᵢ + tᵢ)   subject to  l ≤ Ax + s − t ≤ u,  lb ≤ x ≤ ub,  s, t ≥ 0
//! steepest ray       min qᵀd          subject to  Pd = 0,  d and Ad recede,  |d| ≤ 1
//! ```
//!
//! If the first has a positive optimum, its multipliers are a conflict. If the second has a negative
//! one, d is a ray. Both are written in the problem's [units](crate::backend::scaling), and are solved by the
//! back end that asks.

use std::mem::take;
use std::ops::ControlFlow::{self, Break, Continue};

use crate::api::Settings;
use crate::api::{Activity, Criterion, Status};
use crate::backend::context::Task;
use crate::driver::Engine;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::problem::hessian::{Hessian, Structure};
use crate::scalar::Scalar;
use crate::verify::Point;
use crate::verify::Precision;

impl<T: Scalar> Task<'_, '_, T> {
    /// Looks for a conflict, unless that was done before.
    pub fn seek_conflict(&mut self) -> ControlFlow<Status> {
        if !take(&mut self.may_be_infeasible) || self.problem.num_rows() == 0 {
            return Continue(());
        }
        if let Some((row, side)) = furthest_out_of_reach(self.problem) {
            self.point.y.fill(T::zero());
            self.point.y[row] = side;
            self.offer_conflict()?;
        }
        let elastic = least_violation(self.problem, &self.verifier.units.of(self.problem).size);
        let (status, found) = self.solve_auxiliary(&elastic);
        self.point.y.copy_from_slice(&found.y);
        self.offer_conflict()?;
        stopped(status)
    }

    /// Looks for a ray, unless that was done before.
    pub fn seek_ray(&mut self) -> ControlFlow<Status> {
        if !take(&mut self.may_be_unbounded) {
            return Continue(());
        }
        let size = &self.verifier.units.of(self.problem).size;
        let Some(recession) = steepest_ray(self.problem, size) else { return Continue(()) };
        let (status, found) = self.solve_auxiliary(&recession);
        self.point.x.copy_from_slice(&found.x);
        self.offer_ray()?;
        stopped(status)
    }

    /// Ends the solve unless a feasible point is found and checked.
    pub fn require_feasible(&mut self) -> ControlFlow<Status> {
        let problem = self.problem;
        if problem.lower.iter().zip(&problem.upper).all(|(&l, &u)| l <= T::zero() && T::zero() <= u)
        {
            return Continue(());
        }
        // The nearest point to the origin, since far along a ray any violation looks like rounding.
        let n = problem.num_variables();
        let size = &self.verifier.units.of(problem).size;
        let weights: Vec<T> = size[..n].iter().map(|&size| (size * size).recip()).collect();
        let nearest = problem.with_objective(Hessian::diagonal(&weights), vec![T::zero(); n]);
        let (status, found) = self.solve_auxiliary(&nearest);
        let criterion = Criterion::of::<T>(&Settings::default());
        let check = crate::verify::Verifier::default().check(
            &nearest,
            criterion,
            &found,
            Precision::Working,
        );
        if status != Status::Infeasible && check.excess.primal <= T::one() {
            return Continue(());
        }
        self.point.y.copy_from_slice(&found.y);
        self.offer_conflict()?;
        stopped(status)?;
        self.seek_conflict()?;
        Break(Status::Inaccurate)
    }

    fn solve_auxiliary(&mut self, problem: &Problem<T>) -> (Status, Point<T>) {
        let settings = Settings { eps_abs: None, eps_rel: None, ..self.settings.clone() };
        Engine::solve_auxiliary(problem, &settings, self.monitor)
    }
}

fn stopped(status: Status) -> ControlFlow<Status> {
    if matches!(status, Status::TimeLimit | Status::Interrupted) {
        Break(status)
    } else {
        Continue(())
    }
}

impl<T: Scalar> Problem<T> {
    fn with_objective(&self, hessian: Hessian<T>, q: Vec<T>) -> Self {
        let (a, lower, upper) = (self.a.clone(), self.lower.clone(), self.upper.clone());
        Self { hessian, q, constant: T::zero(), a, lower, upper, slacks: 0 }
    }
}

/// The row that the bounds alone keep furthest from a limit, for the size of its terms, and the sign
/// of its multiplier. No conflict is easier to read, and it shows even if it is far smaller than the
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
    let mut pin = |j: usize| (lower[j], upper[j]) = (T::zero(), T::zero());
    let flat = match &problem.hessian.0 {
        Structure::Explicit(p) => {
            // A variable that P couples to no other cannot move at all, which is better said so.
            let coupled = |j: usize| p.row(j).entries().any(|(i, _)| i != j);
            (0..n).filter(|&j| !coupled(j) && p.row(j).get(j) != T::zero()).for_each(&mut pin);
            let rows: Vec<usize> = (0..n).filter(|&j| coupled(j)).collect();
            let entries = rows
                .iter()
                .enumerate()
                .flat_map(|(i, &j)| p.row(j).entries().map(move |(j, p)| (i, j, p)));
            Matrix::from_triplets(rows.len(), n, entries).ok()?
        }
        Structure::LowRank(low_rank) => {
            (0..n).filter(|&j| low_rank.diagonal[j] != T::zero()).for_each(&mut pin);
            low_rank.factor.transposed()
        }
        Structure::Operator(_) => return None,
    };
    let downhill = |j: usize| (problem.q[j] * lower[j]).min(problem.q[j] * upper[j]) < T::zero();
    if !(0..n).any(downhill) {
        return None;
    }
    lower.resize(lower.len() + flat.nrows(), T::zero());
    upper.resize(lower.len(), T::zero());
    recession.a = Matrix::stacked(n, vec![recession.a, flat]);
    Some(recession)
}
