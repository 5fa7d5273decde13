//! The tolerances and thresholds that the back ends share, each with its reason.

use crate::scalar::Scalar;

/// One value for double precision and one for single.
#[inline(always)]
pub(crate) fn by_precision<T: Scalar>(double: f64, single: f64) -> T {
    T::of(if size_of::<T>() == size_of::<f64>() { double } else { single })
}

/// Limits of this magnitude mean "none" in MPS files and in most solvers' interfaces.
pub(crate) const INFINITE_LIMIT: f64 = 1e20;

/// Below about this many operations, waking other threads costs more than it saves.
#[cfg(feature = "parallel")]
pub(crate) const PARALLEL_FLOPS: f64 = 2e7;

/// Relative asymmetry of P that counts as rounding: products such as BᵀWB leave some hundreds of ε.
pub(crate) fn asymmetry<T: Scalar>() -> T {
    by_precision(1e-11, 1e-4)
}

/// The default relative error of an optimal point.
pub(crate) fn optimality<T: Scalar>() -> T {
    by_precision(1e-9, 1e-4)
}
