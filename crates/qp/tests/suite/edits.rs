//! Rows and variables that come and go between solves.

use qp::{Algorithm, Backend, Error, Hessian, Matrix, Penalty, Problem, Settings, Solver, Status};

use crate::common::GENERAL;
use crate::common::audit::Claim;
use crate::common::data::{Data, Form, INF, dot, matrix};
use crate::common::exact::Exact;
use crate::common::random::Random;
use crate::support::{assert_near, assert_none, on, optimum, projection, untimed, whole_numbers};

/// A solver, and the same problem in plain arrays that are edited alike.
struct Edited {
    solver: Solver,
    data: Data,
    form: Form,
}

impl Edited {
    fn new(data: Data, form: Form, backend: Backend) -> Self {
        Self { solver: Solver::new(data.problem(form), on(backend)).unwrap(), data, form }
    }

    fn add_row(&mut self, row: Vec<f64>, [l, u]: [f64; 2]) {
        self.solver.add_rows(matrix(&vec![row.clone()], row.len(), self.form), &[l], &[u]).unwrap();
        self.data.add_row(row.into_iter().enumerate(), [l, u]);
    }

    /// The new variable enters P as `weight` times the old one `like`, with some curvature of its `own`.
    fn add_variable(
        &mut self,
        cost: f64,
        column: Vec<f64>,
        [lb, ub]: [f64; 2],
        (like, weight, own): (usize, f64, f64),
    ) {
        let (data, n) = (&mut self.data, self.solver.problem().num_variables());
        data.add_variable(cost, [lb, ub]);
        data.a.iter_mut().zip(&column).for_each(|(row, &a)| row[n] = a);
        for j in 0..n {
            (data.p[j][n], data.p[n][j]) = (weight * data.p[j][like], weight * data.p[j][like]);
        }
        data.p[n][n] = weight * weight * data.p[like][like] + own;
        let p = (data.p[n][n] > 0.0)
            .then(|| Matrix::from_row_major(n + 1, 1, &data.p[n][..]).unwrap().into());
        let a = Matrix::from_row_major(column.len(), 1, column).unwrap();
        self.solver.add_variables(&[cost], a, &[lb], &[ub], p).unwrap();
    }

    fn remove(&mut self, variables: &[usize], rows: &[usize]) {
        let (n, m) = self.data.shape();
        let kept =
            |count: usize, gone: &[usize]| Vec::from_iter((0..count).filter(|k| !gone.contains(k)));
        let (columns, kept_rows) = (kept(n, variables), kept(m, rows));
        let pick = |all: &Vec<f64>| Vec::from_iter(columns.iter().map(|&j| all[j]));
        let limits =
            |all: &Vec<f64>| [pick(all), kept_rows.iter().map(|&i| all[n + i]).collect()].concat();
        let Data { p, q, a, lower, upper, .. } = &self.data;
        let (p, a) = (
            columns.iter().map(|&j| pick(&p[j])).collect(),
            kept_rows.iter().map(|&i| pick(&a[i])).collect(),
        );
        self.data =
            Data { p, factors: None, q: pick(q), a, lower: limits(lower), upper: limits(upper) };
        self.solver.remove_rows(rows).unwrap();
        if !variables.is_empty() {
            self.solver.remove_variables(variables).unwrap();
        }
    }

    /// One edit of any kind, which keeps the size near `(n, m)`. Its rows hold at zero unless they are `harsh`.
    fn edit(&mut self, random: &mut Random, (n, m): (usize, usize), harsh: bool) {
        let (now, density) = (self.data.shape(), (5.0 / n as f64).min(1.0));
        let entries = |random: &mut Random, len: usize| {
            Vec::from_iter(
                (0..len).map(|_| f64::from(random.chance(density)) * random.whole(-2, 2)),
            )
        };
        let limits = |random: &mut Random| {
            let [low, high] = [random.whole(-3, if harsh { 1 } else { 0 }), random.whole(0, 3)];
            random.pick(&[[low, INF], [-INF, high], [low, low.max(high)], [0.0, 0.0]])
        };
        match random.count(0, 5) {
            0 | 1 if now.1 < 2 * m => {
                let mut row = entries(random, now.0);
                if now.1 > 1 && random.chance(0.3) {
                    let [a, b] = [0; 2].map(|_| &self.data.a[random.count(0, now.1 - 1)]);
                    row = a.iter().zip(b).map(|(a, b)| a + b).collect();
                }
                self.add_row(row, limits(random));
            }
            2 if now.0 < 2 * n => {
                let curvature = (
                    random.count(0, now.0 - 1),
                    random.pick(&[0.0, 0.0, 1.0, -1.0]),
                    random.pick(&[0.0, 1.0]),
                );
                let bounds = if harsh { limits(random) } else { [0.0, random.whole(1, 3)] };
                self.add_variable(random.whole(-5, 5), entries(random, now.1), bounds, curvature);
            }
            3 if now.0 > n / 2 + 1 => self.remove(&[random.count(0, now.0 - 1)], &[]),
            4 if now.1 > m / 2 => self.remove(&[], &[0; 2].map(|_| random.count(0, now.1 - 1))),
            _ => {
                self.data.q[random.count(0, now.0 - 1)] = random.whole(-5, 5);
                self.solver.set_linear_cost(&self.data.q).unwrap();
            }
        }
    }
}

#[test]
fn each_answer_in_a_sequence_of_edits_is_the_exact_one() {
    let mut faults = Vec::new();
    for seed in 0..30 {
        let random = &mut Random(seed);
        let form = random.pick(&[Form::Dense, Form::Sparse]);
        let mut edited = Edited::new(whole_numbers(random), form, GENERAL[seed as usize % 3]);
        for step in 0..25 {
            edited.edit(random, (3, 2), true);
            let found = edited.solver.solve().unwrap();
            let judged = Exact::of(&edited.data).judge(found.status, &found.x, 1e-8);
            faults.extend(judged.err().map(|reason| format!("seed {seed}, step {step}: {reason}")));
        }
    }
    assert_none(faults);
}

#[test]
fn long_sequences_of_sparse_edits_agree_with_fresh_solves() {
    for (seed, curvature) in (0..).zip([0.0, 0.0, 1.0, 1e-6]) {
        let (random, mut data, mut pivoted) = (&mut Random(seed), Data::default(), 0);
        for j in 0..120 {
            data.add_variable(random.real(-5.0, 5.0), [0.0, random.whole(1, 3)]);
            data.p[j][j] = if j % 2 == 0 { curvature } else { 0.0 };
        }
        for _ in 0..80 {
            let entries = [0; 5].map(|_| (random.count(0, 119), random.nonzero(2)));
            data.add_row(entries, [-INF, random.whole(0, 3)]);
        }
        let mut edited = Edited::new(data, Form::Sparse, Backend::Auto);
        for step in 0..150 {
            (0..random.count(1, 3)).for_each(|_| edited.edit(random, (120, 80), false));
            let found = edited.solver.solve().unwrap();
            let fresh =
                optimum(&edited.data.problem::<f64>(Form::Sparse), &on(Backend::InteriorPoint));
            assert_eq!(
                Claim::of(found).audit(&edited.data, 1e-9),
                Ok(()),
                "seed {seed}, step {step}"
            );
            assert_near(&[found.objective], &[fresh.objective], 1e-8);
            pivoted += usize::from(
                found.attempts.last().unwrap().algorithm == Algorithm::PrincipalPivoting,
            );
        }
        assert!(pivoted > 100, "only {pivoted} were solved by pivoting");
    }
}

/// A bundle method's master problem for ‖x − centre‖²/2 + Σexp(xⱼ). Its cuts come ever nearer to parallel.
#[test]
fn nearly_parallel_cuts_under_an_epigraph_reach_the_minimum() {
    const N: usize = 12;
    for backend in GENERAL {
        let centre = Random(3).reals(N, -1.0, 2.0);
        let mut data = Data::empty(N);
        (0..N).for_each(|j| (data.p[j][j], data.q[j]) = (10.0, -10.0 * centre[j]));
        data.add_variable(1.0, [-INF, INF]);
        let (mut edited, mut x) = (Edited::new(data, Form::Dense, backend), vec![0.0_f64; N]);
        for cut in 0..80 {
            let slope = Vec::from_iter(x.iter().map(|x| x.exp()));
            let offset = dot(&slope, &x) - slope.iter().sum::<f64>();
            edited.add_row([&slope[..], &[-1.0]].concat(), [-INF, offset]);
            let found = edited.solver.solve().unwrap().clone();
            assert_eq!(Claim::of(&found).audit(&edited.data, 1e-9), Ok(()), "{backend}, cut {cut}");
            x.copy_from_slice(&found.x[..N]);
            if cut % 20 == 19 {
                edited.remove(
                    &[],
                    &Vec::from_iter((0..found.y.len()).filter(|&i| found.y[i] == 0.0)),
                );
            }
        }
        let gradient = Vec::from_iter((0..N).map(|j| 10.0 * (x[j] - centre[j]) + x[j].exp()));
        assert_near(&gradient, &[0.0; N], 1e-3);
    }
}

#[test]
fn a_rejected_edit_changes_nothing() {
    let mut solver = Solver::new(projection().build().unwrap(), Settings::default()).unwrap();
    solver.solve().unwrap();
    let mut untouched = solver.clone();
    let saddle = Some([[3.0], [0.0], [1.0]].into());
    let errors = [
        solver.add_rows([[1.0]], &[0.0], &[1.0]),
        solver.add_rows([[1.0, f64::NAN]], &[0.0], &[1.0]),
        solver.add_rows([[1.0, 1.0]], &[INF], &[INF]),
        solver.add_variables(&[1.0], [[1.0], [1.0]], &[0.0], &[1.0], None),
        solver.add_variables(&[INF], [[1.0]], &[0.0], &[1.0], None),
        solver.add_variables(&[1.0], [[1.0]], &[0.0], &[1.0], Some([[1.0], [1.0]].into())),
        solver.add_variables(&[1.0], [[1.0]], &[0.0], &[1.0], saddle),
        solver.remove_rows(&[0, 1]),
        solver.remove_variables(&[2, 0]),
    ];
    let errors = errors.map(Result::unwrap_err);
    assert!(matches!(errors[6], Error::NotConvex { .. }));
    assert_eq!(errors[8].to_string(), "index 2 is out of range for 2 variables");
    assert_eq!(format!("{:?}", solver.problem()), format!("{:?}", untouched.problem()));
    assert_eq!(untimed(solver.solve().unwrap()), untimed(untouched.solve().unwrap()));
}

#[test]
fn a_dense_p_grows_by_one_variable_at_a_time() {
    const N: usize = 40;
    let kernel = |i: usize, j: usize| 0.6_f64.powi(i.abs_diff(j) as i32);
    let first = Problem::builder([[1.0]], &[-1.0]).build().unwrap();
    let mut solver = Solver::new(first, Settings::default()).unwrap();
    solver.solve().unwrap();
    for n in 2..=N {
        let column =
            Matrix::from_row_major(n, 1, Vec::from_iter((0..n).map(|i| kernel(i, n - 1)))).unwrap();
        solver
            .add_variables(
                &[-1.0],
                Matrix::from_row_major(0, 1, []).unwrap(),
                &[-INF],
                &[INF],
                Some(column.into()),
            )
            .unwrap();
        // The inverse of this P is tridiagonal, and these are the sums of its rows.
        let x = Vec::from_iter((0..n).map(|j| if j == 0 || j == n - 1 { 0.625 } else { 0.25 }));
        let found = solver.solve().unwrap();
        assert_near(&found.x, &x, 1e-13);
        assert!(found.convexity_checked);
    }
}

#[test]
fn least_squares_gains_and_loses_columns() {
    let fit = Problem::least_squares([[1.0], [1.0], [1.0]], &[1.0, 2.0, 6.0]).build().unwrap();
    let mut solver = Solver::new(fit, Settings::default()).unwrap();
    assert_near(&solver.solve().unwrap().x, &[3.0], 1e-14);
    let (trend, no_rows) =
        (Hessian::low_rank(&[0.0], [[0.0, 1.0, 2.0]]), Matrix::from_row_major(0, 1, []).unwrap());
    solver.add_variables(&[0.0], no_rows, &[-INF], &[INF], Some(trend)).unwrap();
    assert_near(&solver.solve().unwrap().x, &[0.5, 2.5], 1e-14);
    solver.remove_variables(&[0]).unwrap();
    assert_near(&solver.solve().unwrap().x, &[2.8], 1e-14);
}

#[test]
fn slacks_stay_last() {
    let soft = projection().build().unwrap().soften([0], Penalty::new(1.5, 0.0)).unwrap();
    let mut solver = Solver::new(soft, Settings::default()).unwrap();
    assert_near(&solver.solve().unwrap().x, &[0.25, 1.25, 0.0, 0.5], 1e-14);
    solver.add_variables(&[1.0], [[-1.0]], &[0.0], &[0.25], None).unwrap();
    solver.add_rows([[1.0, 0.0, 0.0]], &[0.5], &[INF]).unwrap();
    assert_near(&solver.solve().unwrap().x, &[0.5, 1.25, 0.25, 0.0, 0.5], 1e-14);
    solver.remove_variables(&[3]).unwrap();
    assert_eq!(solver.problem().num_slacks(), 1);
    assert_near(&solver.solve().unwrap().x, &[0.5, 1.25, 0.25, 0.5], 1e-14);
}

#[test]
fn added_rows_are_stored_as_suits_them() {
    const N: usize = 400;
    let solver = |a: Matrix| {
        let problem = Problem::builder(Hessian::zero(N), &[0.0; N]).at_most(a, &[1.0]);
        Solver::new(problem.build().unwrap(), Settings::default()).unwrap()
    };
    let (full, single) =
        (Matrix::from([[1.0; N]]), Matrix::from_triplets(1, N, [(0, 7, 1.0)]).unwrap());
    for (first, rest, stored) in [(&full, &single, N + 63), (&single, &full, 64 * N)] {
        let mut solver = solver(first.clone());
        (0..63).for_each(|_| solver.add_rows(rest.clone(), &[-INF], &[1.0]).unwrap());
        assert_eq!(solver.problem().rows().values().len(), stored);
        let found = solver.solve().unwrap();
        assert_eq!((found.status, found.objective), (Status::Optimal, 0.0));
    }
}
