//! The least move of the limits that makes a problem feasible.

use std::ops::ControlFlow;

use super::{after, for_feasibility, was_stopped};
use crate::api::{Activity, Progress, Settings, Status};
use crate::error::{Error, check_entries, check_size};
use crate::linalg::generic;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;
use crate::tolerance::rounding;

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
    /// The sum of the moves' magnitudes in the problem's own units, each times its weight.
    pub total: T,
}

/// The price of moving each limit by one unit, in [`Problem::least_weighted_relaxation`]. Infinity holds a limit
/// fixed, and one that is given no weight has a weight of one.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct LimitWeights<T = f64> {
    bounds: Option<[Vec<T>; 2]>,
    rows: Option<[Vec<T>; 2]>,
}

impl<T: Scalar> LimitWeights<T> {
    /// Sets the weights of lb and ub.
    pub fn bounds(self, lb: &[T], ub: &[T]) -> Self {
        Self { bounds: Some([lb, ub].map(<[T]>::to_vec)), ..self }
    }

    /// Sets the weights of l and u.
    pub fn row_limits(self, l: &[T], u: &[T]) -> Self {
        Self { rows: Some([l, u].map(<[T]>::to_vec)), ..self }
    }

    /// The weights of all the lower limits, and of all the upper ones.
    fn of(&self, problem: &Problem<T>) -> Result<[Vec<T>; 2], Error> {
        let ((n, m), mut all) = (problem.shape(), [Vec::new(), Vec::new()]);
        for (given, len, count, names) in [
            (&self.bounds, n, "the number of the bounds' weights", ["lb's weight", "ub's weight"]),
            (&self.rows, m, "the number of the rows' weights", ["l's weight", "u's weight"]),
        ] {
            let given = given.clone().unwrap_or_else(|| [vec![T::one(); len], vec![T::one(); len]]);
            for ((weights, name), all) in given.iter().zip(names).zip(&mut all) {
                check_size(count, len, weights.len())?;
                check_entries(name, weights, |weight| weight >= T::zero())?;
                all.extend_from_slice(weights);
            }
        }
        Ok(all)
    }
}

impl<T: Scalar> Problem<T> {
    /// The moves of the limits, least in their sum, that make the problem feasible. They are all zero
    /// if it already is. Of several such moves it gives a vertex, which spreads them over no more
    /// limits than it must. `None` if the linear program ends with no verdict.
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
        self.least_weighted_relaxation_with(&LimitWeights::default(), settings, callback)
    }

    /// Like [`least_relaxation`](Self::least_relaxation), with each move counted by its weight.
    ///
    /// ```
    /// use qp::{LimitWeights, Problem};
    ///
    /// // A load of 3 is beyond a rating of 1. Shed load, and leave the rating alone.
    /// let problem = Problem::builder([[1.0_f64]], &[0.0]).at_least([[2.0]], &[3.0]).upper_bounds(&[1.0]);
    /// let weights = LimitWeights::default().bounds(&[f64::INFINITY], &[f64::INFINITY]);
    /// let relaxation = problem.build()?.least_weighted_relaxation(&weights, &Default::default())?.unwrap();
    /// assert!((relaxation.rows[0] + 1.0).abs() < 1e-12 && relaxation.bounds[0] == 0.0);
    /// # Ok::<(), qp::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a length is wrong, a weight is negative or NaN, or the limits that are held fixed conflict among
    /// themselves, and otherwise as for [`solve`](Self::solve).
    pub fn least_weighted_relaxation(
        &self,
        weights: &LimitWeights<T>,
        settings: &Settings,
    ) -> Result<Option<Relaxation<T>>, Error> {
        self.least_weighted_relaxation_with(weights, settings, |_| ControlFlow::Continue(()))
    }

    /// Like [`least_weighted_relaxation`](Self::least_weighted_relaxation), and `None` if `callback` breaks.
    ///
    /// # Errors
    /// As for [`least_weighted_relaxation`](Self::least_weighted_relaxation).
    pub fn least_weighted_relaxation_with(
        &self,
        weights: &LimitWeights<T>,
        settings: &Settings,
        mut callback: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Option<Relaxation<T>>, Error> {
        let (weights, settings) = (weights.of(self)?, for_feasibility(settings));
        let weight = |k: usize, side: Activity| weights[usize::from(side == Activity::Upper)][k];
        self.claim_working_memory(settings.backend)?;
        // Each finite limit becomes a row of its own, with a slack that moves it.
        let (n, count) = (self.num_variables(), self.lower.len());
        let sides = (0..count).flat_map(|k| [(k, Activity::Lower), (k, Activity::Upper)]);
        let sides: Vec<_> = sides.filter(|&(k, side)| self.limit(k, side).is_finite()).collect();
        let (mut entries, mut limits) = (Vec::new(), Vec::new());
        let (mut costs, mut floors) = (vec![T::zero(); n], vec![T::neg_infinity(); n]);
        let mut ceilings = vec![T::infinity(); n];
        for (row, &(k, side)) in sides.iter().enumerate() {
            let sign = side.sign::<T>();
            match k.checked_sub(n) {
                None => entries.push((row, k, sign)),
                Some(i) => entries.extend(self.a.row(i).entries().map(|(j, a)| (row, j, sign * a))),
            }
            entries.push((row, n + row, -T::one()));
            limits.push(sign * self.limit(k, side));
            let is_fixed = weight(k, side).is_infinite();
            costs.push(if is_fixed { T::zero() } else { weight(k, side) });
            ceilings.push(if is_fixed { T::zero() } else { T::infinity() });
            floors.push(T::zero());
        }
        let mut elastic = Self::builder(Hessian::zero(costs.len()), &costs)
            .at_most(Matrix::from_triplets(sides.len(), costs.len(), entries)?, &limits)
            .bounds(&floors, &ceilings)
            .build()?;
        let mut least = elastic.solve_with(&settings, &mut callback)?;
        if least.status == Status::Infeasible {
            let requirement =
                "finite for some limit in every conflict, but the fixed limits cannot all be met";
            return Err(Error::InvalidSetting { name: "the weights", requirement });
        } else if least.status != Status::Optimal {
            return Ok(None);
        }

        // The optima are the feasible points at which each limit with a multiplier is active. Fix those
        // limits, and let generic costs pick a vertex.
        let moved = (n..costs.len()).filter(|&j| least.x[j] > T::zero());
        if moved.clone().count() > 1 || moved.clone().any(|j| costs[j] == T::zero()) {
            for (k, &multiplier) in least.z.iter().chain(&least.y).enumerate() {
                if let held @ (Activity::Lower | Activity::Upper) =
                    Activity::of_multiplier(multiplier)
                {
                    let limit = elastic.limit(k, held);
                    (elastic.lower[k], elastic.upper[k]) = (limit, limit);
                }
            }
            (n..costs.len()).for_each(|j| elastic.q[j] = T::of(2.0) + generic::<T>(j));
            match elastic.solve_with(&after(least.time, &settings), &mut callback)? {
                vertex if vertex.status == Status::Optimal => least = vertex,
                vertex if was_stopped(&vertex) => return Ok(None),
                _ => {}
            }
        }

        let (mut x, mut moves, mut total) = (least.x, vec![T::zero(); count], T::zero());
        for (row, &(k, side)) in sides.iter().enumerate() {
            let terms: T = elastic.a.row(row).entries().map(|(j, a)| (a * x[j]).abs()).sum();
            if x[n + row] > rounding::<T>() * terms {
                moves[k] += side.sign::<T>() * x[n + row];
                total += costs[n + row] * x[n + row];
            }
        }
        x.truncate(n);
        Ok(Some(Relaxation { x, rows: moves.split_off(n), bounds: moves, total }))
    }
}
