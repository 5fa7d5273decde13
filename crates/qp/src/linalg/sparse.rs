//! Sparse LDLᵀ of a symmetric matrix whose diagonal changes between factorisations.
//!
//! faer orders and analyses the pattern once. The matrix is kept in that order, so that each
//! factorisation only writes a diagonal and runs faer's numeric phase.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, SymbolicCholesky, SymbolicCholeskyRaw, SymmetricOrdering,
    factorize_symbolic_cholesky, simplicial, supernodal,
};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Par, Side};

use super::{kernel, make_room, simd};
use crate::scalar::Scalar;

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
    scratch: Option<(Par, MemBuffer)>,
    work: Vec<T>,
    gathered: Vec<T>,
    row_starts: Vec<u32>,
    row_entries: Vec<[u32; 2]>,
    inverse: Vec<T>,
}

impl<T: Scalar> SparseLdlt<T> {
    pub fn analyse(original: Triangle<T>) -> Result<Self, TooMuchFill> {
        if original.rows.len() > i32::MAX as usize {
            return Err(TooMuchFill);
        }
        let params = CholeskySymbolicParams {
            supernodal_flop_ratio_threshold: SupernodalThreshold(crate::tolerance::tune("SN", 0.5)),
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
        // faer's simplicial code reads the upper triangle, and its supernodal code the lower.
        let upper = matches!(symbolic.raw(), SymbolicCholeskyRaw::Simplicial(_));
        let (permuted, slots) = permute(&original, position, upper);
        let n = original.dim();
        let (mut row_starts, mut row_entries) = (vec![0u32; n + 1], Vec::new());
        if let SymbolicCholeskyRaw::Simplicial(s) = symbolic.raw() {
            let (starts, rows) = (s.col_ptr(), s.row_idx());
            for &i in rows {
                row_starts[i as usize + 1] += 1;
            }
            for j in 0..n {
                row_starts[j + 1] += row_starts[j] - 1;
            }
            let mut next = row_starts.clone();
            row_entries = vec![[0, 0]; rows.len() - n];
            for j in 0..n {
                for p in starts[j] + 1..starts[j + 1] {
                    let slot = &mut next[rows[p as usize] as usize];
                    row_entries[*slot as usize] = [j as u32, p];
                    *slot += 1;
                }
            }
        }
        Ok(Self {
            order: order.to_vec(),
            flops: count_flops(symbolic.raw()),
            original,
            symbolic,
            permuted,
            slots,
            factor: Vec::new(),
            scratch: None,
            work: vec![T::zero(); n],
            gathered: vec![T::zero(); n],
            row_starts,
            row_entries,
            inverse: vec![T::zero(); n],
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
    pub fn factor(&mut self, diagonal: impl Iterator<Item = T>, par: Par) -> bool {
        for (&end, value) in self.original.starts[1..].iter().zip(diagonal) {
            self.permuted.values[self.slots[end as usize - 1] as usize] = value;
        }
        make_room(&mut self.factor, self.symbolic.len_val());
        if let SymbolicCholeskyRaw::Simplicial(s) = self.symbolic.raw()
            && crate::tolerance::tune("OWN", 1.0) > 0.0
        {
            let (starts, rows, a) = (s.col_ptr(), s.row_idx(), &self.permuted);
            let (x, factor, inverse) =
                (&mut self.work[..], &mut self.factor[..], &mut self.inverse[..]);
            x.fill(T::zero());
            let skip = crate::tolerance::tune("SKIP", 0.0) > 0.0;
            let guard = T::of(crate::tolerance::tune("GUARD", 0.0)) * T::epsilon();
            let (row_starts, row_entries) = (&self.row_starts[..], &self.row_entries[..]);
            return simd! {
                           for k in 0..x.len() {
                               let span = a.starts[k] as usize..a.starts[k + 1] as usize;
                               for (&i, &value) in a.rows[span.clone()].iter().zip(&a.values[span]) {
                                   x[i as usize] = value;
                               }
                               let own = std::mem::take(&mut x[k]);
                               let (mut pivot, mut terms) = (own, T::zero());
                               for &[j, place] in &row_entries[row_starts[k] as usize..row_starts[k + 1] as usize] {
                                   let (j, place) = (j as usize, place as usize);
                                   let known = std::mem::take(&mut x[j]);
                                   let span = starts[j] as usize + 1..place;
                                   for (&i, &l) in rows[span.clone()].iter().zip(&factor[span]) {
                                       x[i as usize] = (-known).mul_add(l, x[i as usize]);
                                   }
                                   factor[place] = known * inverse[j];
                                   pivot -= known * factor[place];
                                   terms += (known * factor[place]).abs();
                               }
                               if guard > T::zero() && pivot * own.signum() < guard * terms {
                                   pivot = pivot.abs().max(guard * terms).copysign(own);
                               }
                               if pivot == T::zero() && skip { pivot = T::of(1e100); }
            factor[starts[k] as usize] = pivot;
                               inverse[k] = pivot.recip();
                               if !inverse[k].is_normal() { return false; }
                           }
                           true
                       };
        }
        self.scratch.take_if(|(sized_for, _)| *sized_for != par);
        let (_, scratch) = self.scratch.get_or_insert_with(|| {
            let needed = match self.symbolic.raw() {
                SymbolicCholeskyRaw::Simplicial(symbolic) => {
                    simplicial::factorize_simplicial_numeric_ldlt_scratch::<u32, T>(
                        symbolic.nrows(),
                    )
                }
                SymbolicCholeskyRaw::Supernodal(symbolic) => {
                    let params = Default::default();
                    supernodal::factorize_supernodal_numeric_ldlt_scratch::<u32, T>(
                        symbolic, par, params,
                    )
                }
            };
            (par, MemBuffer::new(needed))
        });
        let stack = MemStack::new(scratch);
        let matrix = SparseColMatRef::new(self.permuted.pattern(), &self.permuted.values);
        let (factor, mut plain): (_, faer::linalg::cholesky::ldlt::factor::LdltRegularization<T>) =
            (&mut self.factor[..], Default::default());
        if crate::tolerance::tune("SKIP", 0.0) > 0.0 {
            plain.dynamic_regularization_delta = T::of(1e100);
            plain.dynamic_regularization_epsilon = T::min_positive_value();
        }
        match self.symbolic.raw() {
            SymbolicCholeskyRaw::Simplicial(symbolic) => {
                simplicial::factorize_simplicial_numeric_ldlt(
                    factor, matrix, plain, symbolic, stack,
                )
            }
            SymbolicCholeskyRaw::Supernodal(symbolic) => {
                let params = Default::default();
                supernodal::factorize_supernodal_numeric_ldlt(
                    factor, matrix, plain, symbolic, par, stack, params,
                )
            }
        }
        .is_ok()
    }

    /// Each pivot with its original index, in the order of elimination.
    pub fn pivots(&self) -> Vec<(usize, T)> {
        let values: Vec<T> = match self.symbolic.raw() {
            SymbolicCholeskyRaw::Simplicial(symbolic) => symbolic.col_ptr()[..self.order.len()]
                .iter()
                .map(|&k| self.factor[k as usize])
                .collect(),
            SymbolicCholeskyRaw::Supernodal(symbolic) => (0..symbolic.n_supernodes())
                .map(|s| Supernode::new(symbolic, &self.factor, s))
                .flat_map(|node| (0..node.width).map(move |j| node.column(j)[j]))
                .collect(),
        };
        self.order.iter().map(|&j| j as usize).zip(values).collect()
    }

    /// Solves LDLᵀx = b in place.
    pub fn solve(&mut self, x: &mut [T]) {
        for (work, &j) in self.work.iter_mut().zip(&self.order) {
            *work = x[j as usize];
        }
        match self.symbolic.raw() {
            SymbolicCholeskyRaw::Simplicial(symbolic) => {
                solve_simplicial(
                    symbolic.col_ptr(),
                    symbolic.row_idx(),
                    &self.factor,
                    &mut self.work,
                );
            }
            SymbolicCholeskyRaw::Supernodal(symbolic) => {
                solve_supernodal(symbolic, &self.factor, &mut self.work, &mut self.gathered);
            }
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
            from.rows[from.starts[j] as usize..from.starts[j + 1] as usize].iter().map(move |&i| {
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

fn count_flops(symbolic: &SymbolicCholeskyRaw<u32>) -> f64 {
    match symbolic {
        SymbolicCholeskyRaw::Simplicial(symbolic) => {
            symbolic.col_ptr().windows(2).map(|span| f64::from(span[1] - span[0]).powi(2)).sum()
        }
        SymbolicCholeskyRaw::Supernodal(symbolic) => (0..symbolic.n_supernodes())
            .map(|s| {
                let width = f64::from(symbolic.supernode_end()[s] - symbolic.supernode_begin()[s]);
                let below = symbolic.supernode(s).pattern().len() as f64;
                ((below + width).powi(3) - below.powi(3)) / 3.0
            })
            .sum(),
    }
}

/// Each column holds its pivot first, then the entries of L below it.
fn solve_simplicial<T: Scalar>(starts: &[u32], rows: &[u32], factor: &[T], x: &mut [T]) {
    let below = |j: usize| starts[j] as usize + 1..starts[j + 1] as usize;
    simd! {
        for j in 0..x.len() {
            let known = x[j];
            for (&i, &l) in rows[below(j)].iter().zip(&factor[below(j)]) {
                x[i as usize] = (-known).mul_add(l, x[i as usize]);
            }
        }
        for j in (0..x.len()).rev() {
            let mut sum = x[j] / factor[starts[j] as usize];
            for (&i, &l) in rows[below(j)].iter().zip(&factor[below(j)]).rev() {
                sum -= l * x[i as usize];
            }
            x[j] = sum;
        }
    }
}

/// Adjacent columns of L that share a pattern, stored as one dense block.
#[derive(Clone, Copy)]
struct Supernode<'a, T> {
    first: usize,
    width: usize,
    below: &'a [u32],
    block: &'a [T],
}

impl<'a, T> Supernode<'a, T> {
    #[inline(always)]
    fn new(
        symbolic: &'a supernodal::SymbolicSupernodalCholesky<u32>,
        factor: &'a [T],
        s: usize,
    ) -> Self {
        let first = symbolic.supernode_begin()[s] as usize;
        let width = symbolic.supernode_end()[s] as usize - first;
        let block = &factor[symbolic.col_ptr_for_val()[s] as usize..];
        Self { first, width, below: symbolic.supernode(s).pattern(), block }
    }

    #[inline(always)]
    fn column(&self, j: usize) -> &'a [T] {
        let height = self.width + self.below.len();
        &self.block[j * height..][..height]
    }
}

/// faer's own solve calls its matrix routines for every supernode, which is slow for one vector.
fn solve_supernodal<T: Scalar>(
    symbolic: &supernodal::SymbolicSupernodalCholesky<u32>,
    factor: &[T],
    x: &mut [T],
    gathered: &mut [T],
) {
    simd! {
        for s in 0..symbolic.n_supernodes() {
            let node = Supernode::new(symbolic, factor, s);
            let (width, height) = (node.width, node.width + node.below.len());
            let own = &mut x[node.first..][..width];
            for j in 0..width {
                kernel::axpy(-own[j], &node.column(j)[j + 1..width], &mut own[j + 1..]);
            }
            let below = &mut gathered[..node.below.len()];
            below.fill(T::zero());
            kernel::panel_combine(&node.block[width..], height, own, below);
            for (&i, &change) in node.below.iter().zip(&*below) {
                x[i as usize] -= change;
            }
        }
        for s in (0..symbolic.n_supernodes()).rev() {
            let node = Supernode::new(symbolic, factor, s);
            let below = &mut gathered[..node.below.len()];
            for (below, &i) in below.iter_mut().zip(node.below) {
                *below = x[i as usize];
            }
            let own = &mut x[node.first..][..node.width];
            for j in (0..node.width).rev() {
                let (top, bottom) = node.column(j).split_at(node.width);
                let known = kernel::dot(bottom, below) + kernel::dot(&top[j + 1..], &own[j + 1..]);
                own[j] = own[j] / top[j] - known;
            }
        }
    }
}
