//! A dense factorisation in the variables, by the range-space method.
//!
//! A row whose Δ is not small is eliminated first, which adds aaᵀ/Δ to P + Θ and gives H. A row whose Δ
//! is tiny, such as an equality, would leave no digits of P that way. Those rows B form a *border* instead:
//!
//! ```text
//! LLᵀ = H,    Y = L⁻¹Bᵀ,    (Δ + YᵀY) dy = YᵀL⁻¹r − s,    Lᵀdx = L⁻¹r − Y dy.
//! ```
//!
//! Where H or YᵀY is singular but for the weights, rounding can make a pivot negative. It then keeps its
//! sign, in LSLᵀ, since that is still the exact factor of a nearby matrix.
//!
//! On a working set, the variables that are held and the rows that are released drop out. While the same
//! variables stay free, L stays as it is, and so do the columns of Y whose rows stay in the border.

use faer::Accum;

use super::{Factorisation, PIVOT_ULPS, ROWS_PER_SOLVE, Weights};
use crate::api::{Backend, Settings};
use crate::cost;
use crate::error::Error;
use crate::linalg::dense::{
    cholesky, outer_product, signed_cholesky, solve_lower, stride_for, view, view_mut,
};
use crate::linalg::matrix::{Matrix, Row};
use crate::linalg::triangle::{backward, forward};
use crate::linalg::{Budget, Sums, axpy, simd, vector};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::by_precision;

/// Rows are scaled and multiplied in batches of this many, which bounds the scratch.
const BATCH: usize = 256;
/// A row is added entry by entry if that fills under one in this many of its places.
const SCATTER: usize = 3;

fn is_scattered(entries: usize, n: usize) -> bool {
    SCATTER * entries <= n
}

/// Eliminating a row whose Δ is this share of its scale would leave P half of its digits.
fn swamping<T: Scalar>() -> T {
    by_precision(1e-7, 1e-2)
}

pub(super) struct Dense<T> {
    /// A low-rank P multiplied out, and whether that is up to date.
    formed: Option<(Matrix<T>, bool)>,
    free: Vec<usize>,
    l: Vec<T>,
    /// Θ, if L is the factor of P + Θ alone, and otherwise empty.
    theta: Vec<T>,
    /// The rows of the border in the order of Y's columns, and the most that it can take.
    border: Vec<usize>,
    border_room: usize,
    y: Vec<T>,
    /// The Cholesky factor of Δ + YᵀY.
    gram: Vec<T>,
    /// The rows that are eliminated, and each row's 1/Δ, which is zero in the border.
    eliminated: Vec<usize>,
    inverse: Vec<T>,
    /// Whether Cholesky's method has broken down, so that pivots are signed from then on.
    is_signed: bool,
    /// The negative pivots of L, and of the border.
    negative: [Vec<usize>; 2],
    batch: Vec<T>,
    /// Zeros, an entry for each variable and border row, and one for each row.
    spread: Vec<T>,
    work: Vec<T>,
    scaled: Vec<T>,
}

impl<T: Scalar> Dense<T> {
    pub fn flops(problem: &Problem<T>) -> f64 {
        let (n, m) = problem.shape();
        let of_row = |i: usize| match problem.a.row(i) {
            Row::Sparse(columns, _) if is_scattered(columns.len(), n) => {
                (SCATTER * columns.len()).pow(2)
            }
            _ => n * n,
        };
        let inequalities = (0..m).filter(|&i| !problem.is_equality(n + i));
        let count = inequalities.clone().count();
        // In the last third of a solve the active inequalities are in the border too: about half of them.
        let [early, late] =
            [0, (count / 2).min(n)].map(|active| cost::cholesky((n + m - count + active) as f64));
        (2.0 * early + late) / 3.0 + inequalities.map(|i| of_row(i) as f64).sum::<f64>()
    }

    pub fn new(problem: &Problem<T>, settings: &Settings) -> Result<Self, Error> {
        let ((n, m), is_low_rank) = (problem.shape(), problem.hessian.factor().is_some());
        // At most n rows are independent, and twice that leaves room for degenerate ones.
        let room = m.min(2 * n);
        let [order, rows] = [n, room].map(|count| count as f64);
        let copies = if is_low_rank { 2.0 } else { 1.0 };
        settings.claim_memory::<T>(
            Backend::InteriorPoint,
            copies * order * order + (order + rows) * rows,
        )?;
        let zeros = |len: usize| vec![T::zero(); len];
        Ok(Self {
            formed: is_low_rank.then(|| (Matrix::dense(n, n, zeros(n * n)), false)),
            free: Vec::with_capacity(n),
            l: zeros(stride_for(n) * n),
            theta: Vec::with_capacity(n),
            border: Vec::with_capacity(room),
            border_room: room,
            y: zeros(stride_for(n) * room),
            gram: zeros(stride_for(room) * room),
            eliminated: Vec::with_capacity(m),
            inverse: zeros(m),
            is_signed: false,
            negative: [n, room].map(Vec::with_capacity),
            batch: zeros(stride_for(n) * m.min(BATCH)),
            spread: zeros(n),
            work: zeros(n + room),
            scaled: zeros(m),
        })
    }

    /// Sorts the rows into those that are eliminated, released or in the border.
    fn sort_rows(&mut self, n: usize, weights: &Weights<T>) {
        let mut room = self.border_room;
        self.eliminated.clear();
        for (i, inverse) in self.inverse.iter_mut().enumerate() {
            let delta = weights.diagonal[n + i];
            if delta < swamping::<T>() * weights.scale[n + i] && room > 0 {
                (*inverse, room) = (T::zero(), room - 1);
            } else {
                *inverse = delta.recip().max(T::min_positive_value());
                self.eliminated.extend((!weights.pins(n + i)).then_some(i));
            }
        }
    }

    /// Writes the lower triangle of P + Θ on the free variables.
    fn write_hessian(&mut self, problem: &Problem<T>, theta: &[T]) {
        let Some(p) = matrix_of(problem, &self.formed) else { return };
        let (f, stride) = (self.free.len(), stride_for(self.free.len()));
        for (c, &j) in self.free.iter().enumerate() {
            let column = &mut self.l[c * stride..][..f];
            match p.row(j) {
                Row::Dense(row) if f == theta.len() => column[c..].copy_from_slice(&row[c..]),
                row if f == theta.len() => row.write_to(column),
                _ => p.gather(j, &self.free[c..], &mut self.spread, &mut column[c..]),
            }
            column[c] += theta[j];
        }
    }

    /// Adds aaᵀ/Δ for each eliminated row. All variables must be free.
    fn add_eliminated_rows(&mut self, problem: &Problem<T>, budget: &mut Budget) -> bool {
        let (n, stride) = (self.free.len(), stride_for(self.free.len()));
        let mut filled = 0;
        for (place, &i) in self.eliminated.iter().enumerate() {
            match problem.a.row(i) {
                Row::Sparse(columns, values) if is_scattered(columns.len(), n) => {
                    add_outer_product(self.inverse[i], columns, values, &mut self.l, stride);
                }
                row => {
                    let (slot, root) =
                        (&mut self.batch[filled * stride..][..n], self.inverse[i].sqrt());
                    slot.fill(T::zero());
                    simd!(row.update(slot, |a, _| a * root));
                    filled += 1;
                }
            }
            if filled == BATCH || (filled > 0 && place + 1 == self.eliminated.len()) {
                let (flops, batch) =
                    ((n * n * filled) as f64, view(&self.batch, n, filled, stride));
                outer_product(
                    view_mut(&mut self.l, n, n, stride),
                    Accum::Add,
                    batch,
                    budget.par_for(flops),
                );
                budget.charge(flops);
                if !budget.allows(flops) {
                    return false;
                }
                filled = 0;
            }
        }
        true
    }

    /// Brings L and Y up to date.
    fn factor_variables(
        &mut self,
        problem: &Problem<T>,
        weights: &Weights<T>,
        budget: &mut Budget,
    ) -> bool {
        let (theta, is_plain) =
            (&weights.diagonal[..self.spread.len()], self.eliminated.is_empty());
        if !(is_plain && self.theta == theta) {
            self.theta.clear();
            self.border.clear();
            self.free.clear();
            self.free.extend((0..theta.len()).filter(|&j| !(is_plain && weights.pins(j))));
            self.write_hessian(problem, theta);
            let (f, is_signed) = (self.free.len(), self.is_signed);
            if !(self.add_eliminated_rows(problem, budget)
                && factor(&mut self.l, f, &mut self.negative[0], is_signed, budget))
            {
                return false;
            }
            self.theta.extend_from_slice(if is_plain { theta } else { &[] });
        }

        // `scaled` marks the rows whose columns are kept.
        let (f, stride, mut kept) = (self.free.len(), stride_for(self.free.len()), 0);
        self.scaled.fill(T::zero());
        for place in 0..self.border.len() {
            let i = self.border[place];
            if self.inverse[i] == T::zero() {
                self.y.copy_within(place * stride..place * stride + f, kept * stride);
                (self.border[kept], self.scaled[i], kept) = (i, T::one(), kept + 1);
            }
        }
        self.border.truncate(kept);
        let is_new = |&i: &usize| self.inverse[i] == T::zero() && self.scaled[i] == T::zero();
        self.border.extend((0..self.inverse.len()).filter(is_new));
        let (new, count) = (&mut self.y[kept * stride..], self.border.len() - kept);
        for (c, &i) in self.border[kept..].iter().enumerate() {
            problem.a.gather(i, &self.free, &mut self.spread, &mut new[c * stride..][..f]);
        }
        let flops = (f * f * count) as f64;
        budget.charge(flops);
        if count < vector::LANES {
            simd!(for c in 0..count {
                forward(&self.l, stride, &mut new[c * stride..][..f]);
            });
        } else {
            solve_lower(
                view(&self.l, f, f, stride),
                view_mut(new, f, count, stride),
                budget.par_for(flops),
            );
        }
        budget.allows(flops)
    }

    fn factor_border(&mut self, delta: &[T], budget: &mut Budget) -> bool {
        let (f, w) = (self.free.len(), self.border.len());
        let (flops, stride) = ((f * w * w) as f64, stride_for(w));
        if w > 0 {
            let y = view(&self.y, f, w, stride_for(f)).transpose();
            outer_product(
                view_mut(&mut self.gram, w, w, stride),
                Accum::Replace,
                y,
                budget.par_for(flops),
            );
            budget.charge(flops);
        }
        for (diagonal, &i) in self.gram.iter_mut().step_by(stride + 1).zip(&self.border) {
            *diagonal += delta[i] + T::of(PIVOT_ULPS) * T::epsilon() * *diagonal;
        }
        for &k in &self.negative[0] {
            let row = &mut self.work[..w];
            (0..w).for_each(|c| row[c] = self.y[c * stride_for(f) + k]);
            (0..w).for_each(|c| {
                axpy(T::of(-2.0) * row[c], &row[c..], &mut self.gram[c * stride + c..])
            });
        }
        factor(&mut self.gram, w, &mut self.negative[1], self.is_signed, budget)
    }

    /// Moves each held variable by its own equation, and takes the effect of that from the right side.
    fn move_held_variables(&mut self, problem: &Problem<T>, x: &mut [T], y: &mut [T]) {
        let back = &mut self.work[..x.len()];
        (0..x.len()).for_each(|j| back[j] = -x[j] / self.theta[j]);
        self.free.iter().for_each(|&j| back[j] = T::zero());
        if let Some(p) = matrix_of(problem, &self.formed)
            && back.iter().any(|&move_| move_ != T::zero())
        {
            p.add_transposed_times(back, x);
            Sums::Plain(y).add_times(&problem.a, back);
        }
    }
}

fn matrix_of<'a, T: Scalar>(
    problem: &'a Problem<T>,
    formed: &'a Option<(Matrix<T>, bool)>,
) -> Option<&'a Matrix<T>> {
    formed.as_ref().map(|(p, _)| p).or(problem.hessian.as_matrix())
}

fn factor<T: Scalar>(
    panel: &mut [T],
    order: usize,
    negative: &mut Vec<usize>,
    is_signed: bool,
    budget: &mut Budget,
) -> bool {
    let work = cost::cholesky(order as f64);
    budget.charge(work);
    negative.clear();
    let factored = match is_signed {
        true => signed_cholesky(panel, [order, stride_for(order)], negative, budget.part(work)),
        false => cholesky(panel, order, stride_for(order), budget.part(work)),
    };
    factored.is_ok()
}

/// Adds weight·aaᵀ for a sparse a to the lower triangle of `sum`, and overwrites entries above it.
fn add_outer_product<T: Scalar>(
    weight: T,
    columns: &[u32],
    values: &[T],
    sum: &mut [T],
    stride: usize,
) {
    // Four columns at a time share each load of an index, and the branch is predictable.
    let span = |k: usize| columns[k] as usize * stride..(columns[k] as usize + 1) * stride;
    let whole = columns.len() / 4 * 4;
    for k in (0..whole).step_by(4) {
        let Ok(lines) = sum.get_disjoint_mut([k, k + 1, k + 2, k + 3].map(span)) else { return };
        let [a, b, c, d] = lines.map(|line| &mut line[..stride]);
        let w: [T; 4] = std::array::from_fn(|c| weight * values[k + c]);
        for (&i, &value) in columns[k..].iter().zip(&values[k..]) {
            let i = i as usize;
            (a[i], b[i], c[i], d[i]) = (
                a[i] + w[0] * value,
                b[i] + w[1] * value,
                c[i] + w[2] * value,
                d[i] + w[3] * value,
            );
        }
    }
    for k in whole..columns.len() {
        Row::Sparse(&columns[k..], &values[k..])
            .update(&mut sum[span(k)], |b, sum| sum + weight * values[k] * b);
    }
}

impl<T: Scalar> Factorisation<T> for Dense<T> {
    fn factor(&mut self, problem: &Problem<T>, weights: &Weights<T>, mut budget: Budget) -> bool {
        if let Some((p, is_current @ false)) = &mut self.formed {
            problem.hessian.write_dense(p.values_mut(), budget.par);
            *is_current = true;
        }
        let n = problem.num_variables();
        self.sort_rows(n, weights);
        loop {
            let factored = self.factor_variables(problem, weights, &mut budget)
                && self.factor_border(&weights.diagonal[n..], &mut budget);
            if factored || budget.has_stopped() || std::mem::replace(&mut self.is_signed, true) {
                return factored;
            }
        }
    }

    fn solve(
        &mut self,
        problem: &Problem<T>,
        vector: &mut [T],
        _: Option<&[T]>,
        _: Budget,
    ) -> bool {
        let ((n, m), f, b) = (problem.shape(), self.free.len(), self.border.len());
        let (x, rest) = vector.split_at_mut(n);
        let (y, w) = rest.split_at_mut(m);
        if f < n {
            self.move_held_variables(problem, x, y);
        }
        (0..m).for_each(|i| self.scaled[i] = self.inverse[i] * y[i]);
        problem.a.add_transposed_times(&self.scaled, x);
        problem.hessian.factor().inspect(|v| Sums::Plain(x).add_times(v, w));

        let (r, s) = self.work[..f + b].split_at_mut(f);
        r.iter_mut().zip(&self.free).for_each(|(r, &j)| *r = x[j]);
        let (stride, gram_stride) = (stride_for(f), stride_for(b));
        let flip =
            |which: usize, v: &mut [T]| self.negative[which].iter().for_each(|&k| v[k] = -v[k]);
        simd! {
            // This computes −dy in s.
            forward(&self.l, stride, r);
            flip(0, r);
            vector::panel_dots(&self.y, stride, r, s);
            flip(0, r);
            s.iter_mut().zip(&self.border).for_each(|(s, &i)| *s = y[i] - *s);
            forward(&self.gram, gram_stride, s);
            flip(1, s);
            backward(&self.gram, gram_stride, s);
            vector::panel_combine(&self.y, stride, s, r);
            flip(0, r);
            backward(&self.l, stride, r);
        }
        if f < n {
            x.iter_mut().zip(&self.theta).for_each(|(x, &theta)| *x /= theta);
        }
        r.iter().zip(&self.free).for_each(|(&dx, &j)| x[j] = dx);

        (0..m).for_each(|i| y[i] = -self.scaled[i]);
        if !self.eliminated.is_empty() {
            problem.a.times(x, &mut self.scaled);
            self.eliminated.iter().for_each(|&i| y[i] += self.inverse[i] * self.scaled[i]);
        }
        s.iter().zip(&self.border).for_each(|(&s, &i)| y[i] = -s);
        w.iter_mut().for_each(|w| *w = -*w);
        problem.hessian.lift(x, &mut Sums::Plain(w));
        true
    }

    fn reload(&mut self, problem: &Problem<T>) -> bool {
        self.theta.clear();
        self.is_signed = false;
        self.formed.iter_mut().for_each(|(_, is_current)| *is_current = false);
        self.formed.is_some() == problem.hessian.factor().is_some()
    }

    fn cost_in_solves(&self) -> f64 {
        self.spread.len() as f64 / ROWS_PER_SOLVE
    }

    fn adopt_factor_of_p(&mut self, l: &[T]) {
        let (n, stride) = (self.spread.len(), stride_for(self.spread.len()));
        if self.theta.is_empty() {
            (0..n).for_each(|j| self.l[j * stride..][j..n].copy_from_slice(&l[j * stride..][j..n]));
            self.theta.resize(n, T::zero());
            self.free.clear();
            self.free.extend(0..n);
            self.negative[0].clear();
            self.border.clear();
        }
    }
}
