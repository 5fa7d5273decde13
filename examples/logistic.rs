//! Logistic regression as a sequence of QPs, beside the SVM on the same points.
//!
//! The model is P(y = 1 | x) = 1/(1 + e^−(w·x + b)). Like the SVM it minimises ½‖w‖² plus C times
//! a loss, here ln(1 + e^−yf), and each step of Newton's method on that is a QP.
//! Run it with `cargo run --example logistic`.

use std::error::Error;

use qp::{Problem, Settings};
use svm::{Dataset, Features, Formulation, Kernel, Trainer};

const POINTS: [[f64; 2]; 8] = [
    [3.0, 3.0],
    [4.0, 3.0],
    [5.0, 1.5],
    [6.0, 5.0],
    [1.0, 1.0],
    [0.0, 1.5],
    [1.0, -1.0],
    [-2.0, 0.0],
];
const LABELS: [f64; 8] = [1.0, 1.0, 1.0, 1.0, -1.0, -1.0, -1.0, -1.0];

/// (w₁, w₂, b).
type Line = [f64; 3];

fn f(line: Line, x: [f64; 2]) -> f64 {
    line[0] * x[0] + line[1] * x[1] + line[2]
}

fn probability(line: Line, x: [f64; 2]) -> f64 {
    1.0 / (1.0 + (-f(line, x)).exp())
}

/// The distance from the line to the nearest point.
fn margin(line: Line) -> f64 {
    let functional = POINTS.iter().zip(LABELS).map(|(&x, y)| y * f(line, x));
    functional.fold(f64::INFINITY, f64::min) / line[0].hypot(line[1])
}

/// The objective's gradient and Hessian.
fn derivatives(line: Line, c: f64) -> (Line, [Line; 3]) {
    let (mut gradient, mut hessian) =
        ([line[0], line[1], 0.0], [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0; 3]]);
    for (x, y) in POINTS.into_iter().zip(LABELS) {
        let (p, x) = (probability(line, x), [x[0], x[1], 1.0]);
        for i in 0..3 {
            gradient[i] += c * (p - f64::from(y > 0.0)) * x[i];
            (0..3).for_each(|j| hessian[i][j] += c * p * (1.0 - p) * (x[i] * x[j]));
        }
    }
    (gradient, hessian)
}

/// The fitted line, and the number of QPs that it took.
fn logistic(c: f64) -> Result<(Line, usize), Box<dyn Error>> {
    let mut line = [0.0; 3];
    for steps in 1..100 {
        // The bounds are a trust region: far away, the quadratic model is poor.
        let (gradient, hessian) = derivatives(line, c);
        let model = Problem::builder(hessian, &gradient).bounds(&[-2.0; 3], &[2.0; 3]).build()?;
        let step = model.solve(&Settings::default())?.x;
        line = [0, 1, 2].map(|i| line[i] + step[i]);
        if step.iter().all(|d| d.abs() < 1e-8) {
            return Ok((line, steps));
        }
    }
    Err("Newton's method did not converge".into())
}

fn hard_margin() -> Result<Line, svm::Error> {
    let data = Dataset::new(Features::from_rows(&POINTS)?, LABELS.to_vec())?;
    let model = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).train(&data)?;
    let machine = &model.machines()[0];
    let w = machine.weights().expect("the kernel is linear");
    Ok([w.get(0), w.get(1), machine.bias()])
}

const COSTS: [f64; 3] = [1.0, 1e2, 1e6];

fn main() -> Result<(), Box<dyn Error>> {
    let describe = |line: Line| {
        let [w1, w2, b] = line.map(|value| value / line[0].hypot(line[1]));
        format!("{w1:.3}·x₁ {w2:+.3}·x₂ {b:+.3} = 0, margin {:.4}", margin(line))
    };
    for c in COSTS {
        let (line, steps) = logistic(c)?;
        let p = probability(line, POINTS[0]);
        println!(
            "logistic, C = {c:.0e}  {}, {steps} QPs, P(y = 1 | (3, 3)) = {p:.4}",
            describe(line)
        );
    }
    println!("hard-margin SVM    {}", describe(hard_margin()?));
    println!(
        "Every point pulls on the logistic line. As C grows the nearest take over, as in the SVM."
    );
    Ok(())
}

#[test]
fn the_logistic_line_is_optimal_and_approaches_the_widest() -> Result<(), Box<dyn Error>> {
    let mut margins = Vec::new();
    for c in COSTS {
        let (line, _) = logistic(c)?;
        assert!(derivatives(line, c).0.iter().all(|slope| slope.abs() < 1e-7));
        assert!(POINTS.iter().zip(LABELS).all(|(&x, y)| (probability(line, x) > 0.5) == (y > 0.0)));
        margins.push(margin(line));
    }
    margins.push(margin(hard_margin()?));
    assert!(margins.is_sorted_by(|a, b| a < b) && margins[2] > 0.95 * margins[3], "{margins:?}");
    assert!((margins[3] - 2f64.sqrt()).abs() < 1e-9);
    Ok(())
}
