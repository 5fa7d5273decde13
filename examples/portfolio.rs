//! The efficient frontier of a long-only portfolio under a factor model, traced with warm starts.
//!
//! ```text
//! minimise ½xᵀ(D + VVᵀ)x − appetite·μᵀx    subject to    Σx = 1,    0 ≤ x ≤ 5%
//! ```

use qp::faer::Mat;
use qp::{Hessian, Problem, Settings, Solver, Status};

const ASSETS: usize = 300;
const FACTORS: usize = 8;

fn main() -> Result<(), qp::Error> {
    // A made-up market. Every asset follows the first factor, and risk is rewarded on average.
    let scatter = |i: usize, k: usize| ((i * i + 1) as f64 * (k as f64 + 1.7)).sin();
    let exposures = Mat::from_fn(ASSETS, FACTORS, |i, k| match k {
        0 => 0.15 + 0.08 * scatter(i, k),
        _ => 0.06 * scatter(i, k),
    });
    let own_variance: Vec<f64> = (0..ASSETS).map(|i| 0.05 + 0.03 * scatter(i, 20)).collect();
    let returns: Vec<f64> =
        (0..ASSETS).map(|i| 0.4 * exposures[(i, 0)] + 0.02 * scatter(i, 21)).collect();

    let problem = Problem::builder(Hessian::low_rank(&own_variance, &exposures), &[0.0; ASSETS])
        .equalities([[1.0; ASSETS]], &[1.0])
        .bounds(&[0.0; ASSETS], &[0.05; ASSETS])
        .build()?;
    let mut solver = Solver::new(problem, Settings::default())?;

    let mut previous = (0.0, 0.0);
    println!("appetite  return    risk  assets  iterations        time");
    for step in 0..=12 {
        let appetite = 0.05 * f64::from(step);
        let cost: Vec<f64> = returns.iter().map(|mean| -appetite * mean).collect();
        solver.set_linear_cost(&cost)?;
        let solution = solver.solve()?;
        assert_eq!(solution.status, Status::Optimal);

        let mean: f64 = returns.iter().zip(&solution.x).map(|(mean, x)| mean * x).sum();
        let risk = (2.0 * (solution.objective + appetite * mean)).sqrt();
        assert!(mean > previous.0 && risk > previous.1, "more return must cost more risk");
        previous = (mean, risk);

        let held = solution.x.iter().filter(|&&x| x > 1e-6).count();
        let figures = format!("{:7.2}% {:6.2}% {held:7}", 100.0 * mean, 100.0 * risk);
        println!("{appetite:8.2}{figures} {:11} {:11.1?}", solution.iterations, solution.time);
    }
    Ok(())
}

#[test]
fn return_and_risk_rise_together() -> Result<(), qp::Error> {
    main()
}
