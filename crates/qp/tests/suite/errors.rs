//! Bad input is an error that names its cause.

use std::fmt::Debug;

use qp::{Backend, Error, Hessian, Matrix, Problem, Settings, Solver, Status};

use crate::common::GENERAL;
use crate::common::data::INF;
use crate::support::{assert_near, on, optimum, projection};

const NAN: f64 = f64::NAN;
const IDENTITY: [[f64; 2]; 2] = [[1.0, 0.0], [0.0, 1.0]];

#[track_caller]
pub fn assert_names<T: Debug>(result: Result<T, impl ToString>, cause: &str) {
    let message = result.map_err(|error| error.to_string()).unwrap_err();
    assert!(message.contains(cause), "{message:?} does not say {cause:?}");
}

fn with_hessian(p: impl Into<Hessian>) -> Result<Problem, Error> {
    Problem::builder(p, &[0.0, 0.0]).build()
}

#[test]
fn an_entry_that_is_not_a_number_is_named() {
    assert_names(with_hessian([[1.0, 0.0], [0.0, NAN]]), "P[1, 1] is NaN");
    assert_names(with_hessian(Hessian::diagonal(&[INF, 1.0])), "P[0, 0] is inf");
    assert_names(with_hessian(Hessian::low_rank(&[0.0, NAN], IDENTITY)), "D[1] is NaN");
    assert_names(with_hessian(Hessian::low_rank(&[0.0; 2], [[1.0], [NAN]])), "V[1, 0] is NaN");
    assert_names(Problem::builder(IDENTITY, &[0.0, -INF]).build(), "q[1] is -inf");
    assert_names(projection().constant(NAN).build(), "c is NaN");
    assert_names(projection().at_most([[NAN, 1.0]], &[1.0]).build(), "A[1, 0] is NaN");
    assert_names(projection().at_most([[1.0, 1.0]], &[NAN]).build(), "u[1] is NaN");
    assert_names(projection().at_least([[1.0, 1.0]], &[INF]).build(), "l[1] is inf");
    assert_names(projection().lower_bounds(&[0.0, NAN]).build(), "lb[1] is NaN");
    assert_names(projection().upper_bounds(&[-INF, 0.0]).build(), "ub[0] is -inf");
    assert_names(Problem::least_squares([[1.0, NAN]], &[1.0]).build(), "C[0, 1] is NaN");
    assert_names(Problem::least_squares([[1.0, 1.0]], &[NAN]).build(), "d[0] is NaN");
}

#[test]
fn a_wrong_size_is_named_with_the_right_one() {
    assert_names(with_hessian([[1.0]]), "rows of P is 1, but must be 2");
    assert_names(with_hessian([[1.0], [1.0]]), "columns of P is 1, but must be 2");
    assert_names(with_hessian(Hessian::low_rank(&[0.0], IDENTITY)), "D is 1, but must be 2");
    assert_names(with_hessian(Hessian::low_rank(&[0.0; 2], [[1.0]])), "rows of V is 1");
    assert_names(projection().at_most([[1.0]], &[1.0]).build(), "columns of A is 1, but must be 2");
    assert_names(projection().equalities(IDENTITY, &[1.0]).build(), "limits is 1, but must be 2");
    assert_names(projection().lower_bounds(&[0.0]).build(), "lb is 1, but must be 2");
    assert_names(Problem::least_squares(IDENTITY, &[1.0]).build(), "d is 1, but must be 2");
    let problem = projection().build().unwrap();
    assert_names(problem.check_point(&[0.0; 2], &[], &[0.0; 2], &Settings::default()), "y is 0");
}

#[test]
fn arrays_that_are_no_matrix_are_refused() {
    assert_names(Matrix::from_row_major(2, 2, [1.0; 3]), "entries is 3, but must be 4");
    assert_names(Matrix::from_row_major(usize::MAX, 2, [1.0; 2]), "at most");
    assert_names(Matrix::from_rows(2, [vec![1.0; 2], vec![1.0]]), "row 1 has 1 entries");
    assert_names(Matrix::from_triplets(2, 3, [(2, 0, 1.0)]), "(2, 0) lies outside");
    assert_names(Matrix::from_compressed_rows(2, 2, &[0, 2, 1], &[0], &[1.0]), "starts must rise");
    assert_names(Matrix::from_compressed_rows(1, 2, &[0, 1], &[2], &[1.0]), "(0, 2) lies outside");
    assert_names(
        Matrix::from_compressed_columns(2, 1, &[0, 1], &[2], &[1.0]),
        "row 2 lies outside",
    );
    assert_names(Matrix::from_compressed_columns(2, 1, &[], &[], &[1.0]), "starts is 0");
}

#[test]
fn a_triangle_is_never_taken_for_the_whole_matrix() {
    let upper = [[2.0, 1.0], [0.0, 2.0]];
    assert_names(with_hessian(upper), "use Hessian::from_lower or Hessian::from_upper");
    assert_names(Hessian::from_lower(upper), "P[0, 1] lies outside the triangle");
    let sparse = Matrix::from_triplets(9, 9, [(2, 2, 1.0), (2, 5, 0.5), (5, 5, 1.0)]).unwrap();
    let refusal = Problem::builder(sparse, &[0.0; 9]).build().unwrap_err();
    assert_eq!(refusal, Error::NotSymmetric { row: 2, column: 5 });
}

#[test]
fn asymmetry_at_rounding_level_is_accepted() -> Result<(), Error> {
    let problem = Problem::builder([[2.0, 1.0 + 4e-16], [1.0, 2.0]], &[-3.0, -3.0]).build()?;
    assert_near(&optimum(&problem, &Settings::default()).x, &[1.0, 1.0], 1e-12);
    Ok(())
}

#[test]
fn negative_curvature_is_found_in_every_form() -> Result<(), Error> {
    // A second difference, with one weak link in the middle.
    let n = 300;
    let diagonal = (0..n).map(|j| (j, j, if j == 150 { 0.005 } else { 2.0 }));
    let chain = Matrix::from_triplets(n, n, diagonal.chain((1..n).map(|j| (j, j - 1, -1.0))))?;
    let problems = [
        with_hessian([[1.0, 2.0], [2.0, 1.0]])?,
        with_hessian(Hessian::diagonal(&[1e6, -1e-6]))?,
        with_hessian(Hessian::low_rank(&[1.0, -2.0], [[0.0], [1.0]]))?,
        Problem::builder(Hessian::from_lower(chain)?, &vec![0.0; n]).build()?,
    ];
    for problem in &problems {
        for backend in GENERAL {
            assert_names(problem.solve(&on(backend)), "P is not convex");
        }
    }
    assert_eq!(problems[1].solve(&on(Backend::Auto)), Err(Error::NotConvex { variable: 1 }));
    Ok(())
}

#[test]
fn assumed_convexity_gives_a_kkt_point_and_says_so() -> Result<(), Error> {
    let slightly = [[1.0, 0.0], [0.0, -1e-6]];
    let problem = Problem::builder(slightly, &[-0.5, -1.0]).bounds(&[0.0; 2], &[1.0; 2]).build()?;
    for backend in GENERAL {
        let solution = optimum(&problem, &on(backend).assume_convex(true));
        assert_near(&solution.x, &[0.5, 1.0], 1e-8);
        assert!(!solution.convexity_checked);
    }
    assert!(optimum(&projection().build()?, &Settings::default()).convexity_checked);
    Ok(())
}

#[test]
fn a_setting_out_of_range_is_named() -> Result<(), Error> {
    let (problem, settings) = (projection().build()?, Settings::default);
    assert_names(problem.solve(&settings().eps_abs(-1.0)), "eps_abs must be finite");
    assert_names(problem.solve(&settings().eps_rel(NAN)), "eps_rel must be finite");
    assert_names(problem.solve(&on(Backend::Decomposition)), "every row must be an equality");
    assert_names(Solver::new(problem, settings().violation_tolerance(0.0)), "violation_tolerance");
    assert_names("simplex".parse::<Backend>(), "auto, interior-point, active-set, decomposition");
    assert_eq!("Active_Set".parse(), Ok(Backend::ActiveSet));
    Ok(())
}

#[test]
fn a_back_end_refuses_what_it_cannot_store_and_says_how_much() -> Result<(), Error> {
    // Every order of elimination fills in a matrix whose entries are scattered.
    let n = 3000;
    let scattered =
        (0..n).flat_map(|i| (1..=6).map(move |k| (i, (i * k * k + 37 * k) % n, 1.0 / k as f64)));
    let problem = Problem::builder(Hessian::zero(n), &vec![0.0; n]);
    let problem =
        problem.equalities(Matrix::from_triplets(n, n, scattered)?, &vec![1.0; n]).build()?;
    let settings = on(Backend::ActiveSet).presolve(false).memory_limit(1_000_000);
    let mut solver = Solver::new(problem.clone(), settings.clone())?;
    for refusal in [problem.solve(&settings).unwrap_err(), solver.solve().unwrap_err()] {
        let Error::TooLarge { backend: Backend::ActiveSet, needed, .. } = refusal else {
            panic!("{refusal}");
        };
        assert!(needed > 1_000_000);
        assert_names(Err::<(), _>(refusal), "MB for this problem, and the limit is 1.0 MB");
    }

    let tight = on(Backend::ActiveSet).memory_limit(4);
    assert_names(projection().build()?.solve(&tight), "bytes for this problem, and the limit is 4");
    Ok(())
}

#[test]
fn data_at_the_ends_of_the_range_gives_the_answer_or_no_verdict() -> Result<(), Error> {
    let sizes = [5e-324, 1e-300, 1e-150, 1.0, 1e150, 1e300, f64::MAX];
    for (p, a) in sizes.into_iter().flat_map(|p| sizes.map(|a| (p, a))) {
        // Whatever p and a are, this is the point nearest (1, 1) with x₀ + x₁ ≤ 0.
        let problem = Problem::builder([[p, 0.0], [0.0, p]], &[-p, -p]).at_most([[a, a]], &[0.0]);
        let problem = problem.build()?;
        for backend in GENERAL {
            let solution = problem.solve(&on(backend))?;
            let right = solution.x.iter().all(|x| x.abs() < 1e-6);
            // A verdict is owed while products of entries, and of multipliers p/a, stay in range.
            let in_range = [p * p, a * a * p, (p / a).powi(2)].iter().all(|v| v.is_normal());
            let is_owed = in_range && (backend == Backend::Auto || a == 1.0);
            match solution.status {
                Status::Optimal => assert!(right, "{backend}, p {p:e}, a {a:e}: {:?}", solution.x),
                Status::Inaccurate | Status::IterationLimit if !is_owed => {}
                status => panic!("{backend}, p {p:e}, a {a:e}: {status}"),
            }
        }
    }
    Ok(())
}

#[test]
fn a_short_row_is_named_in_any_block_of_rows() {
    let problem = projection().at_least(vec![vec![1.0, 1.0], vec![1.0]], &[0.0, 0.0]);
    assert_names(problem.build(), "row 2 of A is shorter");
}
