//! A kernel's matrix as XXᵀ, which the solver takes without forming it.

use std::sync::Arc;

use qp::{Operator, Solution};
use rayon::prelude::*;

use super::accuracy::STIFF;
use crate::data::products::dot_rows;
use crate::data::{Columns, Features, Row, largest};
use crate::error::Error;
use crate::kernel::bulk::Gram;
use crate::kernel::{Kernel, monomials};

/// A polynomial kernel is stated through its monomials if there are at most this many.
const MAX_MONOMIALS: usize = 128;
/// If it is [stiff](STIFF) there may be this many, and this many values in all, but no more than rows. With
/// fewer rows than monomials the multipliers stay small, and SMO is quick.
const MAX_STIFF_MONOMIALS: usize = 2000;
const MAX_STIFF_VALUES: usize = 1 << 27;
/// The number of rows whose K(x, x) is tested for stiffness.
const SAMPLE: usize = 32;
/// The rows to give one task.
const ROWS_PER_TASK: usize = 1024;

/// The rows' feature map X.
pub(super) struct Factor {
    features: Features,
    /// The data's columns that X keeps, if the data has more columns than stored values.
    original: Option<Columns>,
    /// Each row's squared length.
    squares: Vec<f64>,
}

/// The origin, columns and scale of one dual's rows. Without a factor, only their lengths are known.
#[derive(Default)]
pub(super) struct Frame {
    /// The rows that the solver was given, which are measured from `centre` unless that is empty.
    pub selection: Option<Arc<Selection>>,
    pub centre: Vec<f64>,
    /// The data's column for each entry of w, unless they are the same.
    pub columns: Vec<usize>,
    /// The largest entry of their kernel matrix.
    pub scale: f64,
    /// Its diagonal, unless `selection` has that.
    diagonal: Vec<f64>,
}

impl Frame {
    pub fn of_diagonal(diagonal: Vec<f64>) -> Self {
        Self { scale: largest(&diagonal), diagonal, ..Self::default() }
    }

    /// √K(x, x) for a variable's row. A kernel value is at most the product of two such lengths.
    pub fn length(&self, variable: usize) -> f64 {
        self.selection.as_ref().map_or(&self.diagonal, |rows| &rows.squares)[variable].abs().sqrt()
    }

    /// Σ|βⱼ|·lengthⱼ. Times a row's length, it bounds the sum of the magnitudes of the terms of its f.
    pub fn reach(&self, beta: &[f64]) -> f64 {
        beta.iter().enumerate().map(|(j, beta)| beta.abs() * self.length(j)).sum()
    }

    /// The support vectors' mean length, weighted by |β|. A long row with no multiplier does not change it.
    pub fn usual_length(&self, beta: &[f64]) -> f64 {
        let size: f64 = beta.iter().map(|beta| beta.abs()).sum();
        if size > 0.0 { self.reach(beta) / size } else { 0.0 }
    }

    /// The data's column for an entry of w.
    pub fn column(&self, at: usize) -> usize {
        self.columns.get(at).copied().unwrap_or(at)
    }

    /// The sum of the magnitudes of the terms of f, at a row of that length.
    pub fn terms_of_f(&self, beta: &[f64]) -> f64 {
        self.usual_length(beta) * self.reach(beta)
    }

    /// w·centre: the bias for the centred rows, less the bias for the data's own.
    pub fn offset(&self, w: &[f64]) -> f64 {
        w.iter().zip(&self.centre).map(|(w, centre)| w * centre).sum()
    }

    /// w as one row of the data's `width`.
    pub fn weights(&self, w: &[f64], width: usize) -> Result<Features, Error> {
        Features::single_row(width, (0..w.len()).map(|at| (self.column(at), w[at])))
    }

    /// Gives the solution its w = Vᵀβ, unless the solver has solved for that.
    pub fn complete(&self, solution: &mut Solution) {
        if let Some(selection) = self.selection.as_ref().filter(|_| solution.w.is_empty()) {
            solution.w = selection.combine(0..solution.x.len(), &solution.x);
        }
    }

    /// Each column's greatest distance from the centre.
    pub fn extents(&self) -> Vec<f64> {
        let Some(selection) = &self.selection else { return Vec::new() };
        let mut extents = vec![0.0; selection.width()];
        for i in 0..selection.rows.len() {
            selection.row(i).for_each(|column, x| extents[column] = x.abs().max(extents[column]));
        }
        extents
    }
}

impl Factor {
    /// `None` unless the kernel is linear, or a polynomial with few monomials for this C.
    pub fn of(kernel: &Kernel, features: &Features, c: f64) -> Result<Option<Self>, Error> {
        if let Kernel::Polynomial { .. } = kernel {
            let rows = features.rows();
            let is_stiff = |row| c * kernel.value(row, row) > STIFF;
            let most = if c.is_finite() && features.sample(SAMPLE).any(is_stiff) {
                MAX_STIFF_MONOMIALS.min(rows).min(MAX_STIFF_VALUES / rows)
            } else {
                0
            };
            let map = monomials::feature_map(kernel, features, most.max(MAX_MONOMIALS));
            return Ok(map.map(|features| Self::new(features, None)));
        }
        if !matches!(kernel, Kernel::Linear) {
            return Ok(None);
        }
        if features.columns() <= features.stored() {
            return Ok(Some(Self::new(features.in_fastest_storage(), None)));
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

    /// `diagonal` + VVᵀ, where V is these rows of X, centred if they `may_move` and need it. `values` is the
    /// same matrix as kernel values, which serve only if the rows are not centred.
    pub fn select(
        &self,
        rows: Vec<usize>,
        diagonal: Vec<f64>,
        may_move: bool,
        values: Option<Arc<dyn Operator<f64>>>,
    ) -> Result<(Arc<Selection>, Frame), Error> {
        let centre = if may_move { self.centre(&rows) } else { Vec::new() };
        let (features, squares, rows): (_, Vec<f64>, _) = if centre.is_empty() {
            (self.features.clone(), rows.iter().map(|&row| self.squares[row]).collect(), rows)
        } else {
            let centred = Self::new(self.features.select(&rows).moved_by(&centre), None);
            (centred.features, centred.squares, (0..rows.len()).collect())
        };
        let scale = squares.iter().copied().fold(0.0, f64::max);
        if !scale.is_finite() {
            return Err(Error::InvalidKernel("a row's dot product with itself overflows".into()));
        }
        let values = values.filter(|_| centre.is_empty());
        let selection = Arc::new(Selection { features, values, rows, diagonal, squares });
        let columns = self.original.iter().flat_map(Columns::iter).collect();
        Ok((
            selection.clone(),
            Frame { selection: Some(selection), centre, columns, scale, diagonal: Vec::new() },
        ))
    }

    /// The middle of each column that lies farther from zero than its own range, and zero for the others.
    /// Such an offset would cause cancellation in K. It is empty if no column has one.
    fn centre(&self, rows: &[usize]) -> Vec<f64> {
        let first = rows.first().into_iter().flat_map(|&row| self.features.row(row).nonzeros());
        let mut offset: Vec<_> = first.map(|(column, x)| (column, x, x)).collect();
        for row in rows.iter().map(|&row| self.features.row(row)) {
            offset.retain_mut(|(column, least, most)| {
                let x = row.get(*column);
                (*least, *most) = (least.min(x), most.max(x));
                least.max(-*most) > *most - *least
            });
            if offset.is_empty() {
                return Vec::new();
            }
        }
        let mut centre = vec![0.0; self.features.columns()];
        offset.iter().for_each(|&(column, least, most)| centre[column] = 0.5 * least + 0.5 * most);
        centre
    }

    /// x·w for each of `rows`, with w in the data's own columns.
    pub fn multiply(&self, rows: &[usize], w: Row) -> Vec<f64> {
        let mut dense = vec![0.0; self.features.columns()];
        match &self.original {
            Some(columns) => visit(columns, w, |at, w| dense[at] = w),
            None => w.for_each(|column, w| dense[column] = w),
        }
        products(&self.features, rows, &dense)
    }
}

/// D + VVᵀ, where V is some rows of X.
pub(super) struct Selection {
    features: Features,
    /// The same matrix as kernel values, if they are at hand.
    values: Option<Arc<dyn Operator<f64>>>,
    rows: Vec<usize>,
    diagonal: Vec<f64>,
    /// The diagonal of VVᵀ.
    squares: Vec<f64>,
}

impl Selection {
    pub fn width(&self) -> usize {
        self.features.columns()
    }

    /// The mean number of values in a row.
    pub fn row_length(&self) -> usize {
        self.features.stored() / self.features.rows().max(1)
    }

    /// Vw.
    pub fn times(&self, w: &[f64]) -> Vec<f64> {
        products(&self.features, &self.rows, w)
    }

    pub fn row(&self, variable: usize) -> Row<'_> {
        self.features.row(self.rows[variable])
    }

    fn rows_of(&self, variables: &[usize]) -> Vec<usize> {
        variables.iter().map(|&variable| self.rows[variable]).collect()
    }

    /// The sum of these variables' rows, each times its entry of `x`.
    fn combine(&self, variables: impl Iterator<Item = usize>, x: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; self.width()];
        for (i, &x) in variables.zip(x).filter(|(_, x)| **x != 0.0) {
            self.row(i).for_each(|column, value| sum[column] += x * value);
        }
        sum
    }
}

impl Operator<f64> for Selection {
    fn dim(&self) -> usize {
        self.rows.len()
    }

    fn block(&self, rows: &[usize], columns: &[usize], block: &mut [f64]) {
        if let Some(values) = &self.values {
            return values.block(rows, columns, block);
        }
        if rows != columns {
            let lines = block.chunks_mut(columns.len().max(1)).zip(rows);
            return lines.for_each(|(line, &i)| self.multiply(columns, &[i], &[1.0], line));
        }
        let part = self.features.select(&self.rows_of(rows));
        if let Ok(gram) = Gram::computed(&Kernel::Linear, &part) {
            block.copy_from_slice(&gram.block(&Vec::from_iter(0..rows.len())));
        }
        let diagonal = block.iter_mut().step_by(rows.len() + 1);
        diagonal.zip(rows).for_each(|(entry, &i)| *entry += self.diagonal[i]);
    }

    fn multiply(&self, rows: &[usize], columns: &[usize], x: &[f64], product: &mut [f64]) {
        if let Some(values) = &self.values {
            return values.multiply(rows, columns, x, product);
        }
        let (w, mut own) = (self.combine(columns.iter().copied(), x), vec![0.0; self.rows.len()]);
        columns.iter().zip(x).for_each(|(&j, x)| own[j] = self.diagonal[j] * x);
        let sums = products(&self.features, &self.rows_of(rows), &w);
        (0..rows.len()).for_each(|k| product[k] = own[rows[k]] + sums[k]);
    }

    fn diagonal(&self, diagonal: &mut [f64]) {
        for (i, entry) in diagonal.iter_mut().enumerate() {
            *entry = self.diagonal[i] + self.squares[i];
        }
    }

    fn approximation(&self) -> Option<&dyn Operator<f32>> {
        self.values.as_ref()?.approximation()
    }

    fn approximation_error(&self, row: usize) -> f64 {
        self.values.as_ref().map_or(f64::INFINITY, |values| values.approximation_error(row))
    }

    fn factor(&self) -> Option<qp::Factor<'_>> {
        let rows = self.rows.iter().copied().map(self.features.reader());
        let rows = rows.map(|row| (row.indices.unwrap_or_default(), row.values));
        Some(qp::Factor::new(&self.diagonal, self.width(), rows))
    }
}

/// x·w for each of `rows`.
fn products(features: &Features, rows: &[usize], w: &[f64]) -> Vec<f64> {
    let mut products = vec![0.0; rows.len()];
    products.par_chunks_mut(ROWS_PER_TASK).zip(rows.par_chunks(ROWS_PER_TASK)).for_each(
        |(products, rows)| {
            dot_rows(rows.iter().copied().map(features.reader()), w, products);
        },
    );
    products
}

/// Visits the nonzeros of `row` by their positions among `columns`.
fn visit(columns: &Columns, row: Row, mut visit: impl FnMut(usize, f64)) {
    row.for_each(|column, x| {
        if let Some(at) = columns.position(column).filter(|_| x != 0.0) {
            visit(at, x);
        }
    });
}
