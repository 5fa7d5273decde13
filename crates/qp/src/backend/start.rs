//! The guess that a solve starts from.

use crate::api::{Activity, Solution};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance;
use crate::verify::Point;

/// Where a [`Start`] came from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Origin {
    #[default]
    Cold,
    /// The caller gave a point, and the activities were read off it.
    Point,
    /// The caller gave the activities, and there is no point.
    ActiveSet,
    /// The last solve's optimum.
    LastSolve,
}

#[derive(Default)]
pub(crate) struct Start<T> {
    pub origin: Origin,
    x: Vec<T>,
    /// Bounds, then rows.
    activity: Vec<Activity>,
}

impl<T: Scalar> Start<T> {
    pub fn with_room_for(problem: &Problem<T>) -> Self {
        let (n, m) = problem.shape();
        let activity = vec![Activity::Inactive; n + m];
        Self { origin: Origin::Cold, x: vec![T::zero(); n], activity }
    }

    /// Where another back end left off.
    pub fn from_point(point: &Point<T>) -> Self {
        let activity = [&point.active_bounds[..], &point.active_rows].concat();
        Self { origin: Origin::Point, x: point.x.clone(), activity }
    }

    pub fn point(&self) -> Option<&[T]> {
        matches!(self.origin, Origin::Point | Origin::LastSolve).then_some(&self.x)
    }

    pub fn activity(&self) -> Option<&[Activity]> {
        (self.origin != Origin::Cold).then_some(&self.activity)
    }

    /// Writes the guess, fitted to the limits as they now are. Returns false if there is none.
    pub fn write_point(&self, problem: &Problem<T>, point: &mut Point<T>) -> bool {
        let Some(activity) = self.activity() else { return false };
        point.reset(problem);
        self.point().inspect(|x| point.x.copy_from_slice(x));
        for (k, &guess) in activity.iter().enumerate() {
            *point.activity(k) = problem.admissible(k, guess);
        }
        true
    }

    pub fn clear(&mut self) {
        self.origin = Origin::Cold;
    }

    pub fn set_point(&mut self, problem: &Problem<T>, x: &[T]) {
        self.origin = Origin::Point;
        self.x.copy_from_slice(x);
        for (k, activity) in self.activity.iter_mut().enumerate() {
            let (value, size) = match k.checked_sub(x.len()) {
                None => (x[k], x[k].abs()),
                Some(i) => {
                    let terms = problem.a.row(i).entries().map(|(j, a)| a * x[j]);
                    terms.fold((T::zero(), T::zero()), |(sum, size), t| (sum + t, size + t.abs()))
                }
            };
            let near = tolerance::optimality::<T>() * size;
            *activity = if value <= problem.lower[k] + near {
                Activity::Lower
            } else if value >= problem.upper[k] - near {
                Activity::Upper
            } else {
                Activity::Inactive
            };
        }
    }

    pub fn set_active_set(&mut self, rows: &[Activity], bounds: &[Activity]) {
        self.origin = Origin::ActiveSet;
        self.activity[..bounds.len()].copy_from_slice(bounds);
        self.activity[bounds.len()..].copy_from_slice(rows);
    }

    pub fn set_solution(&mut self, solution: &Solution<T>) {
        self.set_active_set(&solution.active_rows, &solution.active_bounds);
        self.x.copy_from_slice(&solution.x);
        self.origin = Origin::LastSolve;
    }
}
