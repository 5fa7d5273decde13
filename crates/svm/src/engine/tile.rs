//! Sixty-four points side by side, and their kernel values with other points.

use pulp::{Simd, WithSimd};

use super::bytes::{self, Quad};
use super::points::{Layout, Points, Storage};
use super::real::{LANES, Lanes, Real, exp2, mul_add};
use crate::Kernel;

/// The number of points to take against a tile at once: their values stay in the L1 cache.
pub(crate) const BATCH: usize = 8 * GROUP;
/// The number of points that share each load from a tile: 6 × 4 sums fill 24 of 32 registers.
const GROUP: usize = 6;
/// Beyond this h, a Gaussian's exponent loses more than 1e-11 to cancellation.
pub(super) const MAX_HALF_NORM: f64 = 1e4;
/// A generous bound on that loss, relative to h.
const CANCELLATION: f64 = 1e-13;
/// A kernel value under 2⁻⁶⁰ is lost beside the diagonal's 1.
const NEGLIGIBLE_EXPONENT: f64 = -60.0;

/// Up to [`LANES`] points, transposed. Lanes beyond the last point hold the origin.
pub(crate) struct Tile<F> {
    members: Vec<usize>,
    half_norms: Lanes<F>,
    largest_half_norm: F,
    coordinates: Vec<Lanes<F>>,
    /// For sparse points, where each position is in `coordinates`, whose first entry is zero.
    slots: Vec<u32>,
    quads: Vec<Lanes<Quad>>,
}

impl<F: Real> Tile<F> {
    pub fn new(layout: &Layout, points: &Points<F>, members: &[usize]) -> Self {
        let (mut coordinates, mut slots, mut quads) = (Vec::new(), Vec::new(), Vec::new());
        let lanes = members.iter().copied().enumerate();
        match &points.storage {
            Storage::Dense { width, values } => {
                coordinates = Lanes::zeros(*width);
                for (lane, point) in lanes {
                    coordinates
                        .iter_mut()
                        .zip(&values[point * width..])
                        .for_each(|(to, &x)| to.0[lane] = x);
                }
            }
            Storage::Sparse { starts, positions, values } => {
                slots = vec![0; layout.width()];
                let mut count = 1;
                for &position in
                    members.iter().flat_map(|&point| &positions[starts[point]..starts[point + 1]])
                {
                    let slot = &mut slots[position as usize];
                    let new = u32::from(*slot == 0);
                    (*slot, count) = (*slot + new * count, count + new);
                }
                coordinates = Lanes::zeros(count as usize);
                for (lane, point) in lanes {
                    for k in starts[point]..starts[point + 1] {
                        coordinates[slots[positions[k] as usize] as usize].0[lane] = values[k];
                    }
                }
            }
            Storage::Bytes { width, levels, .. } => {
                quads = vec![Lanes([bytes::quad([0; 4]); LANES]); width / 4];
                for (lane, point) in lanes {
                    let levels = levels[point * width..].as_chunks().0;
                    quads
                        .iter_mut()
                        .zip(levels)
                        .for_each(|(to, &four)| to.0[lane] = bytes::quad(four));
                }
            }
            Storage::Rows => {}
        }
        let half_norm =
            |lane: usize| members.get(lane).map_or(F::zero(), |&point| points.half_norms[point]);
        let half_norms = Lanes(std::array::from_fn(half_norm));
        let largest_half_norm = half_norms.0.into_iter().fold(F::zero(), F::max);
        Self { members: members.to_vec(), half_norms, largest_half_norm, coordinates, slots, quads }
    }

    /// Writes the kernel values of each point in `list` with the tile's. The tile was made from
    /// `own`, and `list` refers to `points`.
    pub fn values(
        &self,
        layout: &Layout,
        [own, points]: [&Points<F>; 2],
        list: &[usize],
        out: &mut [Lanes<F>],
    ) {
        let out = &mut out[..list.len()];
        pulp::Arch::new().dispatch(Values {
            tile: self,
            kernel: &layout.kernel,
            own,
            points,
            list,
            out,
        });
    }
}

struct Values<'a, F> {
    tile: &'a Tile<F>,
    kernel: &'a Kernel,
    own: &'a Points<F>,
    points: &'a Points<F>,
    list: &'a [usize],
    out: &'a mut [Lanes<F>],
}

impl<F: Real> WithSimd for Values<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        self.dot_products(simd);
        let Self { tile, kernel, own, points, list, out } = self;
        for (Lanes(values), &point) in out.iter_mut().zip(list) {
            let by_definition =
                |lane: usize| F::of(kernel.value(points.row(point), own.row(tile.members[lane])));
            match *kernel {
                Kernel::Linear | Kernel::Precomputed => {}
                Kernel::Gaussian { .. } => {
                    let (h, others) = (points.half_norms[point], &tile.half_norms.0);
                    if h + tile.largest_half_norm <= F::of(2.0 * MAX_HALF_NORM) {
                        gaussian::<S, F>(values, h, others);
                        continue;
                    }
                    let dots = *values;
                    gaussian::<S, F>(values, h, others);
                    for lane in (0..tile.members.len())
                        .filter(|&lane| cancels(dots[lane], h + others[lane]))
                    {
                        values[lane] = by_definition(lane);
                    }
                }
                Kernel::Polynomial { coef0, degree, .. } => power(values, F::of(coef0), degree),
                Kernel::Sigmoid { coef0, .. } => {
                    for value in values {
                        *value = tanh::<S, F>(*value + F::of(coef0));
                    }
                }
                Kernel::Custom(_) => {
                    (0..tile.members.len()).for_each(|lane| values[lane] = by_definition(lane))
                }
            }
        }
    }
}

impl<F: Real> Values<'_, F> {
    #[inline(always)]
    fn dot_products<S: Simd>(&mut self, simd: S) {
        let tile = self.tile;
        // A short last group repeats a point, and drops the result.
        let padded = |group: &[usize]| -> [usize; GROUP] {
            std::array::from_fn(|k| group[k.min(group.len() - 1)])
        };
        let groups = self.list.chunks(GROUP).zip(self.out.chunks_mut(GROUP));
        match &self.points.storage {
            Storage::Dense { width, values } => {
                for (group, out) in groups {
                    let points = padded(group).map(|point| &values[point * width..]);
                    if S::REGISTER_COUNT >= 32 {
                        dense_products::<S, F, 4>(simd, &tile.coordinates, points, out);
                    } else {
                        dense_products::<S, F, 2>(simd, &tile.coordinates, points, out);
                    }
                }
            }
            Storage::Bytes { width, levels, sums, unit } => {
                for (group, out) in groups {
                    let products = bytes::products(
                        &tile.quads,
                        padded(group).map(|point| &levels[point * width..]),
                    );
                    for ((out, products), &point) in out.iter_mut().zip(&products).zip(group) {
                        let (shift, unit) = (128 * sums[point], F::of(unit * unit));
                        for lane in 0..LANES {
                            out.0[lane] =
                                F::of(f64::from(products[lane].wrapping_add(shift))) * unit;
                        }
                    }
                }
            }
            Storage::Sparse { starts, positions, values } => {
                for (out, &point) in self.out.iter_mut().zip(self.list) {
                    let span = starts[point]..starts[point + 1];
                    let mut sums = [F::zero(); LANES];
                    for (&position, &x) in positions[span.clone()].iter().zip(&values[span]) {
                        let Lanes(lanes) =
                            &tile.coordinates[tile.slots[position as usize] as usize];
                        for lane in 0..LANES {
                            sums[lane] = mul_add::<S, F>(x, lanes[lane], sums[lane]);
                        }
                    }
                    out.0 = sums;
                }
            }
            Storage::Rows => self.out.fill(Lanes([F::zero(); LANES])),
        }
    }
}

/// The inner kernel of a matrix product: `GROUP` × `VECTORS` sums held in registers.
#[inline(always)]
fn dense_products<S: Simd, F: Real, const VECTORS: usize>(
    simd: S,
    tile: &[Lanes<F>],
    points: [&[F]; GROUP],
    out: &mut [Lanes<F>],
) {
    let points = points.map(|point| &point[..tile.len()]);
    let vectors = size_of::<Lanes<F>>() / size_of::<F::Vector<S>>();
    for part in 0..vectors / VECTORS {
        let mut sums = [[F::zero().splat(simd); VECTORS]; GROUP];
        for k in 0..tile.len() {
            let lanes = &F::vectors::<S>(&tile[k].0)[part * VECTORS..][..VECTORS];
            for point in 0..GROUP {
                let x = points[point][k].splat(simd);
                for v in 0..VECTORS {
                    sums[point][v] = F::vector_mul_add(simd, [x, lanes[v], sums[point][v]]);
                }
            }
        }
        for point in 0..GROUP {
            if let Some(out) = out.get_mut(point) {
                F::vectors_mut::<S>(&mut out.0)[part * VECTORS..][..VECTORS]
                    .copy_from_slice(&sums[point]);
            }
        }
    }
}

#[inline(always)]
fn gaussian<S: Simd, F: Real>(dots: &mut [F; LANES], h: F, others: &[F; LANES]) {
    let (mut values, others) = (*dots, *others);
    for lane in 0..LANES {
        let exponent = values[lane] - (h + others[lane]);
        values[lane] = exp2::<S, F>(if exponent > F::zero() { F::zero() } else { exponent });
    }
    *dots = values;
}

/// Whether the exponent `dot` − `h` is inaccurate, and might not be negligible.
#[inline(always)]
fn cancels<F: Real>(dot: F, h: F) -> bool {
    let (dot, h) = (dot.as_f64(), h.as_f64());
    !(h <= 2.0 * MAX_HALF_NORM || dot - h + CANCELLATION * h < NEGLIGIBLE_EXPONENT)
}

/// (dot + `offset`)^`degree`, by repeated squaring.
#[inline(always)]
fn power<F: Real>(dots: &mut [F; LANES], offset: F, degree: u32) {
    let mut powers = [F::one(); LANES];
    for bit in (0..u32::BITS - degree.leading_zeros()).rev() {
        let odd = degree >> bit & 1 == 1;
        for lane in 0..LANES {
            powers[lane] =
                powers[lane] * powers[lane] * if odd { dots[lane] + offset } else { F::one() };
        }
    }
    *dots = powers;
}

/// tanh, with an absolute error of a few ε.
#[inline(always)]
fn tanh<S: Simd, F: Real>(x: F) -> F {
    let decay = exp2::<S, F>(x.abs() * F::of(-2.0 * std::f64::consts::LOG2_E));
    let size = (F::one() - decay) / (F::one() + decay);
    if x < F::zero() { -size } else { size }
}
