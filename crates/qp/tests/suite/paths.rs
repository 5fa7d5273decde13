//! Exact paths.

use std::ops::ControlFlow;

use qp::{Direction, Hessian, Matrix, Path, Problem, ProblemBuilder, Settings, Status};

use crate::common::data::{Data, Form, INF, add_multiple, dot, largest};
use crate::common::exact::Exact;
use crate::common::random::Random;
use crate::support::{assert_near, assert_none, optimum, projection, whole_numbers};

fn trace(problem: ProblemBuilder, direction: Direction, range: [f64; 2]) -> Path {
    problem.build().unwrap().path(&direction, range, &Settings::default()).unwrap()
}

fn costs(q: &[f64]) -> Direction {
    Direction::default().linear_cost(q)
}

/// x at t, which must come from the stored segment and not from a solve.
#[track_caller]
fn stored(path: &Path, t: f64) -> Vec<f64> {
    let found = path.at(t).unwrap();
    assert_eq!((found.status, found.attempts.len()), (Status::Optimal, 0), "at {t}");
    found.x
}

#[test]
fn every_t_has_the_exact_answer_in_problems_full_of_ties() {
    let (mut faults, mut endings) = (Vec::new(), Vec::new());
    for seed in 0..400 {
        let random = &mut Random(seed);
        let data = whole_numbers(random);
        let (n, count) = (data.q.len(), data.lower.len());
        let mut rates = |len: usize, share: f64| {
            let is_moving = random.chance(0.7);
            Vec::from_iter(
                (0..len)
                    .map(|_| f64::from(is_moving && random.chance(share)) * random.whole(-2, 2)),
            )
        };
        let (q, lower, widening) = (rates(n, 1.0), rates(count, 0.4), rates(count, 0.1));
        let upper = Vec::from_iter(lower.iter().zip(&widening).map(|(lower, more)| lower + more));
        let direction =
            costs(&q).bounds(&lower[..n], &upper[..n]).row_limits(&lower[n..], &upper[n..]);
        let end = random.pick(&[INF, -INF, 4.0]);
        let path =
            data.problem(Form::Dense).path(&direction, [0.0, end], &Settings::default()).unwrap();
        let exact_at = |t: f64| {
            let mut moved = data.clone();
            for (vector, rates) in
                [(&mut moved.q, &q), (&mut moved.lower, &lower), (&mut moved.upper, &upper)]
            {
                add_multiple(vector, t, rates);
            }
            Exact::of(&moved)
        };

        // With few digits in t, the moved data are exact.
        let (knots, sign) = (path.breakpoints(), end.signum());
        let short = |t: f64| (t * 65536.0).round() / 65536.0;
        let mut inside =
            Vec::from_iter(knots.windows(2).map(|ends| short(0.5 * (ends[0] + ends[1]))));
        let beyond = knots.last().map(|&last| short(last + sign / 1024.0));
        match path.status() {
            Status::Optimal => {
                inside.extend(beyond.filter(|_| end.is_infinite()).map(|t| t + 100.0 * sign))
            }
            Status::Infeasible | Status::Unbounded => {
                let (t, proof) = path.certificate().unwrap();
                assert_eq!(
                    exact_at(if t == 0.0 { t } else { short(t) }).answer.status,
                    proof.status,
                    "seed {seed}"
                );
                assert!(
                    beyond.is_none_or(|t| exact_at(t).answer.status != Status::Optimal),
                    "seed {seed}"
                );
            }
            status => faults.push(format!("seed {seed}: {status}")),
        }
        for t in inside {
            let judged = exact_at(t).judge(Status::Optimal, &stored(&path, t), 1e-8);
            faults.extend(judged.err().map(|reason| format!("seed {seed} at {t}: {reason}")));
        }
        endings.extend((!knots.is_empty()).then_some(path.status()));
    }
    assert_none(faults);
    for status in [Status::Optimal, Status::Infeasible, Status::Unbounded] {
        assert!(
            endings.iter().filter(|&&ending| ending == status).count() >= 3,
            "few end as {status}"
        );
    }
}

#[test]
fn an_orthogonal_lasso_is_soft_thresholding_in_either_direction() {
    let signs = [
        [1.0, 0.0, 0.0, -1.0, 0.0, 0.0],
        [0.0, 1.0, 0.0, 0.0, -1.0, 0.0],
        [0.0, 0.0, 1.0, 0.0, 0.0, -1.0],
    ];
    for (range, knots) in
        [([0.0, INF], vec![0.0, 1.0, 3.0]), ([5.0, 0.0], vec![5.0, 3.0, 1.0, 0.0])]
    {
        let lasso = Problem::least_squares(signs, &[3.0, -1.0, 1.0]).lower_bounds(&[0.0; 6]);
        let path = trace(lasso, costs(&[1.0; 6]), range);
        assert_near(path.breakpoints(), &knots, 1e-14);
        assert_near(&stored(&path, 0.25), &[2.75, 0.0, 0.75, 0.0, 0.75, 0.0], 1e-14);
        assert_eq!(stored(&path, 4.0), [0.0; 6]);
    }
}

#[test]
fn a_wide_lasso_with_repeated_columns_ends_at_an_exact_fit() {
    let (random, (m, n)) = (&mut Random(5), (25, 80));
    let mut columns = Vec::from_iter((0..n).map(|_| random.reals(m, -1.0, 1.0)));
    (columns[1], columns[2]) = (columns[0].clone(), columns[0].clone());
    let d = Vec::from_iter(
        (0..m).map(|i| 3.0 * columns[0][i] - columns[7][i] + random.real(-0.3, 0.3)),
    );
    let negated = columns.concat().into_iter().map(|entry| -entry);
    let c = Matrix::from_column_major(
        m,
        2 * n,
        &Vec::from_iter(columns.concat().into_iter().chain(negated)),
    )
    .unwrap();
    let most = largest(columns.iter().map(|column| dot(column, &d)));
    let path = trace(
        Problem::least_squares(c, &d).lower_bounds(&vec![0.0; 2 * n]),
        costs(&vec![1.0; 2 * n]),
        [most, 0.0],
    );
    assert_eq!(path.status(), Status::Optimal);
    for ends in path.breakpoints().windows(2) {
        let penalty = 0.5 * (ends[0] + ends[1]);
        let (x, mut residual) = (stored(&path, penalty), d.clone());
        (0..n).for_each(|j| add_multiple(&mut residual, x[n + j] - x[j], &columns[j]));
        for (j, column) in columns.iter().enumerate() {
            let (correlation, weight) = (dot(column, &residual), x[j] - x[n + j]);
            assert!(correlation.abs() < penalty + 1e-11);
            assert!(weight == 0.0 || (correlation - penalty * weight.signum()).abs() < 1e-11);
        }
    }
    assert_near(&path.at(0.0).unwrap().w, &vec![0.0; m], 1e-11);
}

#[test]
fn a_frontier_with_repeated_assets_equal_means_and_a_singular_covariance_is_whole() {
    const N: usize = 60;
    for (seed, form) in (0..).zip([Form::Dense, Form::LowRank, Form::Dense, Form::LowRank]) {
        let (random, mut data) = (&mut Random(seed), Data::default());
        (0..N).for_each(|_| _ = data.add_variable(0.0, [0.0, 0.1]));
        data.add_row((0..N).map(|j| (j, 1.0)), [1.0; 2]);
        let days = (0..15).map(|_| random.reals(N / 2, -0.02, 0.03).repeat(2));
        data.set_factors(vec![0.0; N], days.collect());
        let means = Vec::from_iter((0..N / 2).map(|_| -0.001 * random.whole(1, 6))).repeat(2);
        let path =
            data.problem(form).path(&costs(&means), [0.0, INF], &Settings::default()).unwrap();
        assert_eq!(path.status(), Status::Optimal);
        assert!(path.breakpoints().len() > 10 && path.breakpoints().iter().all(|&t| t < 1e3));
        for ends in path.breakpoints().windows(2) {
            let t = 0.5 * (ends[0] + ends[1]);
            data.q = means.iter().map(|mean| t * mean).collect();
            let fresh = optimum(&data.problem::<f64>(form), &Settings::default());
            assert_near(&[data.objective(&stored(&path, t))], &[fresh.objective], 1e-14);
        }
    }
}

#[test]
fn a_frontier_starts_from_a_portfolio_without_variance() {
    // With fewer periods than assets and some short sales, every multiplier is 0 at t = 0.
    let (assets, periods) = (40, 20);
    for seed in 0..6 {
        let random = &mut Random(seed);
        let returns = Vec::from_iter((0..assets).map(|_| random.reals(periods, -1.0, 1.0)));
        let covariance = returns.iter().flat_map(|a| returns.iter().map(|b| 0.01 * dot(a, b)));
        let hessian = Matrix::from_row_major(assets, assets, Vec::from_iter(covariance)).unwrap();
        let losses = random.reals(assets, -0.2, 0.2);
        let at = |t: f64| {
            Problem::builder(hessian.clone(), &Vec::from_iter(losses.iter().map(|loss| t * loss)))
                .equalities([[1.0; 40]], &[1.0])
                .bounds(&[-0.1; 40], &[1.0; 40])
        };
        let path = trace(at(0.0), costs(&losses), [0.0, INF]);
        assert_eq!((path.status(), path.breakpoints()[0]), (Status::Optimal, 0.0));
        assert!(path.breakpoints().windows(2).all(|ends| ends[0] < ends[1]));
        for t in [0.01, 0.3, 50.0] {
            let solved = optimum(&at(t).build().unwrap(), &Settings::default());
            assert_near(&stored(&path, t), &solved.x, 1e-7);
        }
    }
}

#[test]
fn a_frontier_has_no_breakpoint_after_it_has_reached_the_best_asset() {
    // The last two assets reach their bounds together, and one of them stays free at 0.
    for seed in 0..60 {
        let random = &mut Random(seed);
        let (variances, losses) = (random.reals(8, 0.02, 0.08), random.reals(8, -0.1, 0.0));
        let budget = Problem::builder(Hessian::diagonal(&variances), &[0.0; 8])
            .equalities([[1.0; 8]], &[1.0]);
        let path = trace(budget.bounds(&[0.0; 8], &[1.0; 8]), costs(&losses), [0.0, INF]);
        let mut order = Vec::from_iter(0..8);
        order.sort_by(|&a, &b| losses[a].total_cmp(&losses[b]));
        let last = variances[order[0]] / (losses[order[1]] - losses[order[0]]);
        assert_eq!(path.breakpoints().len(), 8, "seed {seed}");
        assert_near(&[path.breakpoints()[7] / last], &[1.0], 1e-9);
    }
}

#[test]
fn the_path_of_a_separable_svm_ends_at_the_hard_margin() {
    // The points are -3.1, -0.7, 0.9 and 2.3, so the widest margin has the weight 1.25.
    let (labels, signed) = ([-1.0, -1.0, 1.0, 1.0], [3.1, 0.7, 0.9, 2.3]);
    let problem = Problem::builder(signed.map(|a| signed.map(|b| a * b)), &[-1.0; 4])
        .equalities([labels], &[0.0])
        .bounds(&[0.0; 4], &[0.0; 4]);
    let path = trace(problem, Direction::default().bounds(&[0.0; 4], &[1.0; 4]), [0.0, INF]);
    assert_eq!(path.status(), Status::Optimal);
    assert_near(&stored(&path, 1e30), &[0.0, 0.78125, 0.78125, 0.0], 1e-12);
}

#[test]
fn a_linear_program_jumps_from_vertex_to_vertex() {
    let simplex =
        Problem::builder(Hessian::zero(3), &[0.0, 1.0, 3.0]).equalities([[1.0; 3]], &[1.0]);
    let path = trace(simplex.lower_bounds(&[0.0; 3]), costs(&[0.0, -1.0, -2.0]), [0.0, INF]);
    assert_eq!(path.breakpoints(), [0.0, 1.0, 2.0]);
    assert_eq!(
        [0.999, 1.001, 2.001].map(|t| stored(&path, t)),
        [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    );
}

#[test]
fn a_path_ends_with_the_certificate_of_what_lies_beyond() {
    let rising = Direction::default().row_limits(&[0.0], &[-1.0]);
    let path = trace(projection().lower_bounds(&[-1.0, 0.0]), rising, [0.0, INF]);
    assert_eq!(path.status(), Status::Infeasible);
    assert_near(path.breakpoints(), &[0.0, 2.0], 1e-14);
    let (t, proof) = path.certificate().unwrap();
    assert_near(
        &[proof.z[0], proof.z[1], proof.conflict.unwrap().size],
        &[-proof.y[0], -proof.y[0], t - 2.0],
        1e-14,
    );
    assert_eq!(path.at(2.5).unwrap().status, Status::Infeasible);

    let ramp =
        Problem::builder(Hessian::diagonal(&[1.0, 0.0]), &[0.0, 3.0]).lower_bounds(&[0.0; 2]);
    let path = trace(ramp, costs(&[-1.0, -1.0]), [0.0, 10.0]);
    assert_eq!((path.status(), path.breakpoints()), (Status::Unbounded, &[0.0, 3.0][..]));
    assert_eq!(path.certificate().unwrap().1.x, [0.0, 1.0]);

    let closing = Direction::default().bounds(&[0.1, 0.0], &[-0.2, 0.0]);
    let path = trace(projection().bounds(&[0.0; 2], &[1.0; 2]), closing, [0.0, INF]);
    let last = *path.breakpoints().last().unwrap();
    assert_eq!(path.status(), Status::Infeasible);
    assert_near(&[last, stored(&path, last)[0]], &[10.0 / 3.0, 1.0 / 3.0], 1e-14);
}

#[test]
fn a_moving_target_is_followed() {
    let fit = Problem::least_squares([[1.0], [1.0]], &[-1.0, -3.0]).lower_bounds(&[0.0]);
    let path = trace(fit, Direction::default().target(&[1.0, 0.0]), [0.0, INF]);
    assert_near(path.breakpoints(), &[0.0, 4.0], 1e-14);
    assert_near(&stored(&path, 10.0), &[3.0], 1e-14);
}

#[test]
fn a_path_that_is_stopped_keeps_what_it_has_proved() {
    let steps = Vec::from_iter((1..=20).map(f64::from));
    let problem = Problem::builder(Hessian::diagonal(&[1.0; 20]), &steps)
        .lower_bounds(&[0.0; 20])
        .build()
        .unwrap();
    let (direction, range) = (costs(&[-1.0; 20]), [0.0, INF]);
    let capped = problem.path(&direction, range, &Settings::default().max_iterations(30)).unwrap();
    let stop = |progress: &qp::Progress| {
        if progress.iteration >= 30 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let interrupted = problem.path_with(&direction, range, &Settings::default(), stop).unwrap();
    for (path, status) in [(capped, Status::IterationLimit), (interrupted, Status::Interrupted)] {
        assert_eq!(path.status(), status);
        assert_eq!(path.breakpoints()[1..], steps[..path.breakpoints().len() - 1]);
        assert_eq!(stored(&path, 1.5)[..2], [0.5, 0.0]);
    }
}

#[test]
fn bad_input_is_named() {
    let (problem, settings) = (projection().build().unwrap(), Settings::default());
    let error = |direction: Direction, range| {
        problem.path(&direction, range, &settings).unwrap_err().to_string()
    };
    assert_eq!(error(costs(&[1.0]), [0.0, 1.0]), "the length of q's change is 1, but must be 2");
    assert_eq!(error(costs(&[1.0, INF]), [0.0, 1.0]), "q's change[1] is inf, which is not allowed");
    assert_eq!(error(costs(&[1.0; 2]), [INF, 1.0]), "the start of a path must be finite");
    let path = problem.path(&costs(&[1.0; 2]), [1.0, 2.0], &settings).unwrap();
    assert!([0.5, 2.5, f64::NAN].into_iter().all(|t| path.at(t).is_err()));
}

#[test]
fn a_row_that_is_reached_after_a_long_segment_holds_to_its_own_rounding() {
    // The Dantzig selector of two columns in raw units. The first segment is 2,000 times as long as the second.
    let x = [
        [8056.0, 14006.0, 27373.0, 8356.0, 22385.0, 6303.0],
        [56833.0, 57470.0, 158733.0, 133010.0, 412466.0, 170325.0],
    ];
    let y = [59872.0, 58961.0, 165663.0, 142937.0, 444276.0, 184269.0];
    let (gram, b) = (x.map(|a| x.map(|b| dot(&a, &b))), x.map(|a| dot(&a, &y)));
    let problem = Problem::builder(Hessian::zero(4), &[1.0; 4])
        .equalities(gram.map(|[a, b]| [a, b, -a, -b]), &b)
        .lower_bounds(&[0.0; 4]);
    let path = trace(problem, Direction::default().row_limits(&[-1.0; 2], &[1.0; 2]), [b[1], 0.0]);
    assert_eq!((path.status(), path.breakpoints().len()), (Status::Optimal, 3));
    let found = stored(&path, 1e6);
    let w = [found[0] - found[2], found[1] - found[3]];
    assert_near(&[0, 1].map(|i| (dot(&gram[i], &w) - b[i]).abs()), &[1e6; 2], 1e-3);
}

#[test]
fn a_ray_that_pivoting_proves_at_the_start_is_the_verdict() {
    // Bonds with fair prices, but for the rounding of those to eight decimals.
    let payments = [[0.875, 101.4375, 0.25, -1.0, 0.0], [100.875, 0.0, 100.25, 1.0, -1.0]];
    let (prices, due) =
        ([97.81574394, 99.44852941, 96.60226836, 0.0, 0.0], [42405215.0, 33582558.0]);
    let problem = Problem::builder(Hessian::zero(5), &prices)
        .equalities(payments, &due)
        .lower_bounds(&[-INF, -INF, -INF, 0.0, 0.0]);
    let path = trace(problem, Direction::default().row_limits(&due, &due), [0.0, 1.0]);
    let (t, ray) = path.certificate().unwrap();
    assert_eq!((path.status(), t), (Status::Unbounded, 0.0));
    assert!(dot(&prices, &ray.x) < 0.0);
    assert_near(&payments.map(|row| dot(&row, &ray.x)), &[0.0; 2], 1e-12);
}
