//! The C interface to `qp` and `svm`. cbindgen makes `include/karush.h` from it, so the comments on
//! public items are written for C.
//!
//! Only `pointers` reads or writes through a raw pointer. Its types have private fields, so a value
//! either came from safe Rust or from a C caller who keeps the contract at the top of the header.
//! The three functions that free a handle or run a callback need more, and are `unsafe`.

#![allow(non_camel_case_types)]
// Every exported name needs `unsafe(no_mangle)`.
#![allow(unsafe_code)]
#![warn(clippy::undocumented_unsafe_blocks)]

/// cbindgen:ignore
#[cfg(unix)]
mod fork;

// The header lists the functions in this order.
mod error;
mod pointers;

mod matrix;
mod solver;

mod settings;
mod solve;

mod solution;
mod updates;

mod edits;
mod model;

pub use edits::*;
pub use error::*;
pub use matrix::*;
pub use model::*;
pub use pointers::*;
pub use settings::*;
pub use solution::*;
pub use solve::*;
pub use solver::*;
pub use updates::*;

/// The library's version, such as "0.1.0". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn karush_version() -> *const std::ffi::c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
