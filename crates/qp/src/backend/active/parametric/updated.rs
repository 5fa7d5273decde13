//! The subproblem's equations, factored so that any one change to the working set costs O(|F|²).
//!
//! They involve only the free variables F and the active rows W:
//!
//! ```text
//! H dx + Aᵀdy = r,    A dx = s,    with H = P + diag(ε) on F, and A on W × F.
//! ```
//!
//! As in Goldfarb and Idnani (1983), a square J and an upper triangular R satisfy
//!
//! ```text
//! JᵀHJ = I,    JᵀAᵀ = [R; 0],
//! ```
//!
//! so the first |W| columns of J move the active rows and the others span their null space. Here J has a row
//! and a column for each free variable only: fixing a variable shrinks it. Freeing a variable extends
//! J by a Gram–Schmidt step, and every other change is an orthogonal transformation of its columns.

use std::ops::ControlFlow;

use crate::backend::{Context, Stop};
use crate::linalg::dense::{cholesky, invert_transposed, stride_for, view, view_mut};
use crate::linalg::triangle::{backward, forward, remove_column};
use crate::linalg::vector::{self, Rotation};
use crate::linalg::{Budget, make_room, simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::by_precision;

/// A constraint is dependent on the working set if no more than this share of its normal, measured
/// by J, lies in the null space. The transformations leave some hundreds of ε there.
fn dependence<T: Scalar>() -> T {
    by_precision(1e-11, 2e-5)
}

/// A pass of Gram–Schmidt leaves the errors of J in the new column, times what it removed over what
/// remains. Passes go on until the square of that ratio is under this, so errors cannot compound.
const SETTLED: f64 = 1e-4;
const MAX_PASSES: usize = 5;

/// A product with an explicit P is too inaccurate to improve a column unless the first pass has left less
/// than this share of its squared length.
fn cancelled<T: Scalar>() -> T {
    by_precision(1e-10, 1e-5)
}

/// The strides of J and R, with room for `capacity` free variables.
fn strides(capacity: usize, rows: usize) -> [usize; 2] {
    [stride_for(capacity), stride_for(rows.min(stride_for(capacity)))]
}

#[derive(Default)]
pub(super) struct Updated<T> {
    free: Vec<usize>,
    rows: Vec<usize>,
    /// J by columns and R by rows, with their strides.
    j: Vec<T>,
    r: Vec<T>,
    j_stride: usize,
    r_stride: usize,
    /// Jᵀa for the last normal a that was projected.
    projection: Vec<T>,
    work: Vec<T>,
    /// A row of R that is being rotated in or out.
    extra: Vec<T>,
    /// A zero for each variable.
    spread: Vec<T>,
    lifted: Vec<T>,
    /// Room for the Cholesky factor of H.
    triangle: Vec<T>,
    /// The changes since it was built, each of which adds a little rounding error.
    age: usize,
}

impl<T: Scalar> Updated<T> {
    /// Empties the factor, and makes room for `capacity` free variables.
    pub fn reset(&mut self, problem: &Problem<T>, capacity: usize) {
        let (n, m) = problem.shape();
        for (list, most) in [(&mut self.free, n), (&mut self.rows, m.min(n))] {
            list.clear();
            list.reserve(most);
        }
        for vector in [&mut self.projection, &mut self.work, &mut self.extra, &mut self.spread] {
            zeroed(vector, n);
        }
        zeroed(&mut self.lifted, problem.hessian.rank());
        ([self.j_stride, self.r_stride], self.age) = (strides(capacity, m), 0);
        make_room(&mut self.j, self.j_stride * self.j_stride);
        make_room(&mut self.r, self.r_stride * self.r_stride);
    }

    /// Makes room for any working set.
    pub fn reserve(&mut self, problem: &Problem<T>) {
        self.reset(problem, problem.num_variables());
        make_room(&mut self.triangle, problem.hessian.as_matrix().map_or(0, |_| self.j.len()));
    }

    /// The [work](crate::cost) of one change of this working set.
    pub fn change_cost(&self, problem: &Problem<T>) -> f64 {
        super::change_cost(
            self.free.len() as f64,
            problem.lower.len() as f64,
            problem.product_cost(),
        )
    }

    /// Whether rebuilding it would cost little beside the changes that it has been through.
    pub fn is_worn(&self, n: usize) -> bool {
        self.age >= 1000 + 20 * n
    }

    /// Makes the given variables free in an empty factor.
    pub fn build(
        &mut self,
        context: &mut Context<T>,
        weight: &[T],
        free: impl Iterator<Item = usize> + Clone,
    ) -> ControlFlow<Stop> {
        let Context { problem, settings, convexity, .. } = *context;
        let (n, f) = (problem.num_variables(), free.clone().count());
        if let Some(p) = problem.hessian.as_matrix() {
            self.free.extend(free.clone());
            let (par, stride) = (settings.parallelism((f as f64).powi(3) / 3.0), stride_for(f));
            let known = convexity.factor().filter(|_| f == n && weight.is_empty());
            let scratch = &mut self.triangle;
            let triangle = known.or_else(|| {
                make_room(scratch, stride * f);
                for (c, &j) in self.free.iter().enumerate() {
                    p.gather(j, &self.free[c..], &mut self.spread, &mut scratch[c * stride + c..]);
                    scratch[c * stride + c] += weight.get(j).copied().unwrap_or_default();
                }
                cholesky(scratch, f, stride, Budget::new(par, context.monitor))
                    .ok()
                    .map(|()| &scratch[..])
            });
            if let Some(l) = triangle {
                (0..f).for_each(|c| self.j[c * self.j_stride..][..f].fill(T::zero()));
                let (j, l) = (view_mut(&mut self.j, f, f, self.j_stride), view(l, f, f, stride));
                invert_transposed(j, l, Budget::new(par, context.monitor));
                return context.monitor.poll();
            }
            self.free.clear();
        }
        for j in free {
            context.monitor.poll()?;
            self.free_variable(problem, weight, j);
        }
        self.age = 0;
        ControlFlow::Continue(())
    }

    /// Computes Jᵀa for the normal a of constraint `k`. Returns whether it is independent of the
    /// working set, and so may be passed to [`add`](Self::add).
    pub fn project(&mut self, problem: &Problem<T>, k: usize) -> bool {
        let (f, w, stride) = (self.free.len(), self.rows.len(), self.j_stride);
        let d = &mut self.projection[..f];
        simd! {
            match k.checked_sub(problem.num_variables()) {
                None => {
                    let Some(place) = self.free.iter().position(|&j| j == k) else { return false };
                    d.iter_mut().enumerate().for_each(|(c, d)| *d = self.j[c * stride + place]);
                }
                Some(i) => {
                    problem.a.gather(i, &self.free, &mut self.spread, &mut self.work);
                    vector::panel_dots(&self.j, stride, &self.work[..f], d);
                }
            }
            vector::dot(&d[w..], &d[w..]) > dependence::<T>().powi(2) * vector::dot(d, d)
        }
    }

    /// The weights, in the order of `rows`, that make the last projected normal out of active rows.
    pub fn combination(&mut self) -> (&[usize], &[T]) {
        let weights = &mut self.work[..self.rows.len()];
        weights.copy_from_slice(&self.projection[..self.rows.len()]);
        simd!(backward(&self.r, self.r_stride, weights));
        (&self.rows, weights)
    }

    /// Adds constraint `k`, which has just been projected.
    pub fn add(&mut self, n: usize, k: usize) {
        let (f, w) = (self.free.len(), self.rows.len());
        self.age += 1;
        if let Some(i) = k.checked_sub(n) {
            self.reflect(w);
            (0..=w).for_each(|row| self.r[row * self.r_stride + w] = self.projection[row]);
            return self.rows.push(i);
        }
        // Rotations sweep the variable's row of J into the last column, and both are dropped.
        self.reflect(f - 1);
        let (stride, extra) = (self.j_stride, &mut self.extra[..w]);
        let (columns, last) = self.j.split_at_mut((f - 1) * stride);
        let mut swept = self.projection[f - 1];
        extra.fill(T::zero());
        simd! {
            for c in (0..w).rev().filter(|&c| self.projection[c] != T::zero()) {
                let rotation = Rotation::zeroing(swept, self.projection[c]);
                swept = rotation.of(swept, self.projection[c]).0;
                rotation.apply(&mut last[..f], &mut columns[c * stride..]);
                rotation.apply(&mut extra[c..], &mut self.r[c * self.r_stride + c..]);
            }
        }
        if let Some(place) = self.free.iter().position(|&j| j == k) {
            (0..f - 1).for_each(|c| columns[c * stride + place] = columns[c * stride + f - 1]);
            self.free.swap_remove(place);
        }
    }

    /// A Householder reflection of the null space's columns, which leaves the projection in `column` alone.
    fn reflect(&mut self, column: usize) {
        let (f, w, stride) = (self.free.len(), self.rows.len(), self.j_stride);
        let (d, panel, image) =
            (&mut self.projection[w..f], &mut self.j[w * stride..], &mut self.work[..f]);
        simd! {
            let length = vector::dot(d, d).sqrt().copysign(d[column - w]);
            d[column - w] += length;
            let scale = -(length * d[column - w]).recip();
            image.fill(T::zero());
            vector::panel_combine(panel, stride, d, image);
            for (c, &d) in d.iter().enumerate().filter(|(_, d)| **d != T::zero()) {
                vector::axpy(scale * d, image, &mut panel[c * stride..]);
            }
            d[column - w] = -length;
        }
    }

    pub fn remove(&mut self, problem: &Problem<T>, weight: &[T], k: usize) {
        match k.checked_sub(problem.num_variables()) {
            None => self.free_variable(problem, weight, k),
            Some(i) => self.remove_row(i),
        }
        self.age += 1;
    }

    fn remove_row(&mut self, i: usize) {
        let Some(place) = self.rows.iter().position(|&row| row == i) else { return };
        let (f, w) = (self.free.len(), self.rows.len());
        simd!(remove_column(
            (&mut self.j, self.j_stride, f),
            (&mut self.r, self.r_stride, w),
            place
        ));
        self.rows.remove(place);
    }

    fn free_variable(&mut self, problem: &Problem<T>, weight: &[T], variable: usize) {
        let (f, w) = (self.free.len(), self.rows.len());
        if f == self.j_stride {
            self.grow(problem);
        }
        let stride = self.j_stride;
        self.free.push(variable);
        (0..f).for_each(|c| self.j[c * stride + f] = T::zero());
        self.append_conjugate_column(problem, weight);

        // The new column moves the active rows, which gives R one more row to rotate away.
        let (columns, new) = self.j.split_at_mut(f * stride);
        let (new, extra) = (&mut new[..f + 1], &mut self.extra[..w]);
        simd! {
            self.free.iter().zip(&*new).for_each(|(&j, &entry)| self.spread[j] = entry);
            for (extra, &i) in extra.iter_mut().zip(&self.rows) {
                *extra = problem.a.row(i).dot_with(&self.spread);
            }
            self.free.iter().for_each(|&j| self.spread[j] = T::zero());
            for c in 0..w {
                if extra[c] != T::zero() {
                    let row = &mut self.r[c * self.r_stride..][c..w];
                    let rotation = Rotation::zeroing(row[0], extra[c]);
                    rotation.apply(row, &mut extra[c..]);
                    rotation.apply(&mut columns[c * stride..][..f + 1], new);
                }
            }
        }
    }

    /// Makes the last free variable's unit vector conjugate to the columns of J, and appends it.
    fn append_conjugate_column(&mut self, problem: &Problem<T>, weight: &[T]) {
        let (f, stride) = (self.free.len() - 1, self.j_stride);
        let (columns, new) = self.j.split_at_mut(f * stride);
        let (new, image, along) = (&mut new[..=f], &mut self.work[..=f], &mut self.projection[..f]);
        let (free, variable) = (&self.free, self.free[f]);
        let weight = |place: usize| weight.get(free[place]).copied().unwrap_or_default();
        new.fill(T::zero());
        new[f] = T::one();
        let (mut squared_length, mut removed) = (T::zero(), T::infinity());
        if let Some(p) = problem.hessian.as_matrix() {
            // The first pass needs only one column of P.
            simd! {
                p.gather(variable, free, &mut self.spread, image);
                image[..f].iter_mut().for_each(|entry| *entry = -*entry);
                vector::panel_dots(columns, stride, &image[..f], along);
                vector::panel_combine(columns, stride, along, &mut new[..f]);
                removed = vector::dot(along, along);
            }
            squared_length = (image[f] - removed).max(T::zero()) + weight(f);
        }
        let passes =
            if removed * cancelled::<T>() <= squared_length { 0..0 } else { 0..MAX_PASSES + 1 };
        for pass in passes {
            // Working through V keeps the length accurate where VVᵀ would not.
            squared_length = match (problem.hessian.as_low_rank(), problem.hessian.as_matrix()) {
                (Some((diagonal, v)), _) => simd!({
                    let lifted = &mut self.lifted;
                    let own = |place: usize| diagonal[free[place]] + weight(place);
                    lifted.fill(T::zero());
                    (0..=f).for_each(|p| v.row(free[p]).add_to(new[p], lifted));
                    (0..f).for_each(|p| {
                        image[p] = -v.row(free[p]).dot_with(lifted) - own(p) * new[p]
                    });
                    vector::dot(lifted, lifted)
                        + (0..=f).map(|p| own(p) * new[p] * new[p]).sum::<T>()
                }),
                (_, Some(matrix)) => simd!({
                    (0..=f).for_each(|p| self.spread[free[p]] = new[p]);
                    (0..=f).for_each(|p| image[p] = -matrix.row(free[p]).dot_with(&self.spread));
                    free.iter().for_each(|&j| self.spread[j] = T::zero());
                    // What is left of P cannot be negative, except by rounding.
                    let left = (-vector::dot(image, new))
                        .max(T::epsilon() * matrix.row(variable).get(variable).abs());
                    (0..=f).for_each(|p| image[p] -= weight(p) * new[p]);
                    left + (0..=f).map(|p| weight(p) * new[p] * new[p]).sum::<T>()
                }),
                _ => break,
            };
            if pass == MAX_PASSES || removed <= T::of(SETTLED) * squared_length {
                break;
            }
            simd! {
                vector::panel_dots(columns, stride, &image[..f], along);
                vector::panel_combine(columns, stride, along, &mut new[..f]);
                removed = vector::dot(along, along);
            }
        }
        let scale = squared_length.sqrt().recip();
        new.iter_mut().for_each(|entry| *entry *= scale);
    }

    /// Doubles the room for free variables.
    fn grow(&mut self, problem: &Problem<T>) {
        let (n, m) = problem.shape();
        let wanted = strides(n.min(2 * self.j_stride.max(1)), m);
        for (matrix, stride, used, wanted) in [
            (&mut self.j, &mut self.j_stride, self.free.len(), wanted[0]),
            (&mut self.r, &mut self.r_stride, self.rows.len(), wanted[1]),
        ] {
            let mut larger = vec![T::zero(); wanted * wanted];
            (0..used).for_each(|c| {
                larger[c * wanted..][..used].copy_from_slice(&matrix[c * *stride..][..used])
            });
            (*matrix, *stride) = (larger, wanted);
        }
    }

    pub fn free(&self) -> &[usize] {
        &self.free
    }

    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// Overwrites r with dx and s with dy, in the order of `free` and `rows`. With dx = Ju and c = Jᵀr:
    /// Rᵀu₁ = s, u₂ = c₂ and R dy = c₁ − u₁.
    pub fn solve(&mut self, r: &mut [T], s: &mut [T]) {
        let u = &mut self.work[..r.len()];
        simd! {
            vector::panel_dots(&self.j, self.j_stride, r, u);
            forward(&self.r, self.r_stride, s);
            for (s, u) in s.iter_mut().zip(&mut *u) {
                (*u, *s) = (*s, *u - *s);
            }
            backward(&self.r, self.r_stride, s);
            r.fill(T::zero());
            vector::panel_combine(&self.j, self.j_stride, u, r);
        }
    }
}
