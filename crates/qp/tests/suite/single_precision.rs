//! `f32` with its default tolerances.

use qp::{Criterion, Error, Problem, Solver};

use crate::cases::{Tolerances, cases};
use crate::common::GENERAL;
use crate::common::audit::Claim;
use crate::common::data::Form;
use crate::common::generate::Family;
use crate::support::{assert_near, assert_none, instance, on, optimum};

/// The cases whose answer depends on digits that `f32` does not have.
const NEED_DOUBLE: [&str; 9] = [
    "barely_infeasible_1e-4",
    "cycle_beale_qp",
    "eq_nearly_parallel",
    "feasible_only_far_away",
    "hilbert_8",
    "nearly_singular_far",
    "nonconvex_slightly",
    "singular_blocked_far",
    "svm_xor_c_1e6",
];

#[test]
fn the_well_scaled_cases_are_solved() {
    let (mut faults, allowed) = (Vec::new(), Tolerances { evidence: 1e-3, unit: 0.0, x: 1e-2 });
    for case in cases("cases") {
        if NEED_DOUBLE.contains(&case.name.trim_end_matches(".json")) {
            continue;
        }
        for backend in GENERAL {
            let verdict = match case.data.problem::<f32>(Form::Dense).solve(&on(backend)) {
                Ok(solution) => case.judge(&Claim::of(&solution), &allowed),
                Err(Error::NotConvex { .. }) if case.answer["status"] == "not-convex" => Ok(()),
                Err(error) => Err(error.to_string()),
            };
            faults.extend(verdict.err().map(|fault| format!("{backend}, {}: {fault}", case.name)));
        }
    }
    assert_none(faults);
}

#[test]
fn definite_problems_are_solved_in_every_form() {
    let mut faults = Vec::new();
    for seed in 0..30 {
        let form = [Form::Dense, Form::Sparse, Form::LowRank][seed as usize % 3];
        let instance = instance(Family::Definite, form, (12, 15), seed);
        for backend in GENERAL {
            let solution = instance.data.problem::<f32>(form).solve(&on(backend)).unwrap();
            match Claim::of(&solution).audit_near(&instance.data, &instance.x, 1e-3) {
                Ok(()) => assert_near(&solution.x, &instance.x, 2e-2),
                Err(fault) => faults.push(format!("{backend}, {form:?}, seed {seed}: {fault}")),
            }
        }
    }
    assert_none(faults);
}

#[test]
fn least_squares_and_updates_work() -> Result<(), Error> {
    let c = [[1.0_f32, 0.0], [0.0, 1.0], [1.0, 1.0]];
    let problem = Problem::least_squares(c, &[2.0, -1.0, 0.0]).lower_bounds(&[0.0; 2]).build()?;
    for backend in GENERAL {
        let solution = optimum(&problem, &on(backend));
        assert_near(&solution.x, &[1.0, 0.0], 1e-4);
        assert!(
            matches!(solution.criterion, Criterion::ScaleFree { tolerance } if tolerance > 1e-6)
        );

        let mut solver = Solver::new(problem.clone(), on(backend))?;
        solver.solve()?;
        solver.set_target(&[1.0, 2.0, 3.0])?;
        assert_near(&solver.solve()?.x, &[1.0, 2.0], 1e-4);
    }
    Ok(())
}
