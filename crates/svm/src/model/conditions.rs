//! A machine's Karush–Kuhn–Tucker conditions, in terms of its own f, b and α.
//!
//! Each row has a constraint side·f(x) ≥ level − ξ, with the multiplier α. Under the hinge loss,
//! 0 ≤ α ≤ C, and α is 0 beyond the margin and C inside it. Under the squared hinge, α = 2Cξ.
//! Training checks these before it returns a machine, and so can anyone who has the data.

use super::{Kind, Loss, Machine, Penalty};

/// A multiplier this close to its bound, relatively, counts as on it. This covers rounding in a solve or a file.
const AT_BOUND: f64 = 1e-9;

impl Penalty {
    /// The one test by which training and the KKT report count multipliers at their bound.
    pub(crate) fn is_reached(alpha: f64, bound: f64) -> bool {
        alpha >= bound * (1.0 - AT_BOUND)
    }
}

/// How well a machine meets the Karush–Kuhn–Tucker conditions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct KktReport {
    /// The most by which a row is on the wrong side of its margin: inside it with α under its
    /// bound, or beyond it with α above zero.
    pub violation: f64,
    /// The most by which a multiplier is outside its bounds.
    pub bound_violation: f64,
    /// |Σ αᵢyᵢ|, which should be zero. One-class machines have no such condition, nor do those
    /// trained without a bias.
    pub imbalance: f64,
    /// ½‖w‖² plus the cost of the rows inside the margin.
    pub primal_objective: f64,
    /// The minimised dual. At the optimum it is minus the primal objective.
    pub dual_objective: f64,
    /// The number of support vectors with α under its bound, which lie on the margin.
    pub free: usize,
    /// The number of support vectors with α at its bound.
    pub at_bound: usize,
    /// The number of support vectors that are not rows of this data.
    pub unmatched: usize,
}

/// One row, as one machine sees it.
#[derive(Clone, Copy)]
pub(crate) struct Observation {
    pub row: usize,
    /// A regression's label, and otherwise ±1.
    pub target: f64,
    pub weight: f64,
    pub f: f64,
    pub coefficient: f64,
}

impl Observation {
    /// The row's constraint has the form side·f ≥ level. Of a regression's two, this is the one
    /// that has the multiplier, or else the nearer.
    pub fn constraint(&self, kind: Kind, tube: f64) -> (f64, f64) {
        match kind {
            Kind::CSvc | Kind::NuSvc => (self.target, 1.0),
            Kind::OneClass => (1.0, 0.0),
            Kind::EpsilonSvr | Kind::NuSvr => {
                let error = self.target - self.f;
                let side = if self.coefficient == 0.0 { error } else { self.coefficient }.signum();
                (side, side * self.target - tube)
            }
        }
    }
}

/// The conditions of a machine with this `penalty` and ‖w‖, on the rows that it has `seen`.
pub(crate) fn kkt_report(
    (kind, loss): (Kind, Loss),
    machine: &Machine,
    penalty: Penalty,
    norm: f64,
    seen: impl Iterator<Item = Observation>,
) -> KktReport {
    let (sum, half_square) = (machine.coefficients.iter().sum::<f64>(), 0.5 * norm * norm);
    let mut kkt = KktReport {
        primal_objective: half_square,
        dual_objective: half_square,
        ..KktReport::default()
    };
    match kind {
        Kind::OneClass => kkt.primal_objective += machine.bias * sum,
        _ => kkt.imbalance = sum.abs(),
    }
    for observation @ Observation { weight, f, coefficient, .. } in seen {
        let (side, level) = observation.constraint(kind, penalty.tube);
        let (alpha, mut slack) = (side * coefficient, side * f - level);
        let c = if side > 0.0 { penalty.positive } else { penalty.negative };
        let c = if weight == 0.0 { 0.0 } else { weight * c };
        let shortfall = if c.is_finite() { (-slack).max(0.0) } else { 0.0 };
        let mut bound = c;
        if loss == Loss::SquaredHinge && c > 0.0 {
            kkt.dual_objective += alpha * alpha / (4.0 * c);
            (bound, slack) = (f64::INFINITY, slack + alpha / (2.0 * c));
        }
        if shortfall > 0.0 {
            kkt.primal_objective +=
                c * if loss == Loss::SquaredHinge { shortfall * shortfall } else { shortfall };
        }
        let (supports, has_room) = (alpha > 0.0, !Penalty::is_reached(alpha, bound));
        let wrong = [supports.then_some(slack), has_room.then_some(-slack)];
        kkt.violation = wrong.into_iter().flatten().fold(kkt.violation, f64::max);
        kkt.bound_violation = kkt.bound_violation.max(-alpha).max(alpha - bound);
        kkt.dual_objective -= alpha * level;
        kkt.free += usize::from(supports && has_room);
        kkt.at_bound += usize::from(supports && !has_room);
    }
    kkt
}
