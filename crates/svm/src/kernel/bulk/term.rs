//! The term s(p, q) that each coordinate adds to the inner product of two points.
//!
//! Each s is symmetric to the last bit, and is zero if either coordinate is. So a sum needs only the
//! shared columns, and does not depend on which of the two points is in the tile. The distances of the
//! Gaussian, Laplacian and χ² kernels are all Σ s(p, p) + s(q, q) − 2s(p, q):
//!
//! | s(p, q) | Distance |
//! |---|---|
//! | pq | (p − q)² |
//! | min(p, q) | \|p − q\| |
//! | 2pq/(p + q) | (p − q)²/(p + q) |

use pulp::Simd;

use super::real::{Real, mul_add};
use crate::kernel::Kernel;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Term {
    Product,
    /// Of coordinates that are not negative.
    Minimum,
    /// Of coordinates that are not negative.
    HarmonicMean,
}

impl Term {
    pub fn of(kernel: &Kernel) -> Self {
        match kernel {
            Kernel::Laplacian { .. } | Kernel::Intersection => Self::Minimum,
            Kernel::Chi2 { .. } => Self::HarmonicMean,
            _ => Self::Product,
        }
    }

    /// The cost of adding one to a sum, in multiply-adds.
    pub fn cost(self) -> f64 {
        match self {
            Self::Product => 1.0,
            Self::Minimum => 2.0,
            Self::HarmonicMean => 8.0,
        }
    }

    /// s(|p|, |p|).
    #[inline(always)]
    pub fn own(self, p: f64) -> f64 {
        if self == Self::Product { p * p } else { p.abs() }
    }

    /// `sum` + s(p, q) in each lane.
    #[inline(always)]
    pub fn add<S: Simd, F: Real>(self, simd: S, [p, q, sum]: [F::Vector<S>; 3]) -> F::Vector<S> {
        match self {
            Self::Product => F::vector_mul_add(simd, [p, q, sum]),
            Self::Minimum => F::vector_add(simd, [F::vector_min(simd, [p, q]), sum]),
            Self::HarmonicMean => {
                // The floor turns 0/0 into 0.
                let floor = F::min_positive_value().splat(simd);
                let total = F::vector_max(simd, [F::vector_add(simd, [p, q]), floor]);
                let half = F::vector_div(simd, [F::vector_mul(simd, [p, q]), total]);
                F::vector_mul_add(simd, [F::of(2.0).splat(simd), half, sum])
            }
        }
    }

    /// One lane of [`Self::add`], with the same rounding.
    #[inline(always)]
    pub fn add_one<S: Simd>(self, [p, q, sum]: [f64; 3]) -> f64 {
        match self {
            Self::Product => mul_add::<S, f64>(p, q, sum),
            _ => self.add::<_, f64>(pulp::Scalar, [p, q, sum]),
        }
    }
}
