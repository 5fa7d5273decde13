//! Dense LDLᵀ with rook pivoting (Ashcraft, Grimes and Lewis 1998), for the rows that sparse elimination leaves.
//!
//! Each column is computed when it is needed, from the columns before it. Half of those have no weight
//! in a linear program, and are skipped. faer's routine cannot do that, cannot be stopped midway, and
//! does not tell which rows are dependent.

use super::markowitz::Remainder;
use super::{Block, Diagonal};
use crate::cost;
use crate::linalg::dense::stride_for;
use crate::linalg::{Budget, larger, make_room, simd, vector, zeroed};
use crate::scalar::Scalar;

/// A pivot is at least this share of the largest entry in its columns.
const THRESHOLD: f64 = 0.25;

#[derive(Clone, Default)]
pub(super) struct Tail<T> {
    /// The remainder's row at each place, and the place of each.
    pub order: Vec<usize>,
    places: Vec<usize>,
    /// L by columns, with ones on its diagonal.
    pub l: Vec<T>,
    pub stride: usize,
    /// D itself, and the columns that are candidates for the next pivot.
    d: Diagonal<T>,
    columns: [Vec<T>; 2],
    weights: Vec<T>,
}

impl<T: Scalar> Tail<T> {
    pub fn reserve(&mut self, rows: usize, order: usize) {
        make_room(&mut self.l, order * stride_for(order));
        [&mut self.order, &mut self.places].into_iter().for_each(|list| list.reserve(rows));
        self.columns.iter_mut().chain([&mut self.weights]).for_each(|list| list.reserve(rows));
        self.d.0.reserve(rows);
    }

    /// Factors what is left of `remainder`, and appends D⁻¹ to `inverse`, with a zero for each dependent
    /// row. Returns false if the budget says to stop.
    pub fn factor(
        &mut self,
        remainder: &mut Remainder<T>,
        dependence: T,
        inverse: &mut Diagonal<T>,
        budget: &mut Budget,
    ) -> bool {
        let rows = 0..remainder.is_left.len();
        zeroed(&mut self.places, rows.len());
        self.order.clear();
        self.order.extend(rows.filter(|&i| remainder.is_left[i]));
        self.order.iter().enumerate().for_each(|(place, &i)| self.places[i] = place);
        let size = self.order.len();
        self.stride = stride_for(size);
        make_room(&mut self.l, size * self.stride);
        self.columns.iter_mut().chain([&mut self.weights]).for_each(|list| zeroed(list, size));
        self.d.0.clear();

        while let k = self.d.0.len()
            && k < size
        {
            let before = remainder.work;
            let (block, count) = self.choose(remainder, dependence);
            let inverted = match count {
                1 if block.own[0] == T::zero() => block,
                1 => Block::single(block.own[0].recip()),
                _ => block.inverse(),
            };
            for c in 0..count {
                let column = &mut self.l[(k + c) * self.stride..][..size];
                let [own, other] = [&self.columns[c], &self.columns[1 - c]];
                for r in k + count..size {
                    column[r] = inverted.own[c] * own[r] + inverted.between * other[r];
                }
                column[k..k + count].fill(T::zero());
                column[k + c] = T::one();
            }
            self.d.push(block, count);
            inverse.push(inverted, count);
            if !budget.allows(remainder.work - before) || remainder.work > budget.most {
                return false;
            }
        }
        true
    }

    /// Brings the next pivot to the front, and returns it with its order. A dependent row gives zero.
    fn choose(&mut self, remainder: &mut Remainder<T>, dependence: T) -> (Block<T>, usize) {
        let (k, share) = (self.d.0.len(), T::of(THRESHOLD));
        let (mut most, mut partner) = self.compute_column(remainder, 0, k);
        if !(larger(most, self.columns[0][k].abs()) > dependence * remainder.peak[self.order[k]]) {
            return (Block::default(), 1);
        }
        // Each round moves to a column with a larger entry, so it ends.
        while self.columns[0][k].abs() < share * most {
            self.swap(k + 1, partner);
            let (theirs, next) = self.compute_column(remainder, 1, k + 1);
            let [first, second] = &self.columns;
            if second[k + 1].abs() < share * theirs && share * theirs <= most {
                return (Block { own: [first[k], second[k + 1]], between: first[k + 1] }, 2);
            }
            self.swap(k, k + 1);
            self.columns.swap(0, 1);
            (most, partner) = (theirs, next.max(k + 1));
        }
        (Block::single(self.columns[0][k]), 1)
    }

    /// Writes the column at `place` of the Schur complement to `columns[c]`. Returns the largest of its
    /// other entries, and where that is.
    fn compute_column(
        &mut self,
        remainder: &mut Remainder<T>,
        c: usize,
        place: usize,
    ) -> (T, usize) {
        let (k, i, column) = (self.d.0.len(), self.order[place], &mut self.columns[c]);
        column.fill(T::zero());
        for &(j, value) in remainder.row(i).iter().filter(|entry| remainder.is_left[entry.0]) {
            column[self.places[j]] += value;
        }
        column[place] = remainder.diagonal[i];
        let weights = &mut self.weights[..k];
        weights.fill(T::zero());
        (0..k).for_each(|p| self.d.add_column(p, -self.l[p * self.stride + place], weights));
        simd!(vector::panel_combine(&self.l[k..], self.stride, weights, &mut column[k..]));
        let used = weights.iter().filter(|&&weight| weight != T::zero()).count();
        remainder.work += cost::DENSE_ENTRY * (used * (column.len() - k)) as f64
            + 8.0 * cost::ELEMENT * column.len() as f64;
        let others = (k..column.len()).filter(|&r| r != place).map(|r| (column[r].abs(), r));
        others.fold((T::zero(), k), |most, entry| if entry.0 > most.0 { entry } else { most })
    }

    fn swap(&mut self, a: usize, b: usize) {
        self.order.swap(a, b);
        (self.places[self.order[a]], self.places[self.order[b]]) = (a, b);
        self.columns.iter_mut().for_each(|column| column.swap(a, b));
        (0..self.d.0.len()).for_each(|p| self.l.swap(p * self.stride + a, p * self.stride + b));
    }
}
