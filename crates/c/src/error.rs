//! Turns errors and panics into codes and messages.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// KARUSH_OK, or a negative KARUSH_ERROR_ value. How a solve ended is a karush_status instead.
pub type karush_code = i32;

/// The call succeeded.
pub const KARUSH_OK: karush_code = 0;
/// A pointer or a handle is null.
pub const KARUSH_ERROR_NULL: karush_code = -1;
/// A length or a shape is wrong.
pub const KARUSH_ERROR_SIZE: karush_code = -2;
/// A value or an index is not allowed, a matrix is malformed, or P is not symmetric.
pub const KARUSH_ERROR_DATA: karush_code = -3;
/// P is not convex.
pub const KARUSH_ERROR_NOT_CONVEX: karush_code = -4;
/// A setting is unknown or out of range.
pub const KARUSH_ERROR_SETTING: karush_code = -5;
/// The named back end cannot take the problem, or the model cannot give what was asked.
pub const KARUSH_ERROR_UNSUPPORTED: karush_code = -6;
/// The problem needs more memory than the limit or the system allows.
pub const KARUSH_ERROR_MEMORY: karush_code = -7;
/// There has been no solve, or the last one returned an error.
pub const KARUSH_ERROR_NO_SOLUTION: karush_code = -8;
/// The solver is in another call: on another thread, or the one that is running this callback.
pub const KARUSH_ERROR_BUSY: karush_code = -9;
/// A model's file is missing or malformed.
pub const KARUSH_ERROR_FILE: karush_code = -10;
/// A bug in Karush. A solver that has returned this can only be freed.
pub const KARUSH_ERROR_INTERNAL: karush_code = -11;

/// The bytes in a karush_error's message.
pub const KARUSH_MESSAGE_SIZE: usize = 512;

/// Receives the reason for an error. A call that succeeds leaves it untouched.
#[repr(C)]
pub struct karush_error {
    /// UTF-8, terminated by a zero, and cut short if need be. Indices in it start at zero.
    pub message: [c_char; KARUSH_MESSAGE_SIZE],
}

pub(crate) struct Fault {
    code: karush_code,
    message: String,
}

pub(crate) type Result<T = ()> = std::result::Result<T, Fault>;

impl Fault {
    #[cold]
    pub(crate) fn new(code: karush_code, message: impl ToString) -> Self {
        Self { code, message: message.to_string() }
    }

    #[cold]
    pub(crate) fn null(name: &str) -> Self {
        Self::new(KARUSH_ERROR_NULL, format_args!("{name} is null"))
    }
}

impl From<qp::Error> for Fault {
    fn from(error: qp::Error) -> Self {
        use qp::Error::*;
        let code = match error {
            WrongSize { .. } => KARUSH_ERROR_SIZE,
            NotConvex { .. } => KARUSH_ERROR_NOT_CONVEX,
            InvalidSetting { .. } => KARUSH_ERROR_SETTING,
            Unsupported { .. } => KARUSH_ERROR_UNSUPPORTED,
            TooLarge { .. } | OutOfMemory { .. } => KARUSH_ERROR_MEMORY,
            // qp's message names a remedy that only Rust has.
            NotSymmetric { row, column } => {
                let message = format_args!(
                    "P is not symmetric: P[{row}, {column}] differs from P[{column}, {row}]; \
                     give both triangles, or name the one to read"
                );
                return Self::new(KARUSH_ERROR_DATA, message);
            }
            _ => KARUSH_ERROR_DATA,
        };
        Self::new(code, error)
    }
}

impl From<svm::Error> for Fault {
    fn from(error: svm::Error) -> Self {
        let code = match error {
            svm::Error::Shape(_) => KARUSH_ERROR_SIZE,
            svm::Error::Unsupported(_) => KARUSH_ERROR_UNSUPPORTED,
            _ => KARUSH_ERROR_DATA,
        };
        Self::new(code, error)
    }
}

/// What a pointer that must not be null points to.
pub(crate) fn given<T>(name: &str, pointer: Option<T>) -> Result<T> {
    pointer.ok_or_else(|| Fault::null(name))
}

/// Fails unless the `quantity` of `name`, such as the length of x, is as expected.
pub(crate) fn check_size(quantity: &str, name: &str, expected: usize, found: usize) -> Result {
    if found == expected {
        return Ok(());
    }
    let message = format_args!("the {quantity} of {name} is {found}, but must be {expected}");
    Err(Fault::new(KARUSH_ERROR_SIZE, message))
}

/// A size from C, if it is neither negative nor over `most`.
pub(crate) fn size(quantity: &str, name: &str, given: i64, most: usize) -> Result<usize> {
    usize::try_from(given).ok().filter(|&size| size <= most).ok_or_else(|| {
        let message = format_args!("the {quantity} of {name} is {given}, but must be 0 to {most}");
        Fault::new(KARUSH_ERROR_SIZE, message)
    })
}

/// Runs the body of an exported function.
pub(crate) fn guard(
    error: Option<&mut MaybeUninit<karush_error>>,
    work: impl FnOnce() -> Result,
) -> karush_code {
    #[cfg(unix)]
    crate::fork::leave_inherited_pool();
    let Err(Fault { code, message: text }) = catch(work) else { return KARUSH_OK };
    if let Some(error) = error {
        let end = (0..KARUSH_MESSAGE_SIZE).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
        let mut message = [0; KARUSH_MESSAGE_SIZE];
        for (place, byte) in message.iter_mut().zip(text[..end].bytes()) {
            *place = byte as c_char;
        }
        error.write(karush_error { message });
    }
    code
}

/// A panic poisons the lock of the solver that it interrupts, so no broken state is read again.
pub(crate) fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        let cause = owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown cause");
        Err(Fault::new(KARUSH_ERROR_INTERNAL, format_args!("internal error: {cause}")))
    })
}
