//! Newton's equations, (diag(I, 0) + Σ σᵢeᵢeᵢᵀ)Δz = −∇φ, by Cholesky's factorisation or by conjugate
//! gradients. The first does not depend on the scale of a column of V, and the second scales down those that
//! are large. A full diagonal preconditioner would also spread the many eigenvalues that are exactly one.

use std::ops::ControlFlow::{self, Break, Continue};

use faer::linalg::matmul::triangular::{self, BlockStructure};

use crate::api::{Backend, KktForm};
use crate::backend::first_order::Estimates;
use crate::backend::first_order::rows::Rows;
use crate::backend::monitor::Monitor;
use crate::backend::{Context, Stop};
use crate::cost;
use crate::error::Error;
use crate::linalg::dense::{cholesky, stride_for, view, view_mut};
use crate::linalg::triangle::{backward, forward};
use crate::linalg::{Budget, axpy, dot, simd};
use crate::scalar::Scalar;
use crate::tolerance::{feasibility, rounding};

/// The matrix is summed again once subtraction has left a diagonal entry this share of its peak.
const CANCELLED: f64 = 1e-2;
/// The dense rows that go into one matrix product.
const PANEL: usize = 128;
/// The matrix, its factor, and the sums of the threads.
const COPIES: f64 = 4.0;
/// Conjugate gradients reduce the residual by the first factor while the free set changes, and by the
/// second once it has settled.
const FORCING: [f64; 2] = [0.1, 1e-3];
/// They restart from Newton's next point after this many iterations.
const MAX_ITERATIONS: usize = 1000;

/// A variable and its σ.
type Term = (usize, f64);

pub(super) struct System {
    /// The last free set.
    free: Vec<Term>,
    dense: Option<Dense>,
    /// The squared length of a row of V, without its largest columns.
    bulk: f64,
}

/// Lower triangles, by columns.
struct Dense {
    order: usize,
    stride: usize,
    sum: Vec<f64>,
    /// The largest value of each diagonal entry since `sum` was last begun.
    peaks: Vec<f64>,
    /// Empty unless it is current.
    factor: Vec<f64>,
}

impl System {
    pub fn new<T: Scalar>(
        rows: &Rows<T>,
        estimates: &Estimates,
        context: &mut Context<T>,
    ) -> Result<Self, Error> {
        let order = rows.factor.width + rows.form.divisors.len();
        let (stride, [direct, iterative]) = (stride_for(order), estimates.newton());
        let claim =
            |entries: f64| context.settings.claim_memory::<f64>(Backend::ActiveSet, entries);
        claim(12.0 * order as f64)?;
        let is_dense = direct <= iterative && claim(COPIES * (order as f64).powi(2)).is_ok();
        let form = if is_dense { KktForm::Schur } else { KktForm::Iterative };
        context.monitor.describe(|attempt| attempt.form = Some(form));
        let dense = is_dense.then(|| {
            let (sum, peaks) = (vec![0.0; order * stride], vec![0.0; order]);
            Dense { order, stride, sum, peaks, factor: Vec::new() }
        });
        Ok(Self { free: Vec::new(), dense, bulk: estimates.bulk() })
    }

    /// The least ρ to start with.
    pub fn first_rho(&self) -> f64 {
        if self.dense.is_some() { 0.0 } else { self.bulk }
    }

    /// The factor on ρ at each move of the centre. With a factorisation, the count of steps is nearly the same
    /// from 0.1 to 0.4. A small ρ slows conjugate gradients in every step.
    pub fn narrowing(&self) -> f64 {
        if self.dense.is_some() { 0.25 } else { 0.5 }
    }

    /// The relative change in u under which a step is not worth its cost. With a factor it costs little.
    pub fn accuracy(&self) -> f64 {
        if self.dense.is_some() { rounding() } else { feasibility() }
    }

    /// Newton's step for these `free` variables, which ascend.
    pub fn solve<T: Scalar>(
        &mut self,
        rows: &Rows<T>,
        free: Vec<Term>,
        gradient: &[f64],
        monitor: &mut Monitor,
    ) -> ControlFlow<Stop, Vec<f64>> {
        monitor.poll()?;
        monitor.expect(0.0)?;
        let changes = difference(&free, &self.free);
        self.free = free;
        let mut step = Vec::from_iter(gradient.iter().map(|g| -g));
        let Some(dense) = &mut self.dense else {
            let forcing = FORCING[usize::from(changes.is_empty())];
            return conjugate_gradients(rows, &self.free, step, [forcing, self.bulk], monitor);
        };
        if !changes.is_empty() || dense.factor.is_empty() {
            dense.update(rows, &self.free, &changes, monitor);
            dense.factor(rows.factor.width, monitor)?;
        }
        simd! {
            forward(&dense.factor, dense.stride, &mut step);
            backward(&dense.factor, dense.stride, &mut step);
        }
        Continue(step)
    }
}

/// The terms that turn the sum over `old` into that over `new`.
fn difference(new: &[Term], old: &[Term]) -> Vec<Term> {
    let (mut changes, mut old) = (Vec::new(), old.iter().copied().peekable());
    for &(i, sigma) in new {
        while let Some((gone, sigma)) = old.next_if(|term| term.0 < i) {
            changes.push((gone, -sigma));
        }
        let change = sigma - old.next_if(|term| term.0 == i).map_or(0.0, |term| term.1);
        if change != 0.0 {
            changes.push((i, change));
        }
    }
    changes.extend(old.map(|(gone, sigma)| (gone, -sigma)));
    changes
}

/// The diagonal entry `j` of the whole matrix, given that of the sum. Where no variable of a group is free,
/// φ is linear in its y, and the line search finds the step's length.
fn whole_diagonal(sum: f64, j: usize, width: usize) -> f64 {
    if j < width || sum <= 0.0 { 1.0 + sum } else { sum }
}

impl Dense {
    fn update<T: Scalar>(
        &mut self,
        rows: &Rows<T>,
        free: &[Term],
        changes: &[Term],
        monitor: &mut Monitor,
    ) {
        let stride = self.stride;
        if changes.len() < free.len() {
            self.add(rows, changes, monitor);
            if self.peaks.iter().enumerate().all(|(j, peak)| {
                let identity = f64::from(j < rows.factor.width);
                identity + self.sum[j * stride + j] >= CANCELLED * peak
            }) {
                return;
            }
        }
        self.sum.fill(0.0);
        self.peaks.fill(0.0);
        self.add(rows, free, monitor);
    }

    /// Adds σᵢeᵢeᵢᵀ for each term: entry by entry if the row is sparse enough, and otherwise by panels.
    fn add<T: Scalar>(&mut self, rows: &Rows<T>, terms: &[Term], monitor: &mut Monitor) {
        let (order, stride, width) = (self.order, self.stride, rows.factor.width);
        let costs =
            |i: usize| outer_product_costs((rows.vector(i).1.len() as f64).powi(2), order as f64);
        let work: f64 = terms.iter().map(|term| costs(term.0)).map(|[a, b]| a.min(b)).sum();
        monitor.work += work;
        rows.sum_into(&mut self.sum, terms, work, |sum, terms| {
            let (mut plain, mut weighted, mut entries) = (Vec::new(), Vec::new(), Vec::new());
            for terms in terms.chunks(PANEL) {
                plain.clear();
                weighted.clear();
                simd!(for &(i, sigma) in terms {
                    let (row, group) = (rows.vector(i), width + rows.form.group[i] as usize);
                    let [by_entries, by_panel] = costs(i);
                    if by_entries < by_panel && row.1.len() < width {
                        entries.clear();
                        let values = row.1.iter().map(|v| rows.scale(i) * v.as_f64());
                        entries.extend(row.0.iter().map(|&column| column as usize).zip(values));
                        entries.extend((group < order).then_some((group, 1.0)));
                        for (first, &(column, value)) in entries.iter().enumerate() {
                            let column = &mut sum[column * stride..][..order];
                            entries[first..]
                                .iter()
                                .for_each(|&(j, v)| column[j] += sigma * value * v);
                        }
                    } else {
                        let start = plain.len();
                        plain.resize(start + order, 0.0);
                        rows.add_row(i, 1.0, &mut plain[start..]);
                        weighted.extend(plain[start..].iter().map(|v| sigma * v));
                    }
                });
                let count = plain.len() / order.max(1);
                let [left, right] =
                    [&weighted, &plain].map(|panel| view(panel, order, count, order));
                let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
                if count > 0 {
                    let sum = view_mut(sum, order, order, stride);
                    triangular::matmul(
                        sum,
                        lower,
                        faer::Accum::Add,
                        left,
                        full,
                        right.transpose(),
                        full,
                        1.0,
                        faer::Par::Seq,
                    );
                }
            }
        });
        self.peaks
            .iter_mut()
            .enumerate()
            .for_each(|(j, peak)| *peak = peak.max(self.sum[j * stride + j]));
    }

    /// Each diagonal entry is raised by the rounding of the sums and of the factorisation, which can
    /// exceed the identity's part where columns are large and nearly dependent.
    fn factor(&mut self, width: usize, monitor: &mut Monitor) -> ControlFlow<Stop> {
        let (order, stride) = (self.order, self.stride);
        self.factor.clone_from(&self.sum);
        let share = rounding::<f64>() * (order as f64).sqrt();
        for j in 0..order {
            let entry = &mut self.factor[j * stride + j];
            *entry = whole_diagonal(*entry, j, width) + share * self.peaks[j];
        }
        monitor.work += cost::cholesky(order as f64);
        let factored =
            cholesky(&mut self.factor, order, stride, Budget::new(faer::Par::Seq, monitor));
        monitor.poll()?;
        factored.map_or(Break(Stop::Finished), Continue)
    }
}

/// The work of adding one row's outer product entry by entry, and as a part of a panel.
pub(in crate::backend::first_order) fn outer_product_costs(
    squared_length: f64,
    order: f64,
) -> [f64; 2] {
    [0.5 * cost::SPARSE_ENTRY * squared_length, order * (order + cost::ELEMENT)]
}

fn conjugate_gradients<T: Scalar>(
    rows: &Rows<T>,
    free: &[Term],
    mut residual: Vec<f64>,
    [forcing, bulk]: [f64; 2],
    monitor: &mut Monitor,
) -> ControlFlow<Stop, Vec<f64>> {
    let (order, width) = (residual.len(), rows.factor.width);
    let work = rows.cost_of(free.len());
    let mut diagonal = vec![0.0; order];
    rows.sum_into(&mut diagonal, free, work, |sum, free| {
        for &(i, sigma) in free {
            rows.vector(i).visit(width, |j, v| sum[j] += sigma * (rows.scale(i) * v).powi(2));
            sum.get_mut(width + rows.form.group[i] as usize).into_iter().for_each(|y| *y += sigma);
        }
    });
    // The eigenvalues that are not one lie near this.
    let typical = (bulk * free.iter().map(|term| term.1).sum::<f64>() / free.len() as f64).max(1.0);
    // What the matrix has beside the sum.
    let own = Vec::from_iter((0..order).map(|j| f64::from(j < width || diagonal[j] <= 0.0)));
    let inverse =
        Vec::from_iter((0..order).map(|j| whole_diagonal(diagonal[j] / typical, j, width).recip()));
    let scaled =
        |vector: &[f64], by: &[f64]| Vec::from_iter(vector.iter().zip(by).map(|(a, b)| a * b));

    let (mut step, mut direction) = (vec![0.0; order], scaled(&residual, &inverse));
    let mut square = dot(&residual, &direction);
    let enough = forcing * forcing * square;
    for _ in 0..MAX_ITERATIONS {
        if !(square > enough) {
            break;
        }
        monitor.work += work + 3.0 * cost::ELEMENT * order as f64;
        monitor.poll()?;
        let mut image = scaled(&direction, &own);
        rows.sum_into(&mut image, free, work, |sum, free| {
            simd!(for &(i, sigma) in free {
                rows.add_row(i, sigma * rows.dot_row(i, &direction), sum);
            });
        });
        let length = square / dot(&direction, &image);
        axpy(length, &direction, &mut step);
        axpy(-length, &image, &mut residual);
        let mut next = scaled(&residual, &inverse);
        let last = std::mem::replace(&mut square, dot(&residual, &next));
        axpy(square / last, &direction, &mut next);
        direction = next;
    }
    Continue(step)
}
