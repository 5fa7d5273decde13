//! Runs the Rust snippets of the manual as doctests: one module for each page that has any.
#![cfg(doctest)]

#[doc = include_str!("../README.md")]
mod readme {}

#[doc = include_str!("qp.md")]
mod qp {}

#[doc = include_str!("changes.md")]
mod changes {}

#[doc = include_str!("back-ends.md")]
mod back_ends {}

#[doc = include_str!("control.md")]
mod control {}

#[doc = include_str!("batches.md")]
mod batches {}

#[doc = include_str!("svm.md")]
mod svm {}

#[doc = include_str!("architecture.md")]
mod architecture {}

#[doc = include_str!("evaluation.md")]
mod evaluation {}
