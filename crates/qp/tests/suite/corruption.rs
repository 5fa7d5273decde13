//! `Problem::verify` refuses right answers and certificates once they are spoilt.
//!
//! Some changes leave a proof valid, such as a move along a flat direction. The tests' own judge
//! therefore says which are spoilt, at a tolerance far looser than the verifier's.

use qp::{Settings, Solution, Status};

use crate::common::audit::Claim;
use crate::common::data::{Form, largest};
use crate::common::instance::Scaling;
use crate::common::random::Random;
use crate::common::scenario::Scenario;
use crate::common::shapes::Shape;
use crate::common::twists::Twist;
use crate::support::assert_none;

/// Spoils `solution` in one of several ways, and says which.
fn corrupt(solution: &mut Solution, random: &mut Random) -> &'static str {
    let Solution { x, y, z, status, .. } = solution;
    let vector = match status {
        Status::Unbounded => x,
        Status::Optimal if random.chance(0.5) => x,
        _ if y.is_empty() || random.chance(0.5) => z,
        _ => y,
    };
    let (k, most) = (random.count(0, vector.len() - 1), largest(vector.iter().copied()));
    let (name, entry) = match random.count(0, 8) {
        0 => ("an entry nudged", vector[k] + random.nonzero(1) * 1e-2 * (1.0 + vector[k].abs())),
        1 => ("an entry negated", -vector[k]),
        2 => ("an entry dropped", 0.0),
        3 => (
            "an entry sent far",
            random.nonzero(1) * (1.0 + most) * random.pick(&[1e3, 1e9, 1e200]),
        ),
        4 => ("an entry not finite", random.pick(&[f64::NAN, f64::INFINITY])),
        5 | 6 => {
            let factor = random.pick(&[-1.0, 0.0, 0.9, 1e12]);
            vector.iter_mut().for_each(|entry| *entry *= factor);
            ("a vector scaled", vector[k])
        }
        _ => {
            *status = random.pick(&[Status::Optimal, Status::Infeasible, Status::Unbounded]);
            ("another verdict", vector[k])
        }
    };
    vector[k] = entry;
    name
}

#[test]
fn the_verifier_refuses_corrupted_evidence_on_every_family() {
    let mut faults = Vec::new();
    let shapes = Shape::ALL.into_iter().chain([Shape::General; 11]);
    let families = shapes.flat_map(|shape| Twist::ALL.map(|twist| (shape, twist)));
    let (mut spoilt_count, mut tried) = (0, 0);
    for (seed, (shape, twist)) in families.enumerate() {
        let random = &mut Random(seed as u64);
        let mut scenario = Scenario::new(shape, twist, random);
        // The verifier's norms are in the caller's units, and a low-rank P has evidence of its own.
        scenario.units = Scaling::Unscaled.units(scenario.data.shape(), random);
        scenario.form = Form::Sparse;
        let problem = scenario.problem::<f64>();
        let settings = Settings::default().assume_convex(scenario.assumes_convexity());
        let sound = problem.solve(&settings).unwrap();
        if !problem.verify(&sound).unwrap() {
            faults.push(format!("seed {seed} ({scenario}): {} is not verified", sound.status));
            continue;
        }
        for _ in 0..24 {
            let mut spoilt = sound.clone();
            let how = corrupt(&mut spoilt, random);
            let claim =
                Claim { objective: scenario.data.objective(&spoilt.x), ..Claim::of(&spoilt) };
            // A ray is verified on the premise that some point is feasible.
            let judged = match claim.status {
                Status::Unbounded => claim.audit(&scenario.data, 1e-4),
                _ => scenario.judge(&claim, 1e-4),
            };
            tried += 1;
            let Err(reason) = judged else { continue };
            spoilt_count += 1;
            if problem.verify(&spoilt).unwrap() {
                faults.push(format!("seed {seed} ({scenario}), {how}: {}, {reason}", claim.status));
            }
        }
    }
    assert!(3 * spoilt_count > tried, "{spoilt_count} of {tried} were spoilt");
    assert_none(faults);
}
