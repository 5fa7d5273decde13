//! Rows repacked for kernel values in bulk.
//!
//! Coordinates are scaled so that the kernel needs no γ. For the Gaussian, with p = √(2γ/ln 2)·x,
//!
//! ```text
//! K(u, v) = 2^(p·q − hₚ − h_q),    h = ½‖p‖².
//! ```
//!
//! That exponent cancels, with an error of order ε·h. Dense points are therefore centred first, which
//! removes an offset such as a timestamp's; where h is still large, the tile takes differences.
//!
//! The Laplacian and χ² kernels have the same form, with p = (2γ/ln 2)·x and their own [`Term`] in
//! place of each product. Those terms take no negative coordinates, so for the Laplacian a dense column
//! is measured from its least value, and a sparse one has a position for each sign.

use std::sync::Arc;

use rayon::prelude::*;

use super::bytes::Lattice;
use super::term::Term;
use crate::data::{Columns, Features, Row};
use crate::kernel::Kernel;

/// A sparse product costs about this many times a dense one for each coordinate that it visits.
const SPARSE_COST: f64 = 3.0;
/// Values to pack in one task.
const VALUES_PER_TASK: usize = 1 << 16;

/// How rows become points. Kernel values between two sets of points need the same layout for both.
pub(crate) struct Layout {
    pub(super) kernel: Kernel,
    pub(super) term: Term,
    columns: Columns,
    scale: f64,
    packing: Packing,
    /// The cost of one dot product, in multiply-adds.
    pub(super) cost: f64,
}

enum Packing {
    /// With the centre to subtract.
    Dense(Vec<f64>),
    /// If `by_sign`, a coordinate's size is at position 2k if it is positive, and at 2k + 1 if not.
    Sparse {
        by_sign: bool,
    },
    Bytes(Lattice),
    /// The caller's function needs the rows as they are.
    Rows,
}

impl Layout {
    /// The fastest layout for products with the rows of `reference`.
    pub fn fastest(kernel: &Kernel, reference: &Features) -> Self {
        Self::new(kernel, reference, true)
    }

    /// The fastest that [takes](Self::takes) all rows.
    pub fn general(kernel: &Kernel, reference: &Features) -> Self {
        Self::new(kernel, reference, false)
    }

    /// Whether it can represent these rows.
    pub fn takes(&self, features: &Features) -> bool {
        match &self.packing {
            Packing::Bytes(lattice) => lattice.holds(features),
            _ => true,
        }
    }

    fn new(kernel: &Kernel, reference: &Features, allow_bytes: bool) -> Self {
        let columns = Columns::of(reference.iter(), reference.columns());
        let (term, is_laplacian) = (Term::of(kernel), matches!(kernel, Kernel::Laplacian { .. }));
        let dense = columns.len() as f64;
        let sparse = SPARSE_COST * columns.nonzeros() as f64 / reference.rows().max(1) as f64;
        let bytes = || {
            let cost = Lattice::cost(columns.len())
                .filter(|&cost| allow_bytes && term == Term::Product && cost < sparse.min(dense))?;
            Some((Packing::Bytes(Lattice::of(reference)?), cost))
        };
        let (packing, cost) = match kernel {
            Kernel::Custom(_) => (Packing::Rows, f64::INFINITY),
            _ => bytes().unwrap_or_else(|| match (sparse < dense, kernel) {
                (true, _) => (Packing::Sparse { by_sign: is_laplacian }, sparse),
                (false, Kernel::Gaussian { .. }) => {
                    (Packing::Dense(mean(reference, &columns)), dense)
                }
                (false, _) if is_laplacian => (Packing::Dense(least(reference, &columns)), dense),
                (false, _) => (Packing::Dense(vec![0.0; columns.len()]), dense),
            }),
        };
        let scale = match *kernel {
            Kernel::Gaussian { gamma } => gamma.sqrt() * (2.0 * std::f64::consts::LOG2_E).sqrt(),
            Kernel::Laplacian { gamma } | Kernel::Chi2 { gamma } => {
                gamma * (2.0 * std::f64::consts::LOG2_E)
            }
            _ => kernel.gamma().map_or(1.0, f64::sqrt),
        };
        Self { kernel: kernel.clone(), term, columns, scale, packing, cost: cost * term.cost() }
    }

    pub(super) fn width(&self) -> usize {
        match self.packing {
            Packing::Sparse { by_sign: true } => 2 * self.columns.len(),
            _ => self.columns.len(),
        }
    }

    /// Visits a row's values by position, and returns the sum of the own terms of its scaled values in
    /// columns that the reference lacks. These add to distances, though not to dot products.
    #[inline(always)]
    fn place(&self, row: Row, mut visit: impl FnMut(usize, f64)) -> f64 {
        let mut outside = 0.0;
        row.for_each(|column, value| match self.columns.position(column) {
            Some(position) => visit(position, value),
            None => outside += self.term.own(self.scale * value),
        });
        outside
    }
}

fn mean(features: &Features, columns: &Columns) -> Vec<f64> {
    let (mut mean, share) = (vec![0.0; columns.len()], (features.rows() as f64).recip());
    for row in features.iter() {
        row.for_each(|column, x| {
            columns.position(column).into_iter().for_each(|at| mean[at] += share * x)
        });
    }
    mean
}

/// Each column's least value, where an absent entry is zero.
fn least(features: &Features, columns: &Columns) -> Vec<f64> {
    let mut seen = vec![(f64::INFINITY, 0); columns.len()];
    for row in features.iter() {
        row.for_each(|column, x| {
            if let Some(at) = columns.position(column) {
                seen[at] = (seen[at].0.min(x), seen[at].1 + 1);
            }
        });
    }
    let with_absent =
        |(least, count): (f64, usize)| if count < features.rows() { least.min(0.0) } else { least };
    seen.into_iter().map(with_absent).collect()
}

/// Consecutive rows of a matrix, packed.
pub(crate) struct Points<F> {
    pub(super) storage: Storage<F>,
    /// Each h = ½‖p‖², in the inner product of the layout's term.
    pub(super) half_norms: Vec<F>,
    /// Whether each is the origin, and comes from a row of zeros. An h of zero may also be underflow.
    is_zero: Vec<bool>,
    source: Features,
    first: usize,
}

pub(super) enum Storage<F> {
    Dense {
        width: usize,
        values: Vec<F>,
    },
    Sparse {
        starts: Vec<usize>,
        positions: Vec<u32>,
        values: Vec<F>,
    },
    /// Each coordinate is `unit` times a level. `width` is a multiple of four.
    Bytes {
        width: usize,
        levels: Arc<Vec<u8>>,
        sums: Vec<i32>,
        unit: f64,
    },
    Rows,
}

impl Points<f64> {
    pub fn new(layout: &Layout, source: &Features, rows: std::ops::Range<usize>) -> Self {
        let (first, scale, term) = (rows.start, layout.scale, layout.term);
        let mut half_norms = vec![0.0; rows.len()];
        let storage = match &layout.packing {
            Packing::Dense(centre) => {
                let width = centre.len();
                let values = pack(width, &mut half_norms, |at, point: &mut [f64]| {
                    point.iter_mut().zip(centre).for_each(|(p, c)| *p = -scale * c);
                    let outside = layout
                        .place(source.row(first + at), |k, x| point[k] = scale * (x - centre[k]));
                    let half_norm = 0.5 * (outside + own_sum(term, point));
                    if term == Term::Minimum {
                        // Below the reference's least value, a coordinate adds only to distances.
                        point.iter_mut().for_each(|p| *p = p.max(0.0));
                    }
                    half_norm
                });
                Storage::Dense { width, values }
            }
            Packing::Bytes(lattice) => {
                let (width, unit) = (layout.width().next_multiple_of(4), scale * lattice.step);
                let levels = pack(width, &mut half_norms, |at, point: &mut [u8]| {
                    let outside =
                        layout.place(source.row(first + at), |k, x| point[k] = lattice.level(x));
                    let squares: u32 = point.iter().map(|&level| u32::from(level).pow(2)).sum();
                    0.5 * (outside + f64::from(squares) * (unit * unit))
                });
                let sums = levels
                    .chunks(width)
                    .map(|point| point.iter().map(|&level| i32::from(level)).sum());
                Storage::Bytes { width, sums: sums.collect(), levels: Arc::new(levels), unit }
            }
            &Packing::Sparse { by_sign } => {
                let (mut starts, mut positions, mut values) = (vec![0], Vec::new(), Vec::new());
                for (row, half_norm) in rows.zip(&mut half_norms) {
                    let start = values.len();
                    let outside = layout.place(source.row(row), |position, x| {
                        if x != 0.0 {
                            let (position, x) = match by_sign {
                                true => (2 * position + usize::from(x < 0.0), x.abs()),
                                false => (position, x),
                            };
                            positions.push(position as u32);
                            values.push(scale * x);
                        }
                    });
                    *half_norm = 0.5 * (outside + own_sum(term, &values[start..]));
                    starts.push(values.len());
                }
                Storage::Sparse { starts, positions, values }
            }
            Packing::Rows => Storage::Rows,
        };
        let is_zero =
            |(row, &h): (usize, &f64)| h == 0.0 && source.row(row).nonzeros().next().is_none();
        let is_zero = (first..).zip(&half_norms).map(is_zero).collect();
        Self { storage, half_norms, is_zero, source: source.clone(), first }
    }

    /// The same points in single precision.
    pub(super) fn rounded(&self) -> Points<f32> {
        let round = |values: &[f64]| {
            values.par_iter().with_min_len(VALUES_PER_TASK).map(|&x| x as f32).collect()
        };
        let storage = match &self.storage {
            Storage::Dense { width, values } => {
                Storage::Dense { width: *width, values: round(values) }
            }
            Storage::Sparse { starts, positions, values } => {
                let (starts, positions) = (starts.clone(), positions.clone());
                Storage::Sparse { starts, positions, values: round(values) }
            }
            &Storage::Bytes { width, ref levels, ref sums, unit } => {
                Storage::Bytes { width, levels: Arc::clone(levels), sums: sums.clone(), unit }
            }
            Storage::Rows => Storage::Rows,
        };
        let (half_norms, source) = (round(&self.half_norms), self.source.clone());
        Points { storage, half_norms, is_zero: self.is_zero.clone(), source, first: self.first }
    }
}

impl<F> Points<F> {
    /// The number of roundings in one of a point's dot products. Those of a long sum
    /// of products have random signs, and so add up as their square root. Other terms often repeat
    /// one value, and its rounding with it.
    pub(super) fn roundings(&self, term: Term, point: usize) -> f64 {
        let terms = match &self.storage {
            Storage::Dense { width, .. } => *width,
            Storage::Sparse { starts, .. } => starts[point + 1] - starts[point],
            Storage::Bytes { .. } | Storage::Rows => 1,
        };
        4.0 + if term == Term::Product { (terms as f64).sqrt() } else { terms as f64 }
    }

    pub fn len(&self) -> usize {
        self.half_norms.len()
    }

    /// The row that a point was made from. A row of zeros stores nothing, so that the kernel's definition
    /// does not read all its columns again for every pair.
    pub(super) fn row(&self, point: usize) -> Row<'_> {
        let row = self.source.row(self.first + point);
        if self.is_zero[point] { row.before(0) } else { row }
    }
}

/// Fills each point's `width` values by `fill`, which returns its half norm.
fn pack<V: Copy + Default + Send>(
    width: usize,
    half_norms: &mut [f64],
    fill: impl Fn(usize, &mut [V]) -> f64 + Sync,
) -> Vec<V> {
    let stride = width.max(1);
    let mut values = vec![V::default(); stride * half_norms.len()];
    let fill = |(at, (point, half_norm)): (usize, (&mut [V], &mut f64))| {
        *half_norm = fill(at, &mut point[..width]);
    };
    if super::in_pool() {
        let points = values.par_chunks_mut(stride).zip(half_norms).enumerate();
        points.with_min_len(VALUES_PER_TASK.div_ceil(stride)).for_each(fill);
    } else {
        values.chunks_mut(stride).zip(half_norms).enumerate().for_each(fill);
    }
    values
}

/// Σ s(p, p).
fn own_sum(term: Term, values: &[f64]) -> f64 {
    let mut sums = [0.0; 4];
    for group in values.chunks(4) {
        sums.iter_mut().zip(group).for_each(|(sum, &value)| *sum += term.own(value));
    }
    sums.iter().sum()
}
