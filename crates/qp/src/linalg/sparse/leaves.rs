//! The short columns at the leaves of the elimination tree, factored right-looking.
//!
//! Most columns of a KKT matrix's factor have a few entries: slacks, bounds and local rows. Finding where
//! their updates go would cost more than the updates, so each one's place is listed once (Gustavson,
//! Liniger and Willoughby 1970). These columns come first, and leave a *core* that is factored by
//! [supernodes](super::supernodal). Each is stored as its pivot and then the entries of L below it.

use std::ops::Range;

use super::{Pivots, Triangle};
use crate::linalg::ldlt::{flushed, regularised};
use crate::linalg::simd;
use crate::scalar::Scalar;

/// Beyond this many entries, a column's list of places takes longer to read than a dense update does.
const LONGEST: usize = 32;
const NONE: u32 = u32::MAX;

/// Lists of rows, end to end.
#[derive(Clone)]
pub(super) struct Columns {
    pub starts: Vec<u32>,
    pub rows: Vec<u32>,
}

impl Columns {
    fn new() -> Self {
        Self { starts: vec![0], rows: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn span(&self, j: usize) -> Range<usize> {
        self.starts[j] as usize..self.starts[j + 1] as usize
    }

    pub fn column(&self, j: usize) -> &[u32] {
        &self.rows[self.span(j)]
    }

    fn push(&mut self, rows: &[u32]) {
        self.rows.extend_from_slice(rows);
        self.starts.push(self.rows.len() as u32);
    }

    /// The operations of eliminating them all.
    pub fn flops(&self) -> f64 {
        (0..self.len()).map(|j| (self.span(j).len() as f64).powi(2)).sum()
    }
}

/// Splits the `lower` triangle of a matrix into the leaves' columns of L and a lower triangle that
/// fills in as the core does. The leaves are numbered first and the core from zero, each in its old
/// order. The third result is the new number of each column in the whole matrix.
pub(super) fn split<T: Scalar>(lower: &Triangle<T>) -> (Columns, Columns, Vec<u32>) {
    let n = lower.dim();
    let (mut leaves, mut core) = (Columns::new(), Columns::new());
    // Each column's children among the leaves, as linked lists.
    let (mut heads, mut links) = (vec![NONE; n], Vec::with_capacity(n));
    let (mut in_core, mut seen, mut pattern) = (vec![false; n], vec![NONE; n], Vec::new());
    for j in 0..n {
        pattern.clear();
        pattern.extend_from_slice(&lower.rows[lower.span(j)]);
        pattern.iter().for_each(|&i| seen[i as usize] = j as u32);
        let mut child = heads[j];
        while child != NONE {
            let inherited = leaves.column(child as usize)[2..].iter();
            pattern.extend(
                inherited
                    .filter(|&&i| std::mem::replace(&mut seen[i as usize], j as u32) != j as u32),
            );
            child = links[child as usize];
        }
        pattern.sort_unstable();
        if in_core[j] || pattern.len() > LONGEST {
            pattern.iter().for_each(|&i| in_core[i as usize] = true);
            core.push(&pattern);
        } else {
            let parent = pattern.get(1).map(|&parent| &mut heads[parent as usize]);
            links.push(parent.map_or(NONE, |head| std::mem::replace(head, leaves.len() as u32)));
            leaves.push(&pattern);
        }
    }
    // A leaf's ancestors in the core follow those that are leaves, so each pattern stays sorted.
    let (count, mut next) = (leaves.len() as u32, [0, leaves.len() as u32]);
    for (number, &in_core) in seen.iter_mut().zip(&in_core) {
        *number = next[usize::from(in_core)];
        next[usize::from(in_core)] += 1;
    }
    leaves.rows.iter_mut().for_each(|i| *i = seen[*i as usize]);
    core.rows.iter_mut().for_each(|i| *i = seen[*i as usize] - count);
    (leaves, core, seen)
}

#[derive(Clone)]
pub(super) struct Leaves {
    pub columns: Columns,
    /// The place in the factor of each update, in the order in which they are made.
    pub targets: Vec<u32>,
}

impl Leaves {
    /// Eliminates the leaves from the matrix in `factor`, and adds to the `terms` of later pivots.
    /// Returns false on a pivot that is zero or not finite.
    pub fn factor<T: Scalar>(
        &self,
        pivots: Pivots,
        [factor, inverse_pivots, terms]: [&mut [T]; 3],
    ) -> bool {
        let (rows, mut targets) = (&self.columns.rows[..], &self.targets[..]);
        simd! {
            for (j, inverse) in inverse_pivots[..self.columns.len()].iter_mut().enumerate() {
                let Range { start, end } = self.columns.span(j);
                let pivot = factor[start];
                *inverse = if pivots == Pivots::Regularised { regularised(pivot, terms[j]) } else { pivot }.recip();
                if !inverse.is_normal() {
                    return false;
                }
                for place in start + 1..end {
                    let (l, terms) = (flushed(factor[place] * *inverse), &mut terms[rows[place] as usize]);
                    *terms += (l * factor[place]).copysign(*terms);
                    let own;
                    (own, targets) = targets.split_at(end - place);
                    for (below, &target) in (place..end).zip(own) {
                        factor[target as usize] = (-l).mul_add(factor[below], factor[target as usize]);
                    }
                    factor[place] = l;
                }
            }
            true
        }
    }

    /// The leaves' part in solving Lx = b.
    pub fn forward<T: Scalar>(&self, factor: &[T], x: &mut [T]) {
        let rows = &self.columns.rows[..];
        simd!(for (j, span) in self.columns.starts.windows(2).enumerate() {
            let (known, below) = (x[j], span[0] as usize + 1..span[1] as usize);
            for (&i, &l) in rows[below.clone()].iter().zip(&factor[below]) {
                x[i as usize] = (-l).mul_add(known, x[i as usize]);
            }
        });
    }

    /// Their part in solving DLᵀx = b.
    pub fn backward<T: Scalar>(&self, factor: &[T], inverse_pivots: &[T], x: &mut [T]) {
        let rows = &self.columns.rows[..];
        simd!(for (j, span) in self.columns.starts.windows(2).enumerate().rev() {
            let (mut sum, below) =
                (x[j] * inverse_pivots[j], span[0] as usize + 1..span[1] as usize);
            for (&i, &l) in rows[below.clone()].iter().zip(&factor[below]).rev() {
                sum = (-l).mul_add(x[i as usize], sum);
            }
            x[j] = sum;
        });
    }
}
