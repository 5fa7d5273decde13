//! Exact dot products of 8-bit data, such as pixels, indicators and small counts.
//!
//! AVX-512 VNNI multiplies 64 bytes at a time, against 8 doubles, and its integer sums have no
//! rounding error. It takes one unsigned and one signed operand, so a tile holds its levels less 128:
//!
//! ```text
//! Σ aₖbₖ = Σ aₖ(bₖ − 128) + 128 Σ aₖ.
//! ```

use rayon::prelude::*;

use super::real::{LANES, Lanes};
use crate::Features;

/// Sums of this many products of bytes fit in an `i32`.
const MAX_WIDTH: usize = 1 << 15;
/// With fewer columns, the kernel's function costs more than any dot product.
const MIN_WIDTH: usize = 32;
/// A value is on the grid if it is this close, relatively: k/255 is within two roundings of k·(1/255).
const ROUNDING: f64 = 2.0 * f64::EPSILON;

/// Four consecutive levels of one point of a tile, each less 128.
pub(super) type Quad = i32;

/// The numbers 0, `step`, …, 255·`step`.
pub(super) struct Grid {
    pub step: f64,
    inverse: f64,
}

impl Grid {
    /// The cost of a dot product in multiply-adds, if this processor gains from bytes.
    pub fn cost(width: usize) -> Option<f64> {
        (supported() && (MIN_WIDTH..=MAX_WIDTH).contains(&width)).then_some(width as f64 / 4.0)
    }

    /// The grid whose step is the least positive value, if it holds every value.
    pub fn of(reference: &Features, others: Option<&Features>) -> Option<Self> {
        let least = |least: f64, &x: &f64| if x > 0.0 && x < least { x } else { least };
        // The step all but surely shows in a sample, and if it does not the grid is only missed.
        let sample = reference.iter().step_by(reference.rows().div_ceil(256).max(1));
        let step = sample.flat_map(|row| row.values).fold(f64::INFINITY, least);
        let grid = Self { step, inverse: step.recip() };
        let holds = |&x: &f64| (f64::from(grid.level(x)) * step - x).abs() <= ROUNDING * x;
        let holds_all = |features: &Features| {
            let rows = (0..features.rows()).into_par_iter().with_min_len(256);
            rows.all(|row| features.row(row).values.iter().fold(true, |all, x| all & holds(x)))
        };
        (step.is_normal() && holds_all(reference) && others.is_none_or(holds_all)).then_some(grid)
    }

    /// The nearest level to a value on the grid: adding 2⁵² leaves it in the low bits.
    #[inline(always)]
    pub fn level(&self, value: f64) -> u8 {
        (value * self.inverse + 1.0 / f64::EPSILON).to_bits() as u8
    }
}

pub(super) fn quad(levels: [u8; 4]) -> Quad {
    i32::from_ne_bytes(levels.map(|level| level ^ 0x80))
}

fn supported() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Σ aₖ(bₖ − 128) for each of `points` and each lane of the tile.
pub(super) fn products<const N: usize>(
    tile: &[Lanes<Quad>],
    points: [&[u8]; N],
) -> [[i32; LANES]; N] {
    #[cfg(target_arch = "x86_64")]
    if supported() {
        // SAFETY: the function's only requirement is the two features that `supported` just found.
        #[allow(unsafe_code)]
        return unsafe { vnni_products(tile, points) };
    }
    portable_products(tile, points)
}

fn portable_products<const N: usize>(
    tile: &[Lanes<Quad>],
    points: [&[u8]; N],
) -> [[i32; LANES]; N] {
    let dot = |point: &[u8], lane: usize| {
        let signed = tile.iter().flat_map(|quads| quads.0[lane].to_ne_bytes());
        signed.zip(point).map(|(b, &a)| i32::from(a) * i32::from(b as i8)).sum()
    };
    points.map(|point| std::array::from_fn(|lane| dot(point, lane)))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512vnni")]
fn vnni_products<const N: usize>(tile: &[Lanes<Quad>], points: [&[u8]; N]) -> [[i32; LANES]; N] {
    use std::arch::x86_64::{
        __m512i, _mm512_dpbusd_epi32, _mm512_set1_epi32, _mm512_setzero_si512,
    };

    let points = points.map(|point| &point.as_chunks::<4>().0[..tile.len()]);
    let mut sums = [[_mm512_setzero_si512(); 4]; N];
    for k in 0..tile.len() {
        let signed: [__m512i; 4] = pulp::cast(tile[k].0);
        for point in 0..N {
            let unsigned = _mm512_set1_epi32(i32::from_ne_bytes(points[point][k]));
            for part in 0..4 {
                sums[point][part] = _mm512_dpbusd_epi32(sums[point][part], unsigned, signed[part]);
            }
        }
    }
    sums.map(pulp::cast)
}
