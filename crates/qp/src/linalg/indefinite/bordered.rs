//! The inverse M of a principal submatrix K[S, S], while indices join and leave S (Gill, Murray, Saunders
//! and Wright 1990).
//!
//! An index k joins by bordering the matrix with its column b, and leaves by bordering it with b = eₖ,
//! which forces that unknown to zero. With the Schur complement C of the border,
//!
//! ```text
//! M ← M + YC⁻¹Yᵀ,    Y = −Mb, plus eₖ if k joins.
//! ```
//!
//! Two indices may change at once, and then C has order two. The caller has Y and C from its ratio test,
//! so an update only stores them.

use super::{Block, Claim, Diagonal, Entry, Ldlt, for_each_nonzero};
use crate::cost;
use crate::error::Error;
use crate::linalg::edit::Edit;
use crate::linalg::matrix::Row;
use crate::linalg::{Budget, simd, zeroed};
use crate::scalar::Scalar;

/// A column of Y with more than one entry in this many is stored densely.
const DENSE: usize = 6;

const NONE: usize = usize::MAX;

#[derive(Clone, Default)]
pub(crate) struct Bordered<T> {
    ldlt: Ldlt<T>,
    /// Each index of S has a slot: its place in the factor, or a later one if it has joined since.
    slots: Vec<usize>,
    indices: Vec<usize>,
    /// One triangle of the matrix that was factored.
    triangle: Vec<(u32, u32, T)>,
    /// The columns of Y end to end, where each ends in both lists, and C⁻¹.
    values: Vec<T>,
    pattern: Vec<u32>,
    ends: Vec<[usize; 2]>,
    inverse: Diagonal<T>,
    weights: Vec<T>,
    /// The next right side by slots, those that it has an entry in, and zeros for the solution.
    right_side: Vec<T>,
    entered: Vec<usize>,
    solution: Vec<T>,
    /// The work of the factorisation, and what the updates have added to the solves since.
    factor_work: f64,
    update_work: f64,
    /// The entries that the factor, and Y, are expected to stay within.
    pub room: usize,
}

impl<T: Scalar> Bordered<T> {
    /// Makes [`room`](Self::room) for any S among `len` indices.
    pub fn reserve(&mut self, len: usize) {
        let entries = self.room;
        self.ldlt.reserve(len, entries);
        [&mut self.slots, &mut self.indices, &mut self.entered]
            .into_iter()
            .for_each(|list| list.reserve(2 * len + 2));
        [&mut self.right_side, &mut self.solution, &mut self.weights]
            .into_iter()
            .for_each(|list| list.reserve(2 * len + 2));
        self.triangle.reserve(entries);
        self.values.reserve(entries + 4 * (len + 1));
        self.pattern.reserve(entries + 4 * (len + 1));
        self.ends.reserve(len + 2);
        self.inverse.0.reserve(len + 2);
    }

    /// Starts anew with the indices below `len` that are `members`. [`enter`](Self::enter) then gives the
    /// entries, and [`factor`](Self::factor) follows.
    pub fn begin(&mut self, len: usize, members: impl Iterator<Item = usize>) {
        self.indices.clear();
        self.indices.extend(members);
        self.slots.clear();
        self.slots.resize(len, NONE);
        self.indices.iter().enumerate().for_each(|(slot, &k)| self.slots[k] = slot);
        self.triangle.clear();
    }

    #[inline(always)]
    pub fn contains(&self, k: usize) -> bool {
        self.slots[k] != NONE
    }

    /// Gives entry (i, j), for i in S, and with it entry (j, i).
    #[inline(always)]
    pub fn enter(&mut self, i: usize, j: usize, value: T) {
        if self.contains(j) {
            self.triangle.push((self.slots[i] as u32, self.slots[j] as u32, value));
        }
    }

    /// The indices that turn out to be dependent leave S. Returns false if the budget says to stop.
    pub fn factor(
        &mut self,
        dependence: T,
        claim: Claim,
        mut budget: Budget,
    ) -> Result<bool, Error> {
        let matrix = (self.indices.len(), &self.triangle[..]);
        let factored = self.ldlt.factor(matrix, dependence, claim, &mut budget)?;
        (self.factor_work, self.update_work) = (self.ldlt.remainder.work + 20.0 * cost::CALL, 0.0);
        budget.charge(self.factor_work);
        if !factored {
            return Ok(false);
        }
        for (&k, &place) in self.indices.iter().zip(&self.ldlt.places) {
            self.slots[k] = if self.ldlt.is_dependent(place) { NONE } else { place };
        }
        self.indices.fill(NONE);
        self.note_slots(0);
        zeroed(&mut self.right_side, self.indices.len());
        zeroed(&mut self.solution, self.indices.len());
        self.values.clear();
        self.pattern.clear();
        self.ends.clear();
        self.inverse.0.clear();
        Ok(true)
    }

    fn note_slots(&mut self, first: usize) {
        for (k, &slot) in (first..).zip(&self.slots[first..]).filter(|(_, slot)| **slot != NONE) {
            self.indices[slot] = k;
        }
    }

    /// Renumbers the indices. None of those that are removed may be in S.
    pub fn edit(&mut self, edit: &Edit) {
        edit.apply(&mut self.slots, NONE);
        self.note_slots(edit.first());
    }

    pub fn has_updates(&self) -> bool {
        !self.ends.is_empty()
    }

    /// Whether the updates have cost the solves as much as this much `more` work and a factorisation.
    /// Their cost grows steadily, so that is when the mean work of a solve is least. They may also have
    /// outgrown both their room and the factor.
    pub fn is_worn(&self, more: f64) -> bool {
        let is_full = self.values.len() > self.room.max(self.ldlt.size());
        self.update_work > self.factor_work + more || is_full || self.ends.len() > self.slots.len()
    }

    /// Sets entry `k` of the next right side, if that is in S.
    #[inline(always)]
    pub fn set(&mut self, k: usize, value: T) {
        if let Some(entry) = self.right_side.get_mut(self.slots[k]).filter(|_| value != T::zero()) {
            *entry = value;
            self.entered.push(self.slots[k]);
        }
    }

    /// Writes the nonzero entries of M times that right side. Returns the work.
    pub fn solve(&mut self, out: &mut Vec<Entry<T>>) -> f64 {
        let Self { values, pattern, ends, inverse, weights, right_side, entered, solution, .. } =
            self;
        let column = |c: usize| {
            let ([first, start], [last, end]) =
                (c.checked_sub(1).map_or([0; 2], |c| ends[c]), ends[c]);
            match end - start == last - first {
                true => Row::Sparse(&pattern[start..end], &values[first..last]),
                false => Row::Dense(&values[first..last]),
            }
        };
        let cost_of = |column: Row<T>| match column {
            Row::Dense(values) => cost::ROW + cost::DENSE_ENTRY * values.len() as f64,
            Row::Sparse(_, values) => cost::ROW + 0.5 * cost::SPARSE_ENTRY * values.len() as f64,
        };
        let mut added = 0.0;
        zeroed(weights, ends.len());
        simd!(for c in 0..ends.len() {
            let product = match column(c) {
                Row::Dense(y) if DENSE * entered.len() < y.len() => {
                    added += cost::SPARSE_ENTRY * entered.len() as f64;
                    entered.iter().filter_map(|&slot| Some(*y.get(slot)? * right_side[slot])).sum()
                }
                y => {
                    added += cost_of(y);
                    y.dot_with(right_side)
                }
            };
            inverse.add_column(c, product, weights);
        });
        entered.clear();
        let work = self.ldlt.solve(right_side, solution);
        right_side[self.ldlt.order.len()..].fill(T::zero());
        out.clear();
        simd! {
            for (c, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight != T::zero()) {
                column(c).add_to(weight, solution);
                added += cost_of(column(c));
            }
            for_each_nonzero::<T, false>(solution, self.indices.len(), #[inline(always)] |slot, solution| {
                let entry = (self.indices[slot], std::mem::take(&mut solution[slot]));
                out.extend((entry.0 != NONE).then_some(entry));
            });
        }
        self.update_work += added;
        work + added + 3.0 * cost::ELEMENT * out.len() as f64
    }

    /// Each index of `changes` joins S or leaves it. It comes with the entries of −Mb.
    pub fn update(&mut self, changes: &[(usize, &[Entry<T>])], inverse: Block<T>) {
        let mut next = self.indices.len();
        for &(k, entries) in changes {
            let own = (!self.contains(k)).then_some((next, T::one()));
            next += usize::from(own.is_some());
            let entries = entries.iter().map(|&(i, value)| (self.slots[i], value)).chain(own);
            if DENSE * entries.size_hint().0 > next {
                let first = self.values.len();
                self.values.resize(first + next, T::zero());
                entries.for_each(|(slot, value)| self.values[first + slot] = value);
            } else {
                self.pattern.extend(entries.clone().map(|entry| entry.0 as u32));
                self.values.extend(entries.map(|entry| entry.1));
            }
            self.ends.push([self.values.len(), self.pattern.len()]);
        }
        self.inverse.push(inverse, changes.len());
        for &(k, _) in changes {
            if self.contains(k) {
                self.indices[std::mem::replace(&mut self.slots[k], NONE)] = NONE;
            } else {
                self.slots[k] = self.indices.len();
                self.indices.push(k);
            }
        }
        self.right_side.resize(next, T::zero());
        self.solution.resize(next, T::zero());
    }
}
