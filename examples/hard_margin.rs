//! The widest street between three points, found twice: by the primal QP and by the dual.
//!
//! Run it with `cargo run --example hard_margin`.

use std::error::Error;

use qp::{Hessian, Problem, Settings};
use svm::{Dataset, Features, Formulation, Kernel, Trainer};

const POINTS: [[f64; 2]; 3] = [[3.0, 3.0], [4.0, 3.0], [1.0, 1.0]];
const LABELS: [f64; 3] = [1.0, 1.0, -1.0];

/// The line w·x + b = 0, with each point's multiplier α and the optimal ½‖w‖².
#[derive(Debug)]
struct Street {
    w: Vec<f64>,
    b: f64,
    alpha: Vec<f64>,
    objective: f64,
}

/// Minimises ½‖w‖² over (w, b), subject to yᵢ(w·xᵢ + b) ≥ 1.
fn primal() -> Result<Street, qp::Error> {
    let rows = [0, 1, 2].map(|i| [POINTS[i][0], POINTS[i][1], 1.0].map(|x| LABELS[i] * x));
    let solution = Problem::builder(Hessian::diagonal(&[1.0, 1.0, 0.0]), &[0.0; 3])
        .at_least(rows, &[1.0; 3])
        .build()?
        .solve(&Settings::default())?;
    // A multiplier is negative at a lower limit.
    let alpha = solution.y.iter().map(|y| y.abs()).collect();
    let (w, b) = (solution.x[..2].to_vec(), solution.x[2]);
    Ok(Street { w, b, alpha, objective: solution.objective })
}

/// Minimises ½ΣΣαᵢαⱼyᵢyⱼ(xᵢ·xⱼ) − Σαᵢ over α ≥ 0, subject to Σyᵢαᵢ = 0.
fn dual() -> Result<Street, svm::Error> {
    let data = Dataset::new(Features::from_rows(&POINTS)?, LABELS.to_vec())?;

    // 1. State the QP. Two classes need only one machine.
    let duals = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).duals(&data)?;
    let problem: Problem = duals.problem(0)?;

    // 2. Solve it. Any back end will do, or another solver.
    let solution = problem.solve(&Settings::default())?;

    // 3. Recover the line by the KKT conditions: w = Σαᵢyᵢxᵢ, and yᵢ(w·xᵢ + b) = 1 where αᵢ > 0.
    let model = duals.model(&[&solution.x])?;
    let machine = &model.machines()[0];
    let w = machine.weights().expect("the kernel is linear").to_dense(2);
    Ok(Street { w, b: machine.bias(), alpha: solution.x, objective: -solution.objective })
}

fn main() -> Result<(), Box<dyn Error>> {
    for (name, Street { w, b, alpha, objective }) in [("primal", primal()?), ("dual", dual()?)] {
        let width = 2.0 / (2.0 * objective).sqrt();
        println!("{name:6}  w = {w:.4?}  b = {b:.4}  α = {alpha:.4?}  width = {width:.4}");
    }
    println!("(4, 3) has α = 0: it is no support vector, and the street is the same without it.");
    Ok(())
}

#[test]
fn primal_and_dual_find_the_textbook_street() -> Result<(), Box<dyn Error>> {
    for Street { w, b, alpha, objective } in [primal()?, dual()?] {
        let found = [w, vec![b], alpha, vec![objective]].concat();
        let known = [0.5, 0.5, -2.0, 0.25, 0.0, 0.25, 0.25];
        assert!(found.iter().zip(known).all(|(a, b)| (a - b).abs() < 1e-9), "{found:?}");
    }
    Ok(())
}
