//! The equations of a working set, in scaled terms.
//!
//! The unknowns u = (x, y, w) have the image g = Ku + (q, 0, 0), where
//!
//! ```text
//!     ┌ H   Aᵀ   V ┐        ┌ Px + q + Aᵀy ┐
//! K = │ A   0    0 │,   g = │      Ax      │.
//!     └ Vᵀ  0   −I ┘        └   Vᵀx − w    ┘
//! ```
//!
//! Let S list the free variables, the rows that are held and w. On S, g is given and u is solved for with
//! K[S, S]. Elsewhere u is given and g follows by a product. The quantity that is not given is *basic*.

use crate::api::Backend;
use crate::backend::Context;
use crate::backend::scaling::typical;
use crate::cost;
use crate::error::Error;
use crate::linalg::edit::Edit;
use crate::linalg::indefinite::{Bordered, Entry, for_each_nonzero};
use crate::linalg::matrix::Matrix;
use crate::linalg::{Budget, ask_system, larger, largest, simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;

/// The change of every basic quantity that follows from some change of the given ones.
#[derive(Clone, Default)]
pub(super) struct Column<T> {
    /// The changes of u on S, of which there are `solved`, and then those of g.
    pub entries: Vec<Entry<T>>,
    pub solved: usize,
    /// The largest change of u, and the largest error of an equation over that.
    pub norm: T,
    pub error: T,
    /// dxᵀP·dx. The error of the solve enters it only squared.
    pub curvature: T,
}

#[derive(Clone, Default)]
pub(super) struct Basis<T> {
    pub inverse: Bordered<T>,
    /// The unit of each u, and the reciprocal of that of its g. Each is a power of two, or else zero
    /// until the new row or variable is measured.
    pub scale: Vec<T>,
    /// Aᵀ and Vᵀ, unless they have changed.
    transposed: Matrix<T>,
    transposed_factor: Matrix<T>,
    is_transposed: bool,
    /// A vector u and its image, unscaled. They hold zeros between products.
    step: Vec<T>,
    image: Vec<T>,
    /// The work that has not been charged yet.
    pub work: f64,
}

fn power_of_two<T: Scalar>(size: T) -> T {
    let power = T::of(f64::from_bits(size.as_f64().to_bits() & f64::INFINITY.to_bits()));
    if power.is_normal() { power } else { T::one() }
}

pub(super) fn order<T: Scalar>(problem: &Problem<T>) -> usize {
    problem.lower.len() + problem.hessian.rank()
}

/// The entries that a factor is given room for. A small problem has all that it could need.
fn room<T: Scalar>(problem: &Problem<T>) -> usize {
    let stored =
        problem.a.values().len() + problem.hessian.stored().map_or(0, |p| p.values().len());
    let order = order(problem);
    (16 * (stored + order)).clamp(1 << 16, 1 << 20).min(order.saturating_mul(4 * order))
}

impl<T: Scalar> Basis<T> {
    /// Does nothing if the system refuses, since a factorisation asks again.
    pub fn reserve(&mut self, problem: &Problem<T>) {
        /// The bytes that all the lists take for each entry of the room.
        const BYTES: usize = 128;
        let lists = (BYTES * room(problem)) as f64;
        if ask_system(lists + 2.0 * problem.working_memory(Backend::ActiveSet)).is_ok() {
            self.prepare(problem);
            self.inverse.reserve(order(problem));
            self.scale.reserve(order(problem));
        }
    }

    pub fn forget(&mut self) {
        self.scale.clear();
        self.is_transposed = false;
    }

    pub fn edit(&mut self, edit: &Edit) {
        self.inverse.edit(edit);
        edit.apply(&mut self.scale, T::zero());
        self.is_transposed = false;
    }

    /// Takes the problem's equilibration, with the common factor that makes a typical curvature one.
    pub fn choose_scale(&mut self, context: &mut Context<T>) {
        let (problem, n) = (context.problem, context.problem.num_variables());
        let scaling = context.scaling.of(problem);
        let curvatures = scaling.curvature.iter().zip(&scaling.size).map(|(&p, &s)| p * s * s);
        let common = typical(curvatures).map_or(T::one(), |curvature| curvature.sqrt().recip());
        let sizes = scaling.size.iter().enumerate().map(|(k, &size)| (k, size * common));
        self.scale.clear();
        self.scale
            .extend(sizes.map(|(k, size)| power_of_two(if k < n { size } else { size.recip() })));
        self.scale.resize(order(problem), T::one());
    }

    /// Follows any edits. A new row or variable gets the unit that makes its largest entry about one.
    pub fn prepare(&mut self, problem: &Problem<T>) {
        if std::mem::replace(&mut self.is_transposed, true) {
            return;
        }
        self.transposed.assign_transpose(&problem.a);
        problem.hessian.factor().inspect(|v| self.transposed_factor.assign_transpose(v));
        self.inverse.room = room(problem);
        zeroed(&mut self.step, order(problem));
        zeroed(&mut self.image, order(problem));
        self.work += 4.0 * problem.a.product_cost();
        for k in 0..self.scale.len() {
            if self.scale[k] == T::zero() {
                let mut most = T::zero();
                visit_column(problem, &self.transposed, k, |i, a| {
                    most =
                        larger(most, if i == k { a.abs().sqrt() } else { a.abs() * self.scale[i] });
                });
                self.scale[k] = power_of_two(most.recip());
            }
        }
    }

    /// Factors K on those of these indices that are independent. Returns false if it ran out of time or work.
    pub fn factor(
        &mut self,
        context: &mut Context<T>,
        members: impl Iterator<Item = usize>,
        dependence: T,
    ) -> Result<bool, Error> {
        let (problem, settings, scale) = (context.problem, context.settings, &self.scale);
        let (n, count, inverse) = (problem.num_variables(), problem.lower.len(), &mut self.inverse);
        inverse.begin(scale.len(), members);
        for j in 0..n {
            if inverse.contains(j) {
                visit_column(problem, &self.transposed, j, |i, a| {
                    if i >= j && a != T::zero() {
                        inverse.enter(j, i, scale[j] * a * scale[i]);
                    }
                });
            }
        }
        (count..scale.len()).for_each(|c| inverse.enter(c, c, -T::one()));
        // A factor that takes most of the budget leaves none for pivots.
        let most = context.monitor.work_left() / 3.0;
        let mut budget = Budget::new(faer::Par::Seq, context.monitor);
        budget.most = most;
        let claim = |entries: f64| settings.claim_memory::<T>(Backend::ActiveSet, entries);
        inverse.factor(dependence, &claim, budget)
    }

    /// The column for a rise of uₖ by one, or if k is in S for a fall of gₖ by one. With those signs the
    /// columns form a symmetric matrix, the *tableau*.
    pub fn write_column(&mut self, problem: &Problem<T>, k: usize, column: &mut Column<T>) {
        let (scale, inverse) = (&self.scale, &mut self.inverse);
        if inverse.contains(k) {
            inverse.set(k, -T::one());
            self.image[k] = scale[k].recip();
            self.write_response(problem, None, column);
            // The curvature must not include the unit that was added to `image[k]`.
            let own = column.entries[..column.solved].iter().find(|entry| entry.0 == k);
            let own = own.map_or(T::zero(), |entry| entry.1);
            column.curvature -= if k < problem.num_variables() { own } else { -own };
        } else {
            let unit = scale[k];
            visit_column(problem, &self.transposed, k, |i, a| inverse.set(i, -unit * a * scale[i]));
            self.write_response(problem, Some(k), column);
        }
    }

    /// The column for the right side that `inverse` was given, and for a rise of the `rising` u by one.
    pub fn write_response(
        &mut self,
        problem: &Problem<T>,
        rising: Option<usize>,
        column: &mut Column<T>,
    ) {
        let (n, entries) = (problem.num_variables(), &mut column.entries);
        self.work += self.inverse.solve(entries);
        let rise = rising.map(|k| (k, T::one()));
        column.norm = largest(entries.iter().chain(&rise).map(|entry| entry.1));
        // Rounding errors in place of zeros would make every later column dense.
        let least = T::epsilon() * column.norm;
        entries.retain(|entry| !(entry.1.abs() < least));
        column.solved = entries.len();
        entries.extend(rise);
        self.multiply(problem, entries);

        let energy = |&(i, u): &Entry<T>| {
            u * self.image[i] * if i < n { self.scale[i] } else { -self.scale[i] }
        };
        column.curvature = entries.iter().map(energy).sum();
        entries.truncate(column.solved);
        let mut error = T::zero();
        let Self { inverse, scale, image, .. } = self;
        simd!(for_each_nonzero::<T, false>(
            image,
            scale.len(),
            #[inline(always)]
            |i, image| {
                let g = std::mem::take(&mut image[i]) * scale[i];
                if inverse.contains(i) {
                    error = larger(error, g.abs());
                } else if !(g.abs() < least) {
                    entries.push((i, g));
                }
            }
        ));
        column.error = error / column.norm;
        self.work +=
            cost::DENSE_ENTRY * scale.len() as f64 + 8.0 * cost::ELEMENT * entries.len() as f64;
    }

    /// Calls `visit` with every entry of Ku + (q, 0, 0).
    pub fn visit_image(
        &mut self,
        problem: &Problem<T>,
        (u, q): (&[Entry<T>], &[T]),
        mut visit: impl FnMut(&mut Bordered<T>, usize, T),
    ) {
        self.image[..q.len()].copy_from_slice(q);
        self.multiply(problem, u);
        for (k, (image, &scale)) in self.image.iter_mut().zip(&self.scale).enumerate() {
            visit(&mut self.inverse, k, std::mem::take(image) * scale);
        }
        self.work += 8.0 * cost::ELEMENT * self.scale.len() as f64;
    }

    /// Adds Ku to `image`. It reads only the rows and columns where u has an entry.
    fn multiply(&mut self, problem: &Problem<T>, u: &[Entry<T>]) {
        let ((n, m), hessian) = (problem.shape(), &problem.hessian);
        u.iter().for_each(|&(k, value)| self.step[k] = value * self.scale[k]);
        let (top, rest) = self.image.split_at_mut(n);
        let (rows, lifted) = rest.split_at_mut(m);
        let mut add = |matrix: &Matrix<T>, first: usize, out: &mut [T]| {
            self.work +=
                matrix.add_listed_rows(u, first, &self.step[first..][..matrix.nrows()], out);
        };
        add(&self.transposed, 0, rows);
        add(&problem.a, n, top);
        if let Some(p) = hessian.as_matrix().filter(|p| !p.values().is_empty()) {
            add(p, 0, top);
        } else if let Some((diagonal, v)) = hessian.as_low_rank() {
            add(v, 0, lifted);
            add(&self.transposed_factor, n + m, top);
            for &(k, _) in u {
                if k < n {
                    top[k] += diagonal[k] * self.step[k];
                } else if k >= n + m {
                    lifted[k - n - m] -= self.step[k];
                }
            }
        }
        u.iter().for_each(|&(k, _)| self.step[k] = T::zero());
    }

    /// Overwrites the right side of [`Context::refine`] with its solution.
    pub fn solve_in_order(&mut self, vector: &mut [T], entries: &mut Vec<Entry<T>>) {
        for (k, (r, &scale)) in vector.iter_mut().zip(&self.scale).enumerate() {
            self.inverse.set(k, std::mem::take(r) * scale);
        }
        self.work += self.inverse.solve(entries);
        entries.iter().for_each(|&(k, u)| vector[k] = u * self.scale[k]);
    }
}

/// Calls `visit` with the stored entries of K in the column of constraint `k`.
#[inline(always)]
fn visit_column<T: Scalar>(
    problem: &Problem<T>,
    transposed: &Matrix<T>,
    k: usize,
    mut visit: impl FnMut(usize, T),
) {
    let (n, count) = (problem.num_variables(), problem.lower.len());
    if k >= n {
        return problem.a.row(k - n).for_each_stored(|_, j, a| visit(j, a));
    }
    if let Some(p) = problem.hessian.as_matrix() {
        p.row(k).for_each_stored(|_, j, p| visit(j, p));
    } else if let Some((diagonal, v)) = problem.hessian.as_low_rank() {
        visit(k, diagonal[k]);
        v.row(k).for_each_stored(|_, c, v| visit(count + c, v));
    }
    transposed.row(k).for_each_stored(|_, i, a| visit(n + i, a));
}
