//! Sparse LDLᵀ of a symmetric matrix whose diagonal changes between factorisations.
//!
//! The pattern is ordered and analysed once, for whichever of three numeric phases costs least:
//! [`envelope`] for stages and bands, [`simplicial`] for a very sparse factor, and [`supernodal`]
//! for one with dense blocks. The matrix is kept in that order, so that each factorisation only
//! writes a diagonal and runs the numeric phase.

mod envelope;
mod ordering;
mod simplicial;
mod supernodal;
mod triangle;

use envelope::{Envelope, Profile};
use faer::Side;
use faer::perm::PermRef;
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::SymbolicCholeskyRaw as Raw;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, SymbolicCholesky, SymmetricOrdering, factorize_symbolic_cholesky,
};
use ordering::Graph;
use simplicial::Simplicial;
use supernodal::Supernodal;
pub(crate) use triangle::Triangle;

use super::double_word::{DoubleWord, Number};
use super::{Budget, bytes_of};
use crate::scalar::Scalar;

/// Dense blocks pay from this multiple of faer's usual operations per entry of the factor.
const SUPERNODAL_THRESHOLD: f64 = 0.5;

/// Costs are in the operations of a dense factorisation that take as long. These are the cost of one
/// operation on scattered entries, and of an entry's part in the few solves after a factorisation.
const SCATTERED_FLOP: f64 = 8.0;
const SCATTERED_ENTRY: f64 = 250.0;
const ENVELOPE_ENTRY: f64 = 60.0;
/// No other order is tried if the envelope would beat a factor with this many times the entries of
/// the matrix.
const GOOD_FILL: f64 = 3.0;
/// Nested dissection costs about this much for each entry of the matrix, and saves at best half of
/// each of some twenty factorisations.
const DISSECTION_ENTRY: f64 = 30_000.0;

/// What to do with a pivot that cancellation has left with no correct digit.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pivots {
    /// Keep it, because its sign is the answer.
    AsFound,
    /// Replace it by one that does no harm, and leave the error to refinement.
    Regularised,
}

/// An order of elimination, and what it is predicted to cost. It takes memory in proportion to the
/// matrix, however large the factor.
pub(crate) struct Analysis {
    order: Vec<u32>,
    profile: Option<Profile>,
    double_word: bool,
    /// The entries of the factor, and the operations of a factorisation.
    pub fill: f64,
    pub flops: f64,
}

impl Analysis {
    /// `late` is an index whose neighbours' diagonal entries are the likeliest to change. `leading`
    /// marks indices, no two of them coupled, that should come first unless they fill too much. `None` if
    /// the matrix is beyond 32-bit indices.
    pub fn of<T: Scalar>(matrix: &Triangle<T>, late: usize, leading: &[bool]) -> Option<Self> {
        let graph = Graph::of(matrix)?;
        let order = graph.by_levels(late);
        let profile = Profile::new(matrix, &ordering::inverse(&order));
        let (fill, entries) = (profile.entries() as f64, matrix.rows.len() as f64);
        // Counting the operations of a hopeless envelope would take long in itself.
        let flops = if fill < 200.0 * entries { profile.flops() } else { f64::INFINITY };
        let levels = Self { order, profile: Some(profile), double_word: false, fill, flops };
        if levels.cost() <= GOOD_FILL * SCATTERED_ENTRY * entries {
            return Some(levels);
        }
        let (order, [fill, flops]) = graph.by_minimum_degree(matrix, leading)?;
        let greedy = Self { order, profile: None, double_word: false, fill, flops };
        Some(if levels.cost() < greedy.cost() { levels } else { greedy })
    }

    /// The same order, for a factor in double-word arithmetic.
    pub fn in_double_words(self) -> Self {
        Self { double_word: true, ..self.without_envelope() }
    }

    pub(super) fn without_envelope(self) -> Self {
        Self { profile: None, ..self }
    }

    pub fn is_envelope(&self) -> bool {
        self.profile.is_some()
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
        let words = if self.double_word { 2.0 } else { 1.0 };
        bytes_of::<T>(words * self.storage()) + Self::scratch(matrix.rows.len())
    }
}

#[derive(Clone)]
enum Numeric<T> {
    Envelope(Envelope<T>),
    Simplicial(Simplicial<T>),
    Supernodal(Supernodal<T>),
    /// With its own scratch.
    DoubleWord(Simplicial<DoubleWord<T>>, Vec<DoubleWord<T>>),
}

#[derive(Clone)]
pub(crate) struct SparseLdlt<T> {
    original: Triangle<T>,
    /// The original index of each pivot, and the inverse of that.
    order: Vec<u32>,
    position: Vec<u32>,
    numeric: Numeric<T>,
    /// The matrix in that order, and where each entry of `original` lies in it. An envelope holds
    /// its own.
    permuted: Triangle<T>,
    slots: Vec<u32>,
    pub fill: f64,
    pub flops: f64,
    work: Vec<T>,
}

impl<T: Scalar> SparseLdlt<T> {
    /// Allocates the factor. `None` if it is beyond 32-bit indices.
    pub fn new(original: Triangle<T>, analysis: Analysis) -> Option<Self> {
        let Analysis { mut order, profile, double_word, mut fill, mut flops } = analysis;
        let (mut permuted, mut slots, mut len) = (Triangle::default(), Vec::new(), original.dim());
        let numeric = if let Some(profile) = profile {
            let envelope = Envelope::new(profile);
            len = envelope.padded_dim();
            Numeric::Envelope(envelope)
        } else {
            let threshold = if double_word { f64::INFINITY } else { SUPERNODAL_THRESHOLD };
            let mut symbolic = analyse(&original, &order, threshold)?;
            if 10.0 * flops > DISSECTION_ENTRY * original.rows.len() as f64 {
                let dissected = Graph::of(&original).and_then(|graph| graph.by_dissection());
                let rival = dissected.and_then(|order| analyse(&original, &order, threshold));
                symbolic =
                    rival.filter(|rival| flops_of(rival) < flops_of(&symbolic)).unwrap_or(symbolic);
            }
            (fill, flops) = (symbolic.len_val() as f64, flops_of(&symbolic));
            let (sequence, position) = symbolic.perm()?.arrays();
            order = sequence.to_vec();
            // The simplicial code reads the upper triangle, and the supernodal code the lower.
            let upper = matches!(symbolic.raw(), Raw::Simplicial(_));
            (permuted, slots) = original.permuted(position, upper);
            match symbolic.raw() {
                Raw::Simplicial(raw) if double_word => {
                    Numeric::DoubleWord(Simplicial::new(raw), vec![DoubleWord::default(); len])
                }
                Raw::Simplicial(raw) => Numeric::Simplicial(Simplicial::new(raw)),
                Raw::Supernodal(raw) => Numeric::Supernodal(Supernodal::new(raw)),
            }
        };
        let (position, work) = (ordering::inverse(&order), vec![T::zero(); len]);
        let mut ldlt =
            Self { original, order, position, numeric, permuted, slots, fill, flops, work };
        ldlt.load();
        Some(ldlt)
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
        if same {
            self.load();
        }
        same
    }

    fn load(&mut self) {
        if let Numeric::Envelope(envelope) = &mut self.numeric {
            envelope.load(&self.original, &self.position);
        }
        for (&slot, &value) in self.slots.iter().zip(&self.original.values) {
            self.permuted.values[slot as usize] = value;
        }
    }

    /// Factors the matrix with this diagonal. Returns false on a pivot that is zero or not finite,
    /// or if the budget says to stop.
    pub fn factor(
        &mut self,
        diagonal: impl Iterator<Item = T>,
        pivots: Pivots,
        mut budget: Budget,
    ) -> bool {
        diagonal.enumerate().for_each(|(j, value)| self.work[j] = value);
        if let Numeric::Envelope(envelope) = &mut self.numeric {
            envelope.set_diagonal(&self.work, &self.order);
        } else {
            for (j, &value) in self.work.iter().enumerate() {
                self.permuted.values[self.slots[self.original.span(j).end - 1] as usize] = value;
            }
        }
        let (matrix, budget) = (&self.permuted, &mut budget);
        match &mut self.numeric {
            Numeric::Envelope(envelope) => envelope.factor(pivots, budget),
            Numeric::Simplicial(rows) => rows.factor(matrix, pivots, &mut self.work, budget),
            Numeric::Supernodal(blocks) => blocks.factor(matrix, pivots, budget),
            Numeric::DoubleWord(rows, work) => rows.factor(matrix, pivots, work, budget),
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
            Numeric::Simplicial(rows) => rows.inverse_pivots[k],
            Numeric::Supernodal(blocks) => blocks.inverse_pivots[k],
            Numeric::DoubleWord(rows, _) => rows.inverse_pivots[k].narrow(),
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
            Numeric::Simplicial(rows) => rows.solve(&mut self.work),
            Numeric::Supernodal(blocks) => blocks.solve(&mut self.work),
            Numeric::DoubleWord(rows, wide) => {
                wide.iter_mut().zip(&self.work).for_each(|(wide, &b)| *wide = Number::widen(b));
                rows.solve(wide);
                self.work.iter_mut().zip(wide).for_each(|(x, wide)| *x = wide.narrow());
            }
        }
        for (&work, &j) in self.work.iter().zip(&self.order) {
            x[j as usize] = work;
        }
    }
}

/// The structure of the factor in this order.
fn analyse<T: Scalar>(
    matrix: &Triangle<T>,
    order: &[u32],
    threshold: f64,
) -> Option<SymbolicCholesky<u32>> {
    let params = CholeskySymbolicParams {
        supernodal_flop_ratio_threshold: SupernodalThreshold(threshold),
        ..Default::default()
    };
    let position = ordering::inverse(order);
    let ordering = SymmetricOrdering::Custom(PermRef::new_checked(order, &position, order.len()));
    factorize_symbolic_cholesky(matrix.pattern(), Side::Upper, ordering, params).ok()
}

fn flops_of(symbolic: &SymbolicCholesky<u32>) -> f64 {
    match symbolic.raw() {
        Raw::Simplicial(raw) => simplicial::flops(raw),
        Raw::Supernodal(raw) => supernodal::flops(raw),
    }
}
