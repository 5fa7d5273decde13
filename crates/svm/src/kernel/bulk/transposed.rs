//! A whole set of points, transposed once, against which single points are taken.

use pulp::{Simd, WithSimd};

use super::points::{Layout, Points, Storage};
use super::real::{LANES, Lanes, mul_add};
use super::term::Term;
use super::tile::Tile;

pub(crate) struct Transposed {
    tiles: Vec<Tile<f64>>,
    /// For sparse points, whose tiles would be nearly all zeros and are left without coordinates.
    index: Option<InvertedIndex>,
}

/// For each position, the points that have a nonzero there, and its value.
type InvertedIndex = Vec<Vec<(u32, f64)>>;

impl Transposed {
    pub fn new(layout: &Layout, points: &Points<f64>) -> Self {
        let all = Vec::from_iter(0..points.len());
        let Storage::Sparse { starts, positions, values } = &points.storage else {
            let tiles = all.chunks(LANES).map(|members| Tile::new(layout, points, members));
            return Self { tiles: tiles.collect(), index: None };
        };
        let mut index = vec![Vec::new(); layout.width()];
        for point in 0..points.len() {
            for k in starts[point]..starts[point + 1] {
                index[positions[k] as usize].push((point as u32, values[k]));
            }
        }
        let tiles = all.chunks(LANES).map(|members| Tile::without_coordinates(points, members));
        Self { tiles: tiles.collect(), index: Some(index) }
    }

    /// The kernel value of each of its `own` points with the only point of `other`.
    pub fn values(&self, layout: &Layout, [own, other]: [&Points<f64>; 2]) -> Vec<Lanes<f64>> {
        let mut out = Lanes::zeros(self.tiles.len());
        if let (Some(index), Storage::Sparse { positions, values, .. }) =
            (&self.index, &other.storage)
        {
            let (term, out) = (layout.term, &mut out[..]);
            pulp::Arch::new().dispatch(SparseProducts { term, index, positions, values, out });
        }
        for (tile, out) in self.tiles.iter().zip(out.chunks_mut(1)) {
            tile.values(layout, [own, other], &[0], out);
        }
        out
    }
}

struct SparseProducts<'a> {
    term: Term,
    index: &'a InvertedIndex,
    positions: &'a [u32],
    values: &'a [f64],
    out: &'a mut [Lanes<f64>],
}

impl WithSimd for SparseProducts<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        for (&position, &x) in self.positions.iter().zip(self.values) {
            for &(point, p) in &self.index[position as usize] {
                let sum = &mut self.out[point as usize / LANES].0[point as usize % LANES];
                *sum = self.term.add_one::<S>([x, p, *sum]);
            }
        }
    }
}

/// Σ `weights[k]` × the value at `places[k]`, rounded as [`add_scaled`](super::add_scaled) rounds it.
pub(crate) fn weighted_sum(values: &[Lanes<f64>], places: &[usize], weights: &[f64]) -> f64 {
    struct Sum<'a>(&'a [Lanes<f64>], &'a [usize], &'a [f64]);

    impl WithSimd for Sum<'_> {
        type Output = f64;

        #[inline(always)]
        fn with_simd<S: Simd>(self, _: S) -> f64 {
            let (Self(values, places, weights), mut sum) = (self, 0.0);
            for (&at, &weight) in places.iter().zip(weights) {
                sum = mul_add::<S, f64>(weight, values[at / LANES].0[at % LANES], sum);
            }
            sum
        }
    }

    pulp::Arch::new().dispatch(Sum(values, places, weights))
}
