//! The rows of V, borrowed from the problem, and the passes over all of them.

use super::iterate::Iterate;
use super::standard::StandardForm;
use crate::api::{Backend, Settings};
use crate::cost;
use crate::error::Error;
use crate::linalg::vector::add_product_exactly;
use crate::linalg::{axpy, for_each_share, simd};
use crate::problem::Problem;
use crate::problem::hessian::{Factor, misfit};
use crate::scalar::Scalar;
use crate::tolerance::PARALLEL_FLOPS;

/// The rows in one task of a pass.
const RUN: usize = 512;
/// A sum over rows is split into at most this many parts, whatever the number of threads.
const MAX_PARTS: f64 = 64.0;

/// P in the variables u of the standard form, in which row i is divided by its coefficient.
pub(super) struct Rows<'a, T> {
    pub form: &'a StandardForm,
    pub factor: Factor<'a, T>,
    /// Each row's squared length.
    pub squares: Vec<f64>,
    /// The [work](crate::cost) of a sweep of all rows.
    pub sweep_cost: f64,
    par: faer::Par,
}

/// One row of V: its columns, which are not read if it is full, and its values.
#[derive(Clone, Copy)]
pub(super) struct Vector<'a, T>(pub &'a [u32], pub &'a [T]);

impl<'a, T: Scalar> Rows<'a, T> {
    pub fn of(
        problem: &'a Problem<T>,
        form: &'a StandardForm,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let factor = problem.hessian.as_operator().factor();
        let reason = "P must be given as D + VVᵀ";
        let factor = factor.ok_or(Error::Unsupported { backend: Backend::Coordinate, reason })?;
        let width = factor.width;
        settings.claim_memory::<f64>(Backend::Coordinate, 3.0 * width as f64)?;
        let sweep_cost = factor.rows.iter().map(|row| Vector(row.0, row.1).cost(width)).sum();
        let par = settings.parallelism(sweep_cost);
        let mut rows = Self { form, factor, squares: Vec::new(), sweep_cost, par };
        let sized = [rows.factor.rows.len(), rows.factor.diagonal.len()] == [form.variables; 2];
        let mut squares = vec![0.0; if sized { form.variables } else { 0 }];
        rows.pass(
            &mut squares,
            #[inline(always)]
            |i| {
                let values = rows.vector(i).1;
                if rows.factor.fits(i) {
                    dense_sum(values, values, |a, b| a * b) * rows.scale(i).powi(2)
                } else {
                    f64::NAN
                }
            },
        );
        if !sized || squares.iter().any(|square| square.is_nan()) {
            return Err(misfit());
        }
        rows.squares = squares;
        Ok(rows)
    }

    #[inline(always)]
    pub fn vector(&self, i: usize) -> Vector<'a, T> {
        let (columns, values) = self.factor.rows[i];
        Vector(columns, values)
    }

    /// What row i is multiplied by.
    #[inline(always)]
    pub fn scale(&self, i: usize) -> f64 {
        self.form.inverse_coefficient(i)
    }

    #[inline(always)]
    pub fn diagonal(&self, i: usize) -> f64 {
        self.factor.diagonal[i].as_f64() * self.scale(i).powi(2)
    }

    /// Each √Pᵢᵢ.
    pub fn diagonal_roots(&self) -> Vec<f64> {
        let root =
            |i: usize| self.squares.get(i).map_or(0.0, |s| (s + self.diagonal(i)).abs().sqrt());
        (0..self.form.len()).map(root).collect()
    }

    /// Writes `value(i)` for every row, on all threads.
    pub fn pass(&self, out: &mut [f64], value: impl Fn(usize) -> f64 + Sync) {
        let runs = &mut vec![(); out.len().div_ceil(RUN)];
        let par = if self.cost_of(out.len()) < PARALLEL_FLOPS { faer::Par::Seq } else { self.par };
        for_each_share(par, runs, out, RUN, |first, (), run| {
            simd!(for (k, entry) in run.iter_mut().enumerate() {
                *entry = value(first + k);
            });
        });
    }

    /// The work of a product and an update with this many rows.
    pub fn cost_of(&self, rows: usize) -> f64 {
        self.sweep_cost * rows as f64 / self.form.variables as f64
    }

    /// Lets `add` add each of the `terms` to `sum`, which takes `work` in all. The parts do not depend on
    /// the number of threads, and so neither does the rounding.
    pub fn sum_into<I: Sync>(
        &self,
        sum: &mut [f64],
        terms: &[I],
        work: f64,
        add: impl Fn(&mut [f64], &[I]) + Sync,
    ) {
        // A part must repay its task, and the copy of the sum that it needs.
        let least = 0.1 * PARALLEL_FLOPS + 50.0 * cost::ELEMENT * sum.len() as f64;
        let count = (work / least).min(MAX_PARTS) as usize;
        if count < 2 || sum.is_empty() {
            return add(sum, terms);
        }
        let (len, parts) = (sum.len(), Vec::from_iter(terms.chunks(terms.len().div_ceil(count))));
        let mut sums = vec![0.0; len * parts.len().min(4 * self.par.degree())];
        for parts in parts.chunks(sums.len() / len) {
            for_each_share(self.par, &mut parts.to_vec(), &mut sums, len, |_, terms, sum| {
                sum.fill(0.0);
                add(sum, terms);
            });
            sums.chunks(len).take(parts.len()).for_each(|part| axpy(1.0, part, sum));
        }
    }

    /// eᵢ·z, where eᵢ is row i followed by the indicator of its equality.
    #[inline(always)]
    pub fn dot_row(&self, i: usize, z: &[f64]) -> f64 {
        let (w, y) = z.split_at(self.factor.width);
        self.scale(i) * self.vector(i).dot(w) + y.get(self.form.group[i] as usize).unwrap_or(&0.0)
    }

    /// z += factor × eᵢ.
    #[inline(always)]
    pub fn add_row(&self, i: usize, factor: f64, z: &mut [f64]) {
        let (w, y) = z.split_at_mut(self.factor.width);
        self.vector(i).add_to(w, factor * self.scale(i));
        if let Some(y) = y.get_mut(self.form.group[i] as usize) {
            *y += factor;
        }
    }

    /// eᵢ·z for each of the `variables`.
    pub fn along(&self, variables: &[usize], z: &[f64]) -> Vec<f64> {
        let mut products = vec![0.0; variables.len()];
        self.pass(
            &mut products,
            #[inline(always)]
            |k| self.dot_row(variables[k], z),
        );
        products
    }

    /// Adds each variable's eᵢ, times its factor, to z.
    pub fn add_rows(&self, terms: &[(usize, f64)], z: &mut [f64]) {
        self.sum_into(z, terms, 0.5 * self.cost_of(terms.len()), |z, terms| {
            simd!(for &(i, factor) in terms {
                self.add_row(i, factor, z);
            });
        });
    }

    /// The same, with compensated sums.
    pub fn add_rows_exactly(&self, terms: &[(usize, f64)], z: &mut [f64]) {
        let (order, width) = (z.len(), self.factor.width);
        let mut both = vec![0.0; 2 * order];
        self.sum_into(&mut both, terms, self.cost_of(terms.len()), |both, terms| {
            let (high, low) = both.split_at_mut(order);
            simd!(for &(i, factor) in terms {
                let (Vector(columns, values), scaled) = (self.vector(i), factor * self.scale(i));
                if values.len() == width {
                    for ((high, low), v) in high.iter_mut().zip(&mut *low).zip(values) {
                        add_product_exactly(scaled, v.as_f64(), high, low);
                    }
                } else {
                    for (&j, v) in columns.iter().zip(values) {
                        let j = j as usize;
                        add_product_exactly(scaled, v.as_f64(), &mut high[j], &mut low[j]);
                    }
                }
                let y = width + self.form.group[i] as usize;
                if y < order {
                    add_product_exactly(factor, 1.0, &mut high[y], &mut low[y]);
                }
            });
        });
        both.chunks(order.max(1)).for_each(|part| axpy(1.0, part, z));
    }

    /// Vᵀu, and the magnitudes of its terms.
    pub fn lift(&self, u: &[f64]) -> [Vec<f64>; 2] {
        let width = self.factor.width;
        let support = Vec::from_iter((0..self.form.variables).filter(|&i| u[i] != 0.0));
        let mut both = vec![0.0; 2 * width];
        self.sum_into(&mut both, &support, self.cost_of(support.len()), |both, support| {
            let (sums, terms) = both.split_at_mut(width);
            simd!(for &i in support {
                self.factor.add_with_magnitudes(i, self.scale(i) * u[i], [sums, terms]);
            });
        });
        let terms = both.split_off(width);
        [both, terms]
    }

    /// Gives the point the gradient and the objective that follow from w = Vᵀu.
    pub fn write_gradient(&self, w: &[f64], point: &mut Iterate) {
        let (u, linear) = (&point.u, &self.form.linear);
        self.pass(
            &mut point.gradient[..self.form.variables],
            #[inline(always)]
            |i| self.scale(i) * self.vector(i).dot(w) + self.diagonal(i) * u[i] + linear[i],
        );
        point.accept_gradient();
    }

    /// Computes w, the gradient and its rounding errors from u alone.
    pub fn audit(&self, w: &mut [f64], point: &mut Iterate) {
        let mut size = 0.0;
        w.fill(0.0);
        simd!(for i in 0..self.form.variables {
            if point.u[i] != 0.0 {
                self.vector(i).add_to(w, self.scale(i) * point.u[i]);
                size += point.roots[i] * point.u[i].abs();
            }
        });
        self.write_gradient(w, point);
        let errors = point.errors.iter_mut().zip(&point.roots);
        errors.for_each(|(error, root)| *error = 0.5 * f64::EPSILON * root * size);
    }
}

impl<T: Scalar> Vector<'_, T> {
    /// The [work](crate::cost) of visiting it in a sweep: a fetch out of order, and two products.
    #[inline(always)]
    pub fn cost(self, width: usize) -> f64 {
        let entry = if self.1.len() == width { cost::DENSE_ENTRY } else { cost::SPARSE_ENTRY };
        cost::CALL + 2.0 * entry * self.1.len() as f64
    }

    #[inline(always)]
    pub fn dot(self, w: &[f64]) -> f64 {
        self.sum_with(w, |v, w| v * w)
    }

    #[inline(always)]
    fn sum_with(self, w: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
        let Self(columns, values) = self;
        if values.len() == w.len() {
            return dense_sum(values, w, term);
        }
        let ((columns, last_columns), (values, last_values)) =
            (columns.as_chunks::<4>(), values.as_chunks::<4>());
        let mut sums = [0.0; 4];
        for (columns, values) in columns.iter().zip(values) {
            for k in 0..4 {
                sums[k] += term(values[k].as_f64(), w[columns[k] as usize]);
            }
        }
        for (&column, value) in last_columns.iter().zip(last_values) {
            sums[0] += term(value.as_f64(), w[column as usize]);
        }
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }

    /// Σ |vⱼwⱼ|.
    #[inline(always)]
    pub fn dot_of_magnitudes(self, w: &[f64]) -> f64 {
        self.sum_with(w, |v, w| (v * w).abs())
    }

    /// Visits each column and value.
    #[inline(always)]
    pub fn visit(self, width: usize, mut visit: impl FnMut(usize, f64)) {
        match self.1.len() == width {
            true => self.1.iter().enumerate().for_each(|(j, v)| visit(j, v.as_f64())),
            false => self.0.iter().zip(self.1).for_each(|(&j, v)| visit(j as usize, v.as_f64())),
        }
    }

    /// w += factor × this row.
    #[inline(always)]
    pub fn add_to(self, w: &mut [f64], factor: f64) {
        let Self(columns, values) = self;
        if values.len() == w.len() {
            for (w, value) in w.iter_mut().zip(values) {
                *w += factor * value.as_f64();
            }
        } else {
            for (&column, value) in columns.iter().zip(values) {
                w[column as usize] += factor * value.as_f64();
            }
        }
    }
}

/// In double precision whatever the operands', and in parts that do not wait for each other.
#[inline(always)]
fn dense_sum<A: Scalar, B: Scalar>(a: &[A], b: &[B], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a, last_a), (b, last_b)) = (a.as_chunks::<4>(), b[..a.len()].as_chunks::<4>());
    let (mut even, mut odd) = ([0.0; 4], [0.0; 4]);
    for (a, b) in a.iter().zip(b) {
        (even, odd) = (odd, std::array::from_fn(|k| even[k] + term(a[k].as_f64(), b[k].as_f64())));
    }
    let mut sum = 0.0;
    for (a, b) in last_a.iter().zip(last_b) {
        sum += term(a.as_f64(), b.as_f64());
    }
    let sums: [f64; 4] = std::array::from_fn(|k| even[k] + odd[k]);
    sum + ((sums[0] + sums[2]) + (sums[1] + sums[3]))
}
