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

/// τ, the default relative error in each entry of the dual residual.
pub(crate) fn optimality<T: Scalar>() -> T {
    by_precision(1e-9, 1e-4)
}

/// τ for a row. It is tighter, since nearly dependent rows turn a small residual into a large error in
/// x, and it still admits limits that were printed to twelve digits. Single precision has none to spare.
pub(crate) fn feasibility<T: Scalar>() -> T {
    by_precision(1e-11, 0.0)
}

/// κ, the most error beyond rounding that the default test allows, whatever the size of the terms.
/// It is the absolute tolerance that is usual in the field.
pub(crate) fn absolute<T: Scalar>() -> T {
    by_precision(1e-6, 1e-3)
}

/// Whether two objectives agree to κ, absolutely or relatively.
pub(crate) fn same_objective<T: Scalar>(a: T, b: T) -> bool {
    (a - b).abs() <= absolute::<T>() * (T::one() + a.abs())
}

/// The relative error that rounding leaves in a sum of many products.
pub(crate) fn rounding<T: Scalar>() -> T {
    by_precision::<T>(32.0, 8.0) * T::epsilon()
}

/// The relative error of an exact sum of rounded numbers: half of ε from the unknowns, and the rest
/// for data that took a few operations to compute.
pub(crate) fn noise<T: Scalar>() -> T {
    by_precision::<T>(4.0, 2.0) * T::epsilon()
}

/// An unknown's size counts as explained by the data if its term is at most this many times the others in its equation.
/// That covers the gain of one stage of a plant, and a diverging point grows by far more.
pub(crate) const GROWTH: f64 = 128.0;

/// A variable's size counts as explained by the data if √Pⱼⱼ·|xⱼ| is at most this many times √(xᵀPx). A line that is
/// fitted far from the origin cancels about this much, and a flat direction cancels to rounding.
pub(crate) fn cancellation<T: Scalar>() -> T {
    by_precision(1e6, 1e3)
}

/// The relative error allowed in each equation of a certificate. One that errs by δ rules out only points
/// within 1/δ times the data, and a feasible point can be nearly 1/ε times the data, so δ must be near ε.
pub(crate) fn certificate<T: Scalar>() -> T {
    by_precision::<T>(64.0, 32.0) * T::epsilon()
}

/// Up to this relative error, a certificate is worth refining: one step then leaves rounding.
pub(crate) fn near_certificate<T: Scalar>() -> T {
    T::epsilon().sqrt()
}

/// The relative error allowed in each entry of Pd along a ray. It enters dᵀPd squared, and that is held to rounding.
pub(crate) fn flatness<T: Scalar>() -> T {
    by_precision(1e-11, 4e-6)
}

/// A certificate's relative gain must be this many times its relative error, which could otherwise
/// be the cause of that gain.
pub(crate) fn certificate_margin<T: Scalar>() -> T {
    by_precision(32.0, 4.0)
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
