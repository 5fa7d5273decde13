//! Structures that models often have. Each is solved by one attempt in working precision.

use qp::{Algorithm, Arithmetic, Backend, Hessian, Matrix, Problem, Settings, Solution};

use crate::common::data::{Data, Form, INF};
use crate::common::random::Random;
use crate::support::{assert_near, on, optimum};

#[track_caller]
fn in_one_attempt(problem: &Problem, backend: Backend, algorithm: Algorithm) -> Solution {
    let solution = optimum(problem, &on(backend));
    let route = Vec::from_iter(solution.attempts.iter().map(|a| (a.algorithm, a.precision)));
    assert_eq!(route, [(algorithm, Arithmetic::Double)]);
    solution
}

#[test]
fn total_variation_in_epigraph_form_needs_no_extended_precision() {
    // The left half of the image is dark and the right half bright. Each half's level moves towards the
    // other's by the penalty on the edge over the half's area.
    let (side, penalty) = (40, 2.0);
    let (pixels, is_dark) = (side * side, |j: usize| j % side < side / 2);
    let across = (0..pixels).filter(|j| j % side > 0).map(|j| (j - 1, j));
    let edges = Vec::from_iter(across.chain((side..pixels).map(|j| (j - side, j))));
    let n = pixels + edges.len();
    let entries = edges.iter().enumerate().flat_map(|(e, &(from, to))| {
        [(2 * e, 1.0), (2 * e + 1, -1.0)]
            .into_iter()
            .flat_map(move |(i, sign)| [(i, from, sign), (i, to, -sign), (i, pixels + e, -1.0)])
    });
    let rows = Matrix::from_triplets(2 * edges.len(), n, entries).unwrap();
    let curvature = Vec::from_iter((0..n).map(|j| f64::from(j < pixels)));
    let cost = |j: usize| if is_dark(j) { -20.0 } else { -200.0 };
    let q = Vec::from_iter((0..n).map(|j| if j < pixels { cost(j) } else { penalty }));
    let problem = Problem::builder(Hessian::diagonal(&curvature), &q)
        .at_most(rows, &vec![0.0; 2 * edges.len()])
        .build()
        .unwrap();
    let solution = in_one_attempt(&problem, Backend::Auto, Algorithm::InteriorPoint);
    let levels = Vec::from_iter((0..pixels).map(|j| if is_dark(j) { 20.1 } else { 199.9 }));
    assert_near(&solution.x[..pixels], &levels, 1e-9);
}

#[test]
fn a_long_spline_in_monomials_is_solved() {
    // Cubics of uneven lengths with the least squared acceleration, from rest to rest. That is one cubic
    // over the whole time, and the corridor around it stays slack.
    let random = &mut Random(0);
    let lengths = random.reals(150, 0.5, 5.0);
    let (total, mut data) = (lengths.iter().sum::<f64>(), Data::empty(4 * lengths.len()));
    let path = |t: f64| 100.0 * (t / total).powi(2) * (3.0 - 2.0 * t / total);
    let (mut start, mut places) = (0.0, Vec::new());
    data.add_row([(0, 1.0)], [0.0; 2]);
    data.add_row([(1, 1.0)], [0.0; 2]);
    for (piece, &h) in lengths.iter().enumerate() {
        let (j, is_last) = (4 * piece, piece + 1 == lengths.len());
        (data.p[j + 2][j + 2], data.p[j + 3][j + 3]) = (4.0 * h, 12.0 * h.powi(3));
        (data.p[j + 2][j + 3], data.p[j + 3][j + 2]) = (6.0 * h * h, 6.0 * h * h);
        let place = |t: f64| (0..4).map(move |k| (j + k, t.powi(k as i32)));
        let speed = (1..4).map(|k| (j + k, k as f64 * h.powi(k as i32 - 1)));
        let next = |k: usize| (!is_last).then_some((j + 4 + k, -1.0));
        data.add_row(place(h).chain(next(0)), [if is_last { 100.0 } else { 0.0 }; 2]);
        data.add_row(speed.chain(next(1)), [0.0; 2]);
        let middle = path(start + 0.5 * h);
        data.add_row(place(0.5 * h), [middle - 0.5, middle + 0.5]);
        places.push(path(start));
        start += h;
    }
    let solution = optimum(&data.problem::<f64>(Form::Sparse), &Settings::default());
    assert_near(&Vec::from_iter(solution.x.iter().step_by(4).copied()), &places, 1e-5);
}

#[test]
fn a_beam_in_si_units_is_solved_though_its_moments_have_tiny_coefficients() {
    // Ten metres under 5 kN/m, on supports at both ends and above a floor that it does not reach. The
    // variables are the deflections and the bending moments, and each row is w″ = M/EI.
    let (n, load, stiffness) = (999, 5e3, 2e7);
    let h = 10.0 / (n + 1) as f64;
    let entries = (0..n).flat_map(|i: usize| {
        let second = [(i.wrapping_sub(1), 1.0), (i, -2.0), (i + 1, 1.0)];
        let second =
            second.into_iter().filter(|&(j, _)| j < n).map(move |(j, a)| (i, j, a / (h * h)));
        second.chain([(i, n + i, -1.0 / stiffness)])
    });
    let halves = |first: f64, second: f64| [vec![first; n], vec![second; n]].concat();
    let problem =
        Problem::builder(Hessian::diagonal(&halves(0.0, h / stiffness)), &halves(load * h, 0.0))
            .equalities(Matrix::from_triplets(n, 2 * n, entries).unwrap(), &vec![0.0; n])
            .lower_bounds(&halves(-0.04, -INF));
    let solution =
        in_one_attempt(&problem.build().unwrap(), Backend::Auto, Algorithm::InteriorPoint);
    // At midspan M = qL²/8 and w = 5qL⁴/384EI.
    assert_near(&[solution.x[n + n / 2]], &[load * 100.0 / 8.0], 1e-4);
    assert_near(&[solution.x[n / 2]], &[-5.0 * load * 1e4 / (384.0 * stiffness)], 1e-7);
}

/// A day's dispatch on a ring with chords, in MW and dollars. Returns the problem and each hour's load.
fn dispatch(buses: usize, hours: usize, random: &mut Random) -> (Problem, Vec<f64>) {
    let chords =
        Vec::from_iter((0..buses / 2).map(|k| (2 * k, (2 * k + random.count(2, 9)) % buses)));
    let ends = (0..buses).map(|bus| (bus, (bus + 1) % buses)).chain(chords);
    let lines = Vec::from_iter(ends.map(|ends| (ends, 3000.0 * random.real(-3.0, 3.0).exp())));
    let (loads, width) = (random.reals(buses, 0.0, 80.0), 3 * buses);
    let (mut q, mut bounds, mut entries, mut limits) = (vec![], vec![], vec![], vec![]);
    let mut totals = Vec::new();
    // Each bus has an output, an angle and shed load.
    for hour in 0..hours {
        let (first, row, share) =
            (hour * width, limits.len(), 0.6 + 0.4 * (hour as f64 / 4.0).sin().abs());
        for (bus, &load) in loads.iter().enumerate() {
            let (j, most) = (first + 3 * bus, if bus % 4 == 0 { 250.0 } else { 0.0 });
            q.extend([[12.0, 25.0, 25.0, 40.0, 90.0][bus % 5], 0.0, 1e4]);
            bounds.extend([
                [0.0, most],
                if bus == 0 { [0.0; 2] } else { [-INF, INF] },
                [0.0, share * load],
            ]);
            entries.extend([(row + bus, j, 1.0), (row + bus, j + 2, 1.0)]);
            limits.push([share * load; 2]);
        }
        for &((from, to), susceptance) in &lines {
            for (i, sign) in [(row + from, -1.0), (row + to, 1.0), (limits.len(), 1.0)] {
                let flow = sign * susceptance;
                entries.extend([(i, first + 3 * from + 1, flow), (i, first + 3 * to + 1, -flow)]);
            }
            limits.push([-200.0, 200.0]);
        }
        for j in (first..first + width).step_by(12).filter(|_| hour > 0) {
            entries.extend([(limits.len(), j, 1.0), (limits.len(), j - width, -1.0)]);
            limits.push([-25.0, 25.0]);
        }
        totals.push(share * loads.iter().sum::<f64>());
    }
    let [(lb, ub), (l, u)]: [(Vec<f64>, Vec<f64>); 2] =
        [bounds, limits].map(|pairs| pairs.into_iter().map(<(f64, f64)>::from).unzip());
    let rows = Matrix::from_triplets(l.len(), q.len(), entries).unwrap();
    let curvature = Vec::from_iter((0..q.len()).map(|j| if j % 24 == 0 { 0.04 } else { 0.0 }));
    let problem = Problem::builder(Hessian::diagonal(&curvature), &q).rows(rows, &l, &u);
    (problem.bounds(&lb, &ub).build().unwrap(), totals)
}

#[test]
fn free_variables_in_equalities_are_finished_without_a_correction() {
    for seed in 0..4 {
        let (problem, totals) = dispatch(120, 12, &mut Random(seed));
        let solution = in_one_attempt(&problem, Backend::Auto, Algorithm::InteriorPoint);
        let supply = |hour: &[f64]| hour.chunks(3).map(|bus| bus[0] + bus[2]).sum::<f64>();
        assert_near(&Vec::from_iter(solution.x.chunks(360).map(supply)), &totals, 1e-7);
    }
}

/// A small problem with a P of this rank and `equalities`, whose optimum has x₀ = 0 and the rest at one.
fn planted(rank: usize, equalities: usize, random: &mut Random) -> (Data, Vec<f64>) {
    let (n, mut data) = (12, Data::empty(12));
    data.set_factors(vec![0.0; n], (0..rank).map(|_| random.reals(n, -1.0, 1.0)).collect());
    let x = Vec::from_iter((0..n).map(|j| f64::from(j > 0)));
    for j in 0..n {
        data.q[j] = f64::from(j == 0) - data.p[j][1..].iter().sum::<f64>();
        (data.lower[j], data.upper[j]) = (0.0, INF);
    }
    for _ in 0..equalities {
        let row = Vec::from_iter((0..n).map(|_| random.whole(-9, 9)));
        data.add_row(row.iter().copied().enumerate(), [row[1..].iter().sum(); 2]);
    }
    (data, x)
}

#[test]
fn a_small_singular_p_that_the_equalities_make_definite_goes_to_the_dual_method() {
    for seed in 0..10 {
        let (data, x) = planted(8, 5, &mut Random(seed));
        let problem = data.problem(Form::Dense);
        let solution = in_one_attempt(&problem, Backend::Auto, Algorithm::DualActiveSet);
        assert_near(&solution.x, &x, 1e-10);
    }
}

#[test]
fn small_least_squares_goes_to_the_dual_method() {
    for seed in 0..10 {
        let (data, x) = planted(30, 0, &mut Random(seed));
        let problem = data.problem(Form::LowRank);
        let solution = in_one_attempt(&problem, Backend::Auto, Algorithm::DualActiveSet);
        assert_near(&solution.x, &x, 1e-12);
    }
}

#[test]
fn the_route_does_not_depend_on_how_the_matrices_were_given() {
    for (seed, rank) in (0..12).zip([8, 12, 30].into_iter().cycle()) {
        let (data, x) = planted(rank, 5, &mut Random(seed));
        let [dense, sparse] = [Form::Dense, Form::Sparse].map(|form| {
            let solution = optimum::<f64>(&data.problem(form), &Settings::default());
            assert_near(&solution.x, &x, 1e-10);
            Vec::from_iter(solution.attempts.iter().map(|attempt| attempt.algorithm))
        });
        assert_eq!(dense, sparse);
    }
}
