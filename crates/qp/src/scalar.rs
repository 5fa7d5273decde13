//! The floating-point types that the solver works in.

use std::fmt::{Debug, Display, LowerExp};
use std::iter::Sum;

use crate::engine::Job;
use crate::error::Error;

/// `f64` or `f32`.
pub trait Scalar:
    sealed::Compiled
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

pub(crate) mod sealed {
    use super::{Error, Job};

    /// Every solve enters through this method, which is not generic. The back ends are thus
    /// compiled once, here, and not again in each crate that calls them.
    pub trait Compiled: Sized {
        fn run(job: Job<'_, '_, Self>) -> Result<(), Error>;
    }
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

        impl sealed::Compiled for $type {
            #[inline(never)]
            fn run(job: Job<'_, '_, Self>) -> Result<(), Error> {
                job.run()
            }
        }
    };
}

scalar!(f64);
scalar!(f32);
