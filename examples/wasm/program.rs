//! Solves two QPs and trains an SVM where there is no clock, no thread and no file. `.ci/wasm`
//! builds it for `wasm32-unknown-unknown`, and runs it under Node.

use std::error::Error;

use qp::{Backend, Problem, Settings, Status};
use svm::{Dataset, Features, Formulation, Kernel, Trainer};

fn main() -> Result<(), Box<dyn Error>> {
    let problem = Problem::builder([[4.0_f64, 1.0], [1.0, 2.0]], &[1.0, 1.0])
        .equalities([[1.0, 1.0]], &[1.0])
        .bounds(&[0.0, 0.0], &[0.7, 0.7])
        .build()?;
    for backend in [Backend::ActiveSet, Backend::InteriorPoint] {
        let solution = problem.solve(&Settings::default().backend(backend))?;
        assert!(solution.status == Status::Optimal && (solution.objective - 1.88).abs() < 1e-9);
    }

    // Two rings, with enough points for decomposition and its cache.
    let (labels, rings): (Vec<_>, Vec<_>) = (0..1000)
        .map(|i| {
            let (radius, angle) = (f64::from(1 + i % 2), f64::from(i));
            (radius, [radius * angle.cos(), radius * angle.sin()])
        })
        .unzip();
    let data = Dataset::new(Features::from_rows(&rings)?, labels)?;
    let trainer = Trainer::new(Formulation::CSvc { c: 10.0 }, Kernel::Gaussian { gamma: 1.0 });
    let model = trainer.train(&data)?;
    assert_eq!(model.predict(&Features::from_rows(&[[0.0, 1.1], [-1.9, 0.0]])?)?, [1.0, 2.0]);
    Ok(())
}
