//! Runs the Rust snippets of the manual as doctests: one module for each page that has any.
#![cfg(doctest)]

#[doc = include_str!("rust.md")]
mod rust {}

#[doc = include_str!("reference/qp.md")]
mod qp {}

#[doc = include_str!("reference/svm.md")]
mod svm {}

#[doc = include_str!("architecture.md")]
mod architecture {}

#[doc = include_str!("reference/evaluation.md")]
mod evaluation {}
