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

pub(crate) use sealed::PerScalar;

mod sealed {
    use super::Scalar;

    /// A computation with a separate body for each scalar type.
    pub trait PerScalar {
        type Input<T: Scalar>;
        type Output;

        fn double(input: Self::Input<f64>) -> Self::Output;
        fn single(input: Self::Input<f32>) -> Self::Output;
    }

    pub trait Sealed {
        /// Runs the body for this type.
        fn dispatch<C: PerScalar>(input: C::Input<Self>) -> C::Output
        where
            Self: Scalar;
    }
}

macro_rules! scalar {
    ($type:ty, $body:ident) => {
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

        impl sealed::Sealed for $type {
            #[inline(always)]
            fn dispatch<C: PerScalar>(input: C::Input<Self>) -> C::Output {
                C::$body(input)
            }
        }
    };
}

scalar!(f64, double);
scalar!(f32, single);
