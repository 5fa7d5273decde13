//! The kernel matrix of a data set, and the part of it that one dual problem sees.

use std::sync::{Arc, Mutex, PoisonError};

use qp::Operator;

use super::cache::Cache;
use super::points::{Layout, Points};
use super::product::Computed;
use super::real::Real;
use super::table::Table;
use super::tile::MAX_HALF_NORM;
use crate::data::{Features, largest};
use crate::error::Error;
use crate::kernel::Kernel;

/// A value that costs fewer multiply-adds than this is computed faster than it is stored and read.
const WORTH_STORING: f64 = 64.0;
/// Up to this mean h, a radial kernel in single precision keeps about five digits.
const SINGLE_HALF_NORM: f64 = 100.0;
/// Norms and kernel values in this range leave single precision room for sums and squares.
const SINGLE_RANGE: std::ops::Range<f64> = 1e-12..1e12;
/// The number of roundings in each term of a product, from the kernel's function and from the sum.
const SUM_ROUNDINGS: f64 = 16.0;

/// K(xᵢ, xⱼ) for all rows i and j. Every pair of classes and every fold shares one.
pub(crate) struct Gram {
    source: Source,
    diagonal: Vec<f64>,
}

#[expect(clippy::large_enum_variant, reason = "a run has one, behind an `Arc`")]
enum Source {
    Points { layout: Layout, double: Points<f64>, single: Option<Points<f32>> },
    Table(Table),
}

/// Rows as points, in single precision too if that will do, and each row's K(x, x).
pub(super) struct Packed {
    pub double: Points<f64>,
    pub single: Option<Points<f32>>,
    pub diagonal: Vec<f64>,
}

impl Packed {
    pub fn new(layout: &Layout, features: &Features) -> Self {
        let (kernel, double) = (&layout.kernel, Points::new(layout, features, 0..features.rows()));
        let norms = &double.half_norms;
        let own_value = |(row, h): (usize, &f64)| match *kernel {
            Kernel::Gaussian { .. } | Kernel::Laplacian { .. } | Kernel::Chi2 { .. } => 1.0,
            Kernel::Tanimoto => 1.0,
            Kernel::Polynomial { coef0, degree, .. } => (2.0 * h + coef0).powf(degree.into()),
            Kernel::Sigmoid { coef0, .. } => (2.0 * h + coef0).tanh(),
            Kernel::Linear | Kernel::Precomputed | Kernel::Intersection => 2.0 * h,
            Kernel::Custom(_) => kernel.value(features.row(row), features.row(row)),
        };
        let diagonal: Vec<f64> = norms.iter().enumerate().map(own_value).collect();
        let single_will_do = match kernel {
            Kernel::Custom(_) => false,
            _ if kernel.is_radial() => {
                largest(norms) <= MAX_HALF_NORM
                    && norms.iter().sum::<f64>() <= SINGLE_HALF_NORM * norms.len() as f64
            }
            _ => {
                SINGLE_RANGE.contains(&largest(norms)) && SINGLE_RANGE.contains(&largest(&diagonal))
            }
        };
        Self { single: single_will_do.then(|| double.rounded()), double, diagonal }
    }
}

impl Gram {
    pub fn computed(kernel: &Kernel, features: &Features) -> Result<Self, Error> {
        kernel.check_domain(features)?;
        let layout = Layout::fastest(kernel, features);
        let Packed { double, single, diagonal } = Packed::new(&layout, features);
        if let Some(row) = diagonal.iter().position(|value| !value.is_finite()) {
            return Err(Error::InvalidKernel(format!(
                "its value for row {row} with itself is {}",
                diagonal[row]
            )));
        }
        Ok(Self { source: Source::Points { layout, double, single }, diagonal })
    }

    pub fn table(table: Table) -> Self {
        Self { diagonal: table.diagonal(), source: Source::Table(table) }
    }

    /// The same matrix, stored whole if it fits in `budget` bytes and its entries are costly.
    /// Returns the bytes that are left.
    pub fn stored_within(self, budget: usize) -> Result<(Self, usize), Error> {
        let n = self.diagonal.len();
        let costly = matches!(&self.source, Source::Points { layout, .. } if worth_storing(layout));
        let Some(left) = budget
            .checked_sub(n.saturating_mul(n).saturating_mul(size_of::<f64>()))
            .filter(|_| costly)
        else {
            return Ok((self, budget));
        };
        let all: Vec<usize> = (0..n).collect();
        let values = Features::dense(n, n, self.block(&all))
            .map_err(|error| Error::InvalidKernel(error.to_string()))?;
        // The caller's kernel is not trusted to be symmetric.
        let is_symmetric =
            matches!(&self.source, Source::Points { layout, .. } if layout.cost.is_finite());
        Ok((Self::table(Table { values, columns: all, is_symmetric }), left))
    }

    pub fn is_table(&self) -> bool {
        matches!(self.source, Source::Table(_))
    }

    /// ½(K + Kᵀ), which has the same quadratic form.
    pub fn symmetric_part(&self) -> Result<Self, Error> {
        let all = Vec::from_iter(0..self.diagonal.len());
        let (n, mut values) = (all.len(), self.block(&all));
        for (below, above) in (0..n).flat_map(|i| (0..i).map(move |j| (i * n + j, j * n + i))) {
            values[below] = 0.5 * values[below] + 0.5 * values[above];
            values[above] = values[below];
        }
        Ok(Self::table(Table {
            values: Features::dense(n, n, values)?,
            columns: all,
            is_symmetric: true,
        }))
    }

    /// K(x, x) for each of `rows`.
    pub fn diagonal_of(&self, rows: &[usize]) -> Vec<f64> {
        rows.iter().map(|&row| self.diagonal[row]).collect()
    }

    /// The largest |K(x, x)| among `rows`.
    pub fn scale(&self, rows: &[usize]) -> f64 {
        largest(rows.iter().map(|&row| &self.diagonal[row]))
    }

    /// The principal block of `rows`.
    pub fn block(&self, rows: &[usize]) -> Vec<f64> {
        let mut block = vec![0.0; rows.len() * rows.len()];
        self.write_block(rows, rows, &mut block);
        block
    }

    pub fn write_block(&self, rows: &[usize], columns: &[usize], block: &mut [f64]) {
        match &self.source {
            Source::Points { layout, double, .. } => {
                Computed::among(layout, double).block(rows, columns, block)
            }
            Source::Table(table) if rows == columns => table.write_principal(rows, block),
            Source::Table(table) => table.write_block(rows, columns, block, columns.len()),
        }
    }

    /// The same in single precision.
    #[cfg(feature = "cluster")]
    pub fn write_rough_block(&self, rows: &[usize], columns: &[usize], block: &mut [f32]) {
        if let Source::Points { layout, single: Some(points), .. } = &self.source {
            return Computed::among(layout, points).block(rows, columns, block);
        }
        let mut exact = vec![0.0; block.len()];
        self.write_block(rows, columns, &mut exact);
        block.iter_mut().zip(exact).for_each(|(entry, value)| *entry = value as f32);
    }

    /// Σⱼ K(xᵢ, xⱼ)·xⱼ over `columns`, for each of `rows`.
    pub fn multiply(&self, rows: &[usize], columns: &[usize], x: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; rows.len()];
        match &self.source {
            Source::Points { layout, double, .. } => {
                let computed = Computed::among(layout, double);
                match layout.kernel {
                    Kernel::Linear => computed.multiply_linear(rows, columns, x, &mut product),
                    _ => computed.multiply(rows, columns, x, &mut product),
                }
            }
            Source::Table(table) => table.multiply(rows, columns, x, &mut product),
        }
        product
    }

    /// The Hessian of a dual whose variables stand for `rows`. A row may have two variables, if
    /// they are neighbours.
    pub fn operator(
        self: &Arc<Self>,
        rows: &[usize],
        cache_bytes: usize,
    ) -> Arc<dyn Operator<f64>> {
        let (cached, has_single) = match &self.source {
            Source::Points { layout, single, .. } => (worth_storing(layout), single.is_some()),
            Source::Table(_) => (false, false),
        };
        let mut distinct = rows.to_vec();
        distinct.dedup();
        let columns = distinct.len();
        let variables =
            Arc::new(Variables { gram: Arc::clone(self), rows: rows.to_vec(), distinct });
        // Only the precision that SMO iterates in is cached, since the final check uses each value once.
        let single = has_single.then(|| Single {
            variables: Arc::clone(&variables),
            cache: cached.then(|| Mutex::new(Cache::new(cache_bytes, columns))),
        });
        let cache = (cached && !has_single).then(|| Mutex::new(Cache::new(cache_bytes, columns)));
        Arc::new(Double { variables, cache, single })
    }
}

/// A linear kernel's products go through w, which is cheaper than any stored column.
pub(super) fn worth_storing(layout: &Layout) -> bool {
    layout.cost >= WORTH_STORING && !matches!(layout.kernel, Kernel::Linear)
}

/// Each of `rows` once and in ascending order, with the sum of its `x` unless that is zero.
pub(crate) fn merged_terms(rows: Vec<usize>, x: &[f64]) -> (Vec<usize>, Vec<f64>) {
    let mut terms: Vec<(usize, f64)> = rows.into_iter().zip(x.iter().copied()).collect();
    terms.sort_by_key(|term| term.0);
    let merged = terms
        .chunk_by(|a, b| a.0 == b.0)
        .map(|same| (same[0].0, same.iter().map(|term| term.1).sum::<f64>()));
    merged.filter(|term| term.1 != 0.0).unzip()
}

/// Writes a product's entry for each of `rows`, in which repeats are neighbours. `multiply` is given each row once.
pub(crate) fn once_for_each_row(
    rows: &[usize],
    product: &mut [f64],
    multiply: impl FnOnce(&[usize]) -> Vec<f64>,
) {
    let mut distinct = rows.to_vec();
    distinct.dedup();
    let (sums, mut at) = (multiply(&distinct), 0);
    for (entry, &row) in product.iter_mut().zip(rows) {
        at += usize::from(distinct[at] != row);
        *entry = sums[at];
    }
}

/// The map from a dual's variables to rows of the data.
struct Variables {
    gram: Arc<Gram>,
    rows: Vec<usize>,
    distinct: Vec<usize>,
}

impl Variables {
    fn rows_of(&self, variables: &[usize]) -> Vec<usize> {
        variables.iter().map(|&variable| self.rows[variable]).collect()
    }

    fn block<F: Real>(
        &self,
        kernel: Computed<F>,
        cache: Option<&Mutex<Cache<F>>>,
        [rows, columns]: [&[usize]; 2],
        block: &mut [F],
    ) {
        match cache.filter(|_| rows == columns) {
            Some(cache) => cache.lock().unwrap_or_else(PoisonError::into_inner).block(
                kernel,
                &self.rows_of(rows),
                block,
            ),
            None => kernel.block(&self.rows_of(rows), &self.rows_of(columns), block),
        }
    }

    /// Multiplies by way of `by_rows`, which sees each row of the data once.
    fn multiply(
        &self,
        [rows, columns]: [&[usize]; 2],
        x: &[f64],
        product: &mut [f64],
        by_rows: impl FnOnce([&[usize]; 2], &[f64]) -> Vec<f64>,
    ) {
        let (columns, x) = merged_terms(self.rows_of(columns), x);
        let rows = self.rows_of(rows);
        if self.distinct.len() == self.rows.len() {
            return product.copy_from_slice(&by_rows([&rows, &columns], &x));
        }
        once_for_each_row(&rows, product, |distinct| by_rows([distinct, &columns], &x));
    }

    fn product<F: Real>(
        &self,
        kernel: Computed<F>,
        cache: Option<&Mutex<Cache<F>>>,
        [rows, columns]: [&[usize]; 2],
        x: &[f64],
    ) -> Vec<f64> {
        let mut product = vec![0.0; rows.len()];
        match cache {
            Some(cache) => {
                let mut cache = cache.lock().unwrap_or_else(PoisonError::into_inner);
                cache.multiply(kernel, &self.distinct, [rows, columns, columns], x, &mut product);
            }
            None => kernel.multiply(rows, columns, x, &mut product),
        }
        product
    }
}

/// A dual's Hessian, with its approximation in single precision if the points allow one.
struct Double {
    variables: Arc<Variables>,
    cache: Option<Mutex<Cache<f64>>>,
    single: Option<Single>,
}

impl Double {
    fn cached(&self) -> Option<Computed<'_, f64>> {
        let Source::Points { layout, double, .. } = &self.variables.gram.source else {
            return None;
        };
        self.cache.is_some().then_some(Computed::among(layout, double))
    }
}

impl Operator<f64> for Double {
    fn dim(&self) -> usize {
        self.variables.rows.len()
    }

    fn block(&self, rows: &[usize], columns: &[usize], block: &mut [f64]) {
        let variables = &self.variables;
        match self.cached() {
            Some(kernel) => variables.block(kernel, self.cache.as_ref(), [rows, columns], block),
            None => variables.gram.write_block(
                &variables.rows_of(rows),
                &variables.rows_of(columns),
                block,
            ),
        }
    }

    fn diagonal(&self, diagonal: &mut [f64]) {
        let Variables { gram, rows, .. } = &*self.variables;
        diagonal.iter_mut().zip(rows).for_each(|(entry, &row)| *entry = gram.diagonal[row]);
    }

    fn multiply(&self, rows: &[usize], columns: &[usize], x: &[f64], product: &mut [f64]) {
        self.variables.multiply([rows, columns], x, product, |[rows, columns], x| {
            match self.cached() {
                Some(kernel) => {
                    self.variables.product(kernel, self.cache.as_ref(), [rows, columns], x)
                }
                None => self.variables.gram.multiply(rows, columns, x),
            }
        });
    }

    fn approximation(&self) -> Option<&dyn Operator<f32>> {
        self.single.as_ref().map(|single| single as _)
    }

    fn approximation_error(&self, variable: usize) -> f64 {
        let Variables { gram, rows, .. } = &*self.variables;
        let Source::Points { layout, double, .. } = &gram.source else { return f64::INFINITY };
        let row = rows[variable];
        let sensitivity = match layout.kernel {
            // The exponent −t is a sum of terms of size hᵢ + hⱼ ≤ 3hᵢ + 2t, and t·2⁻ᵗ < 1.
            _ if layout.kernel.is_radial() => {
                std::f64::consts::LN_2 * (3.0 * double.half_norms[row] + 2.0)
            }
            Kernel::Polynomial { coef0, degree, .. } if coef0 >= 0.0 => f64::from(degree),
            Kernel::Intersection => 1.0,
            // With H = hᵢ + hⱼ ≥ |p·q|, the slope in p·q is at most 2/H, and H is rounded only twice.
            Kernel::Tanimoto => 3.0,
            _ => f64::INFINITY,
        };
        let roundings = SUM_ROUNDINGS + sensitivity * double.roundings(layout.term, row);
        roundings * 0.5 * f64::from(f32::EPSILON) * gram.diagonal[row].sqrt()
    }
}

struct Single {
    variables: Arc<Variables>,
    cache: Option<Mutex<Cache<f32>>>,
}

impl Single {
    fn kernel(&self) -> Computed<'_, f32> {
        match &self.variables.gram.source {
            Source::Points { layout, single: Some(points), .. } => Computed::among(layout, points),
            _ => unreachable!("it is made only from points in single precision"),
        }
    }
}

impl Operator<f32> for Single {
    fn dim(&self) -> usize {
        self.variables.rows.len()
    }

    fn block(&self, rows: &[usize], columns: &[usize], block: &mut [f32]) {
        self.variables.block(self.kernel(), self.cache.as_ref(), [rows, columns], block);
    }

    fn multiply(&self, rows: &[usize], columns: &[usize], x: &[f64], product: &mut [f64]) {
        let kernel = self.kernel();
        self.variables.multiply([rows, columns], x, product, |[rows, columns], x| {
            match kernel.layout.kernel {
                Kernel::Linear => self.variables.gram.multiply(rows, columns, x),
                _ => self.variables.product(kernel, self.cache.as_ref(), [rows, columns], x),
            }
        });
    }
}
