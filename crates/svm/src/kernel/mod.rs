//! Kernels: their definitions, and their values in bulk.

pub(crate) mod bulk;
mod definition;
pub(crate) mod monomials;
pub(crate) mod scale;

pub use definition::{Kernel, KernelFunction};
