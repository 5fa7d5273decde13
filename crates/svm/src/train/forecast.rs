//! The share of one solve's work that is done.
//!
//! A solve has two phases. While multipliers move to their bounds, the objective falls steadily and the
//! violation does not, and the duality gap says how far the objective may yet fall. After that the
//! violation falls geometrically.

/// The first phase takes from a third of the work, where C is large, to nine tenths on noisy labels.
const FIRST_PHASE: f64 = 0.7;

pub(crate) struct Forecast {
    tolerance: f64,
    first_objective: Option<f64>,
    /// The best lower bound on the objective so far.
    bound: f64,
    worst_violation: f64,
}

impl Forecast {
    pub fn new(tolerance: f64) -> Self {
        Self { tolerance, first_objective: None, bound: f64::NEG_INFINITY, worst_violation: 0.0 }
    }

    /// The share that is done, given the state after an iteration. A method with no `gap` gives NaN.
    pub fn share(&mut self, objective: f64, gap: f64, violation: f64) -> f64 {
        let first = *self.first_objective.get_or_insert(objective);
        self.bound = self.bound.max(objective - gap);
        self.worst_violation = self.worst_violation.max(violation);
        let share = |part: f64, whole: f64| {
            if whole > 0.0 && part > 0.0 { (part / whole).min(1.0) } else { 0.0 }
        };
        let digits = |violation: f64| (self.worst_violation / violation).ln();
        let late = share(digits(violation), digits(self.tolerance));
        let early = if self.bound.is_finite() {
            share(first - objective, first - self.bound)
        } else {
            late
        };
        FIRST_PHASE * early + (1.0 - FIRST_PHASE) * late
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_moves_with_the_objective_while_the_violation_stays() {
        let mut forecast = Forecast::new(1e-3);
        assert_eq!(forecast.share(0.0, 100.0, 1.0), 0.0);
        assert_eq!(forecast.share(-50.0, f64::NAN, 1.0), 0.5 * FIRST_PHASE);
        assert!((forecast.share(-80.0, 0.0, 1e-3) - 1.0).abs() < 1e-12);
    }
}
