//! Equilibration: a size for each variable and row, so that no choice of units changes a solve.
//!
//! The data is never rescaled. Factorisations without pivoting do not care about diagonal scaling,
//! so it is enough to measure norms, starting points and regularisation in these sizes. They guide
//! the back ends only. The verifier never sees them.
//!
//! 1. Curtis and Reid's (1972) least-squares fit of the logarithms finds units that are far off. It
//!    would follow a rounding error as readily as a real entry, so each entry is weighted by the
//!    fourth root of its share of its row, and the caller's own units count as one entry of small weight.
//! 2. A few passes of Sinkhorn and Knopp's (1967) iteration then give the entries of each row and
//!    column a mean square of one. The diagonal of P joins in as one more entry of each column.

use crate::linalg::matrix::Row;
use crate::linalg::{larger, largest, simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::FAR_LIMIT;

/// Both iterations converge linearly, and a factor of two or so is close enough.
const MAX_PASSES: usize = 20;
const SETTLED: f64 = 1.3;
const SETTLED_BITS: f64 = 1.0;

/// The caller's units are kept unless the fit moves the variables by this many bits on average.
const TRUSTED_BITS: f64 = 2.5;
/// A value this many bits under the largest of its kind is taken for the rounding error of a zero.
const NOISE_BITS: f64 = 48.0;
/// The weight of the caller's units: that of an entry at the level of noise.
const PRIOR_WEIGHT: f64 = 1.0 / 4096.0;
/// The second stage moves a size by at most this factor, since it too would inflate noise in the end.
const MOST_MOVE: f64 = 4096.0;
/// An entry under this share of its row does not count towards a mean.
const LEAST_COUNTED: f64 = 1e-10;

/// A limit is no guide to the size of x if it is this many times the size that the other data imply.
const LOOSE_RATIO: f64 = 1e4;
/// It must also be this large, as numbers that stand for "none" are. Otherwise data that imply a tiny
/// size, such as a right-hand side that is rounding error, would make every limit loose.
const LEAST_LOOSE: f64 = 1e5;

#[derive(Default)]
pub(crate) struct Scaling<T> {
    /// The size of each variable, then of each row's value. Only their ratios mean anything.
    pub size: Vec<T>,
    /// The diagonal of P.
    pub curvature: Vec<T>,
    current: bool,
    /// The base-2 logarithm of each size, as fitted.
    exponents: Vec<T>,
    counts: Vec<T>,
    sums: Vec<T>,
    /// One row's entries, each with its weight.
    row: Vec<T>,
}

/// How large x and the gradient are likely to be once scaled, judging by the data alone.
#[derive(Clone, Copy, Default)]
pub(crate) struct Magnitudes<T> {
    pub primal: T,
    pub dual: T,
}

impl<T: Scalar> Magnitudes<T> {
    /// The size of a multiplier over that of a variable.
    pub fn balance(&self) -> T {
        self.dual / self.primal
    }
}

/// The sizes that a definite P gives, at less cost than equilibration: 1/√Pⱼⱼ for a variable, and for a
/// row its length in those units.
pub(super) fn write_natural_sizes<T: Scalar>(problem: &Problem<T>, size: &mut Vec<T>) {
    let (n, m) = problem.shape();
    size.clear();
    size.reserve(n + m);
    problem.hessian.write_diagonal(size);
    simd! {
        size.iter_mut().for_each(|size| *size = size.recip());
        for i in 0..m {
            let squares = problem.a.row(i).weighted_squares(&size[..n]);
            size.push(if squares.is_normal() { squares } else { T::one() });
        }
        size.iter_mut().for_each(|size| *size = size.sqrt());
    }
}

/// The base-2 logarithm of a magnitude, rounded down, and −1023 for zero.
#[inline(always)]
fn log<T: Scalar>(value: T) -> T {
    T::of(f64::from((value.as_f64().abs().to_bits() >> 52) as i32 - 1023))
}

/// log₂ and the fourth root of a share between zero and one, roughly. A float's bits are nearly its logarithm.
#[inline(always)]
fn log_and_fourth_root(share: f32) -> (f32, f32) {
    const ONE: i32 = 1_f32.to_bits() as i32;
    let below_one = share.to_bits() as i32 - ONE;
    (below_one as f32 / 8_388_608.0, f32::from_bits((ONE + (below_one >> 2)) as u32))
}

/// The mean logarithm of the values that are not zero or noise, and the least that is not noise.
fn level<T: Scalar>(values: impl Iterator<Item = T> + Clone) -> Option<(T, T)> {
    let most = largest(values.clone());
    let least = log(most) - T::of(NOISE_BITS);
    let kept = values.map(log).filter(|&exponent| exponent >= least);
    let (sum, count) = kept.fold((T::zero(), T::zero()), |(sum, n), e| (sum + e, n + T::one()));
    most.is_normal().then(|| (sum / count, least))
}

/// How many bits a value lies under the mean of its [`level`], unless it is noise.
fn under<T: Scalar>(level: Option<(T, T)>, value: T) -> Option<T> {
    level.filter(|&(_, least)| log(value) >= least).map(|(mean, _)| mean - log(value))
}

impl<T: Scalar> Scaling<T> {
    pub fn forget(&mut self) {
        self.current = false;
    }

    /// Computes the sizes unless they are current.
    pub fn of(&mut self, problem: &Problem<T>) -> &Self {
        if !std::mem::replace(&mut self.current, true) {
            problem.hessian.write_diagonal(&mut self.curvature);
            self.fit_logarithms(problem);
            simd!(self.equilibrate(problem));
        }
        self
    }

    /// Sets each `size` so as to bring the entries of A nearest to one, and the limits, q and the
    /// diagonal of P each nearest to their own level.
    fn fit_logarithms(&mut self, problem: &Problem<T>) {
        let (n, m) = problem.shape();
        zeroed(&mut self.exponents, n + m);
        zeroed(&mut self.row, n);
        self.size.clear();
        self.size.resize(n + m, T::one());
        for pass in 0..MAX_PASSES {
            simd!(self.fit_rows(problem));
            let change = self.fit_columns(problem);
            let moved: T = self.exponents[..n].iter().map(|exponent| exponent.abs()).sum();
            if pass == 0 && moved <= T::of(TRUSTED_BITS * n as f64) {
                return self.exponents.fill(T::zero());
            }
            for (size, exponent) in self.size[..n].iter_mut().zip(&self.exponents) {
                *size = exponent.exp2();
            }
            if change < T::of(SETTLED_BITS) {
                break;
            }
        }
    }

    /// Fits each row's exponent, and sums the weighted changes that would fit each column's to the rows.
    #[inline(always)]
    fn fit_rows(&mut self, problem: &Problem<T>) {
        let n = problem.num_variables();
        zeroed(&mut self.sums, n);
        zeroed(&mut self.counts, n);
        let (columns, rows) = self.size.split_at_mut(n);
        for (i, size) in rows.iter_mut().enumerate() {
            let row = problem.a.row(i);
            let scaled = &mut self.row[..row.values().len()];
            row.for_each_stored(|k, j, a| scaled[k] = (a * columns[j]).abs());
            let most = largest(scaled.iter().copied());
            if !most.is_normal() {
                continue;
            }
            let (inverse, mut sum, mut total) = (most.recip(), 0.0, 0.0);
            let parts = |entry: T| log_and_fourth_root((entry * inverse).as_f64() as f32);
            for (log, weight) in scaled.iter().map(|&entry| parts(entry)) {
                (sum, total) = (sum + weight * log, total + weight);
            }
            let (mean, sums, counts) = (sum / total, &mut self.sums[..], &mut self.counts[..]);
            row.for_each_stored(|k, j, a| {
                let (log, weight) = parts(scaled[k]);
                let weight = if a == T::zero() { 0.0 } else { weight };
                sums[j] += T::of(f64::from(weight * (mean - log)));
                counts[j] += T::of(f64::from(weight));
            });
            *size = most;
        }
    }

    /// Moves each column's exponent by the weighted mean of its changes. Returns the largest move.
    fn fit_columns(&mut self, problem: &Problem<T>) -> T {
        let (n, size) = (problem.num_variables(), &self.size);
        let slope = |j: usize| problem.q[j] * size[j];
        let curve = |j: usize| self.curvature[j] * size[j] * size[j];
        let limits = level((0..size.len()).flat_map(|k| lengths(problem, size, k)));
        let (slopes, curves) = (level((0..n).map(slope)), level((0..n).map(curve)));
        for (j, &exponent) in self.exponents[..n].iter().enumerate() {
            let prior = T::of(PRIOR_WEIGHT);
            let (mut sum, mut weight) = (self.sums[j] - prior * exponent, self.counts[j] + prior);
            let [lower, upper] = lengths(problem, size, j);
            // Each value grows as this power of the size.
            for (value, level, power) in
                [(lower, limits, -1.0), (upper, limits, -1.0), (slope(j), slopes, 1.0)]
            {
                if let Some(bits) = under(level, value) {
                    (sum, weight) = (sum + bits / T::of(power), weight + T::one());
                }
            }
            (self.sums[j], self.counts[j]) = (sum, weight);
        }
        // A common factor on all variables with curvature scales the mean curvature too, so only the other
        // terms determine it. It is solved for directly, since Jacobi steps would approach it very slowly.
        let curved = (0..n).filter(|&j| under(curves, curve(j)).is_some());
        let [sum, weight] =
            [&self.sums, &self.counts].map(|all| curved.clone().map(|j| all[j]).sum::<T>());
        let together = sum / weight;
        for (j, (sum, &weight)) in self.sums.iter_mut().zip(&self.counts).enumerate() {
            *sum = match under(curves, curve(j)) {
                Some(bits) => (*sum + together + T::of(0.5) * bits) / (weight + T::one()),
                None => *sum / weight,
            };
        }
        // Only ratios matter, and a common factor would otherwise grow with every pass.
        let common = self.sums.iter().copied().sum::<T>() / T::of(n as f64);
        self.exponents
            .iter_mut()
            .zip(&self.sums)
            .for_each(|(exponent, &asked)| *exponent += asked - common);
        largest(self.sums.iter().map(|&asked| asked - common))
    }

    #[inline(always)]
    fn equilibrate(&mut self, problem: &Problem<T>) {
        let ((n, m), a) = (problem.shape(), &problem.a);
        let one_if = |condition: bool| if condition { T::one() } else { T::zero() };
        zeroed(&mut self.counts, n + m);
        let (columns, rows) = self.size.split_at_mut(n);
        let (counts, row_counts) = self.counts.split_at_mut(n);
        for i in 0..m {
            let least = T::of(LEAST_COUNTED) * rows[i];
            a.row(i).for_each_stored(|_, j, a| counts[j] += one_if((a * columns[j]).abs() > least));
            row_counts[i] = a
                .row(i)
                .sum_with(columns, |a, size, count| count + one_if((a * size).abs() > least));
        }
        let curvature = |j: usize| self.curvature[j].abs();
        let least = T::of(LEAST_COUNTED).powi(2)
            * largest((0..n).map(|j| curvature(j) * columns[j] * columns[j]));
        let mut curved = T::zero();
        for j in 0..n {
            let counted = one_if(curvature(j) * columns[j] * columns[j] > least);
            (counts[j], curved) = (counts[j] + counted, curved + counted);
            self.row[j] = columns[j];
        }
        for _ in 0..MAX_PASSES {
            let curves = (0..n).map(|j| curvature(j) * columns[j] * columns[j]);
            let weight = root_mean(curves.sum(), curved, T::one()).powi(-2);
            (0..n).for_each(|j| self.sums[j] = curvature(j) * weight);
            for i in 0..m {
                let weight = row_size(a.row(i), columns, row_counts[i], rows[i]).recip();
                a.row(i).update(&mut self.sums, |a, sum| sum + (a * weight) * (a * weight));
            }
            let mut settled = true;
            for j in 0..n {
                let (fitted, most) = (self.row[j], T::of(MOST_MOVE));
                let size = root_mean(counts[j], self.sums[j], columns[j]);
                let size = size.min(fitted * most).max(fitted / most);
                settled &= size < T::of(SETTLED) * columns[j] && columns[j] < T::of(SETTLED) * size;
                columns[j] = size;
            }
            if settled {
                break;
            }
        }
        let smallest = T::min_positive_value().cbrt();
        for i in 0..m {
            // A row of noise whose limits enclose zero cannot be active, and its size must not underflow.
            let room = (-problem.lower[n + i]).min(problem.upper[n + i]);
            let least = if room.is_finite() { room * T::epsilon() } else { T::one() };
            let floor = if room > T::zero() && rows[i] < T::epsilon() { least } else { T::zero() };
            rows[i] =
                larger(row_size(a.row(i), columns, row_counts[i], rows[i]), floor).max(smallest);
        }
    }

    pub fn magnitudes(&self, problem: &Problem<T>) -> Magnitudes<T> {
        // Omit the cost and bounds of a variable that is in neither P nor A.
        let n = problem.num_variables();
        let coupled = |k: usize| k >= n || self.counts[k] != T::zero();
        let any_coupled = (0..n).any(coupled);
        let counted = |end: usize| (0..end).filter(move |&k| coupled(k) || !any_coupled);
        let size = &self.size;

        let slope = typical(counted(n).map(|j| problem.q[j] * size[j]));
        let curvature = typical((0..n).map(|j| self.curvature[j] * size[j] * size[j]));
        let target = typical(problem.target().iter().copied());
        let unconstrained =
            curvature.and_then(|c| slope.map(|s| s / c).or(target.map(|d| d / c.sqrt())));
        let distance =
            |k: usize| larger(larger(T::zero(), problem.lower[k]), -problem.upper[k]) / size[k];
        let needed =
            larger(largest(counted(size.len()).map(distance)), unconstrained.unwrap_or_default());
        let loose = if needed > T::zero() {
            (T::of(LOOSE_RATIO) * needed).max(T::of(LEAST_LOOSE))
        } else {
            T::infinity()
        };
        let limits = counted(size.len()).flat_map(|k| scaled_limits(problem, size, k));
        let limit = typical(limits.filter(|limit| limit.abs() < loose));
        let primal = limit.or(unconstrained).unwrap_or(T::one());
        let curved = curvature.map(|c| c * primal);
        let slope =
            slope.filter(|&slope| curved.is_none_or(|c| log(slope) + T::of(NOISE_BITS) > log(c)));
        Magnitudes { primal, dual: slope.or(curved).unwrap_or(T::one()) }
    }
}

/// √(sum / count). With no entry to go by, a size stays as it was.
#[inline(always)]
fn root_mean<T: Scalar>(sum: T, count: T, old: T) -> T {
    let root = (sum / count).sqrt();
    if root.is_normal() { root } else { old }
}

#[inline(always)]
fn row_size<T: Scalar>(row: Row<T>, columns: &[T], count: T, old: T) -> T {
    root_mean(row.sum_with(columns, |a, size, sum| sum + (a * size) * (a * size)), count, old)
}

/// The limits of constraint `k` over its size, with zero in place of one that is far out.
#[inline(always)]
fn scaled_limits<T: Scalar>(problem: &Problem<T>, size: &[T], k: usize) -> [T; 2] {
    let (lower, upper, far) =
        (problem.lower[k] / size[k], problem.upper[k] / size[k], T::of(FAR_LIMIT));
    [if lower > -far { lower } else { T::zero() }, if upper < far { upper } else { T::zero() }]
}

/// The same if they enclose zero. Otherwise they may only say where the origin is, and their distance
/// apart takes their place.
#[inline(always)]
fn lengths<T: Scalar>(problem: &Problem<T>, size: &[T], k: usize) -> [T; 2] {
    if problem.lower[k] <= T::zero() && problem.upper[k] >= T::zero() {
        return scaled_limits(problem, size, k);
    }
    let width = (problem.upper[k] - problem.lower[k]) / size[k];
    [if width < T::of(FAR_LIMIT) { width } else { T::zero() }, T::zero()]
}

/// The geometric mean of the magnitudes that are not zero or noise.
pub(super) fn typical<T: Scalar>(values: impl Iterator<Item = T> + Clone) -> Option<T> {
    level(values).map(|(mean, _)| mean.floor().exp2())
}
