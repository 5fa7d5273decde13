//! Proves a whole segment of a path from its two ends.
//!
//! While q and the limits move linearly, feasibility, stationarity and the multipliers' signs are linear
//! conditions, so they hold between two optima that meet them. So does complementarity, if each limit that
//! has a multiplier at either end holds at both.

use super::{Allowance, Judgement, Point, Precision, Verifier};
use crate::api::Criterion;
use crate::linalg::largest;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::feasibility;

/// An optimum, as one end of a segment. Each constraint has a bit for its lower limit and one for its upper.
#[derive(Default)]
pub(crate) struct End {
    is_optimal: bool,
    with_multiplier: Vec<u8>,
    holding: Vec<u8>,
}

impl End {
    pub fn is_optimal(&self) -> bool {
        self.is_optimal
    }

    /// Whether constraint `k` is at one of its limits.
    pub fn is_at_limit(&self, k: usize) -> bool {
        self.holding[k] != 0
    }

    /// Whether every point between the two is optimal for its own problem.
    pub fn joins(&self, other: &Self) -> bool {
        let needed = self.with_multiplier.iter().zip(&other.with_multiplier).map(|(a, b)| a | b);
        let holding = self.holding.iter().zip(&other.holding).map(|(a, b)| a & b);
        let missing =
            needed.zip(holding).fold(0, |all, (needed, holding)| all | (needed & !holding));
        self.is_optimal && other.is_optimal && missing == 0
    }
}

fn bits(lower: bool, upper: bool) -> u8 {
    u8::from(lower) | (u8::from(upper) << 1)
}

impl<T: Scalar> Verifier<T> {
    /// As [`judge`](Self::judge), and describes the point in `end`.
    pub fn judge_end(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        (criterion, precision): (Criterion, Precision),
        end: &mut End,
    ) -> Judgement<T> {
        let judged = self.judge(problem, point, criterion, precision);
        if !matches!(criterion, Criterion::ScaleFree { .. }) {
            self.norms.update(problem, largest(point.x.iter().copied()));
        }
        let (Self { found, norms, .. }, n) = (self, point.x.len());
        end.is_optimal = judged.verdict.is_some();
        end.with_multiplier.clear();
        for multipliers in [&point.z, &point.y] {
            end.with_multiplier
                .extend(multipliers.iter().map(|&m| bits(m < T::zero(), m > T::zero())));
        }
        let bounds = point.x.iter().zip(&problem.lower).zip(&problem.upper);
        end.holding.clear();
        end.holding.extend(bounds.map(|((x, lower), upper)| bits(x == lower, x == upper)));
        end.holding.extend(found.row_terms.iter().enumerate().map(|(i, &terms)| {
            let allowed = Allowance::of(feasibility(), terms, norms.primal(n + i, norms.sizes));
            let holds = |limits: &[T]| found.beyond(i, limits[n + i]).abs() <= allowed.total;
            bits(holds(&problem.lower), holds(&problem.upper))
        }));
        judged
    }
}
