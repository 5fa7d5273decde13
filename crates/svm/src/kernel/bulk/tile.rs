//! Sixty-four points side by side, and their kernel values with other points.

use pulp::{Simd, WithSimd};

use super::bytes::{self, Word};
use super::points::{Layout, Points, Storage};
use super::real::{LANES, Lanes, Real, exp2};
use super::term::Term;
use crate::kernel::Kernel;

/// The number of points to take against a tile at once: their values stay in the L1 cache.
pub(crate) const BATCH: usize = 8 * GROUP;
/// The number of points that share each load from a tile: 6 × 4 sums fill 24 of 32 registers.
const GROUP: usize = 6;
/// The number of vectors that hide the latency of a multiply-add.
const CHAINS: usize = 8;
/// Beyond this h, a radial kernel's exponent loses more than 1e-11 to cancellation.
pub(super) const MAX_HALF_NORM: f64 = 1e4;
/// A generous bound on that loss, relative to h.
const CANCELLATION: f64 = 1e-13;
/// A kernel value under 2⁻⁶⁰ is below the rounding of the diagonal, which is 1.
const NEGLIGIBLE_EXPONENT: f64 = -60.0;

/// Up to [`LANES`] points, transposed. Lanes beyond the last point hold the origin.
pub(crate) struct Tile<F> {
    members: Vec<usize>,
    half_norms: Lanes<F>,
    largest_half_norm: F,
    coordinates: Vec<Lanes<F>>,
    /// For sparse points, where each position is in `coordinates`, whose first entry is zero.
    slots: Vec<u32>,
    words: Vec<Lanes<Word>>,
}

impl<F: Real> Tile<F> {
    pub fn new(layout: &Layout, points: &Points<F>, members: &[usize]) -> Self {
        let (mut coordinates, mut slots, mut words) = (Vec::new(), Vec::new(), Vec::new());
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
                words = bytes::transpose(
                    members.iter().map(|point| &levels[point * width..][..*width]),
                    *width,
                );
            }
            Storage::Rows => {}
        }
        Self { coordinates, slots, words, ..Self::without_coordinates(points, members) }
    }

    /// A tile of sparse points whose dot products the caller puts in the output of [`Self::values`].
    pub(super) fn without_coordinates(points: &Points<F>, members: &[usize]) -> Self {
        let (coordinates, slots, words) = (Vec::new(), Vec::new(), Vec::new());
        let half_norm =
            |lane: usize| members.get(lane).map_or(F::zero(), |&point| points.half_norms[point]);
        let half_norms = Lanes(std::array::from_fn(half_norm));
        let largest_half_norm = half_norms.0.into_iter().fold(F::zero(), F::max);
        Self { members: members.to_vec(), half_norms, largest_half_norm, coordinates, slots, words }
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
        pulp::Arch::new().dispatch(Values { tile: self, layout, own, points, list, out });
    }
}

struct Values<'a, F> {
    tile: &'a Tile<F>,
    layout: &'a Layout,
    own: &'a Points<F>,
    points: &'a Points<F>,
    list: &'a [usize],
    out: &'a mut [Lanes<F>],
}

impl<F: Real> WithSimd for Values<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // Each arm passes a constant, so that its inner loops have no branch.
        match (self.layout.term, self.list.len()) {
            (Term::Product, 1) => self.dot_products::<S, 1>(simd, Term::Product),
            (Term::Product, _) => self.dot_products::<S, GROUP>(simd, Term::Product),
            (Term::Minimum, 1) => self.dot_products::<S, 1>(simd, Term::Minimum),
            (Term::Minimum, _) => self.dot_products::<S, GROUP>(simd, Term::Minimum),
            // Division is slower than any load, so there is no gain in sharing those.
            (Term::HarmonicMean, _) => self.dot_products::<S, 1>(simd, Term::HarmonicMean),
        }
        let Self { tile, layout: Layout { kernel, .. }, own, points, list, out } = self;
        for (Lanes(values), &point) in out.iter_mut().zip(list) {
            let by_definition =
                |lane: usize| F::of(kernel.value(points.row(point), own.row(tile.members[lane])));
            match *kernel {
                Kernel::Linear | Kernel::Precomputed | Kernel::Intersection => {}
                Kernel::Gaussian { .. } | Kernel::Laplacian { .. } | Kernel::Chi2 { .. } => {
                    let (h, others) = (points.half_norms[point], &tile.half_norms.0);
                    if h + tile.largest_half_norm <= F::of(2.0 * MAX_HALF_NORM) {
                        radial(simd, values, h, others);
                        continue;
                    }
                    let dots = *values;
                    radial(simd, values, h, others);
                    for lane in (0..tile.members.len())
                        .filter(|&lane| cancels(dots[lane], h + others[lane]))
                    {
                        values[lane] = by_definition(lane);
                    }
                }
                Kernel::Polynomial { coef0, degree, .. } => power(values, F::of(coef0), degree),
                Kernel::Sigmoid { coef0, .. } => tanh(simd, values, F::of(coef0)),
                Kernel::Tanimoto => {
                    let (h, others) = (points.half_norms[point], &tile.half_norms.0);
                    tanimoto(values, h, others);
                    if in_range(h) && in_range(h + tile.largest_half_norm) {
                        continue;
                    }
                    values[tile.members.len()..].fill(F::zero());
                    for lane in (0..tile.members.len()).filter(|&lane| !in_range(h + others[lane]))
                    {
                        values[lane] = by_definition(lane);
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
    fn dot_products<S: Simd, const POINTS: usize>(&mut self, simd: S, term: Term) {
        let tile = self.tile;
        let groups = self.list.chunks(POINTS).zip(self.out.chunks_mut(POINTS));
        match &self.points.storage {
            Storage::Dense { values, .. } => {
                // NEON's minimum takes neither a lane nor memory, so 24 sums leave too few registers.
                let spills = cfg!(target_arch = "aarch64") && term == Term::Minimum;
                for (group, out) in groups {
                    if S::REGISTER_COUNT >= 32 && !spills || POINTS == 1 {
                        dense_products::<S, F, POINTS, 4>(
                            simd,
                            term,
                            &tile.coordinates,
                            values,
                            group,
                            out,
                        );
                    } else {
                        dense_products::<S, F, POINTS, 2>(
                            simd,
                            term,
                            &tile.coordinates,
                            values,
                            group,
                            out,
                        );
                    }
                }
            }
            Storage::Bytes { width, levels, sums, unit } => {
                let (unit, mut scratch) = (F::of(unit * unit), Vec::new());
                for (group, out) in groups {
                    let points = padded::<_, POINTS>(levels, *width, group);
                    let products = bytes::products(&tile.words, points, &mut scratch);
                    for ((out, products), &point) in out.iter_mut().zip(&products).zip(group) {
                        let shift = 128 * sums[point];
                        for lane in 0..LANES {
                            out.0[lane] = F::of(f64::from(products[lane] + shift)) * unit;
                        }
                    }
                }
            }
            Storage::Sparse { .. } if tile.coordinates.is_empty() => {}
            Storage::Sparse { starts, positions, values } => {
                for (out, &point) in self.out.iter_mut().zip(self.list) {
                    let span = starts[point]..starts[point + 1];
                    let point = (&positions[span.clone()], &values[span]);
                    if size_of::<Lanes<F>>() >= CHAINS * size_of::<F::Vector<S>>() {
                        sparse_products::<S, F, CHAINS>(simd, term, tile, point, out);
                    } else {
                        sparse_products::<S, F, { CHAINS / 2 }>(simd, term, tile, point, out);
                    }
                }
            }
            Storage::Rows => self.out.fill(Lanes([F::zero(); LANES])),
        }
    }
}

/// The coordinates of a group's points. A short group repeats its last, whose result is dropped.
#[inline(always)]
fn padded<'a, V, const POINTS: usize>(
    values: &'a [V],
    width: usize,
    group: &[usize],
) -> [&'a [V]; POINTS] {
    let mut points = [values; POINTS];
    for k in 0..POINTS {
        points[k] = &values[group[k.min(group.len() - 1)] * width..][..width];
    }
    points
}

/// The inner kernel of a matrix product: `POINTS` × `VECTORS` sums held in registers.
#[inline(always)]
fn dense_products<S: Simd, F: Real, const POINTS: usize, const VECTORS: usize>(
    simd: S,
    term: Term,
    tile: &[Lanes<F>],
    values: &[F],
    group: &[usize],
    out: &mut [Lanes<F>],
) {
    let points = padded::<_, POINTS>(values, tile.len(), group);
    let vectors = size_of::<Lanes<F>>() / size_of::<F::Vector<S>>();
    for part in 0..vectors / VECTORS {
        let mut sums = [[F::zero().splat(simd); VECTORS]; POINTS];
        for k in 0..tile.len() {
            let lanes = &F::vectors::<S>(&tile[k].0)[part * VECTORS..][..VECTORS];
            for point in 0..POINTS {
                let x = points[point][k].splat(simd);
                for v in 0..VECTORS {
                    sums[point][v] = term.add::<S, F>(simd, [x, lanes[v], sums[point][v]]);
                }
            }
        }
        for point in 0..POINTS {
            if let Some(out) = out.get_mut(point) {
                F::vectors_mut::<S>(&mut out.0)[part * VECTORS..][..VECTORS]
                    .copy_from_slice(&sums[point]);
            }
        }
    }
}

#[inline(always)]
fn sparse_products<S: Simd, F: Real, const VECTORS: usize>(
    simd: S,
    term: Term,
    tile: &Tile<F>,
    (positions, values): (&[u32], &[F]),
    out: &mut Lanes<F>,
) {
    let (coordinates, slots) = (&tile.coordinates[..], &tile.slots[..]);
    let parts = F::vectors_mut::<S>(&mut out.0).as_chunks_mut::<VECTORS>().0;
    for part in 0..parts.len() {
        let mut sums = [F::zero().splat(simd); VECTORS];
        for (&position, &x) in positions.iter().zip(values) {
            let lanes = F::vectors::<S>(&coordinates[slots[position as usize] as usize].0);
            for v in 0..VECTORS {
                let terms = [x.splat(simd), lanes[part * VECTORS + v], sums[v]];
                sums[v] = term.add::<S, F>(simd, terms);
            }
        }
        parts[part] = sums;
    }
}

/// 2^(dot − `h` − other).
#[inline(always)]
fn radial<S: Simd, F: Real>(simd: S, dots: &mut [F; LANES], h: F, others: &[F; LANES]) {
    for (dot, &other) in F::vectors_mut::<S>(dots).iter_mut().zip(F::vectors::<S>(others)) {
        *dot = F::vector_sub(simd, [*dot, F::vector_sub(simd, [other, (-h).splat(simd)])]);
    }
    exp2(simd, dots);
}

/// Whether the exponent `dot` − `h` is inaccurate, and might not be negligible.
#[inline(always)]
fn cancels<F: Real>(dot: F, h: F) -> bool {
    let (dot, h) = (dot.as_f64(), h.as_f64());
    !(h <= 2.0 * MAX_HALF_NORM || dot - h + CANCELLATION * h < NEGLIGIBLE_EXPONENT)
}

/// dot/(2(`h` + other) − dot). The divisor is at least `h` + other, so it does not cancel.
#[inline(always)]
fn tanimoto<F: Real>(dots: &mut [F; LANES], h: F, others: &[F; LANES]) {
    for lane in 0..LANES {
        dots[lane] = dots[lane] / (F::of(2.0) * (h + others[lane]) - dots[lane]);
    }
}

/// Whether a sum of squares is a factor of 1/ε away from both underflow and overflow.
#[inline(always)]
fn in_range<F: Real>(h: F) -> bool {
    (F::min_positive_value() / F::epsilon()..F::max_value() * F::epsilon()).contains(&h)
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

/// tanh(dot + `offset`), with an absolute error of a few ε.
#[inline(always)]
fn tanh<S: Simd, F: Real>(simd: S, dots: &mut [F; LANES], offset: F) {
    let mut decay = *dots;
    for lane in 0..LANES {
        decay[lane] = (dots[lane] + offset).abs() * F::of(-2.0 * std::f64::consts::LOG2_E);
    }
    exp2(simd, &mut decay);
    for lane in 0..LANES {
        let size = (F::one() - decay[lane]) / (F::one() + decay[lane]);
        dots[lane] = if dots[lane] + offset < F::zero() { -size } else { size };
    }
}
