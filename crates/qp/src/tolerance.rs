//! The tolerances and thresholds that the back ends share, each with its reason.

use crate::scalar::Scalar;

/// One value for double precision and one for single.
#[inline(always)]
pub(crate) fn by_precision<T: Scalar>(double: f64, single: f64) -> T {
    T::of(if size_of::<T>() == size_of::<f64>() { double } else { single })
}

/// Limits of this magnitude mean "none" in MPS files and in most solvers' interfaces.
pub(crate) const INFINITE_LIMIT: f64 = 1e20;

/// Limits from this magnitude often mean "none" too. They are enforced, but are no guide to the
/// size of x unless they rule out zero.
pub(crate) const FAR_LIMIT: f64 = 1e9;

/// Below about this many operations, waking other threads costs more than it saves.
pub(crate) const PARALLEL_FLOPS: f64 = 2e7;

/// A factorisation of more operations than this takes seconds, and a solve needs tens of them.
pub(crate) const AFFORDABLE_FLOPS: f64 = 5e10;

/// Relative asymmetry of P that counts as rounding: products such as BᵀWB leave some hundreds of ε.
pub(crate) fn asymmetry<T: Scalar>() -> T {
    by_precision(1e-11, 1e-4)
}

/// The default relative error of an optimal point.
pub(crate) fn optimality<T: Scalar>() -> T {
    by_precision(1e-9, 1e-4)
}

/// The relative error that rounding leaves in a sum of many products.
pub(crate) fn rounding<T: Scalar>() -> T {
    by_precision::<T>(32.0, 8.0) * T::epsilon()
}

/// Beside a norm, this share is a few roundings: what `cos(π/2)` or a cancelled sum leaves of a zero.
pub(crate) fn noise<T: Scalar>() -> T {
    T::of(4.0) * T::epsilon()
}

/// No residual may exceed this share of what the data alone make of it, however large its terms.
/// Terms may thus outgrow the data by about this over ε before rounding bars a verdict.
pub(crate) fn most_excused<T: Scalar>() -> T {
    by_precision(1e-6, 1e-3)
}

/// The same for a row's violation. A row's limit is often many times its slack, so a real conflict
/// can be a millionth of the data.
pub(crate) fn most_violated<T: Scalar>() -> T {
    by_precision(1e-8, 1e-3)
}

/// A row whose value is small, but no rounding error, keeps at least this share of that allowance.
pub(crate) const LEAST_SHARE_OF_CAP: f64 = 1e-2;

/// The largest share of a certificate's gain that its error may account for.
pub(crate) fn share_of_gain<T: Scalar>() -> T {
    by_precision(1e-4, 1e-2)
}

/// The relative error allowed in each equation of a certificate. It is tighter than `optimality`,
/// because a problem whose optimum is merely far away has certificates that are nearly right.
pub(crate) fn certificate<T: Scalar>() -> T {
    by_precision(1e-11, 4e-6)
}

/// The least relative margin by which a certificate must win. Decimal data that is consistent as
/// written can be inconsistent by less than this once rounded to binary.
pub(crate) fn least_gain<T: Scalar>() -> T {
    by_precision(1e-11, 2e-5)
}

/// Negative curvature, relative to the diagonal of P, that counts as rounding. Forming a singular
/// Gram matrix and factoring it leave errors of up to some thousands of ε.
pub(crate) fn negative_curvature<T: Scalar>() -> T {
    by_precision(1e-10, 5e-5)
}

/// The negative curvature, relative to the diagonal, that is allowed for storing P in single
/// precision or to eight digits. Errors of 2⁻²⁴ in rows of k entries move an eigenvalue by about
/// 2⁻²³√k, and this is twice that.
pub(crate) fn stored_curvature<T: Scalar>(k: usize) -> T {
    T::of((k as f64).sqrt() / 4_194_304.0).max(negative_curvature())
}

/// A Cholesky pivot above this fraction of its diagonal entry shows that P is safely definite.
pub(crate) fn definite_pivot<T: Scalar>() -> T {
    by_precision(1e-9, 1e-4)
}

/// A slack or a multiplier that is negative by less than this share of the largest of its kind is
/// rounding error, and no reason to change the active set.
pub(crate) fn negligible_margin<T: Scalar>() -> T {
    by_precision(1e-13, 1e-6)
}

/// A diagonal entry this many times its scale stops a variable or frees a row.
pub(crate) fn overwhelming<T: Scalar>() -> T {
    by_precision(1e60, 1e18)
}
