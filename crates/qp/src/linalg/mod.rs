//! The linear algebra under the back ends: faer for factorisations and matrix products, and small
//! vector kernels where faer's dispatch would cost more than the work.

pub(crate) mod dense;
mod double_word;
pub(crate) mod edit;
pub(crate) mod indefinite;
pub(crate) mod ldlt;
pub(crate) mod matrix;
mod products;
mod row;
pub(crate) mod sparse;
#[cfg(test)]
mod tests;
mod tiled;
pub(crate) mod triangle;
pub(crate) mod vector;

use std::cmp::Ordering;

pub(crate) use products::Sums;

use crate::error::Error;
use crate::scalar::Scalar;
use crate::tolerance::{PARALLEL_FLOPS, rounding};

/// Compiles its body for AVX2 and FMA too, and runs that version if this processor has them.
/// Whatever the body calls must be `#[inline(always)]` to benefit.
macro_rules! simd {
    ($($body:tt)*) => {
        $crate::linalg::dispatch(#[inline(always)] || { $($body)* })
    };
}
pub(crate) use simd;

/// The `FnOnce` bound matters: any other closure is called through a shim that is not inlined.
#[inline(always)]
pub(crate) fn dispatch<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        // Few processors need this copy. Marked cold, it is compiled for size, and so quickly.
        #[cold]
        #[inline(never)]
        fn without_avx2<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        match pulp::x86::V3::try_new() {
            Some(avx2) => avx2.vectorize(body),
            None => without_avx2(body),
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    body()
}

/// The threads that a long computation may use, and where it reports its work.
pub(crate) struct Budget<'a> {
    pub par: faer::Par,
    /// The work after which an iterative solve, or a factorisation with pivoting, stops.
    pub most: f64,
    meter: Option<&'a mut dyn Meter>,
    /// The operations since the limits were last checked.
    unchecked: f64,
}

pub(crate) trait Meter {
    /// Counts [work](crate::cost) against the running attempt's budget.
    fn charge(&mut self, work: f64);
    /// Checks the caller's limits.
    fn may_go_on(&mut self) -> bool;
}

impl<'a> Budget<'a> {
    pub fn new(par: faer::Par, meter: &'a mut dyn Meter) -> Self {
        Self { meter: Some(meter), par, ..Self::sequential() }
    }

    /// One thread, and no limit.
    pub fn sequential() -> Self {
        Self { par: faer::Par::Seq, most: f64::INFINITY, meter: None, unchecked: 0.0 }
    }

    /// The budget of a part of this many operations.
    pub fn part(&mut self, flops: f64) -> Budget<'_> {
        let par = self.par_for(flops);
        let meter = self.meter.as_mut().map(|meter| &mut **meter as &mut dyn Meter);
        Budget { par, most: self.most, meter, unchecked: 0.0 }
    }

    pub fn charge(&mut self, work: f64) {
        self.meter.iter_mut().for_each(|meter| meter.charge(work));
    }

    /// Whether to go on after this many more operations.
    #[inline(always)]
    pub fn allows(&mut self, flops: f64) -> bool {
        /// Some tens of microseconds, beside which reading a clock costs nothing.
        const FLOPS_PER_CHECK: f64 = 1e6;
        self.unchecked += flops;
        if self.unchecked < FLOPS_PER_CHECK {
            return true;
        }
        self.unchecked = 0.0;
        self.meter.as_mut().is_none_or(|meter| meter.may_go_on())
    }

    /// Whether the caller's limits have ended the solve.
    pub fn has_stopped(&mut self) -> bool {
        self.meter.as_mut().is_some_and(|meter| !meter.may_go_on())
    }

    /// How to run a part of this many operations.
    pub fn par_for(&self, flops: f64) -> faer::Par {
        if flops >= PARALLEL_FLOPS / 4.0 { self.par } else { faer::Par::Seq }
    }
}

pub(crate) fn dot<T: Scalar>(a: &[T], b: &[T]) -> T {
    simd!(vector::dot(a, b))
}

/// y += αx.
pub(crate) fn axpy<T: Scalar>(alpha: T, x: &[T], y: &mut [T]) {
    simd!(vector::axpy(alpha, x, y));
}

/// The larger of two numbers, or NaN if either is. `Float::max` would drop the NaN.
#[inline(always)]
pub(crate) fn worse<T: Scalar>(a: T, b: T) -> T {
    if b > a || b.is_nan() { b } else { a }
}

/// The larger of two numbers, in one instruction. A NaN in `b` is dropped.
#[inline(always)]
pub(crate) fn larger<T: Scalar>(a: T, b: T) -> T {
    if b > a { b } else { a }
}

/// `a` within the limits, in two instructions. A NaN gives `lower`.
#[inline(always)]
pub(crate) fn clamp(a: f64, lower: f64, upper: f64) -> f64 {
    -larger(-upper, -larger(lower, a))
}

/// The sum, or zero if its terms cancel but for rounding.
#[inline(always)]
pub(crate) fn sum_or_zero<T: Scalar>(a: T, b: T) -> T {
    if (a + b).abs() < rounding::<T>() * b.abs() { T::zero() } else { a + b }
}

/// The least magnitude that is not zero or NaN, or else infinity.
#[inline(always)]
pub(crate) fn smallest<T: Scalar>(values: impl IntoIterator<Item = T>) -> T {
    let mut least = f64::INFINITY.to_bits() as i64;
    for value in values {
        let bits = value.as_f64().abs().to_bits() as i64;
        least = least.min(if bits == 0 { i64::MAX } else { bits });
    }
    T::of(f64::from_bits(least as u64))
}

/// The largest magnitude, or NaN if there is one. Magnitudes order as their bits do, with NaN last,
/// and the compiler may vectorise a maximum of integers.
#[inline(always)]
pub(crate) fn largest<T: Scalar>(values: impl IntoIterator<Item = T>) -> T {
    let mut most = 0;
    for value in values {
        most = most.max(value.as_f64().abs().to_bits() as i64);
    }
    T::of(f64::from_bits(most as u64))
}

/// The largest |aᵢbᵢ|, or NaN if there is one.
pub(crate) fn largest_product<T: Scalar>(a: &[T], b: &[T]) -> T {
    simd!(largest(a.iter().zip(b).map(|(&a, &b)| a * b)))
}

/// Makes `vector` hold `len` zeros, reusing its memory.
#[inline]
pub(crate) fn zeroed<T: Default + Clone>(vector: &mut Vec<T>, len: usize) {
    vector.clear();
    vector.resize(len, T::default());
}

/// Keeps the `count` entries of `list` that come first in this `order`, and does not sort them.
pub(crate) fn keep_first<V>(list: &mut Vec<V>, count: usize, order: impl Fn(&V, &V) -> Ordering) {
    if count < list.len() {
        list.select_nth_unstable_by(count, order);
        list.truncate(count);
    }
}

/// Makes `buffer` hold at least `len` entries of no particular value. Fresh memory comes from the
/// system untouched, so the part that is never used costs nothing.
#[inline]
pub(crate) fn make_room<T: Scalar>(buffer: &mut Vec<T>, len: usize) {
    if buffer.len() < len {
        *buffer = vec![T::zero(); len];
    }
}

/// Numbers in [−1, 1] with no rational relation that a problem's data could share.
pub(crate) fn generic<T: Scalar>(k: usize) -> T {
    T::of((k as f64 + 1.0).powi(2).sin())
}

pub(crate) fn bytes_of<T>(entries: f64) -> f64 {
    entries * size_of::<T>() as f64
}

/// Fails unless this many more bytes can be allocated now. An ordinary allocation that fails aborts
/// the process, so each phase of a solve first checks all that it will need.
pub(crate) fn ask_system(bytes: f64) -> Result<(), Error> {
    /// A smaller request can fail only where every other one would.
    const WORTH_ASKING: u64 = 1 << 22;
    /// Threads' stacks and the buffers of matrix products.
    const HEADROOM: u64 = 1 << 27;
    let needed = bytes as u64;
    let bytes = usize::try_from(needed.saturating_add(HEADROOM)).unwrap_or(usize::MAX);
    let mut trial = Vec::<u8>::new();
    if needed >= WORTH_ASKING && trial.try_reserve_exact(bytes).is_err() {
        return Err(Error::OutOfMemory { needed });
    }
    std::hint::black_box(trial);
    Ok(())
}

/// The largest of −change/value, or zero. The values are positive.
pub(crate) fn steepest_fall<T: Scalar>(values: &[T], changes: &[T]) -> T {
    simd!(largest(
        values.iter().zip(changes).map(|(&value, &change)| larger(T::zero(), -change / value))
    ))
}

/// Cuts `data` into runs of `len` entries, and calls `work` on each with its first index and its
/// own entry of `shares`, on as many threads as `par` allows.
pub(crate) fn for_each_share<S: Send, T: Send>(
    par: faer::Par,
    shares: &mut [S],
    data: &mut [T],
    len: usize,
    work: impl Fn(usize, &mut S, &mut [T]) + Sync,
) {
    #[cfg(feature = "parallel")]
    if par.degree() > 1 {
        use rayon::prelude::*;
        let per_thread = (shares.len() / par.degree()).max(1);
        let runs = shares.par_iter_mut().zip(data.par_chunks_mut(len)).with_min_len(per_thread);
        return runs.enumerate().for_each(|(i, (share, run))| work(i * len, share, run));
    }
    let _ = par;
    for (i, (share, run)) in shares.iter_mut().zip(data.chunks_mut(len)).enumerate() {
        work(i * len, share, run);
    }
}
