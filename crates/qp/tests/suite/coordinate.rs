//! Coordinate descent on problems that are no SVM, against the interior point.

use qp::{Backend, Error, Hessian, Matrix, Problem, Settings, Status};

fn settings() -> Settings {
    Settings::default().backend(Backend::Coordinate)
}

/// A factor model. Two sectors have budgets, with unequal prices, and a third has none.
pub fn portfolio(n: usize, factors: usize, risk: f64) -> Problem {
    let noise = |k: usize| (k as f64 * 12.9898).sin();
    let loadings = (0..3 * n).map(|k| (k / 3, k * k % 101 * 7 % factors, noise(k)));
    let prices = (0..n).filter(|i| i % 3 < 2).map(|i| (i % 3, i, 1.5 + noise(i + n)));
    let hessian =
        Hessian::low_rank(&vec![risk; n], Matrix::from_triplets(n, factors, loadings).unwrap());
    Problem::builder(hessian, &Vec::from_iter((0..n).map(|i| noise(5 * i))))
        .equalities(Matrix::from_triplets(2, n, prices).unwrap(), &[3.0, -1.0])
        .bounds(&vec![-0.5; n], &vec![1.0; n])
        .build()
        .unwrap()
}

#[test]
fn it_finds_the_interior_points_optimum() {
    for (n, factors, risk) in [(30, 3, 0.1), (900, 8, 0.0), (900, 300, 0.05)] {
        let problem = portfolio(n, factors, risk);
        let expected = problem.solve(&Settings::default().backend(Backend::InteriorPoint)).unwrap();
        let loose = settings().violation_tolerance(0.5).gap_tolerance(1e-4);
        for (settings, allowed) in [(settings(), 1e-8), (loose, 1e-4)] {
            let found = problem.solve(&settings).unwrap();
            assert_eq!((found.status, found.backend), (Status::Optimal, Backend::Coordinate));
            assert!(
                (found.objective / expected.objective - 1.0).abs() <= allowed,
                "{n}, {factors}"
            );
            assert!(problem.verify_with(&found, &settings).unwrap());
        }
    }
}

#[test]
fn the_verifier_refuses_a_gap_over_the_tolerance() {
    let problem = portfolio(900, 300, 0.05);
    let loose = settings().violation_tolerance(0.5);
    let rough = problem.solve(&loose).unwrap();
    assert!(problem.verify_with(&rough, &loose).unwrap());
    assert!(!problem.verify_with(&rough, &loose.gap_tolerance(1e-12)).unwrap());
    // The criterion that the solution names has no say.
    assert!(!problem.verify(&rough).unwrap());
}

#[test]
fn it_proves_rays_and_conflicts_and_refuses_an_explicit_hessian() {
    let flat = |total: f64| {
        Problem::builder(Hessian::low_rank(&[0.0; 2], [[1.0], [-1.0]]), &[-1.0, -1.0])
            .equalities([[1.0, -1.0]], &[total])
            .lower_bounds(&[0.0; 2])
    };
    let (open, boxed) =
        (flat(0.0).build().unwrap(), flat(3.0).upper_bounds(&[1.0; 2]).build().unwrap());
    for (problem, status) in [(open, Status::Unbounded), (boxed, Status::Infeasible)] {
        let solution = problem.solve(&settings()).unwrap();
        assert!(solution.status == status && problem.verify(&solution).unwrap(), "{solution:?}");
    }
    let explicit = Problem::builder([[1.0]], &[1.0]).build().unwrap();
    assert!(matches!(explicit.solve(&settings()), Err(Error::Unsupported { .. })));
}
