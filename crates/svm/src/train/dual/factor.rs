//! A kernel's matrix as XXᵀ, which the solver takes without forming it.

use std::sync::Arc;

use qp::{Hessian, Matrix, Operator};
use rayon::prelude::*;

use super::policy::{FactorShape, MAX_MONOMIALS};
use super::statement::Dual;
use crate::data::{Columns, Features, Row};
use crate::error::Error;
use crate::kernel::{Kernel, monomials};

/// The rows to give one task.
const ROWS_PER_TASK: usize = 1024;

/// The rows' feature map X.
pub(super) struct Factor {
    features: Features,
    /// If X has more columns than values, it holds only those in use, which these are.
    original: Option<Columns>,
    /// Each row's squared length.
    squares: Vec<f64>,
}

/// Where some rows of X lie. Only the scale is known of a Hessian that is not a centred copy.
#[derive(Default)]
pub(super) struct Frame {
    /// The columns that they use, which are those of the solver's w.
    pub columns: Vec<usize>,
    /// The origin that they are measured from, and each column's greatest distance from it.
    pub centre: Vec<f64>,
    pub extents: Vec<f64>,
    /// The largest entry of their kernel matrix.
    pub scale: f64,
}

impl Factor {
    /// `None` unless the kernel is linear, or a polynomial with few monomials.
    pub fn of(kernel: &Kernel, features: &Features) -> Result<Option<Self>, Error> {
        if !matches!(kernel, Kernel::Linear) {
            let map = monomials::feature_map(kernel, features, MAX_MONOMIALS);
            return Ok(map.map(|features| Self::new(features, None)));
        }
        if features.columns() <= features.stored() {
            return Ok(Some(Self::new(features.clone(), None)));
        }
        let columns = Columns::of(features.iter(), features.columns());
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in features.iter() {
            visit(&columns, row, |at, x| {
                indices.push(at as u32);
                values.push(x);
            });
            starts.push(values.len());
        }
        let features = Features::sparse(columns.len(), starts, indices, values)?;
        Ok(Some(Self::new(features, Some(columns))))
    }

    fn new(features: Features, original: Option<Columns>) -> Self {
        let square = |row| features.row(row).values.iter().map(|x| x * x).sum();
        let squares = (0..features.rows()).into_par_iter().with_min_len(ROWS_PER_TASK).map(square);
        Self { squares: squares.collect(), features, original }
    }

    fn width(&self) -> usize {
        self.features.columns()
    }

    pub fn shape(&self, rows: &[usize]) -> FactorShape {
        let count = rows.len().max(1) as f64;
        FactorShape {
            width: self.width(),
            length: self.features.stored() as f64 / self.features.rows().max(1) as f64,
            mean_square: rows.iter().map(|&row| self.squares[row]).sum::<f64>() / count,
        }
    }

    /// The Hessian of `dual` on the caller's own rows, without a copy.
    pub fn shared(&self, dual: &Dual) -> Result<(Hessian, Frame), Error> {
        let scale = dual.rows.iter().fold(0.0, |most, &row| self.squares[row].max(most));
        if !scale.is_finite() {
            return Err(overflow());
        }
        let (rows, diagonal) = (dual.rows.clone(), dual.diagonal.clone());
        let squares = rows.iter().map(|&row| self.squares[row]).collect();
        let selection = Selection { features: self.features.clone(), rows, diagonal, squares };
        Ok((Hessian::operator(Arc::new(selection)), Frame { scale, ..Frame::default() }))
    }

    /// The Hessian of `dual` on a copy of its rows, and their frame.
    ///
    /// If the origin can move, it goes to the middle of each column that lies wholly to one side of
    /// zero. That removes large offsets, and leaves sparse columns sparse.
    pub fn centred(&self, dual: &Dual) -> Result<(Hessian, Frame), Error> {
        let rows = dual.rows.iter().map(|&row| self.features.row(row));
        let columns = Columns::of(rows.clone(), self.width());
        let (n, width, nonzeros) = (rows.len(), columns.len(), columns.nonzeros());
        let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY, 0); width];
        for row in rows.clone() {
            visit(&columns, row, |at, x| {
                let (least, most, count) = ranges[at];
                ranges[at] = (least.min(x), most.max(x), count + 1);
            });
        }
        let middle = |&(least, most, count): &(f64, f64, usize)| {
            let moves = dual.is_balanced() && count == n && (least > 0.0 || most < 0.0);
            if moves { 0.5 * least + 0.5 * most } else { 0.0 }
        };
        let centre: Vec<f64> = ranges.iter().map(middle).collect();

        let sparse = 3 * nonzeros < n.saturating_mul(width);
        let (mut starts, mut positions) = (vec![0], Vec::new());
        let (mut values, mut scale) =
            (Vec::with_capacity(if sparse { nonzeros } else { n * width }), 0.0);
        for row in rows {
            let start = values.len();
            if sparse {
                visit(&columns, row, |at, x| {
                    positions.push(at);
                    values.push(x - centre[at]);
                });
                starts.push(values.len());
            } else {
                values.resize(start + width, 0.0);
                visit(&columns, row, |at, x| values[start + at] = x - centre[at]);
            }
            scale = values[start..].iter().map(|x| x * x).sum::<f64>().max(scale);
        }
        if !scale.is_finite() {
            return Err(overflow());
        }
        let factor = match sparse {
            true => Matrix::from_compressed_rows(n, width, &starts, &positions, &values)?,
            false => Matrix::from_row_major(n, width, values)?,
        };
        let extents = ranges
            .iter()
            .zip(&centre)
            .map(|(range, at)| (at - range.0).max(range.1 - at))
            .collect();
        let original = Vec::from_iter(self.original.iter().flat_map(Columns::iter));
        let columns = columns.iter().map(|at| original.get(at).copied().unwrap_or(at)).collect();
        Ok((Hessian::low_rank(&dual.diagonal, factor), Frame { columns, extents, centre, scale }))
    }

    /// x·w for each of `rows`, with w in the data's own columns.
    pub fn multiply(&self, rows: &[usize], w: Row) -> Vec<f64> {
        let mut dense = vec![0.0; self.width()];
        match &self.original {
            Some(columns) => visit(columns, w, |at, w| dense[at] = w),
            None => w.for_each(|column, w| dense[column] = w),
        }
        let dot = |&row: &usize| {
            let mut sum = 0.0;
            self.features.row(row).for_each(|column, x| sum += dense[column] * x);
            sum
        };
        rows.par_iter().with_min_len(ROWS_PER_TASK).map(dot).collect()
    }
}

fn overflow() -> Error {
    Error::InvalidKernel("a row's dot product with itself overflows".into())
}

/// D + VVᵀ, where V is some rows of X.
struct Selection {
    features: Features,
    rows: Vec<usize>,
    diagonal: Vec<f64>,
    /// The diagonal of VVᵀ.
    squares: Vec<f64>,
}

impl Operator<f64> for Selection {
    fn dim(&self) -> usize {
        self.rows.len()
    }

    fn block(&self, rows: &[usize], columns: &[usize], block: &mut [f64]) {
        let (row, mut dense) =
            (|i: usize| self.features.row(self.rows[i]), vec![0.0; self.features.columns()]);
        for (line, &i) in block.chunks_mut(columns.len().max(1)).zip(rows) {
            row(i).for_each(|column, x| dense[column] = x);
            for (entry, &j) in line.iter_mut().zip(columns) {
                *entry = if i == j { self.diagonal[i] } else { 0.0 };
                row(j).for_each(|column, x| *entry += dense[column] * x);
            }
            row(i).for_each(|column, _| dense[column] = 0.0);
        }
    }

    fn diagonal(&self, diagonal: &mut [f64]) {
        for (i, entry) in diagonal.iter_mut().enumerate() {
            *entry = self.diagonal[i] + self.squares[i];
        }
    }

    fn factor(&self) -> Option<qp::Factor<'_>> {
        let rows = self.rows.iter().map(|&row| self.features.row(row));
        let rows = rows.map(|row| (row.indices.unwrap_or_default(), row.values));
        Some(qp::Factor::new(&self.diagonal, self.features.columns(), rows))
    }
}

/// Visits the nonzeros of `row` by their positions among `columns`.
fn visit(columns: &Columns, row: Row, mut visit: impl FnMut(usize, f64)) {
    row.for_each(|column, x| {
        if let Some(at) = columns.position(column).filter(|_| x != 0.0) {
            visit(at, x);
        }
    });
}
