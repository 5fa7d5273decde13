//! Sparse LDLᵀ of a symmetric matrix whose diagonal changes between factorisations.
//!
//! The pattern is ordered and analysed once, for whichever numeric phase costs less: [`envelope`] for
//! stages and bands, or [`leaves`] and then [`supernodal`] for any other factor. [`simplicial`] has twice
//! the digits. Each factorisation only writes a diagonal and runs the numeric phase.

mod envelope;
mod leaves;
mod ordering;
mod simplicial;
mod supernodal;
mod triangle;

use envelope::{Envelope, Profile};
pub(crate) use ordering::Diagonal;
use ordering::Graph;
use simplicial::Simplicial;
use supernodal::{Supernodal, Symbolic};
pub(crate) use triangle::Triangle;

use super::{Budget, bytes_of};
use crate::scalar::Scalar;
use crate::tolerance::AFFORDABLE_FLOPS;

/// Costs are in the operations of a dense factorisation that take as long. These are the cost of one
/// operation on scattered entries, and of an entry's part in the few solves after a factorisation.
const SCATTERED_FLOP: f64 = 8.0;
const SCATTERED_ENTRY: f64 = 250.0;
const ENVELOPE_ENTRY: f64 = 60.0;
/// No other order is tried if the envelope would beat a factor with this many times the entries of
/// the matrix.
const GOOD_FILL: f64 = 3.0;
/// An envelope with this many times those entries is rejected uncounted, since counting would take long.
const MOST_ENVELOPE_FILL: f64 = 200.0;
/// Nested dissection costs about this much for each entry of the matrix, and saves at best half of
/// each of some twenty factorisations.
const DISSECTION_ENTRY: f64 = 30_000.0;

/// What to do with a pivot that cancellation has left with no correct digit.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pivots {
    /// Keep it, because its sign is the answer.
    AsFound,
    /// Give it the right sign and at least the size of its rounding, and leave the error to refinement.
    Regularised,
}

/// An order of elimination, and what it is predicted to cost. It takes memory in proportion to the
/// matrix, however large the factor.
pub(crate) struct Analysis {
    order: Vec<u32>,
    diagonals: Vec<Diagonal>,
    phase: Phase,
    /// The entries of the factor, and the operations of a factorisation.
    pub fill: f64,
    pub flops: f64,
}

enum Phase {
    Envelope(Profile),
    /// With the factor's pattern, if that was needed for the counts.
    Supernodal(Option<Symbolic>),
    DoubleWord,
}

impl Analysis {
    /// `late` is an index whose neighbours' diagonal entries are the likeliest to change. `diagonals` is
    /// empty if all are firm. `None` if the matrix is beyond 32-bit indices.
    pub fn of<T: Scalar>(
        matrix: &Triangle<T>,
        late: usize,
        diagonals: Vec<Diagonal>,
    ) -> Option<Self> {
        let graph = Graph::of(matrix)?;
        let order = graph.delay_weak(graph.by_levels(late), &diagonals);
        let profile = Profile::new(matrix, &ordering::inverse(&order));
        let (fill, entries) = (profile.entries() as f64, matrix.rows.len() as f64);
        let flops =
            if fill < MOST_ENVELOPE_FILL * entries { profile.flops() } else { f64::INFINITY };
        let levels =
            Self { order, diagonals: Vec::new(), phase: Phase::Envelope(profile), fill, flops };
        if levels.cost() <= GOOD_FILL * SCATTERED_ENTRY * entries {
            return Some(levels);
        }
        let (order, bounds) = graph.by_minimum_degree(matrix, &diagonals)?;
        let order = graph.delay_weak(order, &diagonals);
        let is_worth_counting = graph.has_dense_node() && bounds[1] <= AFFORDABLE_FLOPS;
        let symbolic = is_worth_counting.then(|| Symbolic::of(matrix, &order)).flatten();
        let [fill, flops] = symbolic.as_ref().map_or(bounds, |exact| [exact.fill, exact.flops]);
        let greedy = Self { order, diagonals, phase: Phase::Supernodal(symbolic), fill, flops };
        Some(if levels.cost() < greedy.cost() { levels } else { greedy })
    }

    /// The same order, for a factor in double-word arithmetic.
    pub fn in_double_words(self) -> Self {
        Self { phase: Phase::DoubleWord, ..self }
    }

    #[cfg(test)]
    pub(super) fn without_envelope(self) -> Self {
        Self { phase: Phase::Supernodal(None), ..self }
    }

    pub fn is_envelope(&self) -> bool {
        matches!(self.phase, Phase::Envelope(_))
    }

    /// The cost of a factorisation and a few solves.
    pub fn cost(&self) -> f64 {
        if self.is_envelope() {
            return self.flops + ENVELOPE_ENTRY * self.fill;
        }
        // Large supernodes run at nearly the speed of a dense factorisation.
        let blocked = 1.4 * self.flops + SCATTERED_ENTRY * self.fill;
        blocked.min(SCATTERED_FLOP * self.flops) + SCATTERED_ENTRY * self.fill / 2.0
    }

    /// The numbers that a factorisation stores, with those that pad its blocks.
    pub fn storage(&self) -> f64 {
        2.0 * self.fill
    }

    /// The most bytes that it takes to assemble, order and permute a triangle of this many entries.
    pub fn scratch(entries: usize) -> f64 {
        128.0 * entries as f64
    }

    /// The most bytes that [`SparseLdlt::new`] takes.
    pub fn footprint<T: Scalar>(&self, matrix: &Triangle<T>) -> f64 {
        let words = if matches!(self.phase, Phase::DoubleWord) { 2.0 } else { 1.0 };
        bytes_of::<T>(words * self.storage()) + Self::scratch(matrix.rows.len())
    }
}

/// The better of a `greedy` order and nested dissection, if these `flops` make it worth trying.
fn least_work<T: Scalar>(
    matrix: &Triangle<T>,
    greedy: Option<Symbolic>,
    flops: f64,
    diagonals: &[Diagonal],
) -> Option<Symbolic> {
    let is_costly = 10.0 * flops > DISSECTION_ENTRY * matrix.rows.len() as f64;
    let graph = is_costly.then(|| Graph::of(matrix)).flatten();
    let order = graph.and_then(|graph| Some(graph.delay_weak(graph.by_dissection()?, diagonals)));
    let dissected = order.and_then(|order| Symbolic::of(matrix, &order));
    greedy.into_iter().chain(dissected).min_by(|a, b| a.flops.total_cmp(&b.flops))
}

#[derive(Clone)]
enum Numeric<T> {
    Envelope(Envelope<T>),
    Supernodal(Supernodal<T>),
    DoubleWord(Simplicial<T>),
}

#[derive(Clone)]
pub(crate) struct SparseLdlt<T> {
    original: Triangle<T>,
    /// The original index of each pivot, and the inverse of that.
    order: Vec<u32>,
    position: Vec<u32>,
    numeric: Numeric<T>,
    pub fill: f64,
    pub flops: f64,
    work: Vec<T>,
}

impl<T: Scalar> SparseLdlt<T> {
    /// Allocates the factor. `None` if it is beyond 32-bit indices.
    pub fn new(original: Triangle<T>, analysis: Analysis) -> Option<Self> {
        let Analysis { mut order, diagonals, phase, mut fill, mut flops } = analysis;
        let (mut position, mut len) = (ordering::inverse(&order), original.dim());
        let numeric = match phase {
            Phase::Envelope(profile) => {
                let mut envelope = Envelope::new(profile);
                envelope.load(&original, &position);
                len = envelope.padded_dim();
                Numeric::Envelope(envelope)
            }
            Phase::DoubleWord => {
                let best =
                    least_work(&original, Symbolic::of(&original, &order), flops, &diagonals)?;
                (order, fill, flops) = (best.order, best.fill, best.flops);
                position = ordering::inverse(&order);
                Numeric::DoubleWord(Simplicial::new(&original, &position)?)
            }
            Phase::Supernodal(symbolic) => {
                let greedy = symbolic.or_else(|| Symbolic::of(&original, &order));
                let mut best = least_work(&original, greedy, flops, &diagonals)?;
                (order, fill, flops) = (std::mem::take(&mut best.order), best.fill, best.flops);
                position = ordering::inverse(&order);
                Numeric::Supernodal(Supernodal::new(best, &original, &position))
            }
        };
        Some(Self { original, order, position, numeric, fill, flops, work: vec![T::zero(); len] })
    }

    /// The most bytes that a copy takes.
    pub fn footprint(&self) -> f64 {
        bytes_of::<T>(2.0 * self.fill) + Analysis::scratch(self.original.rows.len())
    }

    /// Takes the values that `write` leaves in the matrix. Returns false, and is of no more use, if
    /// their pattern is not the one that was analysed.
    pub fn reload(&mut self, write: impl FnOnce(&mut Triangle<T>)) -> bool {
        self.original.rewind();
        write(&mut self.original);
        let same = self.original.has_same_pattern();
        if let (Numeric::Envelope(envelope), true) = (&mut self.numeric, same) {
            envelope.load(&self.original, &self.position);
        }
        same
    }

    /// Factors the matrix with this diagonal. Returns false on a pivot that is zero or not finite,
    /// or if the budget says to stop.
    pub fn factor(
        &mut self,
        diagonal: impl Iterator<Item = T>,
        pivots: Pivots,
        mut budget: Budget,
    ) -> bool {
        let (matrix, budget) = (&mut self.original, &mut budget);
        match &mut self.numeric {
            Numeric::Envelope(envelope) => {
                diagonal.enumerate().for_each(|(j, value)| self.work[j] = value);
                envelope.set_diagonal(&self.work, &self.order);
                envelope.factor(pivots, budget)
            }
            Numeric::Supernodal(blocks) => {
                matrix.set_diagonal(diagonal);
                blocks.factor(matrix, &self.order, pivots, budget)
            }
            Numeric::DoubleWord(rows) => {
                matrix.set_diagonal(diagonal);
                rows.factor(matrix, pivots, budget)
            }
        }
    }

    /// Tells the numeric phases apart.
    #[cfg(test)]
    pub(super) fn phase(&self) -> impl std::hash::Hash + Eq + use<T> {
        std::mem::discriminant(&self.numeric)
    }

    /// Each pivot with its original index, in the order of elimination.
    pub fn pivots(&self) -> impl Iterator<Item = (usize, T)> {
        let inverse = |k: usize| match &self.numeric {
            Numeric::Envelope(envelope) => envelope.inverse_pivots[k],
            Numeric::Supernodal(blocks) => blocks.inverse_pivots[k],
            Numeric::DoubleWord(rows) => rows.inverse_pivots[k].narrow(),
        };
        self.order.iter().enumerate().map(move |(k, &j)| (j as usize, inverse(k).recip()))
    }

    /// Solves LDLᵀx = b in place.
    pub fn solve(&mut self, x: &mut [T]) {
        for (work, &j) in self.work.iter_mut().zip(&self.order) {
            *work = x[j as usize];
        }
        self.work[self.order.len()..].fill(T::zero());
        match &mut self.numeric {
            Numeric::Envelope(envelope) => envelope.solve(&mut self.work),
            Numeric::Supernodal(blocks) => blocks.solve(&mut self.work),
            Numeric::DoubleWord(rows) => rows.solve(&mut self.work),
        }
        for (&work, &j) in self.work.iter().zip(&self.order) {
            x[j as usize] = work;
        }
    }
}
