//! The semismooth Newton method on problems that are no SVM, against the interior point.

use std::sync::Arc;

use qp::{Algorithm, Backend, Factor, Hessian, Operator, Problem, Settings, Solver, Status};

use crate::coordinate::portfolio;

/// D + VVᵀ, with V in dense rows.
struct Factored(Vec<f64>, Vec<Vec<f64>>);

impl Operator<f64> for Factored {
    fn dim(&self) -> usize {
        self.0.len()
    }

    fn block(&self, rows: &[usize], columns: &[usize], block: &mut [f64]) {
        let pairs = rows.iter().flat_map(|&i| columns.iter().map(move |&j| (i, j)));
        for (entry, (i, j)) in block.iter_mut().zip(pairs) {
            *entry = self.1[i].iter().zip(&self.1[j]).map(|(a, b)| a * b).sum::<f64>()
                + f64::from(i == j) * self.0[i];
        }
    }

    fn factor(&self) -> Option<Factor<'_>> {
        Some(Factor::new(&self.0, self.1[0].len(), self.1.iter().map(|row| (&[][..], &row[..]))))
    }
}

fn as_operator(problem: &Problem) -> Problem {
    let (diagonal, v) = problem.hessian().as_low_rank().unwrap();
    let mut rows = vec![vec![0.0; v.ncols()]; v.nrows()];
    v.entries().for_each(|(i, j, value)| rows[i][j] = value);
    let (lower, upper) = problem.bounds();
    Problem::builder(
        Hessian::operator(Arc::new(Factored(diagonal.to_vec(), rows))),
        problem.linear_cost(),
    )
    .equalities(problem.rows().clone(), problem.row_limits().0)
    .bounds(lower, upper)
    .build()
    .unwrap()
}

#[test]
fn it_finds_the_interior_points_optimum_from_no_start_and_from_that_optimum() {
    for (n, factors, risk) in [(3000, 8, 0.0), (3000, 8, 1e-3), (6000, 40, 0.0)] {
        let stored = portfolio(n, factors, risk);
        let expected = stored.solve(&Settings::default().backend(Backend::InteriorPoint)).unwrap();
        let settings = Settings::default().violation_tolerance(1e-10);
        let mut solver = Solver::new(as_operator(&stored), settings.clone()).unwrap();
        let (cold, warm) = (solver.solve().unwrap().clone(), solver.solve().unwrap().clone());
        for found in [&cold, &warm] {
            let algorithms = Vec::from_iter(found.attempts.iter().map(|attempt| attempt.algorithm));
            assert_eq!(
                (found.status, algorithms),
                (Status::Optimal, vec![Algorithm::SemismoothNewton])
            );
            assert!((found.objective / expected.objective - 1.0).abs() <= 1e-10);
            assert!(found.w.iter().zip(&expected.w).all(|(a, b)| (a - b).abs() <= 1e-7));
            assert!(stored.verify_with(found, &settings).unwrap());
        }
        assert!(warm.iterations < cold.iterations);
    }
}
