//! A few hundred of the problems that the `generated` example runs by the thousand.

#[path = "../../examples/generated/cases.rs"]
mod cases;
#[path = "../../examples/generated/extended.rs"]
mod extended;
#[path = "../../examples/generated/judge.rs"]
mod judge;

use judge::{Judgement, judge};
use svm::{Machine, Model};

#[test]
fn no_generated_machine_is_false_and_few_are_refused() {
    let mut refused = Vec::new();
    // The last is a ν-SVR that fits exactly, with coefficients of 1e-16 times C.
    for seed in (0..400).chain([8562]) {
        let case = cases::generate(seed);
        let outcome = case.train();
        match judge(&case, &outcome) {
            Judgement::False(cause) => panic!("seed {seed}, {case}: {cause}"),
            Judgement::Refused(_) => refused.push(seed),
            _ => {}
        }
    }
    assert!(refused.len() <= 4, "{refused:?}");
}

#[test]
fn the_judge_refuses_a_machine_whose_multipliers_have_grown() {
    for case in (0..80).step_by(8).map(cases::generate) {
        let Ok(model) = case.train() else { continue };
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
