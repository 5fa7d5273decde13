//! The unit in which work is estimated and budgeted, and what common operations cost in it.
//!
//! The unit is one floating-point operation of a large dense matrix product. Other operations wait on
//! memory or on each other, and cost as many units as would run in the same time. The ratios are
//! measured, and are similar on all current processors. The clock never enters, so a solve makes the
//! same choices on every run.

/// The work that one core does in a second, roughly.
pub(crate) const SECOND: f64 = 3e10;

/// One entry of a dense matrix, of a sparse one and of an operator, in a product with a vector.
pub(crate) const DENSE_ENTRY: f64 = 6.0;
pub(crate) const SPARSE_ENTRY: f64 = 30.0;
pub(crate) const OPERATOR_ENTRY: f64 = 50.0;
/// Starting a row of such a product.
pub(crate) const ROW: f64 = 60.0;
/// One entry of a vector, in a pass that divides or branches.
pub(crate) const ELEMENT: f64 = 20.0;
/// A call that sets up such a pass, or allocates its memory.
pub(crate) const CALL: f64 = 1000.0;

/// A product with a dense matrix of this many entries. One that outgrows a core's cache waits on memory.
pub(crate) fn dense_product(entries: f64) -> f64 {
    const CACHE: f64 = 1e5;
    DENSE_ENTRY * (entries + 1.5 * (entries - CACHE).max(0.0))
}

/// The Cholesky factorisation of a dense matrix of this order. A small one is not blocked, and costs
/// as much for each entry as a few products do.
pub(crate) fn cholesky(order: f64) -> f64 {
    order * order * (order / 3.0 + 3.0 * DENSE_ENTRY)
}
