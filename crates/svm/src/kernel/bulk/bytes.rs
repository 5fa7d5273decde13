//! Exact dot products of 8-bit data, such as pixels, indicators and small counts.
//!
//! Integer sums have no rounding error, and one instruction multiplies 64 bytes (AVX-512 VNNI) or 16
//! widened ones (AVX2), against 8 or 4 doubles. VNNI takes one unsigned and one signed operand, so a
//! tile holds its levels less 128:
//!
//! ```text
//! Σ aₖbₖ = Σ aₖ(bₖ − 128) + 128 Σ aₖ.
//! ```

use rayon::prelude::*;

use super::real::{LANES, Lanes};
use crate::data::Features;

/// Sums of this many products of bytes fit in an `i32`.
const MAX_WIDTH: usize = 1 << 15;
/// With fewer columns, the kernel's function costs more than any dot product.
const MIN_WIDTH: usize = 32;
/// A value is on the lattice if it is this close, relatively: k/255 is within two roundings of k·(1/255).
const ROUNDING: f64 = 2.0 * f64::EPSILON;

/// The rows in which the step is sought. If they lack it, another layout is used, which is only slower.
const SAMPLE: usize = 256;

/// Consecutive levels of one point of a tile, each less 128: four in 8 bits, or two in 16.
pub(super) type Word = i32;

/// The numbers 0, `step`, …, 255·`step`.
pub(super) struct Lattice {
    pub step: f64,
    inverse: f64,
}

impl Lattice {
    /// The cost of a dot product in multiply-adds, if this processor gains from bytes.
    pub fn cost(width: usize) -> Option<f64> {
        let share = match Instructions::best() {
            Instructions::Vnni => 0.25,
            Instructions::Avx2 => 0.6,
            Instructions::Portable => return None,
        };
        (MIN_WIDTH..=MAX_WIDTH).contains(&width).then_some(share * width as f64)
    }

    /// The lattice whose step is the least positive value, if it holds every value.
    pub fn of(reference: &Features) -> Option<Self> {
        let least = |least: f64, &x: &f64| if x > 0.0 && x < least { x } else { least };
        let step = reference.sample(SAMPLE).flat_map(|row| row.values).fold(f64::INFINITY, least);
        let lattice = Self { step, inverse: step.recip() };
        (step.is_normal() && lattice.holds(reference)).then_some(lattice)
    }

    pub fn holds(&self, features: &Features) -> bool {
        let holds = |&x: &f64| (f64::from(self.level(x)) * self.step - x).abs() <= ROUNDING * x;
        let holds_row = |row| features.row(row).values.iter().fold(true, |all, x| all & holds(x));
        match super::in_pool() {
            true => (0..features.rows()).into_par_iter().with_min_len(256).all(holds_row),
            false => (0..features.rows()).all(holds_row),
        }
    }

    /// The nearest level to a value on the lattice: adding 2⁵² leaves it in the low bits.
    #[inline(always)]
    pub fn level(&self, value: f64) -> u8 {
        (value * self.inverse + 1.0 / f64::EPSILON).to_bits() as u8
    }
}

#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
enum Instructions {
    Vnni,
    Avx2,
    Portable,
}

impl Instructions {
    fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni") {
            return Self::Vnni;
        } else if is_x86_feature_detected!("avx2") {
            return Self::Avx2;
        }
        Self::Portable
    }
}

/// A tile of `points`, whose `width` is a multiple of four.
pub(super) fn transpose<'a>(
    points: impl Iterator<Item = &'a [u8]>,
    width: usize,
) -> Vec<Lanes<Word>> {
    let pairs = Instructions::best() == Instructions::Avx2;
    let pair = |[a, b]: [u8; 2]| pulp::cast([i16::from(a) - 128, i16::from(b) - 128]);
    let quad = |levels: [u8; 4]| Word::from_ne_bytes(levels) ^ Word::from_ne_bytes([0x80; 4]);
    let (count, origin) = if pairs { (width / 2, pair([0; 2])) } else { (width / 4, quad([0; 4])) };
    let mut tile = vec![Lanes([origin; LANES]); count];
    for (lane, levels) in points.enumerate().take(LANES) {
        if pairs {
            tile.iter_mut().zip(levels.as_chunks().0).for_each(|(to, &two)| to.0[lane] = pair(two));
        } else {
            tile.iter_mut().zip(levels.as_chunks().0).for_each(|(to, &x)| to.0[lane] = quad(x));
        }
    }
    tile
}

/// Σ aₖ(bₖ − 128) for each of `points` and each lane of the tile.
#[allow(unsafe_code)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables, clippy::ptr_arg))]
pub(super) fn products<const POINTS: usize>(
    tile: &[Lanes<Word>],
    points: [&[u8]; POINTS],
    scratch: &mut Vec<[i16; 2]>,
) -> [[i32; LANES]; POINTS] {
    match Instructions::best() {
        // SAFETY: each function's only requirement is the features that `best` has just found.
        #[cfg(target_arch = "x86_64")]
        Instructions::Vnni => unsafe { x86::vnni_products(tile, points) },
        #[cfg(target_arch = "x86_64")]
        Instructions::Avx2 => unsafe { x86::avx2_products(tile, points, scratch) },
        _ => {
            let dot = |point: &[u8], lane: usize| {
                let signed = tile.iter().flat_map(|words| words.0[lane].to_ne_bytes());
                signed.zip(point).map(|(b, &a)| i32::from(a) * i32::from(b as i8)).sum()
            };
            points.map(|point| std::array::from_fn(|lane| dot(point, lane)))
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{LANES, Lanes, Word};

    #[target_feature(enable = "avx512f,avx512vnni")]
    pub fn vnni_products<const POINTS: usize>(
        tile: &[Lanes<Word>],
        points: [&[u8]; POINTS],
    ) -> [[i32; LANES]; POINTS] {
        let mut quads: [&[[u8; 4]]; POINTS] = [&[]; POINTS];
        for point in 0..POINTS {
            quads[point] = &points[point].as_chunks().0[..tile.len()];
        }
        let mut sums = [[_mm512_setzero_si512(); 4]; POINTS];
        for k in 0..tile.len() {
            let signed: [__m512i; 4] = pulp::cast(tile[k].0);
            for point in 0..POINTS {
                let unsigned = _mm512_set1_epi32(i32::from_ne_bytes(quads[point][k]));
                for v in 0..4 {
                    sums[point][v] = _mm512_dpbusd_epi32(sums[point][v], unsigned, signed[v]);
                }
            }
        }
        sums.map(pulp::cast)
    }

    #[target_feature(enable = "avx2")]
    pub fn avx2_products<const POINTS: usize>(
        tile: &[Lanes<Word>],
        points: [&[u8]; POINTS],
        widened: &mut Vec<[i16; 2]>,
    ) -> [[i32; LANES]; POINTS] {
        widened.resize(POINTS * tile.len(), [0; 2]);
        let mut pairs: [&[[i16; 2]]; POINTS] = [&[]; POINTS];
        let mut rest = &mut widened[..];
        for point in 0..POINTS {
            let own;
            (own, rest) = rest.split_at_mut(tile.len());
            for (wide, &level) in own.as_flattened_mut().iter_mut().zip(points[point]) {
                *wide = i16::from(level);
            }
            pairs[point] = own;
        }
        let mut products = [[[_mm256_setzero_si256(); 2]; 4]; POINTS];
        for part in 0..4 {
            let mut sums = [[_mm256_setzero_si256(); 2]; POINTS];
            for k in 0..tile.len() {
                let lanes: [__m256i; 2] = pulp::cast(tile[k].0.as_chunks::<16>().0[part]);
                for point in 0..POINTS {
                    let pair = _mm256_set1_epi32(pulp::cast(pairs[point][k]));
                    for v in 0..2 {
                        let terms = _mm256_madd_epi16(pair, lanes[v]);
                        sums[point][v] = _mm256_add_epi32(sums[point][v], terms);
                    }
                }
            }
            for point in 0..POINTS {
                products[point][part] = sums[point];
            }
        }
        products.map(pulp::cast)
    }
}
