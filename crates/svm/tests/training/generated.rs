//! A few hundred of the problems that the `generated` example runs by the thousand.

#[path = "../../examples/generated/cases.rs"]
mod cases;
#[path = "../../examples/generated/extended.rs"]
mod extended;
#[path = "../../examples/generated/judge.rs"]
mod judge;

use std::time::Duration;

use cases::{Case, Family};
use judge::{Judgement, judge};
use svm::{Formulation, Kernel, Loss, Machine, Model};

#[test]
fn no_generated_machine_is_false_and_only_extreme_features_are_refused() {
    let (mut extreme, mut refused, mut unsuitable) = (0, Vec::new(), 0);
    for seed in 0..400 {
        let case = cases::generate(seed);
        let is_hard = case.formulation == Formulation::HARD_MARGIN;
        // SMO can take minutes on these, and only the clock would stop it.
        if is_hard && case.family == Family::HugeFeature && case.rows.len() > 400 {
            continue;
        }
        let is_extreme = matches!(case.family, Family::HugeFeature | Family::Negligible);
        extreme += usize::from(is_extreme);
        match judge(&case, &case.train(Duration::MAX)) {
            Judgement::Right => {}
            Judgement::UnsuitableNu => unsuitable += 1,
            Judgement::Refused(cause) if is_extreme && cause.contains("rounding") => {
                refused.push(seed);
            }
            fault => panic!("seed {seed}, {case}: {fault:?}"),
        }
    }
    assert!(10 * refused.len() < extreme && unsuitable < 40, "{refused:?}, {unsuitable}");
}

#[test]
fn a_nu_svr_that_fits_exactly_with_coefficients_of_1e_16_times_c_is_right() {
    let data = crate::scales::load("nu-svr-exact-fit.svm");
    let case = Case {
        family: Family::HugeFeature,
        formulation: Formulation::NuSvr { c: 507.1809428404659, nu: 0.29784389978000275 },
        kernel: Kernel::Linear,
        loss: Loss::Hinge,
        rows: data.features().iter().map(|row| vec![row.get(0)]).collect(),
        labels: data.labels().to_vec(),
        weights: vec![1.0; data.labels().len()],
    };
    assert_eq!(judge(&case, &case.train(Duration::MAX)), Judgement::Right);
}

#[test]
fn the_judge_refuses_a_machine_whose_multipliers_have_grown() {
    let cases = (0..400).step_by(8).map(cases::generate);
    let trained = cases.filter_map(|case| Some((case.train(Duration::MAX).ok()?, case)));
    let trained = Vec::from_iter(trained.take(8));
    assert_eq!(trained.len(), 8);
    for (model, case) in trained {
        let old = &model.machines()[0];
        let doubled = old.coefficients().iter().map(|c| 2.0 * c).collect();
        let machine = Machine::new(old.support().to_vec(), doubled, old.bias());
        let machine = old.classes().into_iter().fold(machine, |m, [a, b]| m.with_classes(a, b));
        let wrong =
            Model::builder(model.kind(), case.kernel.clone(), model.support_vectors().clone())
                .classes(model.classes().to_vec())
                .support_rows(model.support_rows().unwrap().to_vec())
                .machine(machine.with_penalty(old.penalty().unwrap()));
        assert!(matches!(judge(&case, &wrong.build()), Judgement::False(_)), "{case}");
    }
}

#[test]
fn the_extended_exponential_keeps_over_twenty_digits() {
    let half = extended::Extended::from(-std::f64::consts::LN_2) - 2.319_046_813_846_299_6e-17;
    assert!((half.exp() - 0.5).rounded().abs() < 1e-24);
}
