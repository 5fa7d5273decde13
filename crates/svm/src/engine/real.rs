//! Arithmetic that is the same in both precisions and on every instruction set.

use pulp::{Simd, WithSimd};

/// The number of points in a tile: four AVX-512 vectors of `f32`.
pub(crate) const LANES: usize = 64;

/// One number for each point of a tile, aligned to a cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Lanes<F>(pub [F; LANES]);

impl<F: Copy + Default> Lanes<F> {
    pub fn zeros(count: usize) -> Vec<Self> {
        vec![Self([F::default(); LANES]); count]
    }
}

/// `f32` or `f64`, with its SIMD vectors.
pub(crate) trait Real: qp::Scalar {
    type Vector<S: Simd>: Copy;

    /// The degree at which the Taylor series of 2ᵗ on [−½, ½] is exact to rounding.
    const EXP2_DEGREE: usize;
    /// 2ᵗ counts as zero below this t, so that its products are never subnormal.
    const EXP2_FLOOR: Self;
    /// Adding this rounds a small number to an integer, and leaves that in the low bits.
    const ROUNDER: Self;

    /// Multiplies by 2ᵏ, given `ROUNDER` + k.
    fn scaled(self, rounded: Self) -> Self;
    fn vectors<S: Simd>(values: &[Self]) -> &[Self::Vector<S>];
    fn vectors_mut<S: Simd>(values: &mut [Self]) -> &mut [Self::Vector<S>];
    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;
    fn vector_mul_add<S: Simd>(simd: S, terms: [Self::Vector<S>; 3]) -> Self::Vector<S>;
}

macro_rules! real {
    ($type:ident, $degree:expr, $floor:expr, $vector:ident, $view:ident, $view_mut:ident, $splat:ident, $mul_add:ident) => {
        impl Real for $type {
            type Vector<S: Simd> = S::$vector;

            const EXP2_DEGREE: usize = $degree;
            const EXP2_FLOOR: Self = $floor;
            const ROUNDER: Self = 1.5 / $type::EPSILON;

            #[inline(always)]
            fn scaled(self, rounded: Self) -> Self {
                let exponent = rounded.to_bits() << ($type::MANTISSA_DIGITS - 1);
                Self::from_bits(self.to_bits().wrapping_add(exponent))
            }

            #[inline(always)]
            fn vectors<S: Simd>(values: &[Self]) -> &[S::$vector] {
                S::$view(values).0
            }

            #[inline(always)]
            fn vectors_mut<S: Simd>(values: &mut [Self]) -> &mut [S::$vector] {
                S::$view_mut(values).0
            }

            #[inline(always)]
            fn splat<S: Simd>(self, simd: S) -> S::$vector {
                simd.$splat(self)
            }

            #[inline(always)]
            fn vector_mul_add<S: Simd>(simd: S, [a, b, c]: [S::$vector; 3]) -> S::$vector {
                simd.$mul_add(a, b, c)
            }
        }
    };
}

real!(f32, 6, -60.0, f32s, as_simd_f32s, as_mut_simd_f32s, splat_f32s, mul_add_e_f32s);
real!(f64, 12, -400.0, f64s, as_simd_f64s, as_mut_simd_f64s, splat_f64s, mul_add_e_f64s);

/// a·b + c, fused where the instruction set can, which is wherever it has vectors.
#[inline(always)]
pub(super) fn mul_add<S: Simd, F: Real>(a: F, b: F, c: F) -> F {
    if size_of::<S::f64s>() > size_of::<f64>() { a.mul_add(b, c) } else { a * b + c }
}

/// (ln 2)ᵏ/k!
const EXP2_SERIES: [f64; 13] = {
    let (mut series, mut k) = ([1.0; 13], 1);
    while k < series.len() {
        series[k] = series[k - 1] * std::f64::consts::LN_2 / k as f64;
        k += 1;
    }
    series
};

/// 2ᵗ for t ≤ 0, without a branch, so that a loop over it vectorises.
#[inline(always)]
pub(super) fn exp2<S: Simd, F: Real>(t: F) -> F {
    let rounded = t + F::ROUNDER;
    let fraction = t - (rounded - F::ROUNDER);
    let mut power = F::of(EXP2_SERIES[F::EXP2_DEGREE]);
    for k in (0..F::EXP2_DEGREE).rev() {
        power = mul_add::<S, F>(power, fraction, F::of(EXP2_SERIES[k]));
    }
    if t >= F::EXP2_FLOOR { power.scaled(rounded) } else { F::zero() }
}

/// For each `(from, to, factor)`, adds `factor` times `values[from]` to `sums[to]`.
pub(crate) fn add_scaled<F: Real>(
    terms: impl Iterator<Item = (usize, usize, f64)>,
    values: &[Lanes<F>],
    sums: &mut [Lanes<f64>],
) {
    struct AddScaled<'a, I, F>(I, &'a [Lanes<F>], &'a mut [Lanes<f64>]);

    impl<I: Iterator<Item = (usize, usize, f64)>, F: Real> WithSimd for AddScaled<'_, I, F> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, _: S) {
            let Self(terms, values, sums) = self;
            for (from, to, factor) in terms {
                let (values, sums) = (values[from].0, &mut sums[to].0);
                for lane in 0..LANES {
                    sums[lane] = mul_add::<S, f64>(factor, values[lane].as_f64(), sums[lane]);
                }
            }
        }
    }

    pulp::Arch::new().dispatch(AddScaled(terms, values, sums));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp2_is_exact_to_rounding() {
        for t in (0..59_000).map(|step| f64::from(step) / -1024.0) {
            let (double, single) =
                (exp2::<pulp::Scalar, f64>(t), exp2::<pulp::Scalar, f32>(t as f32));
            assert!((double / t.exp2() - 1.0).abs() <= 3.0 * f64::EPSILON, "{t}");
            assert!(
                (f64::from(single) / t.exp2() - 1.0).abs() <= 3.0 * f64::from(f32::EPSILON),
                "{t}"
            );
        }
        assert_eq!([0.0, -1e9, f64::NEG_INFINITY].map(exp2::<pulp::Scalar, f64>), [1.0, 0.0, 0.0]);
    }
}
