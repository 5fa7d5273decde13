//! Karush's support vector machines behind [linfa]'s traits, with the builder of linfa-svm.
//!
//! ```
//! use karush_linfa::Svm; // in place of linfa_svm::Svm
//! use linfa::prelude::*;
//! use ndarray::array;
//!
//! let train = Dataset::new(array![[3.0, 3.0], [4.0, 3.0], [1.0, 1.0]], array![true, true, false]);
//! let model = Svm::<f64, bool>::params().pos_neg_weights(10.0, 10.0).fit(&train)?;
//!
//! assert_eq!(model.predict(&array![[0.0, 1.0], [5.0, 2.0]]), array![false, true]);
//! assert!((model.rho - 2.0).abs() < 1e-9);
//! # Ok::<(), karush_linfa::SvmError>(())
//! ```
//!
//! | Parameters | Targets | The model predicts |
//! |---|---|---|
//! | `Svm::<F, bool>::params()` | `bool` | `bool` |
//! | `Svm::<F, Pr>::params()` | `bool` | the probability of `true` |
//! | `Svm::<F, F>::params()` | `F` | `F` |
//! | `Svm::<F, Pr>::params().nu_weight(nu)`, or with `bool` | `()` | `true`, or `false` for an outlier |
//! | [`MultiClassSvm::params()`] | any [`Label`](linfa::Label) | that label |
//!
//! `F` is `f64` or `f32`, and the arithmetic is in `f64` for both. Records are arrays or views of
//! any stride. If the data set has weights, a weight of k counts as k copies of its row.
//!
//! A parameter out of range is an [`svm::Error::Parameter`] inside [`SvmError::Svm`], where linfa-svm
//! has `InvalidC`, `InvalidNu` and `InvalidEps`.

pub mod error;

mod arrays;

mod valid_params;

mod params;

mod model;

mod predict;

mod fit;

mod multi_class;

pub use error::{Result, SvmError};
pub use model::Svm;
pub use multi_class::{MultiClass, MultiClassSvm};
pub use params::SvmParams;
pub use svm;
pub use valid_params::SvmValidParams;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/reference/linfa.md")]
mod manual {}
