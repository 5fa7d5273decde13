//! LDLᵀ of a sparse symmetric matrix that may be indefinite or singular, with pivots of order one and two.
//!
//! It chooses pivots by value, and so needs no regularisation and finds the dependent rows. Its solves
//! skip zeros, since a unit right side often has a sparse solution (Hall and McKinnon 2005). faer's sparse
//! factorisations do neither. [`markowitz`] eliminates while the matrix is sparse and [`tail`] once it is
//! dense. [`bordered`] adds and removes rows and columns.

mod bordered;
mod markowitz;
mod tail;

pub(crate) use bordered::Bordered;
use markowitz::{Pivot, Remainder};
use tail::Tail;

use super::matrix::Matrix;
use super::triangle::{backward, forward};
use super::vector::LANES;
use super::{Budget, simd, zeroed};
use crate::cost;
use crate::error::Error;
use crate::scalar::Scalar;

/// An index and a value.
pub(crate) type Entry<T> = (usize, T);

/// Fails unless this many numbers may be stored.
pub(crate) type Claim<'a> = &'a dyn Fn(f64) -> Result<(), Error>;

/// A symmetric matrix of order two, or of order one in its first entry.
#[derive(Clone, Copy, Default)]
pub(crate) struct Block<T> {
    pub own: [T; 2],
    pub between: T,
}

impl<T: Scalar> Block<T> {
    pub fn single(value: T) -> Self {
        Self { own: [value, T::zero()], between: T::zero() }
    }

    /// The inverse of a block of order two whose off-diagonal entry is not zero.
    pub fn inverse(self) -> Self {
        let [a, b] = self.own.map(|own| own / self.between);
        let scale = (self.between * (a * b - T::one())).recip();
        Self { own: [b * scale, a * scale], between: -scale }
    }
}

/// A block diagonal matrix. Each column has its own entry, and one in the row of its partner.
#[derive(Clone, Default)]
struct Diagonal<T>(Vec<(T, Entry<T>)>);

impl<T: Scalar> Diagonal<T> {
    fn push(&mut self, block: Block<T>, order: usize) {
        let last = self.0.len() + order - 1;
        self.0.extend((0..order).map(|c| (block.own[c], (last - c, block.between))));
    }

    /// out += weight · column `p`.
    #[inline(always)]
    fn add_column(&self, p: usize, weight: T, out: &mut [T]) {
        let (own, (partner, between)) = self.0[p];
        out[p] += own * weight;
        out[partner] += between * weight;
    }
}

/// Calls `visit` with each of the first `len` places of `x` that is not zero when it is reached.
#[inline(always)]
pub(crate) fn for_each_nonzero<T: Scalar, const BACKWARDS: bool>(
    x: &mut [T],
    len: usize,
    mut visit: impl FnMut(usize, &mut [T]),
) {
    let runs = len.div_ceil(LANES);
    for run in 0..runs {
        let first = LANES * if BACKWARDS { runs - 1 - run } else { run };
        let is_zero = |run: &[T; LANES]| run.iter().fold(true, |all, &x| all & (x == T::zero()));
        if x[first..].first_chunk().is_some_and(is_zero) {
            continue;
        }
        let count = LANES.min(len - first);
        for at in 0..count {
            let p = first + if BACKWARDS { count - 1 - at } else { at };
            if x[p] != T::zero() {
                visit(p, x);
            }
        }
    }
}

#[derive(Clone, Default)]
struct Ldlt<T> {
    /// The matrix's row at each place of the factor, and the place of each.
    order: Vec<usize>,
    places: Vec<usize>,
    /// The sparse columns of L without their diagonal, and the same by rows.
    columns: Matrix<T>,
    rows: Matrix<T>,
    inverse: Diagonal<T>,
    tail: Tail<T>,
    remainder: Remainder<T>,
    /// Those columns in the matrix's own numbering, end to end, and where each ends.
    staged: Vec<Entry<T>>,
    ends: Vec<usize>,
}

impl<T: Scalar> Ldlt<T> {
    /// Makes room for a matrix of this order, whose factor has this many `entries`.
    fn reserve(&mut self, order: usize, entries: usize) {
        self.remainder.reserve(order, 2 * entries);
        self.tail.reserve(order, order.min(entries.isqrt()));
        [&mut self.columns, &mut self.rows].into_iter().for_each(|l| l.reserve(order, entries));
        [&mut self.order, &mut self.places, &mut self.ends]
            .into_iter()
            .for_each(|list| list.reserve(order));
        self.inverse.0.reserve(order);
        self.staged.reserve(entries);
    }

    /// Factors the matrix with these entries in one triangle. A row is dependent once no more than the
    /// share `dependence` of it is left. Returns false if the budget says to stop.
    fn factor(
        &mut self,
        (order, entries): (usize, &[(u32, u32, T)]),
        dependence: T,
        claim: Claim,
        budget: &mut Budget,
    ) -> Result<bool, Error> {
        let mut claimed = 0;
        let mut claim_up_to = |size: usize| {
            if size > claimed {
                claimed = 2 * size;
                claim(claimed as f64)?;
            }
            Ok(())
        };
        claim_up_to(4 * entries.len())?;
        self.remainder.load(order, entries);
        [&mut self.order, &mut self.ends].into_iter().for_each(Vec::clear);
        self.inverse.0.clear();
        self.staged.clear();
        while let before = self.remainder.work
            && let Some(pivot) = self.remainder.choose(dependence)
        {
            let inverse = self.remainder.eliminate(&pivot);
            match pivot {
                Pivot::Dependent(i) | Pivot::Single(i) => self.order.push(i),
                Pivot::Pair(i, j) => self.order.extend([i, j]),
            }
            let count = self.order.len() - self.ends.len();
            self.inverse.push(inverse, count);
            for column in &self.remainder.multipliers[..count] {
                self.staged.extend_from_slice(column);
                self.ends.push(self.staged.len());
            }
            claim_up_to(self.remainder.size() + 5 * self.staged.len())?;
            if !budget.allows(self.remainder.work - before) || self.remainder.work > budget.most {
                return Ok(false);
            }
        }
        claim((order - self.order.len()).pow(2) as f64)?;
        if !self.tail.factor(&mut self.remainder, dependence, &mut self.inverse, budget) {
            return Ok(false);
        }
        self.order.extend_from_slice(&self.tail.order);
        zeroed(&mut self.places, order);
        self.order.iter().enumerate().for_each(|(place, &i)| self.places[i] = place);

        // Transposing sorts each row.
        let starts = [0].iter().chain(&self.ends);
        let columns = starts.zip(&self.ends).map(|(&start, &end)| {
            self.staged[start..end].iter().map(|&(i, value)| (self.places[i], value))
        });
        self.columns.assign_rows(order, columns);
        self.rows.assign_transpose(&self.columns);
        self.remainder.work += 10.0 * cost::SPARSE_ENTRY * (self.staged.len() + order) as f64;
        Ok(true)
    }

    /// The entries of L.
    fn size(&self) -> usize {
        self.staged.len() + self.tail.order.len().pow(2)
    }

    fn is_dependent(&self, place: usize) -> bool {
        let (own, (_, between)) = self.inverse.0[place];
        own == T::zero() && between == T::zero()
    }

    /// Moves the right side out of `x`, and writes the solution over the zeros in `out`, both by places.
    /// Dependent rows are left out of the system. Returns the work.
    fn solve(&self, x: &mut [T], out: &mut [T]) -> f64 {
        let (sparse, order) = (self.ends.len(), self.order.len());
        let (mut visited, mut entries, mut dense) = (0, 0, 0);
        simd! {
            for_each_nonzero::<T, false>(x, sparse, #[inline(always)] |p, x| {
                let (value, column) = (std::mem::take(&mut x[p]), self.columns.row(p));
                column.add_to(-value, x);
                self.inverse.add_column(p, value, out);
                (visited, entries) = (visited + 1, entries + column.values().len());
            });
            if x[sparse..order].iter().any(|&x| x != T::zero()) {
                forward(&self.tail.l, self.tail.stride, &mut x[sparse..order]);
                (sparse..order).for_each(|p| self.inverse.add_column(p, std::mem::take(&mut x[p]), out));
                backward(&self.tail.l, self.tail.stride, &mut out[sparse..order]);
                dense = (order - sparse).pow(2);
            }
            for_each_nonzero::<T, true>(out, order, #[inline(always)] |p, out| {
                self.rows.row(p).add_to(-out[p], out);
                (visited, entries) = (visited + 1, entries + self.rows.row(p).values().len());
            });
        }
        4.0 * cost::ROW * visited as f64
            + cost::SPARSE_ENTRY * entries as f64
            + cost::DENSE_ENTRY * (dense + 3 * order) as f64
    }
}
