//! A kernel's matrix as XXᵀ, which the solver takes without forming it.

use qp::{Hessian, Matrix};

use crate::data::{Columns, Features, Row};
use crate::error::Error;
use crate::kernel::{Kernel, monomials};

/// An interior-point iteration costs about rows × columns² operations. That beats decomposition
/// for any data of this few columns, …
const ALWAYS_NARROW: usize = 128;
/// … and up to this many if the rows outnumber them severalfold, since a kernel matrix of low rank
/// is the hardest for pair steps.
const NARROW_IF_TALL: usize = 2048;
const TALL: usize = 4;

/// The rows' feature map X, without its empty columns.
pub(crate) struct Factor {
    features: Features,
    columns: Columns,
}

/// Where some rows of X lie.
#[derive(Default)]
pub(crate) struct Frame {
    /// The origin that they are measured from, and each column's greatest distance from it.
    pub centre: Vec<f64>,
    pub extents: Vec<f64>,
    /// The largest entry of their kernel matrix.
    pub scale: f64,
}

impl Factor {
    /// `None` unless the kernel is linear, or a polynomial with few monomials.
    pub fn of(kernel: &Kernel, features: &Features) -> Option<Self> {
        let features = match kernel {
            Kernel::Linear => features.clone(),
            _ => monomials::feature_map(kernel, features, ALWAYS_NARROW)?,
        };
        let columns = Columns::of(features.iter(), features.columns());
        Some(Self { features, columns })
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn is_narrow(&self, rows: usize) -> bool {
        self.width() <= ALWAYS_NARROW || self.width() <= NARROW_IF_TALL.min(rows / TALL)
    }

    /// The Hessian over `rows`, and their frame.
    ///
    /// If the origin is `movable`, it goes to the middle of each column that lies wholly to one side
    /// of zero. That removes large offsets, and leaves sparse columns sparse.
    pub fn hessian(&self, rows: &[usize], movable: bool) -> Result<(Hessian, Frame), Error> {
        let (n, width) = (rows.len(), self.width());
        let (mut ranges, mut nonzeros) = (vec![(f64::INFINITY, f64::NEG_INFINITY, 0); width], 0);
        for &row in rows {
            self.visit(row, |at, x| {
                let (least, most, count) = ranges[at];
                (ranges[at], nonzeros) = ((least.min(x), most.max(x), count + 1), nonzeros + 1);
            });
        }
        let middle = |&(least, most, count): &(f64, f64, usize)| {
            if movable && count == n && (least > 0.0 || most < 0.0) {
                0.5 * least + 0.5 * most
            } else {
                0.0
            }
        };
        let centre: Vec<f64> = ranges.iter().map(middle).collect();

        let sparse = 3 * nonzeros < n * width;
        let (mut starts, mut positions) = (vec![0], Vec::new());
        let (mut values, mut scale) =
            (Vec::with_capacity(if sparse { nonzeros } else { n * width }), 0.0);
        for &row in rows {
            let start = values.len();
            if sparse {
                self.visit(row, |at, x| {
                    positions.push(at);
                    values.push(x - centre[at]);
                });
                starts.push(values.len());
            } else {
                values.resize(start + width, 0.0);
                self.visit(row, |at, x| values[start + at] = x - centre[at]);
            }
            scale = values[start..].iter().map(|x| x * x).sum::<f64>().max(scale);
        }
        if !scale.is_finite() {
            return Err(Error::InvalidKernel("a row's dot product with itself overflows".into()));
        }
        let factor = match sparse {
            true => Matrix::from_compressed_rows(n, width, &starts, &positions, &values)?,
            false => Matrix::from_row_major(n, width, values)?,
        };
        let extents =
            ranges.iter().zip(&centre).map(|(range, at)| (at - range.0).max(range.1 - at));
        let frame = Frame { extents: extents.collect(), centre, scale };
        Ok((Hessian::low_rank(&vec![0.0; n], factor), frame))
    }

    /// The solver's w, in the data's own columns.
    pub fn weights(&self, w: &[f64]) -> Result<Features, Error> {
        Features::single_row(self.features.columns(), self.columns.iter().zip(w.iter().copied()))
    }

    /// x·w for each of `rows`.
    pub fn multiply(&self, rows: &[usize], w: Row) -> Vec<f64> {
        let w: Vec<f64> = self.columns.iter().map(|column| w.get(column)).collect();
        let dot = |&row: &usize| {
            let mut sum = 0.0;
            self.visit(row, |at, x| sum += x * w[at]);
            sum
        };
        rows.iter().map(dot).collect()
    }

    /// The likely rounding error of Σ cᵢK(xᵢ, x), for an x as long as the longest of `rows`.
    pub fn blur(&self, rows: &[usize], coefficients: &[f64]) -> f64 {
        let squares = rows.iter().map(|&row| self.features.row(row)).map(|x| x.dot(x));
        let terms: f64 = squares.clone().zip(coefficients).map(|(square, c)| square * c * c).sum();
        f64::EPSILON * (terms * squares.fold(0.0, f64::max)).sqrt()
    }

    fn visit(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        self.features.row(row).for_each(|column, x| {
            if let Some(at) = self.columns.position(column).filter(|_| x != 0.0) {
                visit(at, x);
            }
        });
    }
}
