//! Left-looking supernodal LDLᵀ (Ng and Peyton 1993), on faer's analysis.
//!
//! A supernode is a run of columns of L that share a pattern, stored as one dense block. Each in
//! turn gathers the updates of the earlier ones that have rows among its columns, and is then
//! factored [densely](crate::linalg::ldlt). faer's own routine cannot be stopped, and calls a matrix
//! product however small the update.

use faer::Accum;
use faer::sparse::linalg::cholesky::supernodal::SymbolicSupernodalCholesky;

use super::{Pivots, Triangle};
use crate::linalg::dense::{view, view_mut};
use crate::linalg::{Budget, ldlt, simd, vector};
use crate::scalar::Scalar;

type Symbolic = SymbolicSupernodalCholesky<u32>;

/// An update is formed this many columns at a time, which bounds its scratch.
const UPDATE_WIDTH: usize = 256;
/// Under this many columns or terms, vector kernels beat a matrix product.
const THIN: usize = 6;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node {
    first: usize,
    width: usize,
    height: usize,
    /// Where its rows below the diagonal block, and its values, start.
    rows: usize,
    values: usize,
}

#[derive(Clone)]
pub(super) struct Supernodal<T> {
    nodes: Vec<Node>,
    rows: Vec<u32>,
    /// The supernode of each column.
    owner: Vec<u32>,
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
    /// What has been subtracted from each pivot, in magnitude and with the pivot's sign.
    terms: Vec<T>,
    /// DLᵀ on an update's columns, and the update.
    scaled: Vec<T>,
    update: Vec<T>,
}

impl<T: Scalar> Supernodal<T> {
    pub fn new(symbolic: &Symbolic) -> Self {
        let (n, count) = (symbolic.nrows(), symbolic.n_supernodes());
        let (mut nodes, mut rows, mut owner, mut values) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let (mut scaled, mut update) = (0, 0);
        for s in 0..count {
            let (first, below) =
                (symbolic.supernode_begin()[s] as usize, symbolic.supernode(s).pattern());
            let width = symbolic.supernode_end()[s] as usize - first;
            nodes.push(Node {
                first,
                width,
                height: width + below.len(),
                rows: rows.len(),
                values,
            });
            rows.extend_from_slice(below);
            owner.resize(first + width, s as u32);
            values += width * (width + below.len());
            let columns = below.len().min(UPDATE_WIDTH);
            (scaled, update) = (scaled.max(columns * width), update.max(columns * below.len()));
        }
        let zeros = |len: usize| vec![T::zero(); len];
        Self {
            nodes,
            rows,
            owner,
            factor: zeros(values),
            inverse_pivots: zeros(n),
            heads: vec![NONE; count],
            links: vec![NONE; count],
            used: vec![0; count],
            places: vec![0; n],
            relative: vec![0; n],
            terms: zeros(n),
            scaled: zeros(scaled),
            update: zeros(update),
        }
    }

    /// Factors a lower triangle.
    pub fn factor(&mut self, matrix: &Triangle<T>, pivots: Pivots, budget: &mut Budget) -> bool {
        self.heads.fill(NONE);
        for s in 0..self.nodes.len() {
            let Node { first, width, height, values, .. } = self.nodes[s];
            self.assemble(s, matrix);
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

    /// Writes the matrix's own entries to the block of supernode `s`.
    fn assemble(&mut self, s: usize, matrix: &Triangle<T>) {
        let node = self.nodes[s];
        let own = (node.first..node.first + node.width).map(|i| i as u32);
        for (place, i) in own.chain(node.below(&self.rows).iter().copied()).enumerate() {
            self.places[i as usize] = place as u32;
        }
        for j in 0..node.width {
            let column = &mut self.factor[node.values + j * node.height..][..node.height];
            column[j..].fill(T::zero());
            for place in matrix.span(node.first + j) {
                column[self.places[matrix.rows[place] as usize] as usize] = matrix.values[place];
            }
            self.terms[node.first + j] = T::zero().copysign(column[j]);
        }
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
            let thin = width.min(depth) < THIN;
            let proceed = if thin {
                budget.allows((8 * height * width * depth) as f64)
            } else {
                let factors =
                    [view(l, height, depth, stride), view(&self.scaled, depth, width, depth)];
                let update = view_mut(&mut self.update, height, width, height);
                ldlt::subtract_lower(update, factors, Accum::Replace, budget)
            };
            let (scaled, update) = (&self.scaled[..], &mut self.update[..]);
            simd!(for c in 0..width {
                let column = &mut block[relative[c] as usize * target.height..][..target.height];
                let (places, weights) = (&relative[c..], &scaled[c * depth..][..depth]);
                if depth < THIN {
                    for (r, &place) in (c..).zip(places) {
                        let add = |sum, k: usize| l[k * stride + r].mul_add(weights[k], sum);
                        column[place as usize] -= (0..depth).fold(T::zero(), add);
                    }
                } else if thin {
                    let update = &mut update[..height - c];
                    update.fill(T::zero());
                    vector::panel_combine(&l[c..], stride, weights, update);
                    places.iter().zip(update).for_each(|(&i, sum)| column[i as usize] -= *sum);
                } else {
                    let update = &update[c * height + c..];
                    places.iter().zip(update).for_each(|(&i, &sum)| column[i as usize] += sum);
                }
            });
            self.used[earlier] += width;
            if !proceed {
                return false;
            }
        }
    }

    pub fn solve(&mut self, x: &mut [T]) {
        let Self { nodes, rows, factor, inverse_pivots, terms: gathered, .. } = self;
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
    }
}

impl Node {
    #[inline(always)]
    fn below<'a>(&self, rows: &'a [u32]) -> &'a [u32] {
        &rows[self.rows..][..self.height - self.width]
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
