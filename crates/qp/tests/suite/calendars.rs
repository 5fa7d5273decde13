//! Trends in raw calendar units. The columns of A are nearly parallel, so a point or a certificate can be right
//! to nine digits and still be far from the truth.

use qp::{Matrix, Problem, Settings, Status};

use crate::common::GENERAL;
use crate::common::data::{Data, Form, INF};
use crate::support::on;

const UNIX_SECONDS: f64 = 1.7e9;

#[test]
fn a_line_in_unix_seconds_is_not_left_flat() {
    let rows = Vec::from_iter((0..6).map(|k| [1.0, UNIX_SECONDS + f64::from(k)]));
    let cost = [6.0, rows.iter().map(|row| row[1]).sum()];
    // The lowest line above these readings rises by one a second from 3. The best flat one costs 48.
    let above = Problem::builder([[0.0; 2]; 2], &cost)
        .at_least(Matrix::from_rows(2, &rows).unwrap(), &[3.0, 3.0, 4.0, 4.0, 7.0, 8.0]);

    // The least absolute deviations from these are 9, and 12 for a flat line.
    let with_errors = rows.iter().enumerate().map(|(i, row)| {
        let errors = (0..12).map(|j| f64::from(j == i) - f64::from(j == i + 6));
        Vec::from_iter(row.iter().copied().chain(errors))
    });
    let each = |free: f64, error: f64| [&[free; 2][..], &[error; 12]].concat();
    let deviations = Problem::builder([[0.0; 14]; 14], &each(0.0, 1.0))
        .equalities(Matrix::from_rows(14, with_errors).unwrap(), &[1.0, 5.0, 6.0, 7.0, 9.0, 4.0])
        .lower_bounds(&each(-INF, 0.0));

    for (problem, optimum) in [(above, 33.0), (deviations, 9.0)] {
        let problem = problem.build().unwrap();
        for backend in GENERAL {
            let solution = problem.solve(&on(backend)).unwrap();
            assert!(matches!(solution.status, Status::Optimal | Status::Inaccurate), "{backend}");
            assert!((solution.objective - optimum).abs() < 1e-4, "{backend}: {solution:?}");
        }
    }
}

#[test]
fn a_line_in_unix_milliseconds_is_never_called_optimal_when_flat() {
    for seed in 0..4 {
        // Readings that rise by one a millisecond, of which two in the middle are off by one.
        let n = 12 + 4 * seed;
        let error = |k: usize| f64::from(k == 5) - f64::from(k == 6);
        let readings = Vec::from_iter((0..n).map(|k| 40.0 + k as f64 + error(k)));
        let columns = [vec![1.0; n], Vec::from_iter((0..n).map(|k| 1.7e12 + k as f64))];

        let (mut deviations, mut dual) = (Data::empty(2), Data::empty(0));
        for (k, &reading) in readings.iter().enumerate() {
            let [over, under] = [(); 2].map(|()| deviations.add_variable(1.0, [0.0, INF]));
            let row = [(0, 1.0), (1, columns[1][k]), (over, 1.0), (under, -1.0)];
            deviations.add_row(row, [reading; 2]);
            dual.add_variable(-reading, [-1.0, 1.0]);
        }
        columns.into_iter().for_each(|row| dual.add_row(row.into_iter().enumerate(), [0.0; 2]));

        for (data, optimum) in [(deviations, 2.0), (dual, -2.0)] {
            for (backend, is_cut_short) in GENERAL.into_iter().flat_map(|b| [(b, false), (b, true)])
            {
                // A limit that cuts the confirmation short must not leave the verdict standing.
                let problem = data.problem::<f64>(Form::Dense);
                let limit = Some(40).filter(|_| is_cut_short);
                let settings = limit.into_iter().fold(on(backend), Settings::max_iterations);
                let found = problem.solve(&settings).unwrap();
                let is_right = match found.status {
                    Status::Optimal => (found.objective - optimum).abs() < 1e-2,
                    status => !matches!(status, Status::Infeasible | Status::Unbounded),
                };
                assert!(is_right, "{backend}, {n} readings: {found:?}");
            }
        }
    }
}

#[test]
fn a_parabola_through_ordinal_dates_is_feasible() {
    let days = [0.0, 1.0, 2.0, 3.0, 4.0];
    let rows = days.map(|day| [1.0, 738e3 + day, (738e3 + day) * (738e3 + day)]);
    let [lower, upper] = [-1.0, 1.0].map(|side| days.map(|day: f64| 3.0 * day * day + side));
    let band =
        Problem::builder([[0.0; 3]; 3], &[0.0; 3]).rows(rows, &lower, &upper).build().unwrap();
    let solution = band.solve(&Settings::default()).unwrap();
    assert_eq!(solution.status, Status::Optimal);
    assert!((solution.x[2] - 3.0).abs() < 0.51, "{:?}", solution.x);

    let stamps = [[1.0_f64, 1.7e12], [1.0, 1.7e12 + 10.0]];
    let line = Problem::builder([[0.0; 2]; 2], &[0.0; 2]).equalities(stamps, &[0.0, 30.0]);
    let solution = line.build().unwrap().solve(&Settings::default()).unwrap();
    assert!(solution.status == Status::Inaccurate || (solution.x[1] - 3.0).abs() < 1e-3);
}

#[test]
fn a_median_line_in_unix_milliseconds_keeps_its_large_intercept() {
    // The optima are those of the same readings against minutes from zero.
    for (n, optimum) in [(20, 92.0), (40, 205.0), (50, 272.28125), (60, 314.0)] {
        let mut deviations = Data::empty(2);
        for k in 0..n {
            let [over, under] = [(); 2].map(|()| deviations.add_variable(1.0, [0.0, INF]));
            let row = [(0, 1.0), (1, 1.7e12 + 6e4 * f64::from(k)), (over, 1.0), (under, -1.0)];
            deviations.add_row(row, [f64::from(k * k * 7 % 23 + 2 * k); 2]);
        }
        let found = deviations.problem::<f64>(Form::Sparse).solve(&Settings::default()).unwrap();
        assert_eq!(found.status, Status::Optimal, "{n} readings");
        assert!((found.objective - optimum).abs() < 1e-5, "{n} readings: {}", found.objective);
    }
}
