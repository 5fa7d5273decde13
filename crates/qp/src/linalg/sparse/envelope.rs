//! LDLᵀ within the envelope: each row of L is dense from its first entry to the diagonal (Jennings
//! 1966).
//!
//! In the [order](super::ordering) of breadth-first levels, a problem in stages has a block
//! tridiagonal matrix with a border, and that is its envelope. On the KKT matrix of a control
//! problem the elimination is then the Riccati recursion, whatever the sizes of the stages.
//!
//! Rows are stored in panels of eight, column after column, as in BLASFEO (Frison et al. 2018). With
//! U = LD, a tile of eight rows and four columns is
//!
//! ```text
//! U[rows, columns] = (A[rows, columns] − U[rows, earlier]·L[columns, earlier]ᵀ) · L[columns, columns]⁻ᵀ,
//! ```
//!
//! which stays in registers throughout. A row depends only on those above it, so a new diagonal is
//! factored from its first change on.

use std::array::from_fn;

use super::{Pivots, Triangle};
use crate::linalg::ldlt::{flushed, regularised};
use crate::linalg::vector::in_memory;
use crate::linalg::{Budget, simd};
use crate::scalar::Scalar;

const HEIGHT: usize = 8;
const WIDTH: usize = 4;

type Column<T> = [T; HEIGHT];

/// Where each panel lies.
#[derive(Clone)]
pub(super) struct Profile {
    /// The first column of each four rows, rounded down to a tile.
    first: Vec<usize>,
    /// Where each panel's columns start.
    starts: Vec<usize>,
}

impl Profile {
    /// The envelope of `matrix` once each index has moved to its `position`.
    pub fn new<T: Scalar>(matrix: &Triangle<T>, position: &[u32]) -> Self {
        let panels = matrix.dim().div_ceil(HEIGHT);
        let mut first: Vec<usize> = (0..2 * panels).map(|group| group / 2 * HEIGHT).collect();
        matrix.for_each_moved(position, |row, column, _| {
            first[row / WIDTH] = first[row / WIDTH].min(column / WIDTH * WIDTH);
        });
        let mut profile = Self { first, starts: vec![0] };
        for panel in 0..panels {
            let end = profile.starts[panel] + (panel + 1) * HEIGHT - profile.first_column(panel);
            profile.starts.push(end);
        }
        profile
    }

    #[inline(always)]
    fn first_column(&self, panel: usize) -> usize {
        self.first[2 * panel].min(self.first[2 * panel + 1])
    }

    fn panels(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn entries(&self) -> usize {
        HEIGHT * self.starts[self.panels()]
    }

    /// The operations in one factorisation, padding included. A tile's triangle is as slow as a
    /// dozen more terms.
    pub fn flops(&self) -> f64 {
        let of_panel = |panel: usize| -> usize {
            let first = self.first_column(panel);
            let tiles = (first..(panel + 1) * HEIGHT).step_by(WIDTH);
            tiles.map(|j| j - first.max(self.first[j / WIDTH]) + 12).sum()
        };
        (0..self.panels()).map(|panel| (2 * HEIGHT * WIDTH * of_panel(panel)) as f64).sum()
    }
}

#[derive(Clone)]
pub(super) struct Envelope<T> {
    profile: Profile,
    /// The matrix and L, each with zeros on and above its diagonal.
    matrix: Vec<Column<T>>,
    diagonal: Vec<T>,
    factor: Vec<Column<T>>,
    pub inverse_pivots: Vec<T>,
    /// U for the current panel.
    unscaled: Vec<Column<T>>,
    /// The panels before this one are factored.
    valid: usize,
}

impl<T: Scalar> Envelope<T> {
    pub fn new(profile: Profile) -> Self {
        let (panels, zeros) = (profile.panels(), |len| vec![[T::zero(); HEIGHT]; len]);
        let widest = profile.starts.windows(2).map(|span| span[1] - span[0]).max().unwrap_or(0);
        let [matrix, factor, unscaled] =
            [profile.starts[panels], profile.starts[panels], widest].map(zeros);
        // The rows that pad the last panel belong to an identity.
        let ones = vec![T::one(); panels * HEIGHT];
        Self {
            profile,
            matrix,
            diagonal: ones.clone(),
            factor,
            inverse_pivots: ones,
            unscaled,
            valid: 0,
        }
    }

    /// Takes the entries of `matrix`, each index moved to its `position`.
    pub fn load(&mut self, matrix: &Triangle<T>, position: &[u32]) {
        let (ends, columns) = (&self.profile.starts[1..], &mut self.matrix[..]);
        matrix.for_each_moved(position, |row, column, value| {
            columns[ends[row / HEIGHT] + column - (row / HEIGHT + 1) * HEIGHT][row % HEIGHT] =
                value;
        });
        self.valid = 0;
    }

    pub fn set_diagonal(&mut self, diagonal: &[T], order: &[u32]) {
        let kept = self
            .diagonal
            .iter()
            .zip(order)
            .take_while(|&(&old, &j)| old == diagonal[j as usize])
            .count();
        self.diagonal[kept..]
            .iter_mut()
            .zip(&order[kept..])
            .for_each(|(own, &j)| *own = diagonal[j as usize]);
        self.valid = self.valid.min(if kept < order.len() { kept / HEIGHT } else { usize::MAX });
    }

    pub fn factor(&mut self, pivots: Pivots, budget: &mut Budget) -> bool {
        simd! {
            while self.valid < self.profile.panels() {
                let width = self.profile.starts[self.valid + 1] - self.profile.starts[self.valid];
                if !(self.factor_panel(self.valid, pivots) && budget.allows((HEIGHT * width * width) as f64)) {
                    return false;
                }
                self.valid += 1;
            }
            true
        }
    }

    #[inline(always)]
    fn factor_panel(&mut self, panel: usize, pivots: Pivots) -> bool {
        let Self { profile, matrix, diagonal, factor, inverse_pivots, unscaled, .. } = self;
        let (first, top) = (profile.first_column(panel), panel * HEIGHT);
        // The place of a column of any panel.
        let place = |panel: usize, j: usize| profile.starts[panel + 1] + j - (panel + 1) * HEIGHT;
        let mut terms = [T::zero(); HEIGHT];
        for j in (first..top + HEIGHT).step_by(WIDTH) {
            let (own, half) = (place(panel, j), j / WIDTH % 2);
            let (from, other) = (first.max(profile.first[j / WIDTH]), place(j / HEIGHT, j));
            let mut tile: [Column<T>; WIDTH] = from_fn(|c| matrix[own + c]);
            for (u, l) in
                unscaled[from - first..j - first].iter().zip(&factor[other - (j - from)..other])
            {
                let l = l.as_chunks::<WIDTH>().0[half];
                for c in 0..WIDTH {
                    tile[c] = from_fn(|i| (-u[i]).mul_add(l[c], tile[c][i]));
                }
            }
            for c in 0..WIDTH {
                let (mut u, lane) = (tile[c], half * WIDTH + c);
                if j >= top {
                    let signed = terms[lane].copysign(diagonal[j + c]);
                    let pivot = u[lane] + diagonal[j + c];
                    let pivot = if pivots == Pivots::Regularised {
                        regularised(pivot, signed)
                    } else {
                        pivot
                    };
                    inverse_pivots[j + c] = pivot.recip();
                    if !inverse_pivots[j + c].is_normal() {
                        return false;
                    }
                    u = from_fn(|i| if i > lane { u[i] } else { T::zero() });
                }
                let inverse = inverse_pivots[j + c];
                let l: Column<T> = from_fn(|i| flushed(u[i] * inverse));
                terms = from_fn(|i| terms[i] + (u[i] * l[i]).abs());
                (factor[own + c], unscaled[j + c - first]) = (l, u);
                for later in c + 1..WIDTH {
                    let l = factor[other + c][half * WIDTH + later];
                    tile[later] = from_fn(|i| (-u[i]).mul_add(l, tile[later][i]));
                }
            }
        }
        true
    }

    /// The length of the vector that [`solve`](Self::solve) takes, whose padding must be zero.
    pub fn padded_dim(&self) -> usize {
        self.inverse_pivots.len()
    }

    pub fn solve(&self, x: &mut [T]) {
        let panels = self.profile.panels();
        let columns = |panel: usize| {
            let all = &self.factor[self.profile.starts[panel]..self.profile.starts[panel + 1]];
            all.split_at(all.len() - HEIGHT)
        };
        simd! {
            for panel in 0..panels {
                let ((left, square), (known, rest)) = (columns(panel), x.split_at_mut(panel * HEIGHT));
                let known = known[known.len() - left.len()..].as_chunks::<WIDTH>().0;
                let mut sums = [[T::zero(); HEIGHT]; WIDTH];
                for (l, x) in left.as_chunks::<WIDTH>().0.iter().zip(known) {
                    for c in 0..WIDTH {
                        sums[c] = from_fn(|i| l[c][i].mul_add(x[c], sums[c][i]));
                    }
                }
                let sums = in_memory(sums);
                let (rest, square) = (&mut rest[..HEIGHT], &square[..HEIGHT]);
                let mut own: Column<T> = from_fn(|i| rest[i] - ((sums[0][i] + sums[1][i]) + (sums[2][i] + sums[3][i])));
                for c in 0..HEIGHT {
                    for i in c + 1..HEIGHT {
                        own[i] = (-square[c][i]).mul_add(own[c], own[i]);
                    }
                }
                rest.copy_from_slice(&own);
            }
            x.iter_mut().zip(&self.inverse_pivots).for_each(|(x, &inverse)| *x *= inverse);
            for panel in (0..panels).rev() {
                let ((left, square), (unknown, rest)) = (columns(panel), x.split_at_mut(panel * HEIGHT));
                let (rest, square) = (&mut rest[..HEIGHT], &square[..HEIGHT]);
                let mut own: Column<T> = from_fn(|i| rest[i]);
                for i in (1..HEIGHT).rev() {
                    for c in 0..i {
                        own[c] = (-square[c][i]).mul_add(own[i], own[c]);
                    }
                }
                rest.copy_from_slice(&own);
                let first = unknown.len() - left.len();
                for (l, x) in left.as_chunks::<WIDTH>().0.iter().zip(unknown[first..].as_chunks_mut::<WIDTH>().0) {
                    let sums: [[T; WIDTH]; WIDTH] =
                        from_fn(|c| from_fn(|i| l[c][i].mul_add(own[i], l[c][i + WIDTH] * own[i + WIDTH])));
                    *x = from_fn(|c| x[c] - ((sums[c][0] + sums[c][1]) + (sums[c][2] + sums[c][3])));
                }
            }
        }
    }
}
