//! The guess that a solve starts from.

use crate::api::{Activity, Solution};
use crate::linalg::edit::Edit;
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

#[derive(Clone, Debug, Default)]
pub(crate) struct Start<T> {
    pub origin: Origin,
    x: Vec<T>,
    /// The multipliers of the rows, or zeros.
    y: Vec<T>,
    /// Bounds, then rows.
    activity: Vec<Activity>,
}

impl<T: Scalar> Start<T> {
    pub fn with_room_for(problem: &Problem<T>) -> Self {
        let (n, m) = problem.shape();
        let activity = vec![Activity::Inactive; n + m];
        Self { origin: Origin::Cold, x: vec![T::zero(); n], y: vec![T::zero(); m], activity }
    }

    /// Where another method left off.
    pub fn set_iterate(&mut self, point: &Point<T>) {
        self.origin = Origin::Point;
        self.x.clone_from(&point.x);
        self.y.clone_from(&point.y);
        self.activity.clone_from(&point.active_bounds);
        self.activity.extend_from_slice(&point.active_rows);
    }

    pub fn from_iterate(point: &Point<T>) -> Self {
        let mut start = Self::default();
        start.set_iterate(point);
        start
    }

    /// Follows an edit of the constraints, which `problem` has had. A new variable starts at a bound.
    pub fn edit(&mut self, problem: &Problem<T>, edit: &Edit) {
        let (old, n) = (self.x.len(), problem.num_variables());
        edit.apply(&mut self.activity, Activity::Inactive);
        match *edit {
            Edit::Insert { at, count } if old < n => {
                edit.apply(&mut self.x, T::zero());
                for j in at..at + count {
                    self.activity[j] = problem.resting_side(j);
                    self.x[j] = T::zero().max(problem.lower[j]).min(problem.upper[j]);
                }
            }
            Edit::Insert { .. } => self.y.resize(problem.num_rows(), T::zero()),
            Edit::Remove(_) if n < old => edit.apply(&mut self.x, T::zero()),
            Edit::Remove(removed) => {
                let mut numbers = n..;
                self.y
                    .retain(|_| numbers.next().is_some_and(|k| removed.binary_search(&k).is_err()));
            }
        }
    }

    /// Becomes `other`, with any rows that `problem` has gained since as inactive.
    pub fn copy_from(&mut self, other: &Self, problem: &Problem<T>) {
        self.origin = other.origin;
        self.x.clone_from(&other.x);
        self.y.clone_from(&other.y);
        self.activity.clone_from(&other.activity);
        self.y.resize(problem.num_rows(), T::zero());
        self.activity.resize(problem.lower.len(), Activity::Inactive);
    }

    pub fn num_variables(&self) -> usize {
        self.x.len()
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
        if let Some(x) = self.point() {
            point.x.copy_from_slice(x);
            point.y.copy_from_slice(&self.y);
        }
        for (k, &guess) in activity.iter().enumerate() {
            *point.activity(k) = problem.admissible(k, guess);
        }
        true
    }

    pub fn clear(&mut self) {
        self.origin = Origin::Cold;
    }

    /// Variables past the end of `x` start at zero.
    pub fn set_point(&mut self, problem: &Problem<T>, x: &[T]) {
        self.origin = Origin::Point;
        self.x.fill(T::zero());
        self.x[..x.len()].copy_from_slice(x);
        self.y.fill(T::zero());
        let x = &self.x;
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

    /// Adds multipliers to a point. A constraint is taken as active where it has one.
    pub fn set_multipliers(&mut self, y: &[T], z: &[T]) {
        self.y.copy_from_slice(y);
        let (bounds, rows) = self.activity.split_at_mut(self.x.len());
        for (activity, &multiplier) in bounds.iter_mut().zip(z).chain(rows.iter_mut().zip(y)) {
            *activity = Activity::of_multiplier(multiplier);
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
        self.y.copy_from_slice(&solution.y);
        self.origin = Origin::LastSolve;
    }
}
