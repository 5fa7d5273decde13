//! Restatements that are exact in floating point leave the answer as it was.

use qp::control::{Controller, Stage};
use qp::{Backend, Error, Solver, Status};

use crate::common::GENERAL;
use crate::common::audit::{Claim, rounding, within};
use crate::common::data::{Data, Form, INF, Units, add_multiple, dot, largest};
use crate::common::exact::Exact;
use crate::common::random::Random;
use crate::common::shapes::plant;
use crate::support::{assert_near, assert_none, on, optimum, whole_numbers};

/// The same problem in the variables x + `origin`.
fn moved(data: &Data, origin: &[f64]) -> Data {
    let mut moved = data.clone();
    data.p.iter().zip(origin).for_each(|(row, &entry)| add_multiple(&mut moved.q, -entry, row));
    for (k, normal) in data.normals().iter().enumerate() {
        moved.lower[k] += dot(normal, origin);
        moved.upper[k] += dot(normal, origin);
    }
    moved
}

/// Two problems that share no variable and no row.
fn joined(first: &Data, second: &Data) -> Data {
    let (mut both, n, (count, _)) = (first.clone(), first.q.len(), second.shape());
    let limits = |k: usize| [second.lower[k], second.upper[k]];
    for j in 0..count {
        both.add_variable(second.q[j], limits(j));
    }
    (0..count).for_each(|j| both.p[n + j][n..].copy_from_slice(&second.p[j]));
    for (i, row) in second.a.iter().enumerate() {
        both.add_row((n..).zip(row.iter().copied()), limits(count + i));
    }
    both
}

/// Lists what `check` finds with each back end on 40 small problems and their exact answers.
#[track_caller]
fn assert_invariant(check: impl Fn(&Data, &Exact, Backend, &mut Random) -> Result<(), String>) {
    let mut faults = Vec::new();
    for seed in 0..40 {
        let data = whole_numbers(&mut Random(seed));
        let exact = Exact::of(&data);
        for backend in GENERAL {
            let fault = check(&data, &exact, backend, &mut Random(!seed)).err();
            faults.extend(fault.map(|fault| format!("{backend}, seed {seed}: {fault}")));
        }
    }
    assert_none(faults);
}

fn solve(data: &Data, backend: Backend, random: &mut Random) -> (Status, Vec<f64>) {
    let form = random.pick(&[Form::Dense, Form::Sparse]);
    let solution = data.problem::<f64>(form).solve(&on(backend)).unwrap();
    (solution.status, solution.x)
}

/// The error allowed in x when some rows have ten terms of this magnitude.
fn allowed(magnitude: f64) -> f64 {
    1e-6 + 10.0 * rounding::<f64>() * magnitude
}

#[test]
fn moving_the_origin_changes_nothing() {
    assert_invariant(|data, exact, backend, random| {
        let far = random.pick(&[1e5, 5.4e6, 1.7e9]);
        let origin =
            Vec::from_iter(data.q.iter().map(|_| far * random.pick(&[0.0, 1.0, 1.0, -1.0])));
        let (status, mut x) = solve(&moved(data, &origin), backend, random);
        add_multiple(&mut x, -1.0, &origin);
        exact.judge(status, &x, allowed(far))
    });
}

/// Joins a problem whose variables are `length` times as long and whose slopes are `slope` times as
/// steep, each raised to a power from 20 to 40. Both parts must be right in their own units.
#[track_caller]
fn assert_invariant_beside(length: f64, slope: f64) {
    assert_invariant(|data, exact, backend, random| {
        let others = std::iter::repeat_with(|| whole_numbers(random));
        let (other_exact, other) = (others.map(|other| (Exact::of(&other), other)))
            .find(|(exact, _)| exact.answer.status == Status::Optimal)
            .unwrap();
        let power = random.whole(20, 40);
        let (length, slope) = (length.powf(power), slope.powf(power));
        let units = Units::uniform(other.shape(), [slope * length, 1.0 / length, length]);
        let (status, x) = solve(&joined(data, &other.in_units(&units)), backend, random);
        let (own, others) = x.split_at(data.q.len());
        exact.judge(status, own, allowed(1.0))?;
        if status != Status::Optimal {
            return Ok(());
        }
        let others = Vec::from_iter(others.iter().map(|x| x / length));
        other_exact.judge(status, &others, allowed(1.0)).map_err(|f| format!("in the other, {f}"))
    });
}

#[test]
fn joining_a_far_larger_problem_changes_nothing() {
    assert_invariant_beside(2.0, 1.0);
}

#[test]
fn joining_a_far_dearer_problem_changes_nothing() {
    assert_invariant_beside(1.0, 2.0);
}

#[test]
fn joining_a_far_smaller_problem_changes_nothing() {
    assert_invariant_beside(0.5, 1.0);
}

#[test]
fn repeating_rows_changes_nothing() {
    assert_invariant(|data, exact, backend, random| {
        let (mut repeated, (n, m)) = (data.clone(), data.shape());
        for i in (0..m).chain(0..m) {
            let factor = random.pick(&[1.0, 1.0, -1.0, 3.0, 1024.0]);
            let [a, b] = [data.lower[n + i], data.upper[n + i]].map(|limit| factor * limit);
            repeated
                .add_row(data.a[i].iter().map(|a| factor * a).enumerate(), [a.min(b), a.max(b)]);
        }
        // Repeated rows let multipliers grow, and a large cost must not make that acceptable.
        repeated.add_variable(random.pick(&[0.0, 1e7, 1e12]), [0.0, INF]);
        let (status, x) = solve(&repeated, backend, random);
        exact.judge(status, &x[..n], allowed(1.0))
    });
}

#[test]
fn starting_from_anywhere_changes_nothing() {
    assert_invariant(|data, exact, backend, random| {
        let (n, m) = data.shape();
        let mut solver = Solver::new(data.problem::<f64>(Form::Dense), on(backend)).unwrap();
        [1.0, 1e6, 1e12, 1e18].into_iter().try_for_each(|far| {
            let [x, y, z] = [n, m, n].map(|count| random.reals(count, -far, far));
            solver.start_from_primal_dual(&x, &y, &z).unwrap();
            let found = solver.solve().unwrap();
            exact
                .judge(found.status, &found.x, allowed(1.0))
                .map_err(|f| format!("from {far:e}, {f}"))
        })
    });
}

#[test]
fn x_does_not_drift_along_a_flat_direction() {
    assert_invariant(|data, exact, backend, random| {
        // Rows gain a − b, where a and b cost nothing, must be equal, and have only a lower bound.
        let (mut flat, least) = (data.clone(), random.pick(&[0.0, 1e6, 1e9]));
        let [a, b] = [least, -INF].map(|lower| flat.add_variable(0.0, [lower, INF]));
        flat.a.iter_mut().filter(|_| random.chance(0.7)).for_each(|r| (r[a], r[b]) = (1.0, -1.0));
        flat.add_row([(a, 1.0), (b, -1.0)], [-INF, 0.0]);
        flat.add_row([(a, -1.0), (b, 1.0)], [-INF, 0.0]);
        let (status, x) = solve(&flat, backend, random);
        exact.judge(status, &x[..a], allowed(least))?;
        let drift = if status == Status::Optimal { largest(x) } else { 0.0 };
        within("the largest entry of x", drift, 1e4 + 10.0 * least)
    });
}

/// Requires `x` as the optimum of `data` at each origin.
#[track_caller]
fn assert_optimum_at(data: &Data, x: &[f64], origins: &[f64]) {
    for (&far, backend) in origins.iter().flat_map(|far| GENERAL.map(|backend| (far, backend))) {
        let problem = moved(data, &vec![far; x.len()]).problem::<f64>(Form::Sparse);
        let found = optimum(&problem, &on(backend)).x;
        let error = largest(found.iter().zip(x).map(|(found, x)| found - far - x));
        assert_eq!(within("the error in x", error, allowed(far)), Ok(()), "{backend} at {far:e}");
    }
}

#[test]
fn events_in_unix_seconds_are_kept_apart() {
    let (n, random) = (200, &mut Random(0));
    let mut wishes = Vec::from_iter((0..n).map(|_| random.whole(0, 7200)));
    wishes.sort_by(f64::total_cmp);
    let mut data = Data::empty(n);
    (0..n).for_each(|j| (data.p[j][j], data.q[j]) = (1.0, -wishes[j]));
    (1..n).for_each(|j| data.add_row([(j, 1.0), (j - 1, -1.0)], [30.0, INF]));

    // xⱼ − 30j is the isotonic regression of wishⱼ − 30j, which is a maximum of least means.
    let early = Vec::from_iter((0..n).map(|j| wishes[j] - 30.0 * j as f64));
    let mean = |i: usize, k: usize| early[i..=k].iter().sum::<f64>() / (k + 1 - i) as f64;
    let least = |i: usize, j: usize| (j..n).map(|k| mean(i, k)).fold(INF, f64::min);
    let time = |j: usize| (0..=j).map(|i| least(i, j)).fold(-INF, f64::max) + 30.0 * j as f64;
    assert_optimum_at(&data, &Vec::from_iter((0..n).map(time)), &[0.0, 1.7e9]);
}

#[test]
fn a_path_in_utm_coordinates_keeps_to_its_corridor() {
    // ½‖x‖² and 16 times half the squared second differences, with limits on x and on its steps.
    let (n, mut sketch) = (60_usize, Data::empty(60));
    let bend = |i: usize| {
        (0..n).map(move |j| [1.0, -2.0, 1.0].get(j.wrapping_sub(i)).map_or(0.0, |c| 4.0 * c))
    };
    sketch.set_factors(vec![1.0; n], (0..n - 2).map(|i| bend(i).collect()).collect());
    (sketch.lower, sketch.upper) = (vec![-1.0; n], vec![1.0; n]);
    (1..n).for_each(|j| sketch.add_row([(j, 1.0), (j - 1, -1.0)], [-1.0, 1.0]));
    for seed in 0..5 {
        let (data, x) = plant(&sketch, &mut Random(seed));
        assert_optimum_at(&data, &x, &[0.0, 1e5, 5.4e6]);
    }
}

#[test]
fn a_controllers_first_input_does_not_depend_on_the_origin() -> Result<(), Error> {
    // A mass is pushed towards a target that lies beyond a wall.
    let controller = |origin: f64, start: [f64; 2], backend| -> Result<Controller, Error> {
        let mut stage = Stage::new(2, 1);
        stage
            .set_dynamics([[1.0, 0.5], [0.0, 1.0]], [[0.125], [0.5]])?
            .set_state_cost([[1.0, 0.0], [0.0, 0.25]])?
            .set_input_cost([[0.5]])?
            .set_state_reference(&[origin + 1.0, 0.0])?
            .set_state_bounds(&[-INF, -2.0], &[origin, 2.0])?
            .set_input_bounds(&[-1.0], &[1.0])?;
        let mut controller = Controller::new(vec![stage; 40], Stage::new(2, 0), on(backend))?;
        controller.set_state(&[origin + start[0], start[1]])?;
        Ok(controller)
    };
    for start in [[-0.25, 0.0], [-1.0, 1.0], [-2.0, 1.5]] {
        let mut plain = controller(0.0, start, Backend::Auto)?;
        let data = Data::of(plain.problem()?);
        assert_eq!(Claim::of(plain.solve()?).audit(&data, 1e-10), Ok(()));
        for (origin, backend) in [1e5, 5.4e6, 1e8].into_iter().flat_map(|o| GENERAL.map(|b| (o, b)))
        {
            let mut far = controller(origin, start, backend)?;
            assert_eq!(far.solve()?.status, Status::Optimal, "{backend} at {origin:e}");
            assert_near(far.first_input(), plain.first_input(), 10.0 * allowed(origin));
        }
    }
    Ok(())
}

#[test]
fn the_small_problems_have_every_verdict() {
    let status = |seed| Exact::of(&whole_numbers(&mut Random(seed))).answer.status;
    let statuses = Vec::from_iter((0..40).map(status));
    for (wanted, least) in [(Status::Optimal, 16), (Status::Infeasible, 3), (Status::Unbounded, 3)]
    {
        assert!(
            statuses.iter().filter(|&&status| status == wanted).count() >= least,
            "{statuses:?}"
        );
    }
}
