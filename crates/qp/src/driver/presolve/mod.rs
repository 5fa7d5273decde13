//! Presolve (Andersen and Andersen 1995; Gould and Toint 2004): removes what needs no solver.
//!
//! | Found | Done |
//! |---|---|
//! | a fixed variable | its terms move into the limits and q |
//! | a row that the bounds already keep within its limits | dropped |
//! | a row of one entry | becomes a bound |
//! | a forcing row, met only with every variable at a bound | those variables are fixed |
//! | a dominated column, whose cost pushes it to a bound that no row resists | fixed there |
//! | a linear column singleton in an equality | substituted, so that its bounds become the row's limits |
//!
//! No entry of P or A changes. [`postsolve`] undoes the steps in reverse, and the verifier judges the
//! result on the caller's own data, so a mistake here costs time and never correctness. Limits that
//! conflict are left in place for a back end to prove.

mod postsolve;

use crate::api::Activity;
use crate::cost;
use crate::linalg::matrix::Matrix;
use crate::linalg::{Sums, axpy, dot, largest};
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;
use crate::tolerance::{FAR_LIMIT, rounding};

/// A solve of less [work](crate::cost) than this gains less from presolve than its copies cost.
pub(super) const WORTHWHILE: f64 = 3e-4 * cost::SECOND;
/// A copy pays if it is smaller by this share. Passes end once one gains a tenth of that.
const LEAST_GAIN: f64 = 0.08;

/// A singleton is substituted only if its entry is at least this share of its row's largest.
const LEAST_PIVOT: f64 = 1e-2;

/// When to presolve.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Presolve {
    Never,
    IfItPays,
    /// A fixed variable's large entries can hide the small ones beside them from the scaling.
    Always,
}

/// A reduction whose multipliers or value postsolve must restore.
#[derive(Clone, Copy)]
enum Step<T> {
    /// The row gave the variable its lower and its upper bound, as marked.
    Bound { row: usize, variable: usize, coefficient: T, tightened: [bool; 2] },
    /// The row holds at this side.
    Forcing { row: usize, side: Activity },
    /// The variable is whatever makes the row hold. Its cost went to the row at this `price`.
    Singleton { row: usize, variable: usize, coefficient: T, price: T },
}

/// A smaller problem, and how to get back from it.
pub(super) struct Presolved<T> {
    pub problem: Problem<T>,
    /// The variables, then the rows, that remain, numbered as constraints.
    kept: Vec<usize>,
    /// The value of each fixed variable, and zero for the others.
    fixed: Vec<T>,
    /// The forcing row that fixed each variable.
    forced_by: Vec<usize>,
    steps: Vec<Step<T>>,
}

struct Reducer<'a, T> {
    original: &'a Problem<T>,
    alive: Vec<bool>,
    removed: usize,
    /// The limits and costs as they now stand. A row's limits still include its fixed variables.
    lower: Vec<T>,
    upper: Vec<T>,
    q: Vec<T>,
    constant: T,
    fixed: Vec<T>,
    forced_by: Vec<usize>,
    steps: Vec<Step<T>>,
    columns: Vec<Column<T>>,
}

/// What a pass over the rows has seen of a variable.
#[derive(Clone, Copy, Default)]
struct Column<T> {
    count: u32,
    /// Its last row, and its entry there.
    row: u32,
    coefficient: T,
    /// Whether some row resists its falling, and its rising.
    locked: [bool; 2],
}

/// `limit − shift`, where `shift` is a sum with these `terms`. What cancellation leaves is zero: the
/// smaller problem has lost the terms that would show it to be a rounding error.
fn shifted<T: Scalar>(limit: T, shift: T, terms: T) -> T {
    if (limit - shift).abs() < rounding::<T>() * terms { T::zero() } else { limit - shift }
}

/// The same problem, if dense arrays hide that it is sparse. A `Solver` must keep their storage, since
/// its updates may fill them.
pub(super) fn in_sparse_storage<T: Scalar>(problem: &Problem<T>) -> Option<Problem<T>> {
    // Where a product takes a few microseconds, no storage makes a difference.
    (problem.product_cost() > 100.0 * cost::CALL).then_some(())?;
    let p = problem.hessian.as_matrix().and_then(Matrix::sparse_copy).map(Hessian::new);
    let a = problem.a.sparse_copy();
    (p.is_some() || a.is_some()).then(|| Problem {
        hessian: p.unwrap_or_else(|| problem.hessian.clone()),
        a: a.unwrap_or_else(|| problem.a.clone()),
        q: problem.q.clone(),
        lower: problem.lower.clone(),
        upper: problem.upper.clone(),
        ..*problem
    })
}

/// `None` if there is too little to remove.
pub(super) fn presolve<T: Scalar>(original: &Problem<T>, when: Presolve) -> Option<Presolved<T>> {
    let (p, n, count) =
        (original.hessian.as_matrix()?, original.num_variables(), original.lower.len());
    let worthwhile = match when {
        Presolve::IfItPays if original.a.as_dense().is_none() => LEAST_GAIN * count as f64,
        Presolve::Always => 0.0,
        _ => return None,
    };
    if original.lower.iter().zip(&original.upper).any(|(l, u)| l > u) {
        return None;
    }
    // A count of where reductions can start, with no pass over the entries.
    let openings = |k: usize| match k.checked_sub(n) {
        None => usize::from(original.is_equality(k) || p.row(k).values().is_empty()),
        Some(i) if original.a.row(i).values().len() <= 1 => {
            1 + usize::from(original.is_equality(k))
        }
        Some(_) => usize::from(original.is_unbounded(k)),
    };
    if ((0..count).map(openings).sum::<usize>() as f64) < worthwhile {
        return None;
    }
    let mut reducer = Reducer {
        original,
        alive: vec![true; count],
        removed: 0,
        lower: original.lower.clone(),
        upper: original.upper.clone(),
        q: original.q.clone(),
        constant: original.constant,
        fixed: vec![T::zero(); n],
        forced_by: vec![usize::MAX; n],
        steps: Vec::new(),
        columns: vec![Column::default(); n],
    };
    loop {
        let before = reducer.removed;
        reducer.columns.fill(Column::default());
        (0..original.num_rows()).for_each(|i| reducer.reduce_row(i));
        (0..n).for_each(|j| reducer.reduce_column(j, p));
        let gain = (reducer.removed - before) as f64;
        if gain <= worthwhile / 10.0 || 4.0 * (reducer.removed as f64) < worthwhile {
            break;
        }
    }
    (reducer.removed as f64 >= worthwhile.max(1.0)).then(|| reducer.finish(p))
}

impl<T: Scalar> Reducer<'_, T> {
    fn remove(&mut self, k: usize) {
        self.alive[k] = false;
        self.removed += 1;
    }

    fn fix(&mut self, j: usize, value: T) {
        self.fixed[j] = value;
        self.remove(j);
    }

    fn reduce_row(&mut self, i: usize) {
        let (row, k, zero) = (self.original.a.row(i), self.fixed.len() + i, T::zero());
        if !self.alive[k] {
            return;
        }
        // The least and the most that the row can be, and the magnitude of their terms.
        let (mut least, mut most, mut terms) = ([zero; 2], [zero; 2], zero);
        let (mut constant, mut count, mut last) = (zero, 0, (0, zero));
        for (j, a) in row.entries() {
            if !self.alive[j] {
                (constant, terms) =
                    (constant + a * self.fixed[j], terms + (a * self.fixed[j]).abs());
                continue;
            }
            let ends = [a * self.lower[j], a * self.upper[j]];
            let [low, high] = if a > zero { ends } else { [ends[1], ends[0]] };
            (least, most) =
                ([least[0] + low, least[1] + low.abs()], [most[0] + high, most[1] + high.abs()]);
            (count, last) = (count + 1, (j, a));
        }
        let [lower, upper] =
            [self.lower[k], self.upper[k]].map(|limit| shifted(limit, constant, terms));
        let touches = |[end, size]: [T; 2], limit: T| {
            size.is_finite() && (end - limit).abs() <= rounding::<T>() * (size + terms)
        };
        let slack =
            [least[0] >= lower || touches(least, lower), most[0] <= upper || touches(most, upper)];
        if slack == [true; 2] {
            self.remove(k);
        } else if touches(least, upper) {
            self.force(i, Activity::Upper);
        } else if touches(most, lower) {
            self.force(i, Activity::Lower);
        } else if count == 1 && least[0] < upper && most[0] > lower {
            self.bound(i, last, [lower, upper]);
        } else {
            let resists = [lower.is_finite(), upper.is_finite()];
            for (j, coefficient) in row.entries() {
                let Column { count, locked, .. } = self.columns[j];
                let [falling, rising] =
                    if coefficient > zero { resists } else { [resists[1], resists[0]] };
                let locked = [locked[0] || falling, locked[1] || rising];
                self.columns[j] = Column { count: count + 1, row: i as u32, coefficient, locked };
            }
        }
    }

    fn force(&mut self, row: usize, side: Activity) {
        for (j, a) in self.original.a.row(row).entries() {
            if self.alive[j] {
                self.fix(
                    j,
                    if side.sign::<T>() * a > T::zero() { self.lower[j] } else { self.upper[j] },
                );
                self.forced_by[j] = row;
            }
        }
        self.steps.push(Step::Forcing { row, side });
        self.remove(self.fixed.len() + row);
    }

    fn bound(&mut self, row: usize, (variable, coefficient): (usize, T), limits: [T; 2]) {
        let [a, b] = limits.map(|limit| limit / coefficient);
        let (lower, upper) = (&mut self.lower[variable], &mut self.upper[variable]);
        let tightened = [a.min(b) > *lower, a.max(b) < *upper];
        (*lower, *upper) = (lower.max(a.min(b)).min(*upper), upper.min(a.max(b)).max(*lower));
        self.steps.push(Step::Bound { row, variable, coefficient, tightened });
        self.remove(self.fixed.len() + row);
    }

    fn reduce_column(&mut self, j: usize, p: &Matrix<T>) {
        let (Column { count, row, coefficient, locked }, zero) = (self.columns[j], T::zero());
        let (lower, upper, cost, k) =
            (self.lower[j], self.upper[j], self.q[j], self.fixed.len() + row as usize);
        // With no cost a variable may rest at either bound, but a far one would cost digits.
        let rests_at = |bound: T, slope: T, locked: bool| {
            let reach = if slope > zero { T::infinity() } else { T::of(FAR_LIMIT) };
            slope >= zero && !locked && bound.abs() < reach
        };
        if self.alive[j] && lower == upper {
            return self.fix(j, lower);
        }
        if !self.alive[j] || p.row(j).entries().next().is_some() {
            return;
        }
        if rests_at(lower, cost, locked[0]) {
            self.fix(j, lower);
        } else if rests_at(upper, -cost, locked[1]) {
            self.fix(j, upper);
        } else if count == 1 && self.lower[k] == self.upper[k] {
            self.substitute(j, row as usize, coefficient);
        }
    }

    fn substitute(&mut self, variable: usize, row: usize, coefficient: T) {
        let (entries, k) = (self.original.a.row(row), self.fixed.len() + row);
        // Dividing by a small pivot would swamp the other costs and magnify the row's error.
        if coefficient.abs() < T::of(LEAST_PIVOT) * largest(entries.values().iter().copied()) {
            return;
        }
        let (price, total) = (self.q[variable] / coefficient, self.lower[k]);
        entries.add_to(-price, &mut self.q);
        self.constant += price * total;
        let [a, b] = [self.lower[variable], self.upper[variable]]
            .map(|bound| shifted(total, coefficient * bound, total.abs()));
        (self.lower[k], self.upper[k]) = (a.min(b), a.max(b));
        self.steps.push(Step::Singleton { row, variable, coefficient, price });
        self.remove(variable);
    }

    fn finish(self, p: &Matrix<T>) -> Presolved<T> {
        let Self {
            original,
            alive,
            mut lower,
            mut upper,
            mut q,
            constant,
            fixed,
            forced_by,
            steps,
            ..
        } = self;
        let (n, m) = original.shape();
        let (mut product, mut terms) = (vec![T::zero(); n + m], vec![T::zero(); m]);
        p.times(&fixed, &mut product[..n]);
        Sums::Measured(&mut product[n..], &mut terms).add_times(&original.a, &fixed);
        let constant = constant + dot(&fixed, &q) + T::of(0.5) * dot(&fixed, &product);
        axpy(T::one(), &product[..n], &mut q);
        for (k, &terms) in (n..).zip(&terms) {
            [lower[k], upper[k]] = [lower[k], upper[k]].map(|l| shifted(l, product[k], terms));
        }

        let kept: Vec<usize> = (0..n + m).filter(|&k| alive[k]).collect();
        let (variables, rows) = kept.split_at(kept.partition_point(|&k| k < n));
        let mut places = vec![0; n];
        variables.iter().enumerate().for_each(|(place, &j)| places[j] = place);
        let restrict = |matrix: &Matrix<T>, rows: &[usize], first: usize| {
            let row = |&k: &usize| {
                let entries = matrix.row(k - first).entries();
                entries.filter(|&(j, _)| alive[j]).map(|(j, a)| (places[j], a))
            };
            Matrix::of_rows(variables.len(), rows.iter().map(row)).in_best_storage()
        };
        let pick = |all: &[T], indices: &[usize]| indices.iter().map(|&k| all[k]).collect();
        let problem = Problem {
            hessian: Hessian::new(if variables.len() == n {
                p.clone()
            } else {
                restrict(p, variables, 0)
            }),
            q: pick(&q, variables),
            constant,
            a: restrict(&original.a, rows, n),
            lower: pick(&lower, &kept),
            upper: pick(&upper, &kept),
            slacks: 0,
        };
        Presolved { problem, kept, fixed, forced_by, steps }
    }
}
