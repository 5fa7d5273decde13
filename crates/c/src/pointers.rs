//! Every use of a raw pointer: arrays, strings and handles.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::{ptr, slice};

use crate::error::{Fault, KARUSH_ERROR_DATA, Result, check_size, given, size};
use crate::model::karush_svm_state;
use crate::solver::karush_solver_state;

/// Numbers that a call reads.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct karush_vector<'a> {
    /// It may be null if the length is zero.
    data: *const f64,
    /// The number of entries.
    length: i64,
    borrow: PhantomData<&'a [f64]>,
}

/// Integers that a call reads.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct karush_int_vector<'a> {
    /// It may be null if the length is zero.
    data: *const i32,
    /// The number of entries.
    length: i64,
    borrow: PhantomData<&'a [i32]>,
}

/// Room for numbers that a call writes.
#[repr(C)]
pub struct karush_buffer<'a> {
    /// It may be null if the length is zero.
    data: *mut f64,
    /// Exactly the number of entries that the call writes.
    length: i64,
    borrow: PhantomData<&'a mut [f64]>,
}

/// Room for integers that a call writes.
#[repr(C)]
pub struct karush_int_buffer<'a> {
    /// It may be null if the length is zero.
    data: *mut i32,
    /// Exactly the number of entries that the call writes.
    length: i64,
    borrow: PhantomData<&'a mut [i32]>,
}

/// A string that ends with a zero.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct karush_string<'a>(*const c_char, PhantomData<&'a CStr>);

/// A problem with its settings, its factorisations and its last solution. It takes one call at a
/// time, from any thread. Different solvers can run at once.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct karush_solver(*mut karush_solver_state);

/// A trained support vector machine. Any number of threads may predict with it at once.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct karush_svm(*mut karush_svm_state);

/// The pointer and the length of an array. The pointer is aligned and not null, and the array has
/// at most `isize::MAX` bytes.
fn checked<T>(name: &str, data: *mut T, length: i64) -> Result<(*mut T, usize)> {
    match size("length", name, length, isize::MAX as usize / size_of::<T>())? {
        0 => Ok((ptr::dangling_mut(), 0)),
        _ if data.is_null() => Err(Fault::null(name)),
        _ if !data.is_aligned() => {
            Err(Fault::new(KARUSH_ERROR_DATA, format_args!("{name} is not aligned")))
        }
        length => Ok((data, length)),
    }
}

macro_rules! arrays {
    ($vector:ident, $buffer:ident, $entry:ty) => {
        impl<'a> $vector<'a> {
            pub(crate) fn read(self, name: &str) -> Result<&'a [$entry]> {
                let (data, length) = checked(name, self.data.cast_mut(), self.length)?;
                // SAFETY: `checked` covers null, alignment and size. The entries exist and stay
                // unchanged for 'a: by the borrow in Rust, and by the header's contract in C.
                Ok(unsafe { slice::from_raw_parts(data, length) })
            }
        }

        impl<'a> $buffer<'a> {
            pub(crate) fn room(self, name: &str, length: usize) -> Result<Room<'a, $entry>> {
                let (data, found) = checked(name, self.data, self.length)?;
                check_size("length", name, length, found)?;
                // SAFETY: as for `read`, and nothing else reaches the entries: by the unique borrow
                // in Rust, and in C because a buffer overlaps no other argument.
                Ok(Room(unsafe { slice::from_raw_parts_mut(data.cast(), length) }))
            }
        }

        impl<'a> From<&'a [$entry]> for $vector<'a> {
            fn from(entries: &'a [$entry]) -> Self {
                Self { data: entries.as_ptr(), length: entries.len() as i64, borrow: PhantomData }
            }
        }

        impl<'a> From<&'a mut [$entry]> for $buffer<'a> {
            fn from(entries: &'a mut [$entry]) -> Self {
                let length = entries.len() as i64;
                Self { data: entries.as_mut_ptr(), length, borrow: PhantomData }
            }
        }
    };
}

arrays!(karush_vector, karush_buffer, f64);
arrays!(karush_int_vector, karush_int_buffer, i32);

/// A buffer that passed its checks. A call checks all its buffers before it fills any.
pub(crate) struct Room<'a, T>(&'a mut [MaybeUninit<T>]);

impl<T> Room<'_, T> {
    pub(crate) fn fill(self, entries: impl IntoIterator<Item = T>) {
        for (place, entry) in self.0.iter_mut().zip(entries) {
            place.write(entry);
        }
    }
}

impl<'a> karush_string<'a> {
    pub(crate) fn bytes(self, name: &str) -> Result<&'a [u8]> {
        if self.0.is_null() {
            return Err(Fault::null(name));
        }
        // SAFETY: it is not null. It ends with a zero and lasts for 'a: by the borrowed `CStr` in
        // Rust, and by the header's contract in C.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub(crate) fn read(self, name: &str) -> Result<&'a str> {
        str::from_utf8(self.bytes(name)?)
            .map_err(|_| Fault::new(KARUSH_ERROR_DATA, format_args!("{name} is not UTF-8")))
    }
}

impl<'a> From<&'a CStr> for karush_string<'a> {
    fn from(text: &'a CStr) -> Self {
        Self(text.as_ptr(), PhantomData)
    }
}

macro_rules! handle {
    ($handle:ident, $state:ty, $name:literal) => {
        impl $handle {
            /// Stores a new handle in `out`, or null if `make` fails.
            pub(crate) fn create(
                out: Option<&mut MaybeUninit<Self>>,
                make: impl FnOnce() -> Result<$state>,
            ) -> Result {
                let out = given($name, out)?.write(Self(ptr::null_mut()));
                out.0 = Box::into_raw(Box::new(make()?));
                Ok(())
            }

            pub(crate) fn state(&self) -> Result<&$state> {
                // SAFETY: the pointer is null or came from `create`, and no handle is used after
                // `destroy`. Until then there are only shared references to the state.
                given($name, unsafe { self.0.as_ref() })
            }

            /// # Safety
            /// No call is using the handle, and none will.
            pub(crate) unsafe fn destroy(self) {
                if !self.0.is_null() {
                    // SAFETY: the pointer came from a `Box` in `create`, and this is its last use.
                    drop(unsafe { Box::from_raw(self.0) });
                }
            }
        }
    };
}

handle!(karush_solver, karush_solver_state, "the solver");
handle!(karush_svm, karush_svm_state, "the model");

/// The caller's place for a result, as a reference.
///
/// # Safety
/// `place` is null, or may be written and is reached in no other way during 'a.
pub(crate) unsafe fn place_at<'a, T>(place: *mut T) -> Option<&'a mut MaybeUninit<T>> {
    // SAFETY: the caller's promise. `MaybeUninit<T>` has the layout of `T`, and takes any bytes.
    unsafe { place.cast::<MaybeUninit<T>>().as_mut() }
}
