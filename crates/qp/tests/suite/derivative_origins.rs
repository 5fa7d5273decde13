//! Moving the origin changes neither the derivatives nor the report of degeneracy.

use qp::{Backend, Degeneracy, Derivatives, Problem};

use crate::support::{assert_near, on, optimum};

const ORIGINS: [f64; 4] = [0.0, 1e5, 5e6, 2e9];

/// The derivatives of x₀ at the point nearest to (0, 0, 0) with x₁ − x₀ ≥ `gap` and x₂ ≥ `floor`.
fn of_first(origin: f64, gap: f64, floor: f64) -> Derivatives {
    let identity = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    let problem = Problem::builder(identity, &[-origin; 3])
        .at_least([[-1.0, 1.0, 0.0]], &[gap])
        .lower_bounds(&[f64::NEG_INFINITY, f64::NEG_INFINITY, origin + floor])
        .build()
        .unwrap();
    let settings = on(Backend::ActiveSet);
    problem.derivatives(&optimum(&problem, &settings), &[1.0, 0.0, 0.0], &settings).unwrap()
}

#[test]
fn a_small_slack_or_multiplier_is_regular_at_any_origin() {
    for origin in ORIGINS {
        for floor in [-0.001, 0.001] {
            let held = of_first(origin, 0.001, floor);
            assert_eq!(held.degeneracy, None, "at {origin}");
            assert_near(&held.linear_cost, &[-0.5, -0.5, 0.0], 1e-12);
            assert_near(&held.lower_row_limits, &[-0.5], 1e-12);
            let slack = of_first(origin, -0.001, floor);
            assert_eq!(slack.degeneracy, None, "at {origin}");
            assert_near(&slack.linear_cost, &[-1.0, 0.0, 0.0], 1e-12);
        }
    }
}

#[test]
fn a_limit_that_only_touches_is_weakly_active_at_any_origin() {
    for origin in ORIGINS {
        for (gap, floor) in [(0.0, 1.0), (1.0, 0.0)] {
            assert_eq!(of_first(origin, gap, floor).degeneracy, Some(Degeneracy::WeaklyActive));
        }
    }
}
