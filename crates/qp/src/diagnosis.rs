//! What to change when a problem is infeasible.

use std::ops::ControlFlow;

use crate::api::{Activity, Backend, Progress, Settings, Solution, Status};
use crate::error::Error;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;
use crate::solver::Solver;

/// The least total move of the limits that makes a problem feasible.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Relaxation<T = f64> {
    /// A point within the moved limits.
    pub x: Vec<T>,
    /// Each row's move: negative lowers its lower limit, and positive raises its upper one.
    pub rows: Vec<T>,
    /// The same for each variable's bounds.
    pub bounds: Vec<T>,
    /// The sum of the moves' magnitudes, in the problem's own units.
    pub total: T,
}

impl<T: Scalar> Problem<T> {
    /// A proof of infeasibility whose [active set](Solution::active_rows) is irreducible: without
    /// any one of those limits, the others can be met. `None` unless the problem is proved
    /// infeasible, and the search ends within the time limit.
    ///
    /// This is the deletion filter of Chinneck and Dravnieks (1991). It takes a solve for each limit
    /// in the result, and keeps a limit whose solve ends with no verdict.
    ///
    /// ```
    /// use qp::{Activity, Hessian, Problem};
    ///
    /// let problem = Problem::builder(Hessian::zero(2), &[0.0_f64; 2])
    ///     .at_least([[1.0, 1.0], [1.0, 0.0]], &[3.0, 0.5])
    ///     .bounds(&[0.0; 2], &[1.0; 2])
    ///     .build()?;
    /// let conflict = problem.irreducible_conflict(&Default::default())?.unwrap();
    /// assert_eq!(conflict.active_rows, [Activity::Lower, Activity::Inactive]);
    /// assert_eq!(conflict.active_bounds, [Activity::Upper; 2]);
    /// # Ok::<(), qp::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`solve`](Self::solve).
    pub fn irreducible_conflict(&self, settings: &Settings) -> Result<Option<Solution<T>>, Error> {
        self.irreducible_conflict_with(settings, |_| ControlFlow::Continue(()))
    }

    /// Like [`irreducible_conflict`](Self::irreducible_conflict), and `None` if `callback` breaks.
    ///
    /// # Errors
    /// As for [`solve`](Self::solve).
    pub fn irreducible_conflict_with(
        &self,
        settings: &Settings,
        mut callback: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Option<Solution<T>>, Error> {
        let (n, settings) = (self.num_variables(), for_feasibility(settings));
        let feasibility = self.with_objective(Hessian::zero(n), vec![T::zero(); n]);
        let mut conflict = feasibility.solve_with(&settings, &mut callback)?;
        if conflict.status != Status::Infeasible {
            return Ok(None);
        }
        conflict.w = vec![T::zero(); self.hessian.rank()];

        // From here on, only the rows of that first certificate matter.
        let rows: Vec<usize> =
            (0..self.num_rows()).filter(|&i| conflict.y[i] != T::zero()).collect();
        let a = Matrix::of_rows(n, rows.iter().map(|&i| self.a.row(i).entries())).in_best_storage();
        let part = Self::builder(Hessian::zero(n), &feasibility.q)
            .equalities(a, &vec![T::zero(); rows.len()]);
        let mut solver = Solver::new(part.build()?, settings.clone())?;
        let constraints: Vec<usize> = (0..n).chain(rows.iter().map(|i| n + i)).collect();
        let side = |conflict: &Solution<T>, k: usize| match k.checked_sub(n) {
            None => Activity::of_multiplier(conflict.z[k]),
            Some(i) => Activity::of_multiplier(conflict.y[i]),
        };
        for &dropped in &constraints {
            if side(&conflict, dropped) == Activity::Inactive {
                continue;
            }
            let [lower, upper] = [Activity::Lower, Activity::Upper].map(|end| -> Vec<T> {
                let is_kept = |k: usize| k != dropped && side(&conflict, k) == end;
                let limit = |&k: &usize| {
                    if is_kept(k) { self.limit(k, end) } else { end.sign::<T>() * T::infinity() }
                };
                constraints.iter().map(limit).collect()
            });
            solver.set_bounds(&lower[..n], &upper[..n])?;
            solver.set_row_limits(&lower[n..], &upper[n..])?;
            let time_limit = settings.time_limit.map(|limit| limit.saturating_sub(conflict.time));
            solver.set_settings(Settings { time_limit, ..settings.clone() })?;
            let smaller = solver.solve_with(&mut callback)?;
            conflict.time += smaller.time;
            conflict.iterations += smaller.iterations;
            if matches!(smaller.status, Status::TimeLimit | Status::Interrupted) {
                return Ok(None);
            }
            if smaller.status == Status::Infeasible {
                conflict.z.copy_from_slice(&smaller.z);
                conflict.active_bounds.copy_from_slice(&smaller.active_bounds);
                for (place, &i) in rows.iter().enumerate() {
                    (conflict.y[i], conflict.active_rows[i]) =
                        (smaller.y[place], smaller.active_rows[place]);
                }
                conflict.residuals = smaller.residuals;
            }
        }
        Ok(self.verify(&conflict)?.then_some(conflict))
    }

    /// The moves of the limits, least in their sum, that make the problem feasible. They are all zero
    /// if it already is. `None` if that linear program ends with no verdict.
    ///
    /// ```
    /// let problem = qp::Problem::builder([[1.0_f64]], &[0.0])
    ///     .at_least([[2.0]], &[3.0])
    ///     .upper_bounds(&[1.0])
    ///     .build()?;
    /// let relaxation = problem.least_relaxation(&Default::default())?.unwrap();
    /// assert!((relaxation.bounds[0] - 0.5).abs() < 1e-12 && relaxation.rows[0] == 0.0);
    /// # Ok::<(), qp::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`solve`](Self::solve).
    pub fn least_relaxation(&self, settings: &Settings) -> Result<Option<Relaxation<T>>, Error> {
        self.least_relaxation_with(settings, |_| ControlFlow::Continue(()))
    }

    /// Like [`least_relaxation`](Self::least_relaxation), and `None` if `callback` breaks.
    ///
    /// # Errors
    /// As for [`solve`](Self::solve).
    pub fn least_relaxation_with(
        &self,
        settings: &Settings,
        callback: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Option<Relaxation<T>>, Error> {
        // Each finite limit becomes a row of its own, with a slack that moves it.
        let (n, count) = (self.num_variables(), self.lower.len());
        let sides = (0..count).flat_map(|k| [(k, Activity::Lower), (k, Activity::Upper)]);
        let sides: Vec<_> = sides.filter(|&(k, side)| self.limit(k, side).is_finite()).collect();
        let (mut entries, mut limits) = (Vec::new(), Vec::new());
        let (mut costs, mut floors) = (vec![T::zero(); n], vec![T::neg_infinity(); n]);
        for (row, &(k, side)) in sides.iter().enumerate() {
            let sign = side.sign::<T>();
            match k.checked_sub(n) {
                None => entries.push((row, k, sign)),
                Some(i) => entries.extend(self.a.row(i).entries().map(|(j, a)| (row, j, sign * a))),
            }
            entries.push((row, n + row, -T::one()));
            limits.push(sign * self.limit(k, side));
            // Of two limits that cross, only one should move.
            let is_second = self.lower[k] > self.upper[k] && side == Activity::Lower;
            costs.push(if is_second { T::one() + T::epsilon().cbrt() } else { T::one() });
            floors.push(T::zero());
        }
        let elastic = Self::builder(Hessian::zero(costs.len()), &costs)
            .at_most(Matrix::from_triplets(sides.len(), costs.len(), entries)?, &limits)
            .lower_bounds(&floors);
        let Solution { status, mut x, .. } =
            elastic.build()?.solve_with(&for_feasibility(settings), callback)?;
        let (slacks, mut moves) = (x.split_off(n), vec![T::zero(); count]);
        sides
            .iter()
            .zip(&slacks)
            .for_each(|(&(k, side), &slack)| moves[k] += side.sign::<T>() * slack);
        let (total, rows) = (slacks.into_iter().sum(), moves.split_off(n));
        Ok((status == Status::Optimal).then_some(Relaxation { x, rows, bounds: moves, total }))
    }
}

/// The caller's limits on time and memory, with the default test and any back end.
fn for_feasibility(settings: &Settings) -> Settings {
    Settings { backend: Backend::Auto, eps_abs: None, eps_rel: None, ..settings.clone() }
}
