//! The rows of a kernel matrix that one node of a cluster keeps. Their columns arrive with each product.

use std::sync::OnceLock;

use super::cache::Cache;
use super::cached;
use super::gram::{Packed, worth_storing};
use super::points::Layout;
use super::product::Computed;
use super::real::Real;
use crate::data::Features;
use crate::error::Error;
use crate::kernel::Kernel;

pub(crate) struct Strip {
    features: Features,
    fastest: (Layout, Packed),
    /// For columns whose values the fastest layout cannot represent.
    general: OnceLock<(Layout, Packed)>,
}

/// The sum Σ cⱼK(·, xⱼ).
pub(crate) struct Combination<'a> {
    pub features: &'a Features,
    /// Each xⱼ's row in the whole data, by which a cache knows its column.
    pub rows: &'a [usize],
    pub coefficients: &'a [f64],
}

/// The stored columns of one solve, in the precision of its search.
pub(crate) struct StoredColumns {
    /// The rows of the strip that the solve may name.
    rows: Vec<usize>,
    single: Cache<f32>,
    double: Cache<f64>,
}

impl StoredColumns {
    /// For a solve whose variables here stand for `rows`, and that has so many `columns` in all.
    pub fn new(mut rows: Vec<usize>, columns: usize, bytes: usize) -> Self {
        rows.dedup();
        Self { rows, single: Cache::new(bytes, columns), double: Cache::new(bytes, columns) }
    }
}

impl Strip {
    pub fn new(kernel: &Kernel, features: &Features) -> Result<Self, Error> {
        kernel.check_domain(features)?;
        let layout = Layout::fastest(kernel, features);
        let packed = Packed::new(&layout, features);
        if let Some(row) = packed.diagonal.iter().position(|value| !value.is_finite()) {
            let cause =
                format!("the kernel's value for it with itself is {}", packed.diagonal[row]);
            return Err(Error::Value { row, cause });
        }
        Ok(Self { features: features.clone(), fastest: (layout, packed), general: OnceLock::new() })
    }

    /// Each row's K(x, x).
    pub fn diagonal(&self) -> &[f64] {
        &self.fastest.1.diagonal
    }

    pub fn suits_single_precision(&self) -> bool {
        self.features.rows() == 0 || self.fastest.1.single.is_some()
    }

    /// The value of `sum` on each of `rows`. If it may be `rough`, it is in single precision where the points allow.
    pub fn multiply(
        &self,
        rows: &[usize],
        sum: &Combination,
        rough: bool,
        stored: Option<&mut StoredColumns>,
    ) -> Vec<f64> {
        let is_fastest = self.fastest.0.takes(sum.features);
        let (layout, own) = if is_fastest { &self.fastest } else { self.general() };
        let other = Packed::new(layout, sum.features);
        let stored = stored.filter(|_| is_fastest && worth_storing(layout));
        let double = Computed { layout, points: &own.double, columns: &other.double };
        let mut product = vec![0.0; rows.len()];
        match (&own.single, &other.single) {
            _ if matches!(layout.kernel, Kernel::Linear) => {
                let columns = Vec::from_iter(0..sum.rows.len());
                double.multiply_linear(rows, &columns, sum.coefficients, &mut product);
            }
            (Some(points), Some(columns)) if rough => {
                let cache = stored.map(|stored| (&mut stored.single, &stored.rows[..]));
                add_product(Computed { layout, points, columns }, cache, rows, sum, &mut product);
            }
            (single, _) => {
                let stored = stored.filter(|_| single.is_none());
                let cache = stored.map(|stored| (&mut stored.double, &stored.rows[..]));
                add_product(double, cache, rows, sum, &mut product);
            }
        }
        product
    }

    fn general(&self) -> &(Layout, Packed) {
        cached(&self.general, || {
            let layout = Layout::general(&self.fastest.0.kernel, &self.features);
            let packed = Packed::new(&layout, &self.features);
            (layout, packed)
        })
    }
}

fn add_product<F: Real>(
    kernel: Computed<F>,
    cache: Option<(&mut Cache<F>, &[usize])>,
    rows: &[usize],
    sum: &Combination,
    product: &mut [f64],
) {
    let (columns, x) = (Vec::from_iter(0..sum.rows.len()), sum.coefficients);
    match cache {
        Some((cache, all)) => cache.multiply(kernel, all, [rows, &columns, sum.rows], x, product),
        None => kernel.multiply(rows, &columns, x, product),
    }
}
