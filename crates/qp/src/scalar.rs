//! The floating-point types that the solver works in.

use std::fmt::{Debug, Display, LowerExp};
use std::iter::Sum;

/// `f64` or `f32`.
pub trait Scalar:
    sealed::Sealed
    + num_traits::Float
    + faer::traits::RealField
    + Default
    + Debug
    + Display
    + LowerExp
    + Sum
    + Send
    + Sync
    + 'static
{
    /// The nearest value of this type.
    fn of(value: f64) -> Self;

    /// The same value as an `f64`.
    fn as_f64(self) -> f64;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! scalar {
    ($type:ty) => {
        impl Scalar for $type {
            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $type
            }

            #[inline(always)]
            fn as_f64(self) -> f64 {
                self as f64
            }
        }

        impl sealed::Sealed for $type {}
    };
}

scalar!(f64);
scalar!(f32);
