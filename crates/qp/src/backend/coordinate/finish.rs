//! Minimises over the unsettled variables at once, with an exact back end.

use std::ops::ControlFlow;

use super::rows::{Rows, Vector};
use crate::backend::decomposition::exact::{self, Outcome};
use crate::backend::decomposition::iterate::{Extremes, Iterate};
use crate::backend::{Context, Stop};
use crate::linalg::matrix::Matrix;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;

/// The variables at a bound that are taken beside the free ones: half as many, and this many more.
const SPARE: usize = 50;
/// About as many as an interior point takes.
const ITERATIONS: f64 = 20.0;
/// Beyond this order a dense block needs gigabytes.
const MAX_DENSE: f64 = 8000.0;

/// The free variables, and those at a bound that are the likeliest to leave it.
pub(super) fn choose(point: &Iterate, extremes: &[Extremes]) -> Vec<usize> {
    let (form, multipliers) = (point.form, point.multipliers(extremes));
    let (mut set, mut at_bounds) = (Vec::new(), Vec::new());
    for i in 0..form.len() {
        let slope = point.gradient[i] + multipliers[form.group[i] as usize];
        match (point.can_rise(i), point.can_fall(i)) {
            (true, true) => set.push(i),
            (false, false) => {}
            (rises, _) => at_bounds.push((if rises { slope } else { -slope } as f32, i as u32)),
        }
    }
    let count = set.len() / 2 + SPARE;
    if count < at_bounds.len() {
        at_bounds.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
    }
    set.extend(at_bounds.iter().take(count).map(|entry| entry.1 as usize));
    set
}

/// The estimated time of [`solve`], in nanoseconds.
pub(super) fn cost<T: Scalar>(rows: &Rows<T>, set: &[usize]) -> f64 {
    let [low_rank, dense] = costs(rows, set);
    low_rank.min(dense)
}

/// By the normal equations in w, and by the block of P.
fn costs<T: Scalar>(rows: &Rows<T>, set: &[usize]) -> [f64; 2] {
    let (size, width) = (set.len() as f64, rows.factor.width as f64);
    let length = |&i: &usize| rows.factor.rows.get(i).map_or(0.0, |row| row.1.len() as f64);
    let (entries, products) =
        set.iter().map(length).fold((0.0, 0.0), |(a, b), z| (a + z, b + z * z));
    let cholesky =
        |order: f64| if order <= MAX_DENSE { order.powi(3) / 60.0 } else { f64::INFINITY };
    let forming = (0.5 * products).min(size * width * width / 25.0);
    let each = 300.0 * size + 5000.0;
    [
        ITERATIONS * (each + forming + 4.0 * entries + cholesky(width)),
        ITERATIONS * (each + 3.0 * size * size + cholesky(size)) + size * entries / 4.0,
    ]
}

pub(super) fn solve<T: Scalar>(
    rows: &Rows<T>,
    point: &Iterate,
    extremes: &[Extremes],
    mut set: Vec<usize>,
    context: &mut Context<T>,
) -> ControlFlow<Stop, Outcome> {
    set.sort_unstable_by_key(|&i| (point.form.group[i], i));
    let mut hessian = part(rows, &set);
    let ([low_rank, dense], size) = (costs(rows, &set), set.len());
    if dense < low_rank {
        let (all, mut block) = (Vec::from_iter(0..size), vec![0.0; size * size]);
        hessian.as_operator().block(&all, &all, &mut block);
        hessian = Hessian::symmetric_part(size, block);
    }
    exact::solve(point, extremes, set, hessian, context)
}

/// The Hessian of `set`, without the columns of V that it does not use.
fn part<T: Scalar>(rows: &Rows<T>, set: &[usize]) -> Hessian<f64> {
    let (mut places, mut width) = (vec![usize::MAX; rows.factor.width], 0);
    let (mut entries, mut diagonal) = (Vec::new(), vec![0.0; set.len()]);
    for (k, &i) in set.iter().enumerate().filter(|entry| *entry.1 < rows.form.variables) {
        let Vector(columns, values) = rows.vector(i);
        diagonal[k] = rows.diagonal(i);
        for (at, value) in values.iter().enumerate().filter(|entry| *entry.1 != T::zero()) {
            let column = if values.len() == places.len() { at } else { columns[at] as usize };
            if places[column] == usize::MAX {
                (places[column], width) = (width, width + 1);
            }
            entries.push((k, places[column], rows.scale(i) * value.as_f64()));
        }
    }
    Hessian::low_rank(&diagonal, Matrix::from_entries(set.len(), width, entries))
}
