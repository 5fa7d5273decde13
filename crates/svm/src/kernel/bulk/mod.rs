//! Many kernel values at a time.
//!
//! Everything rests on one operation. Sixty-four points are transposed into a [`tile`], one to a
//! SIMD lane; another point's coordinates are then broadcast against it, which gives 64 dot products
//! with no shuffles, and the kernel's function is applied to them in place. The same operation serves
//! dense, sparse and 8-bit points, training and prediction, `f32` and `f64`. Some kernels sum another
//! [`term`] in place of each product.
//!
//! Each value depends only on its two points, and each sum is taken in a fixed order. Results
//! therefore do not depend on the number of threads, on the cache, or on how rows are batched.

mod bytes;
mod cache;
mod gram;
mod points;
mod product;
mod real;
mod stored;
#[cfg(feature = "cluster")]
mod strip;
mod table;
mod term;
#[cfg(test)]
mod tests;
mod tile;
mod transposed;

use std::sync::OnceLock;

pub(crate) use gram::{Gram, merged_terms};
pub(crate) use points::{Layout, Points};
pub(crate) use real::{LANES, Lanes, add_scaled};
pub(crate) use stored::Stored;
pub(crate) use table::Table;
pub(crate) use tile::{BATCH, Tile};
pub(crate) use transposed::{Transposed, weighted_sum};
#[cfg(feature = "cluster")]
pub(crate) use {
    gram::once_for_each_row,
    strip::{Combination, StoredColumns, Strip},
};

/// The cell's value, made now if it has none. `OnceLock::get_or_init` would deadlock if rayon, while
/// waiting inside `make`, ran a job that needs the same cell; here both make it, and one is kept.
pub(crate) fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = make();
        cell.get_or_init(|| value)
    })
}

/// The same for a `make` that can fail.
pub(crate) fn try_cached<T, E>(
    cell: &OnceLock<T>,
    make: impl FnOnce() -> Result<T, E>,
) -> Result<&T, E> {
    cell.get().map_or_else(|| make().map(|value| cell.get_or_init(|| value)), Ok)
}

/// Whether to spread the packing of rows over threads. Outside a pool it is not, so that predicting
/// one row never starts one.
fn in_pool() -> bool {
    rayon::current_thread_index().is_some()
}
