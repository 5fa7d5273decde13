//! Left-looking supernodal LDLᵀ (Ng and Peyton 1993), on faer's analysis of the core that the
//! [leaves](super::leaves) leave.
//!
//! A supernode is a run of columns of L that share a pattern, stored as one dense block. Each in
//! turn gathers the updates of the earlier ones that have rows among its columns, and is then
//! factored [densely](crate::linalg::ldlt). faer's own routine cannot be stopped, and calls a matrix
//! product however small the update.

use faer::perm::PermRef;
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, SymbolicCholeskyRaw, SymmetricOrdering, factorize_symbolic_cholesky,
};
use faer::{Accum, Side};

use super::leaves::{self, Columns, Leaves};
use super::{Pivots, Triangle, ordering};
use crate::cost;
use crate::linalg::dense::{view, view_mut};
use crate::linalg::{Budget, ldlt, simd, vector};
use crate::scalar::Scalar;

/// An update is formed this many columns at a time, which bounds its scratch.
const UPDATE_WIDTH: usize = 256;
/// Under this many columns or terms, vector kernels beat a matrix product.
const THIN: usize = 6;
/// An update is added by runs of consecutive rows if they are this long on average.
const LEAST_RUN: usize = 8;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node {
    first: usize,
    width: usize,
    height: usize,
    /// Where its rows and its values start.
    rows: usize,
    values: usize,
}

/// The pattern of a factor.
#[derive(Clone)]
pub(super) struct Symbolic {
    /// The original index of each pivot.
    pub order: Vec<u32>,
    leaves: Columns,
    nodes: Vec<Node>,
    rows: Vec<u32>,
    /// The entries of the factor, and the operations of a factorisation.
    pub fill: f64,
    pub flops: f64,
}

impl Symbolic {
    /// `None` if it is beyond 32-bit indices.
    pub fn of<T: Scalar>(matrix: &Triangle<T>, order: &[u32]) -> Option<Self> {
        let (leaves, core, numbers) =
            leaves::split(&matrix.permuted(&ordering::inverse(order), false).0);
        let order = ordering::inverse(&numbers).iter().map(|&old| order[old as usize]).collect();
        let (mut values, mut flops, count) = (leaves.rows.len(), leaves.flops(), leaves.len());
        let (mut nodes, mut rows, mut fill) = (Vec::new(), Vec::new(), values as f64);
        if core.len() > 0 {
            let pattern = SymbolicSparseColMatRef::new_checked(
                core.len(),
                core.len(),
                &core.starts,
                None,
                &core.rows,
            );
            let params = CholeskySymbolicParams {
                supernodal_flop_ratio_threshold: SupernodalThreshold::FORCE_SUPERNODAL,
                ..Default::default()
            };
            // With its own identity ordering, faer would take this for an upper triangle.
            let identity = Vec::from_iter(0..core.len() as u32);
            let ordering =
                SymmetricOrdering::Custom(PermRef::new_checked(&identity, &identity, core.len()));
            let found = factorize_symbolic_cholesky(pattern, Side::Lower, ordering, params).ok()?;
            let SymbolicCholeskyRaw::Supernodal(found) = found.raw() else { return None };
            for s in 0..found.n_supernodes() {
                let (own, below) = (
                    found.supernode_begin()[s]..found.supernode_end()[s],
                    found.supernode(s).pattern(),
                );
                let (first, width, height) =
                    (count + own.start as usize, own.len(), own.len() + below.len());
                nodes.push(Node { first, width, height, rows: rows.len(), values });
                rows.extend(own.chain(below.iter().copied()).map(|i| i + count as u32));
                values += width * height;
                fill += (width * (2 * height + 1 - width) / 2) as f64;
                flops += ((height as f64).powi(3) - (below.len() as f64).powi(3)) / 3.0;
            }
        }
        u32::try_from(values).ok()?;
        Some(Self { order, leaves, nodes, rows, fill, flops })
    }
}

#[derive(Clone)]
pub(super) struct Supernodal<T> {
    leaves: Leaves,
    nodes: Vec<Node>,
    rows: Vec<u32>,
    /// The supernode of each column that is no leaf.
    owner: Vec<u32>,
    /// The place in `factor` of each entry of the matrix.
    slots: Vec<u32>,
    factor: Vec<T>,
    pub inverse_pivots: Vec<T>,
    /// For each supernode, a linked list of the earlier ones that update it next, and how many of
    /// its own rows have been used in updates.
    heads: Vec<u32>,
    links: Vec<u32>,
    used: Vec<usize>,
    /// Each row's place in the current supernode.
    places: Vec<u32>,
    /// The same for the rows of one update.
    relative: Vec<u32>,
    /// Where each run of consecutive places ends among those.
    runs: Vec<usize>,
    /// What has been subtracted from each pivot, in magnitude and with the pivot's sign.
    terms: Vec<T>,
    /// DLᵀ on an update's columns, and the update.
    scaled: Vec<T>,
    update: Vec<T>,
}

impl<T: Scalar> Supernodal<T> {
    /// `position` is the inverse of the order of `symbolic`.
    pub fn new(symbolic: Symbolic, matrix: &Triangle<T>, position: &[u32]) -> Self {
        let Symbolic { leaves: columns, nodes, rows, .. } = symbolic;
        let (n, count, mut values) = (position.len(), nodes.len(), columns.rows.len());
        let (mut owner, mut scaled, mut update) = (vec![NONE; columns.len()], 0, 0);
        for (s, node) in (0..).zip(&nodes) {
            owner.resize(node.first + node.width, s);
            values += node.width * node.height;
            let below = node.height - node.width;
            let columns = below.min(UPDATE_WIDTH);
            (scaled, update) = (scaled.max(columns * node.width), update.max(columns * below));
        }

        // The rows of a column from its diagonal down, and the place of the first in the factor.
        let column = |j: usize| match nodes.get(owner[j] as usize) {
            None => (columns.column(j), columns.span(j).start),
            Some(node) => {
                let c = j - node.first;
                (&rows[node.rows..][c..node.height], node.values + c * node.height + c)
            }
        };
        let mut slots = Vec::with_capacity(matrix.rows.len());
        matrix.for_each_moved(position, |i, j, _| {
            let (rows, start) = column(j);
            slots.push((start + find(rows, i as u32, i - j)) as u32);
        });
        let mut targets = Vec::with_capacity(columns.flops() as usize / 2);
        for leaf in (0..columns.len()).map(|j| columns.column(j)) {
            for first in 1..leaf.len() {
                let ((rows, start), mut place) = (column(leaf[first] as usize), 0);
                targets.extend(leaf[first..].iter().map(|&i| {
                    place += find(&rows[place..], i, 0) + 1;
                    (start + place - 1) as u32
                }));
            }
        }

        let zeros = |len: usize| vec![T::zero(); len];
        Self {
            leaves: Leaves { columns, targets },
            nodes,
            rows,
            owner,
            slots,
            factor: zeros(values),
            inverse_pivots: zeros(n),
            heads: vec![NONE; count],
            links: vec![NONE; count],
            used: vec![0; count],
            places: vec![0; n],
            relative: vec![0; n],
            runs: Vec::with_capacity(n),
            terms: zeros(n),
            scaled: zeros(scaled),
            update: zeros(update),
        }
    }

    /// Factors `matrix`, whose pivots have the original indices `order`.
    pub fn factor(
        &mut self,
        matrix: &Triangle<T>,
        order: &[u32],
        pivots: Pivots,
        budget: &mut Budget,
    ) -> bool {
        self.factor.fill(T::zero());
        matrix.scatter(&self.slots, &mut self.factor);
        for (terms, &j) in self.terms.iter_mut().zip(order) {
            *terms = T::zero().copysign(matrix.diagonal(j as usize));
        }
        let vectors = [&mut self.factor[..], &mut self.inverse_pivots, &mut self.terms];
        if !(self.leaves.factor(pivots, vectors)
            && budget.allows(cost::SPARSE_ENTRY * self.leaves.targets.len() as f64))
        {
            return false;
        }
        self.heads.fill(NONE);
        for s in 0..self.nodes.len() {
            let Node { first, width, height, rows, values } = self.nodes[s];
            (0..)
                .zip(&self.rows[rows..][..height])
                .for_each(|(place, &i)| self.places[i as usize] = place);
            let mut earlier = self.heads[s];
            while earlier != NONE {
                let next = self.links[earlier as usize];
                if !self.update_from(earlier as usize, s, budget) {
                    return false;
                }
                self.enlist(earlier as usize);
                earlier = next;
            }
            let block = &mut self.factor[values..][..width * height];
            let terms =
                &mut self.terms[first..][..if pivots == Pivots::Regularised { width } else { 0 }];
            let factored = ldlt::factor(block, [height, width, height], terms, budget);
            (0..width).for_each(|j| self.inverse_pivots[first + j] = block[j * height + j].recip());
            if !factored {
                return false;
            }
            self.used[s] = 0;
            self.enlist(s);
        }
        true
    }

    /// Lists supernode `s` with the owner of its first unused row.
    fn enlist(&mut self, s: usize) {
        if let Some(&row) = self.nodes[s].below(&self.rows).get(self.used[s]) {
            let head = &mut self.heads[self.owner[row as usize] as usize];
            self.links[s] = std::mem::replace(head, s as u32);
        }
    }

    /// Subtracts from supernode `s` its part of LDLᵀ on the columns of the `earlier` one.
    fn update_from(&mut self, earlier: usize, s: usize, budget: &mut Budget) -> bool {
        let (source, target) = (self.nodes[earlier], self.nodes[s]);
        let (done, block) = self.factor.split_at_mut(target.values);
        let (whole, depth, stride) = (&done[source.values..], source.width, source.height);
        loop {
            let rows = &source.below(&self.rows)[self.used[earlier]..];
            let inside = |row: &&u32| (**row as usize) < target.first + target.width;
            let (height, width) =
                (rows.len(), rows.iter().take(UPDATE_WIDTH).take_while(inside).count());
            if width == 0 {
                return true;
            }
            let l = &whole[depth + self.used[earlier]..];
            for (c, &row) in rows[..width].iter().enumerate() {
                let (scaled, mut sum) = (&mut self.scaled[c * depth..][..depth], T::zero());
                for (k, scaled) in scaled.iter_mut().enumerate() {
                    *scaled = l[k * stride + c] * whole[k * stride + k];
                    sum += (*scaled * l[k * stride + c]).abs();
                }
                let terms = &mut self.terms[row as usize];
                *terms += sum.copysign(*terms);
            }
            let relative = &mut self.relative[..height];
            relative.iter_mut().zip(rows).for_each(|(to, &row)| *to = self.places[row as usize]);
            self.runs.clear();
            self.runs.extend(
                (1..height).filter(|&r| relative[r] != relative[r - 1] + 1).chain([height]),
            );
            let thin = width.min(depth) < THIN;
            let proceed = if thin {
                budget.allows((8 * height * width * depth) as f64)
            } else {
                let factors =
                    [view(l, height, depth, stride), view(&self.scaled, depth, width, depth)];
                let update = view_mut(&mut self.update, height, width, height);
                ldlt::subtract_lower(update, factors, Accum::Replace, budget)
            };
            let (scaled, runs) = (&mut self.scaled[..], &self.runs[..]);
            simd!(for c in 0..width {
                let column = &mut block[relative[c] as usize * target.height..][..target.height];
                let update = &mut self.update[if thin { 0 } else { c * height }..][..height];
                if thin {
                    let weights = &mut scaled[c * depth..][..depth];
                    weights.iter_mut().for_each(|weight| *weight = -*weight);
                    update[c..].fill(T::zero());
                    vector::panel_combine(&l[c..], stride, weights, &mut update[c..]);
                }
                if LEAST_RUN * runs.len() > height {
                    relative[c..]
                        .iter()
                        .zip(&update[c..])
                        .for_each(|(&i, &sum)| column[i as usize] += sum);
                    continue;
                }
                let mut first = c;
                for &end in runs.iter().filter(|&&end| end > c) {
                    vector::axpy(
                        T::one(),
                        &update[first..end],
                        &mut column[relative[first] as usize..],
                    );
                    first = end;
                }
            });
            self.used[earlier] += width;
            if !proceed {
                return false;
            }
        }
    }

    pub fn solve(&mut self, x: &mut [T]) {
        let Self { leaves, nodes, rows, factor, inverse_pivots, terms: gathered, .. } = self;
        leaves.forward(factor, x);
        simd! {
            for node in &*nodes {
                let (block, width, height) = (&factor[node.values..], node.width, node.height);
                let own = &mut x[node.first..][..width];
                for j in 0..width {
                    vector::axpy(-own[j], &block[j * height..][j + 1..width], &mut own[j + 1..]);
                }
                let below = &mut gathered[..height - width];
                below.fill(T::zero());
                vector::panel_combine(&block[width..], height, own, below);
                for (&i, &change) in node.below(rows).iter().zip(&*below) {
                    x[i as usize] -= change;
                }
            }
            for node in nodes.iter().rev() {
                let below = &mut gathered[..node.height - node.width];
                for (below, &i) in below.iter_mut().zip(node.below(rows)) {
                    *below = x[i as usize];
                }
                let own = &mut x[node.first..][..node.width];
                for j in (0..node.width).rev() {
                    let (top, bottom) = factor[node.values + j * node.height..][..node.height].split_at(node.width);
                    let known = vector::dot(bottom, below) + vector::dot(&top[j + 1..], &own[j + 1..]);
                    own[j] = own[j] * inverse_pivots[node.first + j] - known;
                }
            }
        }
        leaves.backward(factor, inverse_pivots, x);
    }
}

/// The place of `row` in a sorted list. It is often the one that is `guessed`.
#[inline(always)]
fn find(rows: &[u32], row: u32, guessed: usize) -> usize {
    if rows.get(guessed) == Some(&row) { guessed } else { rows.partition_point(|&i| i < row) }
}

impl Node {
    #[inline(always)]
    fn below<'a>(&self, rows: &'a [u32]) -> &'a [u32] {
        &rows[self.rows..][self.width..self.height]
    }
}
