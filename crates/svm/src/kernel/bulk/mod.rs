//! Many kernel values at a time.
//!
//! Everything rests on one operation. Sixty-four points are transposed into a [`tile`], one to a
//! SIMD lane; another point's coordinates are then broadcast against it, which gives 64 dot products
//! with no shuffles, and the kernel's function is applied to them in place. The same operation serves
//! dense, sparse and 8-bit points, training and prediction, `f32` and `f64`.
//!
//! Each value depends only on its two points, and each sum is taken in a fixed order. Results
//! therefore do not depend on the number of threads, on the cache, or on how rows are batched.

mod bytes;
mod cache;
mod gram;
mod points;
mod product;
mod real;
mod tile;

pub(crate) use gram::Gram;
pub(crate) use points::{Layout, Points};
pub(crate) use real::{LANES, Lanes, add_scaled};
pub(crate) use tile::{BATCH, Tile};
