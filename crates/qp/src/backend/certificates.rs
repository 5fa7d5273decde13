//! Makes certificates: from a method's guess at one, or from an auxiliary problem that always has
//! an optimum, and whose optimum is a certificate if one exists.
//!
//! ```text
//! least violation    min Σ(sᵢ + tᵢ)   subject to  l ≤ Ax + s − t ≤ u,  lb ≤ x ≤ ub,  s, t ≥ 0
//! steepest ray       min qᵀd          subject to  Pd = 0,  d and Ad recede,  |d| ≤ 1
//! ```
//!
//! If the first has a positive optimum, its multipliers are a Farkas certificate. If the second has
//! a negative one, d is a ray. Both are written in the problem's [scaling](super::scaling), and are
//! solved by the back end that asks.

use std::mem::replace;
use std::ops::ControlFlow::{self, Break, Continue};

use super::convexity::Shape;
use super::{Context, Stop};
use crate::api::{Activity, Backend, Solution};
use crate::linalg::largest;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;
use crate::tolerance::{certificate, rounding};
use crate::verify::{Feasible, Point, Verifier};

/// A computed certificate has noise where the true one has zeros. Entries below these powers of ε,
/// relative to the largest, are dropped. The sparsest result that checks names the fewest limits.
const NOISE_EXPONENTS: [f64; 6] = [0.25, 0.4, 0.55, 0.7, 0.87, 2.0];

/// Writes `guess` without the entries that are under εᵉˣᵖᵒⁿᵉⁿᵗ of the largest once `scaled`, and
/// times a power of two that makes the largest about one. Returns how many are left.
fn write_without_noise<T: Scalar>(
    guess: &[T],
    exponent: f64,
    scaled: impl Fn(usize) -> T,
    out: &mut [T],
) -> usize {
    let least = T::epsilon().powf(T::of(exponent)) * largest((0..guess.len()).map(&scaled));
    let most = largest(guess.iter().copied());
    let factor = if most.is_normal() { (-most.log2().ceil()).exp2() } else { T::one() };
    for (i, out) in out.iter_mut().enumerate() {
        *out = if scaled(i).abs() < least { T::zero() } else { factor * guess[i] };
    }
    out.iter().filter(|&&value| value != T::zero()).count()
}

impl<T: Scalar> Context<'_, '_, T> {
    /// Tries to make a Farkas certificate from the guess in `point.y`, which it leaves there.
    pub fn offer_farkas(&mut self) -> ControlFlow<Stop> {
        let (problem, n) = (self.problem, self.problem.num_variables());
        let has_limit = |k: usize, multiplier: T| {
            problem.limit(k, Activity::of_multiplier(multiplier)).is_finite()
        };
        let admissible = |(i, &y): (usize, &T)| if has_limit(n + i, y) { y } else { T::zero() };
        self.scratch.clear();
        self.scratch.extend(self.point.y.iter().enumerate().map(admissible));
        let mut support = 0;
        for exponent in NOISE_EXPONENTS {
            let (size, guess) = (&self.scaling.of(problem).size[n..], &self.scratch[..]);
            let left =
                write_without_noise(guess, exponent, |i| guess[i] * size[i], &mut self.point.y);
            if replace(&mut support, left) == left {
                continue;
            }
            // A finite bound cancels its entry of Aᵀy, unless that may pass for zero as it is.
            let (sums, terms) = self.verifier.combine_rows(problem, &self.point.y);
            let mut hopeless = false;
            for (j, z) in self.point.z.iter_mut().enumerate() {
                let matters = sums[j].abs() > rounding::<T>() * terms[j];
                *z = if matters && has_limit(j, -sums[j]) { -sums[j] } else { T::zero() };
                hopeless |= (sums[j] + *z).abs() > certificate::<T>() * terms[j];
            }
            if !hopeless
                && self.verifier.judge_farkas(problem, self.point, self.criterion()).is_some()
            {
                return self.accept_farkas();
            }
        }
        Continue(())
    }

    /// Ends with the certificate in `point`, less the bounds that only cancel its error.
    fn accept_farkas(&mut self) -> ControlFlow<Stop> {
        let (criterion, problem, point) = (self.criterion(), self.problem, &mut *self.point);
        self.scratch.clone_from(&point.z);
        let (_, terms) = self.verifier.combine_rows(problem, &point.y);
        for (z, &terms) in point.z.iter_mut().zip(terms) {
            *z = if z.abs() > certificate::<T>() * terms { *z } else { T::zero() };
        }
        let verdict = self.verifier.judge_farkas(problem, point, criterion).or_else(|| {
            point.z.copy_from_slice(self.scratch);
            self.verifier.judge_farkas(problem, point, criterion)
        });
        point.x.fill(T::zero());
        point.w.fill(T::zero());
        for k in 0..problem.lower.len() {
            *point.activity(k) = Activity::of_multiplier(*point.multiplier(k));
        }
        verdict.map_or(Continue(()), |verdict| self.accept(verdict))
    }

    /// Tries to make a ray from the guess in `point.x`. The problem is unbounded only if it is also
    /// feasible.
    pub fn offer_ray(&mut self) -> ControlFlow<Stop> {
        let problem = self.problem;
        let admissible = |(j, &d): (usize, &T)| {
            if problem.limit(j, Activity::of_multiplier(d)).is_finite() { T::zero() } else { d }
        };
        self.scratch.clear();
        self.scratch.extend(self.point.x.iter().enumerate().map(admissible));
        self.point.reset(problem);
        let mut support = 0;
        for exponent in NOISE_EXPONENTS {
            let (size, guess) = (&self.scaling.of(problem).size, &self.scratch[..]);
            let left =
                write_without_noise(guess, exponent, |j| guess[j] / size[j], &mut self.point.x);
            let longest = largest(self.point.x.iter().copied());
            self.point.x.iter_mut().for_each(|d| *d /= longest);
            if replace(&mut support, left) != left
                && let Some(unbounded) =
                    self.verifier.judge_ray(problem, self.point, self.criterion())
            {
                let feasible = self.require_feasible()?;
                return self.accept(unbounded(feasible));
            }
        }
        Continue(())
    }

    /// Looks for a Farkas certificate, unless that was done before.
    pub fn seek_farkas(&mut self) -> ControlFlow<Stop> {
        if replace(&mut self.sought[0], true) || self.problem.num_rows() == 0 {
            return Continue(());
        }
        if let Some((row, side)) = furthest_out_of_reach(self.problem) {
            self.point.y.fill(T::zero());
            self.point.y[row] = side;
            self.offer_farkas()?;
        }
        let elastic = least_violation(self.problem, &self.scaling.of(self.problem).size);
        let Some(found) = self.solve_auxiliary(&elastic)? else { return Continue(()) };
        self.point.y.copy_from_slice(&found.y);
        self.offer_farkas()
    }

    /// Looks for a ray, unless that was done before.
    pub fn seek_ray(&mut self) -> ControlFlow<Stop> {
        if replace(&mut self.sought[1], true) || self.convexity.shape == Shape::Definite {
            return Continue(());
        }
        let size = &self.scaling.of(self.problem).size;
        let Some(recession) = steepest_ray(self.problem, size) else { return Continue(()) };
        let Some(found) = self.solve_auxiliary(&recession)? else { return Continue(()) };
        self.point.x.copy_from_slice(&found.x);
        self.offer_ray()
    }

    /// Ends the solve unless a feasible point is found and checked.
    fn require_feasible(&mut self) -> ControlFlow<Stop, Feasible> {
        // The nearest point to the origin, since far along a ray any violation looks like rounding.
        let (problem, n) = (self.problem, self.problem.num_variables());
        let size = &self.scaling.of(problem).size;
        let weights: Vec<T> = size[..n].iter().map(|&size| (size * size).recip()).collect();
        let nearest = problem.with_objective(Hessian::diagonal(&weights), vec![T::zero(); n]);
        let (mut point, mut verifier) = (Point::default(), Verifier::default());
        point.reset(&nearest);
        if let Some(feasible) = verifier.judge_feasible(&nearest, &point, self.criterion()) {
            return Continue(feasible);
        }
        if let Some(mut found) = self.solve_auxiliary(&nearest)? {
            point.exchange(&mut found);
            if let Some(feasible) = verifier.judge_feasible(&nearest, &point, self.criterion()) {
                return Continue(feasible);
            }
            self.point.y.copy_from_slice(&point.y);
            self.offer_farkas()?;
        }
        self.seek_farkas()?;
        Break(Stop::Finished)
    }

    pub fn solve_auxiliary(
        &mut self,
        problem: &Problem<T>,
    ) -> ControlFlow<Stop, Option<Solution<T>>> {
        let backend = match self.monitor.backend {
            // Neither takes general rows.
            Backend::Decomposition | Backend::Coordinate => Backend::Auto,
            backend => backend,
        };
        let settings = self.settings.with_default_criterion().backend(backend);
        let solve = self.subsolvers.auxiliary;
        let asking = self.monitor.backend;
        let found = solve.and_then(|solve| solve(problem, &settings, self.monitor).ok());
        self.monitor.backend = asking;
        self.monitor.poll()?;
        Continue(found)
    }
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
    pub(crate) fn without_curvature(mut self, hessian: &Hessian<T>) -> Option<Self> {
        let n = self.num_variables();
        let mut pin = |j: usize| (self.lower[j], self.upper[j]) = (T::zero(), T::zero());
        let flat = match hessian.as_matrix() {
            Some(p) => {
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
