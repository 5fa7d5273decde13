//! Sparse LDLᵀ of a symmetric matrix whose diagonal changes between factorisations.
//!
//! faer orders and analyses the pattern once. The matrix is kept in that order, so that each
//! factorisation only writes a diagonal and runs the numeric phase.

mod simplicial;
mod supernodal;

use std::ops::Range;

use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::SymbolicCholeskyRaw as Kind;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, SymbolicCholesky, SymmetricOrdering, factorize_symbolic_cholesky,
};
use faer::{Par, Side};
use simplicial::Simplicial;
use supernodal::Supernodal;

use super::make_room;
use crate::scalar::Scalar;

/// Dense blocks pay from this multiple of faer's usual operations per entry of the factor.
const SUPERNODAL_THRESHOLD: f64 = 0.5;

/// What to do with a pivot that cancellation has left with no correct digit.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pivots {
    /// Keep it, because its sign is the answer.
    AsFound,
    /// Replace it by one that does no harm, and leave the error to refinement.
    Mended,
}

/// One triangle of a symmetric matrix in compressed columns.
#[derive(Default)]
pub(crate) struct Triangle<T> {
    starts: Vec<u32>,
    rows: Vec<u32>,
    values: Vec<T>,
}

impl<T: Scalar> Triangle<T> {
    pub fn with_capacity(dim: usize, entries: usize) -> Self {
        let mut starts = Vec::with_capacity(dim + 1);
        starts.push(0);
        Self { starts, rows: Vec::with_capacity(entries), values: Vec::with_capacity(entries) }
    }

    /// Appends the next column of an upper triangle: its entries above the diagonal, in order,
    /// and a place for the diagonal.
    pub fn push_column(&mut self, above: impl Iterator<Item = (usize, T)>) {
        for (row, value) in above.chain([(self.dim(), T::zero())]) {
            self.rows.push(row as u32);
            self.values.push(value);
        }
        self.starts.push(self.rows.len() as u32);
    }

    fn dim(&self) -> usize {
        self.starts.len() - 1
    }

    fn span(&self, column: usize) -> Range<usize> {
        self.starts[column] as usize..self.starts[column + 1] as usize
    }

    fn pattern(&self) -> SymbolicSparseColMatRef<'_, u32> {
        let n = self.dim();
        SymbolicSparseColMatRef::new_unsorted_checked(n, n, &self.starts, None, &self.rows)
    }
}

/// The factor would not fit in 32-bit indices, or in memory.
pub(crate) struct TooMuchFill;

pub(crate) struct SparseLdlt<T> {
    original: Triangle<T>,
    symbolic: SymbolicCholesky<u32>,
    /// The original index of each pivot.
    order: Vec<u32>,
    permuted: Triangle<T>,
    /// Where each entry of `original` lies in `permuted`.
    slots: Vec<u32>,
    factor: Vec<T>,
    flops: f64,
    work: Vec<T>,
    /// Only the one that `symbolic` calls for is set up.
    simplicial: Simplicial<T>,
    supernodal: Supernodal<T>,
}

impl<T: Scalar> SparseLdlt<T> {
    pub fn analyse(original: Triangle<T>) -> Result<Self, TooMuchFill> {
        if original.rows.len() > i32::MAX as usize {
            return Err(TooMuchFill);
        }
        let params = CholeskySymbolicParams {
            supernodal_flop_ratio_threshold: SupernodalThreshold(SUPERNODAL_THRESHOLD),
            ..Default::default()
        };
        let symbolic = factorize_symbolic_cholesky(
            original.pattern(),
            Side::Upper,
            SymmetricOrdering::Amd,
            params,
        )
        .map_err(|_| TooMuchFill)?;
        let (order, position) = symbolic.perm().ok_or(TooMuchFill)?.arrays();
        // The simplicial code reads the upper triangle, and the supernodal code the lower.
        let upper = matches!(symbolic.raw(), Kind::Simplicial(_));
        let (permuted, slots) = permute(&original, position, upper);
        let (flops, simplicial, supernodal) = match symbolic.raw() {
            Kind::Simplicial(raw) => {
                (simplicial::flops(raw), Simplicial::new(raw), Supernodal::default())
            }
            Kind::Supernodal(raw) => {
                (supernodal::flops(raw), Simplicial::default(), Supernodal::new(raw))
            }
        };
        let (order, work, factor) = (order.to_vec(), vec![T::zero(); original.dim()], Vec::new());
        Ok(Self {
            original,
            symbolic,
            order,
            permuted,
            slots,
            factor,
            flops,
            work,
            simplicial,
            supernodal,
        })
    }

    /// Takes new values if their pattern is the one that was analysed.
    pub fn reload(&mut self, original: &Triangle<T>) -> bool {
        if (&original.starts, &original.rows) != (&self.original.starts, &self.original.rows) {
            return false;
        }
        for (&slot, &value) in self.slots.iter().zip(&original.values) {
            self.permuted.values[slot as usize] = value;
        }
        true
    }

    /// The number of stored entries of the factor.
    pub fn fill(&self) -> usize {
        self.symbolic.len_val()
    }

    /// The operations in one factorisation.
    pub fn flops(&self) -> f64 {
        self.flops
    }

    /// Factors the matrix with this diagonal. Returns false on a pivot that is zero or not finite.
    pub fn factor(&mut self, diagonal: impl Iterator<Item = T>, pivots: Pivots, par: Par) -> bool {
        for (&end, value) in self.original.starts[1..].iter().zip(diagonal) {
            self.permuted.values[self.slots[end as usize - 1] as usize] = value;
        }
        make_room(&mut self.factor, self.symbolic.len_val());
        let Self { permuted, factor, work, .. } = self;
        match self.symbolic.raw() {
            Kind::Simplicial(raw) => self.simplicial.factor(raw, permuted, pivots, factor, work),
            Kind::Supernodal(raw) => self.supernodal.factor(raw, permuted, pivots, factor, par),
        }
    }

    /// Each pivot with its original index, in the order of elimination.
    pub fn pivots(&self) -> Vec<(usize, T)> {
        let values = match self.symbolic.raw() {
            Kind::Simplicial(raw) => simplicial::pivots(raw, &self.factor),
            Kind::Supernodal(raw) => supernodal::pivots(raw, &self.factor),
        };
        self.order.iter().map(|&j| j as usize).zip(values).collect()
    }

    /// Solves LDLᵀx = b in place.
    pub fn solve(&mut self, x: &mut [T]) {
        for (work, &j) in self.work.iter_mut().zip(&self.order) {
            *work = x[j as usize];
        }
        match self.symbolic.raw() {
            Kind::Simplicial(raw) => self.simplicial.solve(raw, &self.factor, &mut self.work),
            Kind::Supernodal(raw) => self.supernodal.solve(raw, &self.factor, &mut self.work),
        }
        for (&work, &j) in self.work.iter().zip(&self.order) {
            x[j as usize] = work;
        }
    }
}

/// The upper or lower triangle of the reordered matrix, and where each entry went.
fn permute<T: Scalar>(
    from: &Triangle<T>,
    position: &[u32],
    upper: bool,
) -> (Triangle<T>, Vec<u32>) {
    let n = from.dim();
    let places = || {
        (0..n).flat_map(move |j| {
            from.rows[from.span(j)].iter().map(move |&i| {
                let (a, b) = (position[i as usize], position[j]);
                if (a < b) == upper { (a, b as usize) } else { (b, a as usize) }
            })
        })
    };
    let mut starts = vec![0_u32; n + 1];
    places().for_each(|(_, column)| starts[column + 1] += 1);
    for j in 0..n {
        starts[j + 1] += starts[j];
    }
    let mut next = starts.clone();
    let (mut rows, mut values) = (vec![0; from.rows.len()], vec![T::zero(); from.rows.len()]);
    let mut slots = Vec::with_capacity(rows.len());
    places().for_each(|(row, column)| {
        let slot = next[column];
        next[column] += 1;
        (rows[slot as usize], values[slot as usize]) = (row, from.values[slots.len()]);
        slots.push(slot);
    });
    (Triangle { starts, rows, values }, slots)
}
