//! A conflict from which no limit can be left out.

use std::ops::ControlFlow;

use super::{after, for_feasibility, was_stopped};
use crate::api::{Activity, Progress, Settings, Solution, Status};
use crate::error::Error;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;
use crate::solver::Solver;

impl<T: Scalar> Problem<T> {
    /// A proof of infeasibility whose [active set](Solution::active_rows) is irreducible: without
    /// any one of those limits, the others can be met. `None` unless the problem is proved
    /// infeasible, and the search ends within the time limit.
    ///
    /// A conflict is irreducible if its normals are independent once any one is left out (Gleeson
    /// and Ryan 1990), which one solve shows. Until then, limits are left out in turn, as in the
    /// deletion filter of Chinneck and Dravnieks (1991). One whose solve has no verdict is kept.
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
        self.claim_working_memory(settings.backend)?;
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
        // The part's constraint c is the whole problem's constraints[c].
        let constraints: Vec<usize> = (0..n).chain(rows.iter().map(|i| n + i)).collect();
        let right_side = |c: usize| match c.checked_sub(n) {
            None => T::zero(),
            Some(place) => self.a.row(rows[place]).generic_right_side(place),
        };
        let side = |solution: &Solution<T>, k: usize| match k.checked_sub(n) {
            None => Activity::of_multiplier(solution.z[k]),
            Some(i) => Activity::of_multiplier(solution.y[i]),
        };
        // Solves with the conflict's limits but one, as they are or as equations with a generic right
        // side. `None` if the caller's limit cuts in.
        let mut solve_without = |conflict: &mut Solution<T>, dropped: usize, as_equations: bool| {
            let [lower, upper] = [Activity::Lower, Activity::Upper].map(|end| -> Vec<T> {
                let limit = |(c, &k): (usize, &usize)| match side(conflict, k) {
                    held if c == dropped || held == Activity::Inactive => {
                        end.sign::<T>() * T::infinity()
                    }
                    _ if as_equations => right_side(c),
                    held if held == end => self.limit(k, end),
                    _ => end.sign::<T>() * T::infinity(),
                };
                constraints.iter().enumerate().map(limit).collect()
            });
            solver.set_bounds(&lower[..n], &upper[..n])?;
            solver.set_row_limits(&lower[n..], &upper[n..])?;
            solver.set_settings(after(conflict.time, &settings))?;
            let found = solver.solve_with(&mut callback)?;
            conflict.time += found.time;
            conflict.iterations += found.iterations;
            Ok::<_, Error>((!was_stopped(found)).then(|| found.clone()))
        };

        let mut untried: Vec<usize> = (0..constraints.len()).rev().collect();
        'conflicts: loop {
            untried.retain(|&c| side(&conflict, constraints[c]) != Activity::Inactive);
            let Some(&first) = untried.last() else { break };
            let Some(equations) = solve_without(&mut conflict, first, true)? else {
                return Ok(None);
            };
            match equations.status {
                Status::Optimal => break,
                // The limits in a second dependence are the likeliest to be needless.
                Status::Infeasible => {
                    untried.sort_by_key(|&c| side(&equations, c) != Activity::Inactive);
                }
                _ => {}
            }
            while let Some(dropped) = untried.pop() {
                let Some(smaller) = solve_without(&mut conflict, dropped, false)? else {
                    return Ok(None);
                };
                if smaller.status == Status::Infeasible {
                    for (place, &i) in rows.iter().enumerate() {
                        (conflict.y[i], conflict.active_rows[i]) =
                            (smaller.y[place], smaller.active_rows[place]);
                    }
                    (conflict.z, conflict.active_bounds) = (smaller.z, smaller.active_bounds);
                    (conflict.residuals, conflict.conflict) = (smaller.residuals, smaller.conflict);
                    continue 'conflicts;
                }
            }
        }
        Ok(self.verify(&conflict)?.then_some(conflict))
    }
}
