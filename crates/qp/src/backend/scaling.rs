//! The natural size of each variable and row, so that no choice of units changes a solve.
//!
//! The data is never rescaled. Factorisations without pivoting do not care about diagonal scaling,
//! so it is enough to measure norms, starting points and regularisation in these units.
//!
//! The sizes make the nonzero entries of each row and column of the scaled A have a mean square of
//! one. Unlike scaling by the largest entry, this has one solution whatever the original units, and
//! unlike scaling by geometric means it ignores entries that are rounding noise. The diagonal of P,
//! which bounds the rest of P, joins in as one more entry of each column.

use crate::linalg::{simd, vector, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::FAR_LIMIT;

/// Alternating passes converge linearly, and a factor of two or so is close enough.
const MAX_PASSES: usize = 20;
const SETTLED: f64 = 1.3;

/// The caller's units are usually good, and better than the rough estimate, which noise in the data
/// misleads. The estimate is used only if it differs by this many powers of two on average.
const TRUSTED_BITS: f64 = 4.0;
const MAX_ESTIMATES: usize = 10;
const SETTLED_BITS: f64 = 2.0;

#[derive(Default)]
pub(crate) struct Units<T> {
    /// The size of each variable, then of each row's value. Only their ratios mean anything.
    pub size: Vec<T>,
    /// The diagonal of P.
    pub curvature: Vec<T>,
    current: bool,
    counts: Vec<T>,
    sums: Vec<T>,
}

/// How large x and the gradient are likely to be, in [`Units`], judging by the data alone.
#[derive(Clone, Copy, Default)]
pub(crate) struct Magnitudes<T> {
    pub primal: T,
    pub dual: T,
}

impl<T: Scalar> Units<T> {
    pub fn forget(&mut self) {
        self.current = false;
    }

    /// Computes the units unless they are current.
    pub fn of(&mut self, problem: &Problem<T>) -> &Self {
        if !self.current {
            problem.hessian.write_diagonal(&mut self.curvature);
            simd!(self.equilibrate(problem));
            self.current = true;
        }
        self
    }

    #[inline(always)]
    fn equilibrate(&mut self, problem: &Problem<T>) {
        let ((n, m), a) = (problem.shape(), &problem.a);
        let is_entry = |value: T| if value != T::zero() { T::one() } else { T::zero() };
        zeroed(&mut self.size, n + m);
        self.estimate_exponents(problem);
        zeroed(&mut self.counts, n + m);
        for size in &mut self.size {
            *size = if *size == T::zero() { T::one() } else { size.exp2() };
        }
        let (columns, rows) = self.size.split_at_mut(n);
        for i in 0..m {
            self.counts[n + i] = a.row(i).sum_with(columns, |a, _, count| count + is_entry(a));
            a.row(i).update(&mut self.counts, |a, count| count + is_entry(a));
        }
        let curvature = |j: usize| self.curvature[j].abs();
        let curved: T = (0..n).map(|j| is_entry(curvature(j))).sum();
        // With no entry to go by, a size stays as it was.
        let root_mean = |sum: T, count: T, old: T| {
            let root = (sum / count).sqrt();
            if root.is_normal() { root } else { old }
        };
        let row_size = |i: usize, columns: &[T], old: T| {
            let squares = a.row(i).sum_with(columns, |a, size, sum| sum + (a * size) * (a * size));
            root_mean(squares, self.counts[n + i], old)
        };

        for _ in 0..MAX_PASSES {
            let cost = root_mean(
                (0..n).map(|j| curvature(j) * columns[j] * columns[j]).sum(),
                curved,
                T::one(),
            );
            let weight = (cost * cost).recip();
            (0..n).for_each(|j| self.sums[j] = curvature(j) * weight);
            for i in 0..m {
                let weight = row_size(i, columns, rows[i]).recip();
                a.row(i).update(&mut self.sums, |a, sum| sum + (a * weight) * (a * weight));
            }
            let mut settled = true;
            for j in 0..n {
                let size =
                    root_mean(self.counts[j] + is_entry(curvature(j)), self.sums[j], columns[j]);
                settled &= size < T::of(SETTLED) * columns[j] && columns[j] < T::of(SETTLED) * size;
                columns[j] = size;
            }
            if settled {
                break;
            }
        }
        for i in 0..m {
            rows[i] = row_size(i, columns, rows[i]);
        }
    }

    /// The passes above converge slowly from far away, and cannot relate parts of a problem that
    /// share no row. This gives them a start.
    ///
    /// It sets each `size` to the base-2 logarithm that, in the least-squares sense, brings
    /// the entries of A nearest to one, and the limits, q and the diagonal of P each nearest to
    /// their own mean.
    #[inline(always)]
    fn estimate_exponents(&mut self, problem: &Problem<T>) {
        let ((n, m), a) = (problem.shape(), &problem.a);
        let one_if = |value: T| if value.is_normal() { T::one() } else { T::zero() };
        let log = |value: T| T::of(f64::from((value.as_f64().abs().to_bits() >> 52) as i32 - 1023));
        let zero = T::zero();
        // The mean of log|value| + power·size over the entries that are not zero or infinite.
        let level = |values: &[T], power: T, size: &[T]| {
            let sum = vector::sum_pairs(values, size, |v, size, sum| {
                sum + one_if(v) * (log(v) + power * size)
            });
            (sum, vector::sum_pairs(values, size, |v, _, count| count + one_if(v)))
        };
        let mean = |(sum, count): (T, T)| sum / count.max(T::one());
        for pass in 0..MAX_ESTIMATES {
            let by_limits = |k: usize, shift: T| {
                let [l, u] = telling_limits(problem, k);
                (one_if(l) * (log(l) - shift) + one_if(u) * (log(u) - shift), one_if(l) + one_if(u))
            };
            let limits = self.size.iter().enumerate().map(|(k, &size)| by_limits(k, size));
            let limit = mean(limits.fold((zero, zero), |a, b| (a.0 + b.0, a.1 + b.1)));
            let slope = mean(level(&problem.q, T::one(), &self.size));
            let curve = mean(level(&self.curvature, T::of(2.0), &self.size));
            zeroed(&mut self.sums, n);
            zeroed(&mut self.counts, n);
            let (columns, rows) = self.size.split_at_mut(n);
            for i in 0..m {
                let (row, (sum, count)) = (a.row(i), by_limits(n + i, limit));
                let sum =
                    sum + row.sum_with(columns, |a, size, sum| sum + one_if(a) * (log(a) + size));
                let entries = row.sum_with(columns, |a, _, count| count + one_if(a));
                let size = match entries > zero {
                    true => mean((sum, count + entries)),
                    // An empty row's limit may be the rounding error of zero, which is no unit.
                    false if row.values().iter().all(|&a| a == zero) => zero,
                    false => log(T::min_positive_value()),
                };
                row.update(&mut self.sums, |a, sum| sum + one_if(a) * (size - log(a)));
                row.update(&mut self.counts, |a, count| count + one_if(a));
                rows[i] = size;
            }
            let mut change = zero;
            for j in 0..n {
                let ((sum, count), q, p) = (by_limits(j, limit), problem.q[j], self.curvature[j]);
                let by_cost =
                    one_if(q) * (slope - log(q)) + one_if(p) * T::of(0.5) * (curve - log(p));
                let size = mean((
                    sum + self.sums[j] + by_cost,
                    count + self.counts[j] + one_if(q) + one_if(p),
                ));
                change = change.max((size - columns[j]).abs());
                columns[j] = size;
            }
            let total: T = self.size.iter().map(|exponent| exponent.abs()).sum();
            if pass == 0 && total < T::of(TRUSTED_BITS * (n + m) as f64) {
                self.size.fill(zero);
                break;
            }
            if change < T::of(SETTLED_BITS) {
                break;
            }
        }
        zeroed(&mut self.sums, n);
    }

    /// Whether `k` is a variable that neither P nor A touches. Its cost and bounds, however large,
    /// say nothing about the rest.
    pub fn is_isolated(&self, k: usize) -> bool {
        self.curvature.get(k) == Some(&T::zero()) && self.counts[k] == T::zero()
    }

    pub fn magnitudes(&self, problem: &Problem<T>) -> Magnitudes<T> {
        let n = problem.num_variables();
        let all_isolated = (0..n).all(|j| self.is_isolated(j));
        let counted = |end: usize| (0..end).filter(move |&k| all_isolated || !self.is_isolated(k));
        let limits = |k: usize| telling_limits(problem, k).map(|limit| limit / self.size[k]);
        let limit = typical(counted(self.size.len()).flat_map(limits));
        let slope = typical(counted(n).map(|j| problem.q[j] * self.size[j]));
        let curvature = typical((0..n).map(|j| self.curvature[j] * self.size[j] * self.size[j]));
        let target = typical(problem.target().iter().copied());
        let unconstrained =
            curvature.and_then(|c| slope.map(|s| s / c).or(target.map(|d| d / c.sqrt())));
        let primal = limit.or(unconstrained).unwrap_or(T::one());
        let dual = slope.or(curvature.map(|c| c * primal)).unwrap_or(T::one());
        Magnitudes { primal, dual }
    }
}

/// The limits of constraint `k`, with zero in place of one that says nothing about its size.
#[inline(always)]
fn telling_limits<T: Scalar>(problem: &Problem<T>, k: usize) -> [T; 2] {
    let (lower, upper, far) = (problem.lower[k], problem.upper[k], T::of(FAR_LIMIT));
    [if lower > -far { lower } else { T::zero() }, if upper < far { upper } else { T::zero() }]
}

/// The geometric mean, to within a factor of two, of the magnitudes that are not zero or infinite.
/// Data often holds rounding errors in place of zeros, so those far below the larger half are left
/// out.
fn typical<T: Scalar>(values: impl Iterator<Item = T> + Clone) -> Option<T> {
    const NOISE_BITS: u64 = 30;
    let exponents = values
        .filter(|&v| v != T::zero() && v.is_finite())
        .map(|v| v.as_f64().abs().to_bits() >> 52);
    let mean_from = |least: u64| {
        let kept = exponents.clone().filter(|&exponent| exponent >= least);
        let (sum, count) = kept.fold((0, 0), |(sum, count), exponent| (sum + exponent, count + 1));
        u64::checked_div(sum, count)
    };
    let larger_half = mean_from(mean_from(0)?)?;
    let mean = mean_from(larger_half.saturating_sub(NOISE_BITS))?;
    Some(T::of(f64::from_bits(mean.max(1) << 52)))
}
