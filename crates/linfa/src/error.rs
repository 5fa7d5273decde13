//! Why there is no model, or no prediction.

use linfa::composing::PlattError;

/// A result whose error is an [`SvmError`].
pub type Result<T> = std::result::Result<T, SvmError>;

/// Bad parameters or data, or training that ended without a model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SvmError {
    /// Karush's error. [`svm::Error::Parameter`] names a parameter that is out of range.
    #[error(transparent)]
    Svm(#[from] svm::Error),

    /// The map from decision values to probabilities could not be fitted.
    #[error("Platt scaling failed: {0}")]
    Platt(#[from] PlattError),

    /// An error of linfa's own, as from a metric in cross-validation.
    #[error(transparent)]
    BaseCrate(#[from] linfa::Error),
}

pub(crate) fn unsupported<T>(cause: &str) -> Result<T> {
    Err(svm::Error::Unsupported(cause.into()).into())
}

/// For the methods that linfa gives no way to return an error.
#[track_caller]
pub(crate) fn or_panic<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("cannot predict: {error}"),
    }
}
