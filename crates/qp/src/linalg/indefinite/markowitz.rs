//! Sparse symmetric elimination with Markowitz's ordering and threshold pivoting (Duff, Gould, Reid,
//! Scott and Turner 1991).
//!
//! A pivot is one diagonal entry, or a block of two where that is too small. On a matrix [0 Bᵀ; B 0]
//! every pivot is such a block, and the factor is the LU factor of B that a simplex method would make.

use super::{Block, Entry};
use crate::cost;
use crate::linalg::{larger, largest, sum_or_zero, zeroed};
use crate::scalar::Scalar;
use crate::tolerance::by_precision;

/// The off-diagonal entry of a block is at least this share of the largest that could take its place.
const THRESHOLD: f64 = 0.1;
/// The rest is factored densely once a pivot reaches one in this many of its rows.
const DENSE: usize = 8;

/// A diagonal pivot may raise an entry by the reciprocal of this. It is small, since the alternative to
/// a variable's own curvature is often a block with a dense row.
fn least_diagonal<T: Scalar>() -> T {
    by_precision(1e-3, 1e-1)
}

const NONE: u32 = u32::MAX;

pub(super) enum Pivot {
    /// The row has cancelled, so it depends on those before it.
    Dependent(usize),
    Single(usize),
    Pair(usize, usize),
}

/// One row of the matrix that is left. Updates are appended to it, and summed only when they are a
/// fair share of it, so that a dense row costs no more than its updates do.
#[derive(Clone, Copy, Default)]
struct Span {
    start: usize,
    len: usize,
    room: usize,
    /// The entries that belong to rows that are gone, and those that were appended.
    dead: usize,
    appended: usize,
}

/// The Schur complement that is still to be factored, with both triangles stored by rows.
#[derive(Clone, Default)]
pub(super) struct Remainder<T> {
    pool: Vec<Entry<T>>,
    rows: Vec<Span>,
    pub diagonal: Vec<T>,
    /// The largest magnitude that each row has held, and at least one. The matrix is scaled, so what is far
    /// smaller is a rounding error of the factor or of the data.
    pub peak: Vec<T>,
    pub is_left: Vec<bool>,
    left: usize,
    queue: Queue,
    /// The pivot's rows, and the columns of L that they give.
    pivot_rows: [Vec<Entry<T>>; 2],
    pub multipliers: [Vec<Entry<T>>; 2],
    places: Vec<u32>,
    pub work: f64,
}

impl<T: Scalar> Remainder<T> {
    /// Takes the entries of one triangle.
    pub fn load(&mut self, order: usize, entries: &[(u32, u32, T)]) {
        zeroed(&mut self.rows, order);
        zeroed(&mut self.diagonal, order);
        self.peak.clear();
        self.peak.resize(order, T::one());
        self.is_left.clear();
        self.is_left.resize(order, true);
        self.places.resize(order, NONE);
        for &(i, j, _) in entries.iter().filter(|entry| entry.0 != entry.1) {
            [i, j].into_iter().for_each(|row| self.rows[row as usize].room += 1);
        }
        let mut end = 0;
        self.rows.iter_mut().for_each(|row| (row.start, end) = (end, end + row.room));
        self.pool.resize(end, Entry::default());
        for &(i, j, value) in entries {
            for (i, j) in [(i as usize, j as usize), (j as usize, i as usize)] {
                self.peak[i] = larger(self.peak[i], value.abs());
                if i == j {
                    self.diagonal[i] = value;
                } else {
                    let row = &mut self.rows[i];
                    self.pool[row.start + row.len] = (j, value);
                    row.len += 1;
                }
            }
        }
        self.queue.reset(order);
        (0..order).for_each(|i| self.queue.insert(i, self.rows[i].len.saturating_sub(1)));
        self.left = order;
        self.work = 10.0 * cost::SPARSE_ENTRY * entries.len() as f64;
    }

    pub fn reserve(&mut self, order: usize, entries: usize) {
        self.load(order, &[]);
        self.pool.reserve(entries);
        for list in self.pivot_rows.iter_mut().chain(&mut self.multipliers) {
            list.reserve(2 * order);
        }
    }

    /// The numbers that it holds.
    pub fn size(&self) -> usize {
        2 * self.pool.len()
    }

    /// Entries of one row add up, and may belong to rows that are gone.
    pub fn row(&self, i: usize) -> &[Entry<T>] {
        &self.pool[self.rows[i].start..][..self.rows[i].len]
    }

    /// The stable pivot that makes the least fill, or `None` if the rest is dense. A row's key in the
    /// queue is a lower bound on the width of its pivot, until that width is computed.
    pub fn choose(&mut self, dependence: T) -> Option<Pivot> {
        loop {
            let (i, bound) = self.queue.pop()?;
            self.sum_updates(i);
            let (pivot, width) = self.best_pivot(i, dependence);
            self.work += 10.0 * cost::ROW + 3.0 * cost::SPARSE_ENTRY * self.rows[i].len as f64;
            if width <= bound {
                return (DENSE * width < self.left).then_some(pivot);
            }
            self.queue.insert(i, width);
        }
    }

    /// The best pivot in row `i`, and the square root of its Markowitz count.
    fn best_pivot(&self, i: usize, dependence: T) -> (Pivot, usize) {
        let (row, own) = (self.row(i), self.diagonal[i].abs());
        if !(larger(own, largest(row.iter().map(|entry| entry.1))) > dependence * self.peak[i]) {
            return (Pivot::Dependent(i), 0);
        }
        // The diagonal pivot would subtract a²/own from entry (j, j).
        let too_large = row.iter().filter(|&&(j, a)| {
            own * larger(a.abs(), self.diagonal[j].abs()) < least_diagonal::<T>() * a * a
        });
        let least = T::of(THRESHOLD) * largest(too_large.clone().map(|entry| entry.1));
        let partners = too_large.filter(|entry| entry.1.abs() >= least);
        let others = row.len().saturating_sub(1);
        match partners.map(|&(j, _)| (self.degree(j).saturating_sub(1), j)).min() {
            None => (Pivot::Single(i), others),
            Some((theirs, j)) => {
                let count = theirs * (others + if own == T::zero() { 0 } else { theirs });
                (Pivot::Pair(i.min(j), i.max(j)), count.isqrt().min(self.left))
            }
        }
    }

    fn degree(&self, i: usize) -> usize {
        self.rows[i].len.saturating_sub(self.rows[i].dead)
    }

    /// Eliminates the pivot, leaves its columns of L in `multipliers`, and returns its inverse.
    pub fn eliminate(&mut self, pivot: &Pivot) -> Block<T> {
        let (members, count) = match *pivot {
            Pivot::Dependent(i) | Pivot::Single(i) => ([i; 2], 1),
            Pivot::Pair(i, j) => ([i, j], 2),
        };
        let [i, j] = members;
        let inverse = match pivot {
            Pivot::Dependent(_) => Block::default(),
            Pivot::Single(_) => Block::single(self.diagonal[i].recip()),
            Pivot::Pair(..) => {
                // Only the row that chose the pivot is sure to hold the entry exactly.
                let (from, to) = if self.queue.holds(i) { (j, i) } else { (i, j) };
                let between = self.row(from).iter().filter(|entry| entry.0 == to);
                let between = between.map(|entry| entry.1).sum();
                Block { own: [self.diagonal[i], self.diagonal[j]], between }.inverse()
            }
        };
        let [mut rows, mut multipliers] =
            [&mut self.pivot_rows, &mut self.multipliers].map(std::mem::take);
        rows.iter_mut().chain(&mut multipliers).for_each(Vec::clear);
        for &i in &members[..count] {
            self.queue.remove(i);
            (self.is_left[i], self.left) = (false, self.left - 1);
        }
        for (&i, row) in members[..count].iter().zip(&mut rows) {
            row.extend_from_slice(self.row(i));
            let len = sum_repeats(row, &self.is_left, &mut self.places);
            row.truncate(len);
        }
        for (c, column) in multipliers[..count].iter_mut().enumerate() {
            let parts = [(inverse.own[c], &rows[c]), (inverse.between, &rows[1 - c])];
            for (weight, row) in parts.into_iter().filter(|part| part.0 != T::zero()) {
                column.extend(row.iter().map(|&(r, a)| (r, weight * a)));
            }
            if inverse.own[c] * inverse.between != T::zero() {
                let len = sum_repeats(column, &self.is_left, &mut self.places);
                column.truncate(len);
            }
            let most = largest(rows[c].iter().map(|entry| entry.1));
            for &(r, multiplier) in column.iter().filter(|_| !rows[c].is_empty()) {
                self.peak[r] = larger(self.peak[r], multiplier.abs() * most);
                self.subtract(r, multiplier, &rows[c]);
            }
        }
        rows.iter().flatten().for_each(|&(r, _)| self.rows[r].dead += 1);
        for &(r, _) in rows.iter().flatten() {
            if 4 * (self.rows[r].dead + self.rows[r].appended) > self.rows[r].len {
                self.sum_updates(r);
            }
            self.queue.remove(r);
            self.queue.insert(r, self.degree(r).saturating_sub(1).min(self.left));
            self.work += 10.0 * cost::ROW;
        }
        (self.pivot_rows, self.multipliers) = (rows, multipliers);
        inverse
    }

    fn subtract(&mut self, r: usize, multiplier: T, source: &[Entry<T>]) {
        let row = &mut self.rows[r];
        if row.len + source.len() > row.room {
            let start = self.pool.len();
            self.pool.extend_from_within(row.start..row.start + row.len);
            (row.start, row.room) = (start, 2 * (row.len + source.len()));
            self.pool.resize(start + row.room, Entry::default());
        }
        for &(j, a) in source {
            if j == r {
                self.diagonal[r] = sum_or_zero(self.diagonal[r], -multiplier * a);
            } else {
                self.pool[row.start + row.len] = (j, -multiplier * a);
                (row.len, row.appended) = (row.len + 1, row.appended + 1);
            }
        }
        self.work += 3.0 * cost::SPARSE_ENTRY * source.len() as f64;
    }

    fn sum_updates(&mut self, i: usize) {
        let row = &mut self.rows[i];
        if row.dead + row.appended > 0 {
            self.work += 5.0 * cost::SPARSE_ENTRY * row.len as f64;
            let entries = &mut self.pool[row.start..][..row.len];
            row.len = sum_repeats(entries, &self.is_left, &mut self.places);
            (row.dead, row.appended) = (0, 0);
        }
    }
}

/// Moves one nonzero entry for each row that `is_left` to the front, and returns their number.
fn sum_repeats<T: Scalar>(entries: &mut [Entry<T>], is_left: &[bool], places: &mut [u32]) -> usize {
    let mut distinct = 0;
    for at in 0..entries.len() {
        let (j, value) = entries[at];
        if places[j] == NONE {
            (places[j], entries[distinct]) = (distinct as u32, (j, value));
            distinct += 1;
        } else {
            let sum = &mut entries[places[j] as usize].1;
            *sum = sum_or_zero(*sum, value);
        }
    }
    let mut kept = 0;
    for at in 0..distinct {
        let (j, value) = entries[at];
        (places[j], entries[kept]) = (NONE, (j, value));
        kept += usize::from(is_left[j] & (value != T::zero()));
    }
    kept
}

/// A circular list of rows for each key. Nodes `order..` are the heads of the lists.
#[derive(Clone, Default)]
struct Queue {
    links: Vec<[u32; 2]>,
    order: usize,
    least: usize,
}

impl Queue {
    fn reset(&mut self, order: usize) {
        self.links.clear();
        self.links.extend((0..=2 * order as u32).map(|node| [node; 2]));
        (self.order, self.least) = (order, 0);
    }

    fn holds(&self, i: usize) -> bool {
        self.links[i][0] != i as u32
    }

    fn insert(&mut self, i: usize, key: usize) {
        let head = self.order + key;
        let next = self.links[head][1];
        self.links[i] = [head as u32, next];
        self.links[head][1] = i as u32;
        self.links[next as usize][0] = i as u32;
        self.least = self.least.min(key);
    }

    fn remove(&mut self, i: usize) {
        let [previous, next] = std::mem::replace(&mut self.links[i], [i as u32; 2]);
        self.links[previous as usize][1] = next;
        self.links[next as usize][0] = previous;
    }

    /// A row with the least key, and that key.
    fn pop(&mut self) -> Option<(usize, usize)> {
        self.least = (self.least..=self.order).find(|&key| self.holds(self.order + key))?;
        let i = self.links[self.order + self.least][1] as usize;
        self.remove(i);
        Some((i, self.least))
    }
}
