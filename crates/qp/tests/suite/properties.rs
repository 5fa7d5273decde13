//! Generated problems with known answers. `cargo run --example stress -- --plain --seed N` replays one.

use std::collections::BTreeMap;

use proptest::prelude::*;
use qp::Backend;

use crate::common::audit::Claim;
use crate::common::data::{Form, dot};
use crate::common::generate::Family;
use crate::common::instance::{Instance, Scaling, TOLERANCE};
use crate::common::random::Random;
use crate::support::{Tally, assert_near, assert_none, instance, on, optimum, seeded};

/// What each back end gets wrong, or gives no verdict on.
fn faults(instance: &Instance) -> Vec<String> {
    let problem = instance.problem();
    let fault = |backend| {
        let reason = instance.judge(&problem.solve(&instance.settings(backend)).unwrap()).err()?;
        Some(format!("{backend} on {:?}: {reason}", instance.recipe))
    };
    instance.backends().filter_map(fault).collect()
}

fn small(
    families: &'static [Family],
) -> impl Strategy<Value = ((usize, usize), Form, Family, u64)> {
    let forms = prop::sample::select(&[Form::Dense, Form::Sparse, Form::LowRank][..]);
    ((1..25usize, 1..30usize), forms, prop::sample::select(families), any::<u64>())
}

const SOLVABLE: &[Family] =
    &[Family::Definite, Family::Degenerate, Family::RankDeficient, Family::Linear];

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn every_back_end_finds_a_chosen_kkt_point((shape, form, family, seed) in small(SOLVABLE)) {
        assert_none(faults(&instance(family, form, shape, seed)));
    }

    #[test]
    fn every_back_end_proves_a_planted_conflict_or_ray(
        (shape, form, family, seed) in small(&[Family::Infeasible, Family::Unbounded, Family::Both]),
    ) {
        assert_none(faults(&instance(family, form, shape, seed)));
    }

    #[test]
    fn answers_survive_permutation((shape, form, family, seed) in small(&Family::ALL)) {
        let (mut instance, random) = (instance(family, form, shape, seed), &mut Random(!seed));
        let (variables, rows) = (random.permutation(shape.0), random.permutation(shape.1));
        instance.data = instance.data.permuted(&variables, &rows);
        instance.x = variables.iter().map(|&j| instance.x[j]).collect();
        assert_none(faults(&instance));
    }

    #[test]
    fn answers_survive_a_change_of_units((shape, form, family, seed) in small(&Family::ALL)) {
        let mut instance = instance(family, form, shape, seed);
        for scaling in [Scaling::Binary, Scaling::Rounded] {
            (instance.scaling, instance.units) = (scaling, scaling.units(shape, &mut Random(!seed)));
            assert_none(faults(&instance));
        }
    }

    #[test]
    fn every_form_of_one_problem_has_one_answer((shape, form, family, seed) in small(&[Family::Definite])) {
        let Instance { data, x, .. } = instance(family, form, shape, seed);
        for form in [Form::Dense, Form::Sparse, Form::LowRank] {
            assert_near(&optimum::<f64>(&data.problem(form), &on(Backend::Auto)).x, &x, 1e-7);
        }
    }

    #[test]
    fn the_active_set_names_limits_that_hold_and_every_multiplier(
        (shape, form, family, seed) in small(SOLVABLE),
    ) {
        use qp::Activity::{Both, Inactive, Lower, Upper};
        let data = instance(family, form, shape, seed).data;
        let solution = optimum::<f64>(&data.problem(form), &on(Backend::ActiveSet));
        let activities = solution.active_bounds.iter().chain(&solution.active_rows);
        let multipliers = Claim::of(&solution).multipliers;
        for (k, (&activity, normal)) in activities.zip(data.normals()).enumerate() {
            let value = dot(&normal, &solution.x);
            let at = |limit: f64| (value - limit).abs() <= TOLERANCE;
            let holds = match activity {
                Inactive => multipliers[k] == 0.0,
                Lower => at(data.lower[k]) && multipliers[k] <= 0.0,
                Upper => at(data.upper[k]) && multipliers[k] >= 0.0,
                Both => data.lower[k] == data.upper[k],
            };
            prop_assert!(holds, "limit {k} is {activity:?} with multiplier {}", multipliers[k]);
        }
    }
}

#[test]
fn no_back_end_gives_a_false_verdict_and_each_gives_nearly_all() {
    let mut tallies: BTreeMap<&str, Tally> = BTreeMap::new();
    for (seed, instance) in (0..600).map(Instance::of_seed).enumerate() {
        for backend in instance.backends() {
            let solution = instance.problem().solve(&instance.settings(backend)).unwrap();
            let (tally, name) = (tallies.entry(backend.name()), format!("{backend}, seed {seed}"));
            tally.or_default().add(name, solution.status, instance.judge(&solution));
        }
    }
    let share = |name| if name == "decomposition" { 0.75 } else { 0.95 };
    assert_none(tallies.into_iter().flat_map(|(name, tally)| tally.faults(share(name))));
}
