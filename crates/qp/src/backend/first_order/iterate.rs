//! The current point and its gradient, kept up to date on the variables that are active.
//!
//! A variable at a bound whose multiplier has the right sign is *shrunk* away (Joachims
//! 1999): its entry of the gradient is no longer updated. *Reconstructing* it takes one product with
//! the net change since then, which never costs more than the updates that were skipped.

use std::ops::ControlFlow;

use super::standard::{Curvature, StandardForm};
use crate::backend::Stop;
use crate::problem::hessian::shards::Census;
use crate::scalar::Scalar;

/// Says whether a long computation may go on.
pub(super) type Poll<'a> = &'a mut dyn FnMut() -> ControlFlow<Stop>;

/// The entries of P between two polls: a small fraction of a second, even for a costly operator.
const ENTRIES_PER_POLL: usize = 1 << 24;
/// Fewer columns than this make a product inefficient.
const MIN_COLUMNS_PER_POLL: usize = 64;
/// Variables are shrunk away only when at least this share can, so that there are few layers.
const MIN_SHRUNK_SHARE: f64 = 0.1;

pub(super) struct Iterate<'a> {
    pub form: &'a StandardForm,
    pub u: Vec<f64>,
    /// Current on the variables that are active.
    pub gradient: Vec<f64>,
    /// A bound on the error in each entry of the gradient, as of the last audit.
    pub errors: Vec<f64>,
    pub objective: f64,
    /// Ascending.
    pub active: Vec<usize>,
    layers: Vec<Layer>,
    /// Each √|Pᵢᵢ|.
    pub roots: Vec<f64>,
    /// Σ √Pⱼⱼ·|change in uⱼ| over the moves since the last audit.
    pub travel: f64,
}

/// Variables that were shrunk away together.
struct Layer {
    shrunk: Vec<usize>,
    /// Those that stayed active, with their values at the time.
    others: Vec<(usize, f64)>,
}

/// The two ends of a group's KKT condition: it holds when `rising.0 ≥ falling.0`.
#[derive(Clone, Copy)]
pub(super) struct Extremes {
    /// The least gradient of a variable that can rise, and that variable.
    pub rising: (f64, usize),
    /// The greatest gradient of a variable that can fall, and that variable.
    pub falling: (f64, usize),
}

impl Extremes {
    /// The two gradients, without their variables.
    pub fn ends(&self) -> [f64; 2] {
        [self.rising.0, self.falling.0]
    }

    pub fn from_ends([rising, falling]: [f64; 2]) -> Self {
        Self { rising: (rising, 0), falling: (falling, 0) }
    }

    pub fn violation(&self) -> f64 {
        (self.falling.0 - self.rising.0).max(0.0)
    }

    /// The middle of the two, or whichever is finite.
    pub fn middle(&self) -> f64 {
        let ends = [0.5 * (self.rising.0 + self.falling.0), self.rising.0, self.falling.0];
        ends.into_iter().find(|end| end.is_finite()).unwrap_or(0.0)
    }
}

pub(super) fn largest_violation(extremes: &[Extremes]) -> f64 {
    extremes.iter().map(Extremes::violation).fold(0.0, f64::max)
}

impl<'a> Iterate<'a> {
    /// The origin, where the gradient is known without a product.
    pub fn origin(form: &'a StandardForm, roots: Vec<f64>) -> Self {
        let (u, active) = (vec![0.0; form.len()], (0..form.len()).collect());
        Self { errors: u.clone(), roots, ..Self::at(form, u, form.linear.clone(), active) }
    }

    /// A point that has no objective or bounds on its errors.
    pub fn at(form: &'a StandardForm, u: Vec<f64>, gradient: Vec<f64>, active: Vec<usize>) -> Self {
        let (errors, layers, roots) = (Vec::new(), Vec::new(), Vec::new());
        Self { form, u, gradient, errors, objective: 0.0, active, layers, roots, travel: 0.0 }
    }

    #[inline(always)]
    pub fn can_rise(&self, i: usize) -> bool {
        self.u[i] < self.form.upper[i]
    }

    #[inline(always)]
    pub fn can_fall(&self, i: usize) -> bool {
        self.u[i] > self.form.lower[i]
    }

    #[inline(always)]
    pub fn is_free(&self, i: usize) -> bool {
        self.can_rise(i) & self.can_fall(i)
    }

    pub fn is_shrunk(&self) -> bool {
        !self.layers.is_empty()
    }

    pub fn census(&self) -> Census {
        let free = self.active.iter().filter(|&&i| self.is_free(i)).count();
        let support = self.u.iter().filter(|&&u| u != 0.0).count();
        Census { active: self.active.len(), free, support }
    }

    /// Each group's extremes over the variables that are active.
    pub fn extremes(&self) -> Vec<Extremes> {
        self.widest_extremes(|_| 0.0)
    }

    /// The same, if each entry of the gradient is wrong by its `error` in the worst direction.
    #[inline(always)]
    pub fn widest_extremes(&self, error: impl Fn(usize) -> f64) -> Vec<Extremes> {
        let none = Extremes { rising: (f64::INFINITY, 0), falling: (f64::NEG_INFINITY, 0) };
        let mut extremes = vec![none; self.form.totals.len()];
        for &i in &self.active {
            let (group, g) = (&mut extremes[self.form.group[i] as usize], self.gradient[i]);
            // One rare branch for each end, where two tests would both be unpredictable.
            let least = g - error(i) + barrier(self.can_rise(i));
            if least < group.rising.0 {
                group.rising = (least, i);
            }
            let greatest = g + error(i) - barrier(self.can_fall(i));
            if greatest > group.falling.0 {
                group.falling = (greatest, i);
            }
        }
        extremes
    }

    /// Each group's multiplier y. A free variable has gᵢ + y = 0. With none free, any y between the
    /// extremes will do. The phantom's group has no equality, and so a y of zero.
    pub fn multipliers(&self, extremes: &[Extremes]) -> Vec<f64> {
        let mut sums = vec![(0.0, 0.0); extremes.len()];
        for i in (0..self.form.len()).filter(|&i| self.is_free(i)) {
            let (sum, count) = &mut sums[self.form.group[i] as usize];
            (*sum, *count) = (*sum + self.gradient[i], *count + 1.0);
        }
        let mut y = vec![0.0; extremes.len()];
        for (row, &(sum, count)) in sums.iter().enumerate().take(self.form.divisors.len()) {
            y[row] = -if count > 0.0 { sum / count } else { extremes[row].middle() };
        }
        y
    }

    /// The most that the active variables could lower the objective's linear part, on their way to finite
    /// bounds. By convexity that is a duality gap (Frank and Wolfe 1956).
    pub fn gap(&self, extremes: &[Extremes]) -> f64 {
        let (form, y) = (self.form, self.multipliers(extremes));
        let fall = |&i: &usize| {
            let slope = self.gradient[i] + y[form.group[i] as usize];
            let bound = if slope > 0.0 { form.lower[i] } else { form.upper[i] };
            if bound.is_finite() { slope * (self.u[i] - bound) } else { 0.0 }
        };
        self.active.iter().map(fall).sum()
    }

    /// How strongly `i` violates its condition by rising and by falling, each with the best
    /// partner in its group.
    #[inline(always)]
    pub fn violations(&self, i: usize, extremes: &[Extremes]) -> [f64; 2] {
        let (group, g) = (&extremes[self.form.group[i] as usize], self.gradient[i]);
        [
            group.falling.0 - g - barrier(self.can_rise(i)),
            g - group.rising.0 - barrier(self.can_fall(i)),
        ]
    }

    /// The variables of `set` that differ from these `values`, and by how much.
    pub fn steps_to(&self, set: &[usize], values: &[f64]) -> (Vec<usize>, Vec<f64>) {
        changes(set.iter().zip(values).map(|(&i, value)| (i, value - self.u[i])))
    }

    /// gᵀd. The mean of its values before and after a step d is the change in the objective.
    pub fn slope(&self, moved: &[usize], steps: &[f64]) -> f64 {
        moved.iter().zip(steps).map(|(&i, step)| self.gradient[i] * step).sum()
    }

    /// Gives the active variables in `set` new values. Returns how many changed.
    pub fn move_to<S: Scalar>(
        &mut self,
        p: Curvature<S>,
        set: &[usize],
        values: &[f64],
        poll: Poll,
    ) -> ControlFlow<Stop, usize> {
        let (moved, steps) = self.steps_to(set, values);
        let before = self.slope(&moved, &steps);
        add_product(p, &self.active, &moved, &steps, &mut self.gradient, poll)?;
        self.objective += 0.5 * (before + self.slope(&moved, &steps));
        self.travel += moved.iter().zip(&steps).map(|(&i, d)| self.roots[i] * d.abs()).sum::<f64>();
        set.iter().zip(values).for_each(|(&i, &value)| self.u[i] = value);
        ControlFlow::Continue(moved.len())
    }

    /// The active variables that are part of no violating pair, and the others, unless the first are few.
    pub fn split_settled(&self, extremes: &[Extremes]) -> Option<(Vec<usize>, Vec<usize>)> {
        let settled = |&i: &usize| {
            let [rising, falling] = self.violations(i, extremes);
            (rising < 0.0) & (falling < 0.0)
        };
        let count = self.active.iter().filter(|i| settled(i)).count();
        (count as f64 >= MIN_SHRUNK_SHARE * self.active.len() as f64)
            .then(|| self.active.iter().partition(|i| settled(i)))
    }

    /// Shrinks away the variables that are settled.
    pub fn shrink(&mut self, extremes: &[Extremes]) {
        if let Some((shrunk, active)) = self.split_settled(extremes) {
            let others = active.iter().map(|&i| (i, self.u[i])).collect();
            self.layers.push(Layer { shrunk, others });
            self.active = active;
        }
    }

    /// Brings every shrunk variable's gradient up to date.
    pub fn reconstruct<S: Scalar>(&mut self, p: Curvature<S>, poll: Poll) -> ControlFlow<Stop> {
        while let Some(Layer { shrunk, others }) = self.layers.pop() {
            let (moved, steps) = changes(others.iter().map(|&(i, then)| (i, self.u[i] - then)));
            add_product(p, &shrunk, &moved, &steps, &mut self.gradient, poll)?;
        }
        self.active = (0..self.form.len()).collect();
        ControlFlow::Continue(())
    }

    /// Takes `gradient` as current on every variable, and derives the objective from it.
    pub fn accept_gradient(&mut self) {
        (self.active, self.layers) = ((0..self.form.len()).collect(), Vec::new());
        let term = |&i: &usize| 0.5 * self.u[i] * (self.gradient[i] + self.form.linear[i]);
        (self.objective, self.travel) = (self.active.iter().map(term).sum(), 0.0);
    }
}

/// Zero where a variable can move, and infinity where it cannot. It takes no branch.
#[inline(always)]
pub(super) fn barrier(open: bool) -> f64 {
    std::hint::select_unpredictable(open, 0.0, f64::INFINITY)
}

/// The variables and the steps that are not zero.
pub(super) fn changes(steps: impl Iterator<Item = (usize, f64)>) -> (Vec<usize>, Vec<f64>) {
    steps.filter(|step| step.1 != 0.0).unzip()
}

/// Adds P[rows, columns]·steps to those rows of `gradient`.
pub(super) fn add_product<S: Scalar>(
    p: Curvature<S>,
    rows: &[usize],
    columns: &[usize],
    steps: &[f64],
    gradient: &mut [f64],
    poll: Poll,
) -> ControlFlow<Stop> {
    let width = (ENTRIES_PER_POLL / rows.len().max(1)).next_multiple_of(MIN_COLUMNS_PER_POLL);
    let width = width.max(MIN_COLUMNS_PER_POLL);
    for (part, (columns, steps)) in columns.chunks(width).zip(steps.chunks(width)).enumerate() {
        if part > 0 {
            poll()?;
        }
        rows.iter().zip(p.multiply(rows, columns, steps)).for_each(|(&i, sum)| gradient[i] += sum);
    }
    ControlFlow::Continue(())
}
