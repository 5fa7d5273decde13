//! Rows repacked for the kernel engine.
//!
//! Coordinates are scaled so that the kernel needs no γ. For the Gaussian, with p = √(2γ/ln 2)·x,
//!
//! ```text
//! K(u, v) = 2^(p·q − hₚ − h_q),    h = ½‖p‖².
//! ```
//!
//! That exponent cancels, with an error of order ε·h. Dense points are therefore centred first, which
//! removes an offset such as a timestamp's; where h is still large, the tile takes differences.

use rayon::prelude::*;

use super::bytes::Grid;
use super::columns::Columns;
use super::real::Real;
use crate::{Features, Kernel, Row};

/// A sparse product costs about this many times a dense one for each coordinate that it visits.
const SPARSE_COST: f64 = 2.0;
/// Values to pack in one task.
const VALUES_PER_TASK: usize = 1 << 16;

/// How rows become points. Two sets of points can meet only if they share one.
pub(crate) struct Layout {
    pub(super) kernel: Kernel,
    columns: Columns,
    scale: f64,
    form: Form,
    /// The cost of one dot product, in multiply-adds.
    pub(super) cost: f64,
}

enum Form {
    /// With the centre to subtract.
    Dense(Vec<f64>),
    Sparse,
    Bytes(Grid),
    /// The caller's function needs the rows as they are.
    Rows,
}

impl Layout {
    /// The fastest layout for products of `reference` with itself, or with `others`.
    pub fn new(kernel: &Kernel, reference: &Features, others: Option<&Features>) -> Self {
        let columns = Columns::of(reference.iter(), reference.columns());
        let dense = columns.len() as f64;
        let sparse = SPARSE_COST * columns.nonzeros() as f64 / reference.rows().max(1) as f64;
        let bytes = || {
            let cost = Grid::cost(columns.len()).filter(|&cost| cost < sparse.min(dense))?;
            Some((Form::Bytes(Grid::of(reference, others)?), cost))
        };
        let (form, cost) = match kernel {
            Kernel::Custom(_) => (Form::Rows, f64::INFINITY),
            _ => bytes().unwrap_or_else(|| match (sparse < dense, kernel) {
                (true, _) => (Form::Sparse, sparse),
                (false, Kernel::Gaussian { .. }) => (Form::Dense(mean(reference, &columns)), dense),
                (false, _) => (Form::Dense(vec![0.0; columns.len()]), dense),
            }),
        };
        let scale = match *kernel {
            Kernel::Gaussian { gamma } => gamma.sqrt() * (2.0 * std::f64::consts::LOG2_E).sqrt(),
            _ => kernel.gamma().map_or(1.0, f64::sqrt),
        };
        Self { kernel: kernel.clone(), columns, scale, form, cost }
    }

    pub(super) fn width(&self) -> usize {
        self.columns.len()
    }

    /// Visits a row's values by position, and returns the sum of squares of its scaled values in
    /// columns that the reference lacks. These add to distances, though not to dot products.
    #[inline(always)]
    fn place(&self, row: Row, mut visit: impl FnMut(usize, f64)) -> f64 {
        let mut outside = 0.0;
        row.for_each(|column, value| match self.columns.position(column) {
            Some(position) => visit(position, value),
            None => outside += (self.scale * value).powi(2),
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

/// Consecutive rows of a matrix, packed.
pub(crate) struct Points<F> {
    pub(super) storage: Storage<F>,
    /// Each h = ½‖p‖².
    pub(super) half_norms: Vec<F>,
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
        levels: Vec<u8>,
        sums: Vec<i32>,
        unit: f64,
    },
    Rows,
}

impl<F: Real> Points<F> {
    pub fn new(layout: &Layout, source: &Features, rows: std::ops::Range<usize>) -> Self {
        let (first, scale) = (rows.start, layout.scale);
        let mut half_norms = vec![F::zero(); rows.len()];
        let storage = match &layout.form {
            Form::Dense(centre) => {
                let width = centre.len();
                let values = pack(width, &mut half_norms, |at, point: &mut [F]| {
                    point.iter_mut().zip(centre).for_each(|(p, c)| *p = F::of(-scale * c));
                    let outside = layout.place(source.row(first + at), |k, x| {
                        point[k] = F::of(scale * (x - centre[k]))
                    });
                    F::of(0.5 * (outside + sum_of_squares(point)))
                });
                Storage::Dense { width, values }
            }
            Form::Bytes(grid) => {
                let (width, unit) = (layout.width().next_multiple_of(4), scale * grid.step);
                let levels = pack(width, &mut half_norms, |at, point: &mut [u8]| {
                    let outside =
                        layout.place(source.row(first + at), |k, x| point[k] = grid.level(x));
                    let squares: u32 = point.iter().map(|&level| u32::from(level).pow(2)).sum();
                    F::of(0.5 * (outside + f64::from(squares) * (unit * unit)))
                });
                let sums = levels
                    .chunks(width)
                    .map(|point| point.iter().map(|&level| i32::from(level)).sum());
                Storage::Bytes { width, sums: sums.collect(), levels, unit }
            }
            Form::Sparse => {
                let (mut starts, mut positions, mut values) = (vec![0], Vec::new(), Vec::new());
                for (row, half_norm) in rows.zip(&mut half_norms) {
                    let start = values.len();
                    let outside = layout.place(source.row(row), |position, x| {
                        if x != 0.0 {
                            positions.push(position as u32);
                            values.push(F::of(scale * x));
                        }
                    });
                    *half_norm = F::of(0.5 * (outside + sum_of_squares(&values[start..])));
                    starts.push(values.len());
                }
                Storage::Sparse { starts, positions, values }
            }
            Form::Rows => Storage::Rows,
        };
        Self { storage, half_norms, source: source.clone(), first }
    }

    pub(super) fn len(&self) -> usize {
        self.half_norms.len()
    }

    /// The row that a point was made from.
    pub(super) fn row(&self, point: usize) -> Row<'_> {
        self.source.row(self.first + point)
    }
}

/// Fills each point's `width` values by `fill`, which returns its half norm.
fn pack<V: Copy + Default + Send, F: Real>(
    width: usize,
    half_norms: &mut [F],
    fill: impl Fn(usize, &mut [V]) -> F + Sync,
) -> Vec<V> {
    let stride = width.max(1);
    let mut values = vec![V::default(); stride * half_norms.len()];
    let points = values.par_chunks_mut(stride).zip(half_norms).enumerate();
    points.with_min_len(VALUES_PER_TASK.div_ceil(stride)).for_each(|(at, (point, half_norm))| {
        *half_norm = fill(at, &mut point[..width]);
    });
    values
}

fn sum_of_squares<F: Real>(values: &[F]) -> f64 {
    let mut sums = [0.0; 4];
    for group in values.chunks(4) {
        sums.iter_mut().zip(group).for_each(|(sum, value)| *sum += value.as_f64().powi(2));
    }
    sums.iter().sum()
}
