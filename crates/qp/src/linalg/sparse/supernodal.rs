//! LDLᵀ by dense blocks: faer's factorisation, and a solve for one vector.

use faer::Par;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::ldlt::factor::LdltRegularization;
use faer::sparse::SparseColMatRef;
use faer::sparse::linalg::cholesky::supernodal;

use super::{Pivots, Triangle};
use crate::linalg::{simd, vector};
use crate::scalar::Scalar;
use crate::tolerance::overwhelming;

type Symbolic = supernodal::SymbolicSupernodalCholesky<u32>;

#[derive(Default)]
pub(super) struct Supernodal<T> {
    scratch: Option<(Par, MemBuffer)>,
    gathered: Vec<T>,
}

impl<T: Scalar> Supernodal<T> {
    pub fn new(symbolic: &Symbolic) -> Self {
        Self { scratch: None, gathered: vec![T::zero(); symbolic.nrows()] }
    }

    /// Factors a lower triangle.
    pub fn factor(
        &mut self,
        symbolic: &Symbolic,
        matrix: &mut Triangle<T>,
        pivots: Pivots,
        factor: &mut [T],
        par: Par,
    ) -> bool {
        self.scratch.take_if(|(sized_for, _)| *sized_for != par);
        let (_, scratch) = self.scratch.get_or_insert_with(|| {
            let needed = supernodal::factorize_supernodal_numeric_ldlt_scratch::<u32, T>(
                symbolic,
                par,
                Default::default(),
            );
            (par, MemBuffer::new(needed))
        });
        let mut mending = LdltRegularization::default();
        if pivots == Pivots::Mended {
            outweigh_rounding(matrix, &mut self.gathered);
            mending.dynamic_regularization_epsilon = T::min_positive_value();
            mending.dynamic_regularization_delta = overwhelming();
        }
        let (matrix, stack) =
            (SparseColMatRef::new(matrix.pattern(), &matrix.values), MemStack::new(scratch));
        supernodal::factorize_supernodal_numeric_ldlt(
            factor,
            matrix,
            mending,
            symbolic,
            par,
            stack,
            Default::default(),
        )
        .is_ok()
    }

    /// faer's own solve calls its matrix routines for every supernode, which is slow for one vector.
    pub fn solve(&mut self, symbolic: &Symbolic, factor: &[T], x: &mut [T]) {
        let gathered = &mut self.gathered[..];
        simd! {
            for s in 0..symbolic.n_supernodes() {
                let node = Supernode::new(symbolic, factor, s);
                let (width, height) = (node.width, node.width + node.below.len());
                let own = &mut x[node.first..][..width];
                for j in 0..width {
                    vector::axpy(-own[j], &node.column(j)[j + 1..width], &mut own[j + 1..]);
                }
                let below = &mut gathered[..node.below.len()];
                below.fill(T::zero());
                vector::panel_combine(&node.block[width..], height, own, below);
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
                    let known = vector::dot(bottom, below) + vector::dot(&top[j + 1..], &own[j + 1..]);
                    own[j] = own[j] / top[j] - known;
                }
            }
        }
    }
}

/// Enlarges each diagonal entry by the rounding error that its pivot is likely to suffer, judging
/// by the updates from the matrix's own entries. This keeps a pivot's sign when huge updates cancel.
fn outweigh_rounding<T: Scalar>(matrix: &mut Triangle<T>, terms: &mut [T]) {
    let margin = T::of(0.5) * T::epsilon();
    terms.fill(T::zero());
    for j in 0..terms.len() {
        let span = matrix.span(j);
        let (rows, values) = (&matrix.rows[span.clone()], &mut matrix.values[span]);
        let Some(own) = rows.iter().position(|&i| i as usize == j) else { continue };
        let inverse = (values[own].abs() + terms[j]).recip();
        values[own] += (margin * terms[j]).copysign(values[own]);
        rows.iter().zip(&*values).for_each(|(&i, &a)| terms[i as usize] += a * inverse * a);
    }
}

pub(super) fn flops(symbolic: &Symbolic) -> f64 {
    let of_node = |s: usize| {
        let width = f64::from(symbolic.supernode_end()[s] - symbolic.supernode_begin()[s]);
        let below = symbolic.supernode(s).pattern().len() as f64;
        ((below + width).powi(3) - below.powi(3)) / 3.0
    };
    (0..symbolic.n_supernodes()).map(of_node).sum()
}

pub(super) fn pivots<T: Scalar>(symbolic: &Symbolic, factor: &[T]) -> Vec<T> {
    let nodes = (0..symbolic.n_supernodes()).map(|s| Supernode::new(symbolic, factor, s));
    nodes.flat_map(|node| (0..node.width).map(move |j| node.column(j)[j])).collect()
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
    fn new(symbolic: &'a Symbolic, factor: &'a [T], s: usize) -> Self {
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
