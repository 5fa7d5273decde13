//! Small problems with the magnitudes that applications have, judged in exact arithmetic.

use qp::{Scalar, Status};

use crate::common::GENERAL;
use crate::common::audit::{Claim, rounding, within};
use crate::common::data::{Data, Form, INF, Units, cast, largest};
use crate::common::exact::Exact;
use crate::common::generate::Family;
use crate::common::random::Random;
use crate::support::{Tally, assert_none, instance, on, whole_numbers};

/// Draws a problem whose large numbers are about this large, and whose decisive ones are about one.
type Kind = fn(f64, &mut Random) -> Data;

/// Jobs in order within a window, at the least delay or as near as can be to their wished times.
fn timestamps(now: f64, random: &mut Random) -> Data {
    let (n, weight) = (random.count(2, 5), random.pick(&[0.0, 1.0]));
    let mut data = Data::default();
    let end = now + random.whole(5, 40);
    for j in 0..n {
        let cost = if weight == 0.0 { random.nonzero(3) } else { -now - random.whole(0, 30) };
        data.add_variable(cost, [now, end]);
        data.p[j][j] = weight;
    }
    (1..n).for_each(|j| data.add_row([(j, 1.0), (j - 1, -1.0)], [random.whole(1, 12), INF]));
    data
}

/// The point of a polygon that is nearest a target.
fn map_coordinates(north: f64, random: &mut Random) -> Data {
    let (origin, mut data) = ([(north / 8.0).round(), north], Data::empty(2));
    (0..2).for_each(|j| (data.p[j][j], data.q[j]) = (1.0, -origin[j] - random.whole(-20, 20)));
    for _ in 0..random.count(2, 5) {
        let [a, b] = [random.nonzero(2), random.whole(-2, 2)];
        let limit = a * origin[0] + b * origin[1] + 4.0 * random.whole(-2, 4);
        data.add_row([(0, a), (1, b)], [-INF, limit]);
    }
    data
}

/// Floors that leave a few units of a budget, or exceed it by a few.
fn budget(total: f64, random: &mut Random) -> Data {
    let (n, mut data) = (random.count(2, 5), Data::default());
    for _ in 0..n {
        let floor = (total * random.real(0.5, 1.0) / n as f64).round();
        data.add_variable(random.nonzero(9), [floor, floor + random.pick(&[1.0, 2.0, INF])]);
    }
    let budget = data.lower.iter().sum::<f64>() + random.whole(-3, 4);
    data.add_row((0..n).map(|j| (j, 1.0)), [random.pick(&[-INF, budget]), budget]);
    data
}

/// Transport at costs of 1 to 9, with a price on unmet demand.
fn penalty(price: f64, random: &mut Random) -> Data {
    let (sources, sinks, mut data) = (random.count(1, 2), random.count(2, 3), Data::default());
    for source in 0..=sources {
        for _ in 0..sinks {
            data.add_variable(
                if source < sources { random.whole(1, 9) } else { price },
                [0.0, INF],
            );
        }
    }
    for i in 0..sources {
        data.add_row((0..sinks).map(|j| (i * sinks + j, 1.0)), [-INF, random.whole(5, 30)]);
    }
    for j in 0..sinks {
        data.add_row((0..=sources).map(|i| (i * sinks + j, 1.0)), [random.whole(5, 20); 2]);
    }
    data
}

/// Rows aᵀx ≤ b + M(1 − s) whose switches s are fixed, most of them on.
fn big_m(big: f64, random: &mut Random) -> Data {
    let mut data = Data::default();
    for j in 0..2 {
        data.add_variable(random.nonzero(9), [-10.0, 10.0]);
        data.p[j][j] = random.pick(&[0.0, 1.0]);
    }
    for _ in 0..random.count(2, 4) {
        let switch =
            data.add_variable(random.whole(-9, 9), [random.pick(&[0.0, 1.0, 1.0, 1.0]); 2]);
        let entries = [(0, random.nonzero(2)), (1, random.whole(-2, 2)), (switch, big)];
        data.add_row(entries, [-INF, big + 4.0 * random.whole(-3, 2)]);
    }
    data
}

/// Two variables without cost, one with a far bound, whose difference limits the others.
fn flat_direction(far: f64, random: &mut Random) -> Data {
    let mut data = Data::empty(2);
    data.lower[0] = far;
    data.add_row([(0, 1.0), (1, -1.0)], [random.whole(-3, 3), INF]);
    for _ in 0..random.count(1, 3) {
        let j = data.add_variable(-random.whole(1, 9), [random.pick(&[-INF, 0.0]), INF]);
        data.p[j][j] = random.pick(&[0.0, 1.0]);
        data.add_row(
            [(0, 1.0), (1, -1.0), (j, random.pick(&[1.0, 2.0]))],
            [-INF, random.whole(-2, 6)],
        );
    }
    data
}

/// Judges one answer. `large` is the magnitude whose rounding x cannot avoid.
fn judge(data: &Data, exact: &Exact, claim: &Claim, large: f64, tol: f64) -> Result<(), String> {
    let allowed = tol + 2.0 * claim.rounding * large;
    exact.judge(claim.status, &claim.x, allowed)?;
    let price = largest(exact.answer.multipliers.iter().skip(data.q.len()).copied());
    claim.audit_priced(data, (&exact.answer.x, price), tol)?;
    if claim.status != Status::Optimal {
        return Ok(());
    }
    let Claim { x, objective, .. } = &exact.answer;
    let slope: f64 = exact.answer.multipliers.iter().map(|y| y.abs()).sum();
    let allowed = allowed * (1.0 + slope) + claim.rounding * data.objective_size(x);
    within("the objective's error", claim.objective - objective, allowed)
}

/// What the back ends get wrong on 40 problems of a kind, each in the units that `units` gives.
fn faults<T: Scalar>(kind: Kind, magnitudes: &[f64], units: &[[f64; 3]]) -> Vec<String> {
    let is_single = rounding::<T>() > rounding::<f64>();
    let (tolerance, share) = if is_single { (1e-2, 0.75) } else { (1e-6, 1.0) };
    let mut tallies = GENERAL.map(|_| Tally::default());
    for seed in 0..40 {
        let random = &mut Random(seed);
        let (magnitude, form) =
            (random.pick(magnitudes), random.pick(&[Form::Dense, Form::Sparse]));
        let data = kind(magnitude, random);
        let (exact, units) = (Exact::of(&data), Units::uniform(data.shape(), random.pick(units)));
        let limits = data.lower.iter().chain(&data.upper).copied().filter(|v| v.is_finite());
        let large = largest(limits.chain(exact.answer.x.iter().copied()));
        for vector in [&data.q, &data.lower, &data.upper] {
            assert_eq!(&cast::<T, f64>(&cast(vector)), vector, "rounding changes the problem");
        }
        if exact.answer.status == Status::Optimal {
            assert_eq!(judge(&data, &exact, &exact.answer, large, 1e-9), Ok(()), "seed {seed}");
        }
        let problem = data.in_units(&units).problem::<T>(form);
        for (backend, tally) in GENERAL.into_iter().zip(&mut tallies) {
            let claim = Claim::of(&problem.solve(&on(backend)).unwrap()).undo(&units);
            let name = format!(
                "{backend} in {}, seed {seed} at {magnitude:e}",
                std::any::type_name::<T>()
            );
            tally.add(name, claim.status, judge(&data, &exact, &claim, large, tolerance));
        }
    }
    tallies.into_iter().flat_map(|tally| tally.faults(share)).collect()
}

/// In `f64` every verdict is given. In `f32`, at magnitudes that leave a unit some digits, most are.
#[track_caller]
fn assert_right(kind: Kind, double: &[f64], single: &[f64]) {
    let plain = &[[1.0; 3]];
    assert_none([faults::<f64>(kind, double, plain), faults::<f32>(kind, single, plain)].concat());
}

#[test]
fn schedules_in_unix_time_are_right() {
    assert_right(timestamps, &[1.7e9, 1.7e12], &[3600.0, 86_400.0]);
}

#[test]
fn projections_in_map_coordinates_are_right() {
    assert_right(map_coordinates, &[1e5, 5.4e6, 5.4e9], &[1e3, 2e4]);
}

#[test]
fn large_budgets_that_are_short_by_units_are_infeasible() {
    assert_right(budget, &[1e9, 1e12], &[1e3, 1e5]);
}

#[test]
fn a_large_penalty_leaves_the_cheapest_plan() {
    assert_right(penalty, &[1e6, 1e10, 1e12], &[1e3, 1e4]);
}

#[test]
fn big_m_rows_hold_to_their_rounding() {
    assert_right(big_m, &[1e6, 1e9, 1e12], &[1e3, 1e4]);
}

#[test]
fn a_far_bound_on_a_flat_direction_hides_no_violation() {
    assert_right(flat_direction, &[1e6, 1e9, 1e12], &[1e3, 1e4]);
}

#[test]
fn small_units_hide_no_error() {
    let kind: Kind = |_, random| whole_numbers(random);
    // Small costs, small variables, small rows, and all three.
    let units =
        |t: f64| [[t, 1.0, 1.0], [t * t, 1.0 / t, t], [1.0, 1.0, t], [t * t * t, 1.0 / t, t]];
    let double = faults::<f64>(kind, &[1.0], &units(0.5f64.powi(30)));
    assert_none([double, faults::<f32>(kind, &[1.0], &units(0.5f64.powi(12)))].concat());
}

#[test]
fn the_exact_judge_finds_planted_answers_and_refuses_others() {
    for (seed, family) in (0..64).zip(Family::ALL.into_iter().cycle()) {
        let planted = instance(family, Form::Dense, (4, 5), seed);
        let (data, exact) = (&planted.data, Exact::of(&planted.data));
        assert_eq!(exact.judge(family.status(), &planted.x, 1e-12), Ok(()), "seed {seed}");
        if family.status() == Status::Optimal {
            assert_eq!(exact.answer.objective, data.objective(&planted.x), "seed {seed}");
            assert_eq!(exact.answer.audit_near(data, &planted.x, 1e-12), Ok(()), "seed {seed}");
        }
        for j in (0..4).filter(|_| family == Family::Definite) {
            let mut moved = planted.x.clone();
            moved[j] += 1e-6;
            assert!(exact.judge(Status::Optimal, &moved, 1e-9).is_err(), "seed {seed}");
        }
    }
}

#[test]
fn the_audit_allows_a_far_point_and_huge_multipliers_no_more() {
    let mut data = Data::empty(3);
    (data.p[2][2], data.q[2]) = (1.0, -5.0);
    data.add_row([(0, 1.0), (1, -1.0), (2, 1.0)], [-INF, 1.0]);
    (0..2).for_each(|_| data.add_row([(0, -1.0), (1, 1.0)], [0.0; 2]));
    let audit = |x: [f64; 3], y: [f64; 3]| {
        let (multipliers, objective) = ([[0.0; 3], y].concat(), data.objective(&x));
        Claim { multipliers, objective, ..Claim::bare(Status::Optimal, x.into()) }
            .audit(&data, 1e-6)
    };
    assert_eq!(audit([0.0, 0.0, 1.0], [4.0, 4.0, 0.0]), Ok(()));
    assert!(audit([1e12, 1e12, 5.0], [0.0; 3]).is_err());
    assert!(audit([0.0, 0.0, 1.0], [4.0, 1e12, -1e12]).is_err());
}
