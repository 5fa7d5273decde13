//! Batches, and the derivatives of solutions.

use std::ops::ControlFlow;

use qp::{Batch, Degeneracy, Hessian, Matrix, Problem, Settings, Status};

const INF: f64 = f64::INFINITY;

/// Numbers in (−1, 1) that follow no pattern which matters here.
fn numbers(seed: usize, len: usize) -> Vec<f64> {
    (0..len).map(|i| ((i * i + 7 * i + 131 * seed) as f64 * 1.2345).sin()).collect()
}

/// The data of a problem as named vectors, so that any entry can be nudged. Matrices are banded.
#[derive(Clone)]
struct Data {
    n: usize,
    band: usize,
    low_rank: bool,
    /// V, A, q, l, u, lb, ub and D.
    parts: [Vec<f64>; 8],
}

impl Data {
    fn new(seed: usize, n: usize, band: usize, low_rank: bool) -> Self {
        let m = n / 2;
        let (mut l, mut u) = (vec![-0.1; m], vec![0.15; m]);
        (l[0], u[0], l[1]) = (0.05, 0.05, -INF);
        let q = numbers(seed + 2, n).iter().map(|q| 1.5 * q).collect();
        let (v, a) = (numbers(seed, n * band), numbers(seed + 1, m * band));
        Self {
            n,
            band,
            low_rank,
            parts: [v, a, q, l, u, vec![-0.5; n], vec![0.6; n], vec![1.0; n]],
        }
    }

    /// The position of the `k`th entry of V, if `which` is 0, or of A.
    fn position(&self, which: usize, k: usize) -> (usize, usize) {
        let (i, offset) = (k / self.band, k % self.band);
        (i, if which == 0 { (i + offset) % self.band.max(3) } else { (2 * i + offset) % self.n })
    }

    fn problem(&self) -> Problem {
        let ([v, a, q, l, u, lb, ub, d], n) = (&self.parts, self.n);
        let matrix = |which, values: &[f64], nrows, ncols| {
            let entries =
                values.iter().enumerate().map(|(k, &value)| (self.position(which, k), value));
            Matrix::from_triplets(nrows, ncols, entries.map(|((i, j), value)| (i, j, value)))
                .unwrap()
        };
        let hessian = if self.low_rank {
            Hessian::low_rank(d, matrix(0, v, n, self.band.max(3)))
        } else {
            let beside = (1..n).flat_map(|j| [(j, j - 1, 0.4 * v[j]), (j - 1, j, 0.4 * v[j])]);
            let entries = (0..n).map(|j| (j, j, d[j])).chain(beside);
            Matrix::from_triplets(n, n, entries).unwrap().into()
        };
        Problem::builder(hessian, q)
            .rows(matrix(1, a, l.len(), n), l, u)
            .bounds(lb, ub)
            .build()
            .unwrap()
    }
}

#[test]
fn derivatives_match_central_differences() {
    let settings = Settings::default();
    for (seed, n, band, low_rank) in
        [(0, 8, 8, false), (1, 120, 3, false), (2, 12, 4, true), (3, 90, 3, true)]
    {
        let (data, weights) = (Data::new(seed, n, band, low_rank), numbers(9, n));
        let problem = data.problem();
        let found =
            problem.derivatives(&problem.solve(&settings).unwrap(), &weights, &settings).unwrap();
        assert_eq!(found.degeneracy, None);
        let mut nonzero = [false; 8];
        for which in 0..8 {
            for k in (0..data.parts[which].len()).filter(|k| n < 20 || k % 4 == 0) {
                let is_equality = k == 0 && (which == 3 || which == 4);
                let loss = |step: f64| {
                    let mut data = data.clone();
                    let nudged = if is_equality { 3..5 } else { which..which + 1 };
                    data.parts[nudged].iter_mut().for_each(|part| part[k] += step);
                    let x = data.problem().solve(&settings).unwrap().x;
                    x.iter().zip(&weights).map(|(x, w)| x * w).sum::<f64>()
                };
                let (i, j) = data.position(which, k);
                let derivative = match which {
                    0 if low_rank => found.factor(i, j),
                    0 if (1..n).contains(&k) => {
                        0.4 * (found.hessian(k, k - 1) + found.hessian(k - 1, k))
                    }
                    0 => 0.0,
                    1 => found.rows(i, j),
                    2 => found.linear_cost[k],
                    _ if is_equality => found.lower_row_limits[k] + found.upper_row_limits[k],
                    3 => found.lower_row_limits[k],
                    4 => found.upper_row_limits[k],
                    5 => found.lower_bounds[k],
                    6 => found.upper_bounds[k],
                    _ => found.hessian(k, k),
                };
                let difference = (loss(1e-6) - loss(-1e-6)) / 2e-6;
                assert!(
                    (derivative - difference).abs() < 1e-5,
                    "{seed}, {which}, {k}: {derivative} for {difference}"
                );
                nonzero[which] |= derivative.abs() > 1e-3;
            }
        }
        assert!(n < 20 || nonzero == [true; 8], "{seed}: {nonzero:?}");
    }
}

#[test]
fn derivatives_do_not_depend_on_units() {
    // min ½(x₀² + x₁²) with x₀ + x₁ = b has x₀ = b/2. Here x₁, the row and the cost have other units.
    for (column, row, cost) in [(1.0, 1.0, 1.0), (1e7, 1e-9, 1e12), (1e-6, 1e8, 1e-14)] {
        let p = [[cost, 0.0], [0.0, cost * column * column]];
        let problem = Problem::builder(p, &[0.0_f64; 2]).equalities([[row, row * column]], &[row]);
        let (problem, settings) = (problem.build().unwrap(), Settings::default());
        let found = problem
            .derivatives(&problem.solve(&settings).unwrap(), &[1.0, 0.0], &settings)
            .unwrap();
        assert_eq!(found.degeneracy, None);
        assert!(
            ((found.lower_row_limits[0] + found.upper_row_limits[0]) * row - 0.5).abs() < 1e-10
        );
        assert!((found.linear_cost[0] * cost + 0.5).abs() < 1e-10);
    }
}

#[test]
fn each_kind_of_degeneracy_is_named() {
    let eye = || Problem::builder([[1.0, 0.0], [0.0, 1.0]], &[-1.0, -1.0]);
    let cases = [
        (eye().upper_bounds(&[1.0, 0.5]), Degeneracy::WeaklyActive),
        (eye().at_most([[1.0, 1.0]], &[2.0]), Degeneracy::WeaklyActive),
        (eye().equalities([[1.0, 1.0], [2.0, 2.0]], &[1.0, 2.0]), Degeneracy::DependentLimits),
        (Problem::builder([[1.0, 1.0], [1.0, 1.0]], &[-1.0, -1.0]), Degeneracy::NotUnique),
        (eye().lower_bounds(&[0.0; 2]).at_most([[1.0, 1.0]], &[-1.0]), Degeneracy::NotOptimal),
    ];
    for (problem, kind) in cases {
        let (problem, settings): (Problem, _) = (problem.build().unwrap(), Settings::default());
        let found = problem
            .derivatives(&problem.solve(&settings).unwrap(), &[1.0, 0.0], &settings)
            .unwrap();
        assert_eq!(found.degeneracy, Some(kind));
        assert!(found.linear_cost.iter().all(|derivative| derivative.abs() < 2.0), "{found:?}");
        if kind == Degeneracy::DependentLimits {
            assert!((found.linear_cost[0] + 0.5).abs() < 1e-9);
        }
    }
}

#[test]
fn a_batch_gives_what_its_problems_give_alone_on_any_number_of_threads() {
    let (len, n, settings) = (9, 10, Settings::default());
    let mut data: Vec<_> = (0..len).map(|seed| Data::new(seed, n, 4, false)).collect();
    data[4].parts[3][2] = 50.0;
    data[4].parts[4][2] = 51.0;
    data[6].parts[5][0] = 0.1;
    let problems: Vec<_> = data.iter().map(Data::problem).collect();
    let hessians: Vec<_> = problems.iter().map(|problem| problem.hessian().clone()).collect();
    let rows: Vec<_> = problems.iter().map(|problem| problem.rows().clone()).collect();
    let [q, l, u, lb, ub] = [2, 3, 4, 5, 6]
        .map(|which| data.iter().flat_map(|d| d.parts[which].clone()).collect::<Vec<_>>());
    let batch = Batch::new(&problems[0], len).hessians(&hessians).unwrap().rows(&rows).unwrap();
    let batch =
        batch.linear_costs(&q).unwrap().lower_bounds(&lb).unwrap().upper_bounds(&ub).unwrap();
    let batch = batch.lower_row_limits(&l).unwrap().upper_row_limits(&u).unwrap();

    let solve =
        |threads| batch.solve(&settings.clone().threads(threads)).into_iter().map(Result::unwrap);
    let (solutions, weights): (Vec<_>, _) = (solve(2).collect(), numbers(5, len * n));
    assert!(solve(1).zip(&solutions).all(|(one, two)| one.x == two.x && one.y == two.y));
    assert_eq!(solutions[4].status, Status::Infeasible);
    let derivatives = batch.derivatives(&solutions, &weights, &settings).unwrap();
    for (k, problem) in problems.iter().enumerate() {
        assert!(problem.verify(&solutions[k]).unwrap());
        let alone = problem.derivatives(&solutions[k], &weights[k * n..][..n], &settings);
        assert_eq!(derivatives[k], alone);
    }
}

#[test]
fn a_bad_problem_spoils_no_other() {
    let shared = Problem::builder([[1.0]], &[0.0]).build().unwrap();
    let q = [1.0, f64::NAN, 3.0];
    let outcomes = Batch::new(&shared, 3).linear_costs(&q).unwrap().solve(&Settings::default());
    assert_eq!(outcomes[1].as_ref().unwrap_err().to_string(), "q[0] is NaN, which is not allowed");
    assert_eq!(outcomes[2].as_ref().unwrap().x, [-3.0]);
    assert!(
        Batch::new(&shared, 2)
            .linear_costs(&q)
            .unwrap_err()
            .to_string()
            .contains("is 3, but must be 2")
    );
    assert!(Batch::new(&shared, 0).solve(&Settings::default()).is_empty());
}

#[test]
fn a_callback_stops_the_whole_batch() {
    let shared = Data::new(0, 10, 4, false).problem();
    let outcomes =
        Batch::new(&shared, 6).solve_with(&Settings::default(), |_| ControlFlow::Break(()));
    assert_eq!(outcomes.iter().flatten().filter(|s| s.status == Status::Interrupted).count(), 6);
}

#[test]
fn a_hessian_from_least_squares_brings_no_target_into_a_batch() -> Result<(), qp::Error> {
    let fit = |c: f64, d: f64| Problem::least_squares([[c]], &[d]).build();
    let (shared, settings) = (fit(1.0, 0.0)?, Settings::default().threads(1));
    let hessians = [fit(2.0, 6.0)?.hessian().clone(), fit(4.0, 8.0)?.hessian().clone()];
    let batch = Batch::new(&shared, 2).hessians(&hessians)?;
    for solution in batch.solve(&settings) {
        assert!(solution?.x[0].abs() < 1e-12);
    }

    // x = d/c, so its derivative by d is 1/c.
    let batch = batch.targets(&[6.0, 8.0])?;
    let solutions = batch.solve(&settings).into_iter().collect::<Result<Vec<_>, _>>()?;
    let derivatives = batch.derivatives(&solutions, &[1.0; 2], &settings)?;
    for (found, expected) in derivatives.into_iter().zip([0.5, 0.25]) {
        let found = found?;
        assert!((found.target[0] - expected).abs() < 1e-12);
        assert!((found.linear_cost[0] + expected * expected).abs() < 1e-12);
    }
    Ok(())
}
