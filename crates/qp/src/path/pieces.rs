//! Stores a path by its changes.

use crate::api::{Activity, Backend, Settings};
use crate::driver::Segments;
use crate::error::Error;
use crate::linalg::largest;
use crate::problem::Problem;
use crate::tolerance::{noise, optimality};
use crate::verify::Point;

/// One entry of x, y or w, from `start` until its next piece.
#[derive(Clone, Copy)]
struct Piece {
    start: f64,
    value: f64,
    slope: f64,
    activity: Activity,
}

impl Piece {
    fn at(&self, s: f64) -> f64 {
        self.value + (s - self.start) * self.slope
    }
}

/// In a sparse problem a pivot bends only a few of the entries, so each has its own list of pieces.
pub(super) struct Pieces {
    lists: Vec<Vec<Piece>>,
    /// The last piece of each list.
    current: Vec<Piece>,
    count: usize,
    /// The count at which to ask for more memory.
    claimed: usize,
    settings: Settings,
    variables: usize,
    /// Where x bends or jumps, in ascending order, and how far the path is proved.
    bends: Vec<f64>,
    proved: Option<f64>,
}

impl Pieces {
    pub fn new(problem: &Problem, settings: Settings) -> Self {
        let (variables, len) =
            (problem.num_variables(), problem.lower.len() + problem.hessian.rank());
        let none = Piece { start: 0.0, value: f64::NAN, slope: 0.0, activity: Activity::Inactive };
        let (lists, current) = (vec![Vec::new(); len], vec![none; len]);
        Self {
            lists,
            current,
            count: 0,
            claimed: 0,
            settings,
            variables,
            bends: Vec::new(),
            proved: None,
        }
    }

    /// The ends of the stretches over which x is linear.
    pub fn breakpoints(&self) -> impl Iterator<Item = f64> {
        let last = self.proved.filter(|last| last.is_finite() && self.bends.last() != Some(last));
        self.bends.iter().copied().chain(last)
    }

    /// Writes x, y, w and the activities at `s`, or as far as it is proved.
    pub fn write(&self, s: f64, point: &mut Point<f64>) {
        let Some(s) = self.proved.map(|last| last.min(s)) else { return };
        let Point { x, y, w, active_bounds, active_rows, .. } = point;
        let mut activities = active_bounds.iter_mut().chain(active_rows);
        for (entry, list) in x.iter_mut().chain(y).chain(w).zip(&self.lists) {
            let piece = list[list.partition_point(|piece| piece.start <= s).saturating_sub(1)];
            *entry = piece.at(s);
            activities.next().into_iter().for_each(|activity| *activity = piece.activity);
        }
    }
}

impl Segments for Pieces {
    fn begin(
        &mut self,
        start: f64,
        lines: impl Iterator<Item = (f64, f64, Activity)>,
    ) -> Result<(), Error> {
        let mut bends = self.bends.is_empty();
        for (k, (value, slope, activity)) in lines.enumerate() {
            let old = &mut self.current[k];
            if (old.value, old.slope, slope, old.activity) == (value, 0.0, 0.0, activity) {
                continue;
            }
            let agrees = |share: f64, terms: f64| {
                (old.slope - slope).abs() <= share * slope.abs()
                    && (old.at(start) - value).abs() <= share * (value.abs() + terms)
            };
            if !(old.activity == activity && agrees(noise(), 0.0)) {
                // A value near 0 carries the rounding error of the earlier pieces, so they set the scale.
                let recent = self.lists[k].iter().rev().take(2).map(|piece| piece.value);
                bends |= k < self.variables && !agrees(optimality(), largest(recent));
                *old = Piece { start, value, slope, activity };
                self.lists[k].push(*old);
                self.count += 1;
            }
        }
        self.bends.extend((bends && self.bends.last() != Some(&start)).then_some(start));
        if self.count > self.claimed {
            self.claimed = 2 * self.count;
            self.settings.claim_memory::<Piece>(Backend::ActiveSet, self.claimed as f64)?;
        }
        Ok(())
    }

    fn extend(&mut self, s: f64) {
        self.proved = Some(s);
    }
}
