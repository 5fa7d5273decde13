//! Arithmetic that is the same in both precisions and on every instruction set.

use pulp::bytemuck::{Pod, cast_slice_mut};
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
    type Vector<S: Simd>: Pod;

    /// The degree at which the Taylor series of 2ᵗ on [−½, ½] is exact to rounding.
    const EXP2_DEGREE: usize;
    /// 2ᵗ counts as zero below this t, so that its products are never subnormal.
    const EXP2_FLOOR: i32;
    /// The exponent field's bias, and the number of bits under it in its 32-bit word.
    const EXPONENT_FIELD: (i32, u32);

    fn vectors<S: Simd>(values: &[Self]) -> &[Self::Vector<S>];
    fn vectors_mut<S: Simd>(values: &mut [Self]) -> &mut [Self::Vector<S>];
    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;
    fn vector_add<S: Simd>(simd: S, terms: [Self::Vector<S>; 2]) -> Self::Vector<S>;
    fn vector_sub<S: Simd>(simd: S, terms: [Self::Vector<S>; 2]) -> Self::Vector<S>;
    fn vector_mul<S: Simd>(simd: S, terms: [Self::Vector<S>; 2]) -> Self::Vector<S>;
    fn vector_div<S: Simd>(simd: S, terms: [Self::Vector<S>; 2]) -> Self::Vector<S>;
    fn vector_min<S: Simd>(simd: S, terms: [Self::Vector<S>; 2]) -> Self::Vector<S>;
    fn vector_max<S: Simd>(simd: S, terms: [Self::Vector<S>; 2]) -> Self::Vector<S>;
    fn vector_mul_add<S: Simd>(simd: S, terms: [Self::Vector<S>; 3]) -> Self::Vector<S>;
}

macro_rules! real {
    (
        $type:ident, $degree:expr, $floor:expr, $field:expr,
        $vector:ident, $view:ident, $view_mut:ident, $splat:ident, $fma:ident,
        $($method:ident: $operation:ident),*
    ) => {
        impl Real for $type {
            type Vector<S: Simd> = S::$vector;

            const EXP2_DEGREE: usize = $degree;
            const EXP2_FLOOR: i32 = $floor;
            const EXPONENT_FIELD: (i32, u32) = $field;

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

            $(
                #[inline(always)]
                fn $method<S: Simd>(simd: S, [a, b]: [S::$vector; 2]) -> S::$vector {
                    simd.$operation(a, b)
                }
            )*

            #[inline(always)]
            fn vector_mul_add<S: Simd>(simd: S, [a, b, c]: [S::$vector; 3]) -> S::$vector {
                simd.$fma(a, b, c)
            }
        }
    };
}

real! {
    f32, 6, -60, (127, 23),
    f32s, as_simd_f32s, as_mut_simd_f32s, splat_f32s, mul_add_e_f32s,
    vector_add: add_f32s, vector_sub: sub_f32s, vector_mul: mul_f32s, vector_div: div_f32s,
    vector_min: min_f32s, vector_max: max_f32s
}
real! {
    f64, 12, -400, (1023, 20),
    f64s, as_simd_f64s, as_mut_simd_f64s, splat_f64s, mul_add_e_f64s,
    vector_add: add_f64s, vector_sub: sub_f64s, vector_mul: mul_f64s, vector_div: div_f64s,
    vector_min: min_f64s, vector_max: max_f64s
}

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

/// Replaces each t, which is not much above zero, by 2ᵗ = 2ᵏ·2ᵗ⁻ᵏ, with k the nearest integer.
#[inline(always)]
pub(super) fn exp2<S: Simd, F: Real>(simd: S, values: &mut [F; LANES]) {
    /// Horner's rule is one long chain, so it takes this many side by side to fill the pipelines.
    const CHAINS: usize = 4;
    let (bias, shift) = F::EXPONENT_FIELD;
    // Adding `rounder` drops the fraction. Taking `mover` away then leaves k plus the bias in the
    // low bits of the word that holds the exponent field.
    let rounder = 1.5 / F::epsilon().as_f64() + f64::from(bias);
    let mover = 1.5 / F::epsilon().as_f64() - 1.5 * f64::from(1 << shift);
    let least = f64::from_bits(((1023 + F::EXP2_FLOOR) as u64) << 52);
    let floor = F::of(f64::from(F::EXP2_FLOOR)).splat(simd);

    for t in F::vectors_mut::<S>(values).as_chunks_mut::<CHAINS>().0 {
        let (mut fraction, mut scale) = (*t, *t);
        for v in 0..CHAINS {
            let t = F::vector_max(simd, [t[v], floor]);
            let rounded = F::vector_sub(simd, [t, F::of(-rounder).splat(simd)]);
            let k = F::vector_sub(simd, [rounded, F::of(rounder).splat(simd)]);
            fraction[v] = F::vector_sub(simd, [t, k]);
            scale[v] = F::vector_sub(simd, [rounded, F::of(mover).splat(simd)]);
        }
        for words in cast_slice_mut::<_, S::u32s>(&mut scale) {
            *words = simd.wrapping_dyn_shl_u32s(*words, simd.splat_u32s(shift));
        }
        let mut power = [F::of(EXP2_SERIES[F::EXP2_DEGREE]).splat(simd); CHAINS];
        for k in (0..F::EXP2_DEGREE).rev() {
            let coefficient = F::of(EXP2_SERIES[k]).splat(simd);
            for v in 0..CHAINS {
                power[v] = F::vector_mul_add(simd, [power[v], fraction[v], coefficient]);
            }
        }
        for v in 0..CHAINS {
            t[v] = F::vector_mul_add(simd, [power[v], scale[v], F::of(-least).splat(simd)]);
        }
    }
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

    struct Powers<F>([F; LANES]);

    impl<F: Real> WithSimd for Powers<F> {
        type Output = [F; LANES];

        fn with_simd<S: Simd>(mut self, simd: S) -> [F; LANES] {
            exp2(simd, &mut self.0);
            self.0
        }
    }

    fn check_exp2<F: Real>(arch: pulp::Arch) {
        for start in 0..500 {
            let t = std::array::from_fn(|lane| F::of((start * LANES + lane) as f64 / -1024.0));
            for (t, power) in t.into_iter().zip(arch.dispatch(Powers(t))) {
                let error = power.as_f64() / t.as_f64().exp2() - 1.0;
                assert!(error.abs() <= 3.0 * F::epsilon().as_f64(), "{t}");
            }
        }
        for (t, power) in [(0.0, 1.0), (-1e9, 0.0), (f64::NEG_INFINITY, 0.0)] {
            assert_eq!(arch.dispatch(Powers([F::of(t); LANES])), [F::of(power); LANES]);
        }
    }

    #[test]
    fn exp2_is_exact_to_rounding_with_and_without_vectors() {
        for arch in [pulp::Arch::new(), pulp::Arch::Scalar] {
            check_exp2::<f32>(arch);
            check_exp2::<f64>(arch);
        }
    }
}
