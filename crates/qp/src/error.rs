//! Faults in the input. Outcomes such as infeasibility are a [`Status`](crate::Status) instead.

use crate::method::Backend;
use crate::scalar::Scalar;

/// Why a problem could not be built, updated or solved. Indices start at zero.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Two parts of the problem disagree in size.
    #[error("{what} is {found}, but must be {expected}")]
    WrongSize {
        /// The size at fault, such as "the length of q".
        what: &'static str,
        /// The size that the rest of the problem implies.
        expected: usize,
        /// The size given.
        found: usize,
    },
    /// An entry is NaN, or infinite where that has no meaning.
    #[error("{what}{} is {value}, which is not allowed", subscript(index))]
    InvalidEntry {
        /// The vector or matrix, such as "q" or "A".
        what: &'static str,
        /// The position in a vector, the row and column in a matrix, or nothing for a scalar.
        index: Vec<usize>,
        /// The entry.
        value: f64,
    },
    /// The arrays that describe a matrix contradict each other.
    #[error("invalid matrix: {0}")]
    InvalidMatrix(String),
    /// P differs from its transpose by more than rounding.
    #[error(
        "P is not symmetric: P[{row}, {column}] differs from P[{column}, {row}]; \
         give both triangles, or in Rust use Hessian::from_lower or Hessian::from_upper"
    )]
    NotSymmetric {
        /// The row of an entry that differs from its mirror image.
        row: usize,
        /// Its column.
        column: usize,
    },
    /// P has a negative eigenvalue that rounded entries cannot explain, or that could lower the
    /// objective by more than the tolerance within the limits.
    /// [`Problem::least_eigenvalue`](crate::Problem::least_eigenvalue) measures it.
    #[error(
        "P is not convex: it curves downwards in a direction that moves variable {variable}; to look for a KKT point anyway, set assume_convex"
    )]
    NotConvex {
        /// The variable at which the factorisation of P broke down.
        variable: usize,
    },
    /// A setting or an argument is out of range.
    #[error("{name} must be {requirement}")]
    InvalidSetting {
        /// The setting.
        name: &'static str,
        /// What it must satisfy.
        requirement: &'static str,
    },
    /// The back end that the caller named cannot take this kind of problem.
    #[error("the {backend} back end cannot take this problem: {reason}")]
    Unsupported {
        /// The back end.
        backend: Backend,
        /// What it would need.
        reason: &'static str,
    },
    /// The back end would need more than [`Settings::memory_limit`](crate::Settings::memory_limit).
    #[error(
        "the {backend} back end would need {} for this problem, and the limit is {}",
        memory(*needed),
        memory(*limit)
    )]
    TooLarge {
        /// The back end.
        backend: Backend,
        /// The bytes that it would need.
        needed: u64,
        /// The bytes allowed.
        limit: u64,
    },
    /// The system refused memory that is within the limit.
    #[error("the system refused the {} that this problem needs", memory(*needed))]
    OutOfMemory {
        /// The bytes that were needed.
        needed: u64,
    },
    /// A row or a variable was named that the problem does not have.
    #[error("index {index} is out of range for {count} {what}")]
    NoSuchIndex {
        /// "rows" or "variables".
        what: &'static str,
        /// The index given.
        index: usize,
        /// How many there are.
        count: usize,
    },
    /// The [holders](crate::shard::Shards) of the gradient failed, for this reason.
    #[error("{0}")]
    Shards(String),
}

fn subscript(index: &[usize]) -> String {
    if index.is_empty() { String::new() } else { format!("{index:?}") }
}

fn memory(bytes: u64) -> String {
    match bytes as f64 {
        bytes @ 1e9.. => format!("{:.1} GB", bytes / 1e9),
        bytes @ 1e6.. => format!("{:.1} MB", bytes / 1e6),
        bytes => format!("{bytes} bytes"),
    }
}

pub(crate) fn beyond_indices(backend: Backend) -> Error {
    Error::Unsupported { backend, reason: "a sparse factor would have over 2³¹ entries" }
}

pub(crate) fn check_size(what: &'static str, expected: usize, found: usize) -> Result<(), Error> {
    if expected == found { Ok(()) } else { Err(Error::WrongSize { what, expected, found }) }
}

/// Names the first entry that is not `allowed`.
pub(crate) fn check_entries<T: Scalar>(
    what: &'static str,
    values: &[T],
    allowed: impl Fn(T) -> bool,
) -> Result<(), Error> {
    // A loop that cannot leave early vectorises.
    if values.iter().fold(true, |all, &value| all & allowed(value)) {
        return Ok(());
    }
    match values.iter().position(|&value| !allowed(value)) {
        Some(i) => Err(Error::InvalidEntry { what, index: vec![i], value: values[i].as_f64() }),
        None => Ok(()),
    }
}
