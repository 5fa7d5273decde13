//! Constrained least squares: fit a polynomial that never falls to noisy measurements.

use qp::faer::Mat;
use qp::{Activity, Problem, Settings, Status};

const POINTS: usize = 101;
const TERMS: usize = 11;

fn main() -> Result<(), qp::Error> {
    let time = |i: usize| i as f64 / (POINTS - 1) as f64;
    let truth = |i: usize| 1.0 / (1.0 + (10.0 - 20.0 * time(i)).exp());
    let noise = |i: usize| 0.05 * ((i * i) as f64).sin();
    let measured: Vec<f64> = (0..POINTS).map(|i| truth(i) + noise(i)).collect();

    // Powers of t have a condition number of 2e7 here, and CᵀC would leave almost no digit right.
    let values = Mat::from_fn(POINTS, TERMS, |i, k| time(i).powi(k as i32));
    let slopes = Mat::from_fn(POINTS, TERMS, |i, k| k as f64 * time(i).powi(k.max(1) as i32 - 1));

    let free = Problem::least_squares(&values, &measured);
    let rising = free.clone().at_least(&slopes, &[0.0; POINTS]);
    for (name, fit) in [("free", free), ("rising", rising)] {
        let solution = fit.build()?.solve(&Settings::default())?;
        assert_eq!(solution.status, Status::Optimal);

        // w is the residual Cx − d.
        let curve: Vec<f64> = solution.w.iter().zip(&measured).map(|(w, d)| w + d).collect();
        let falls = curve.windows(2).filter(|pair| pair[1] < pair[0] - 1e-4).count();
        let flat = solution.active_rows.iter().filter(|&&row| row != Activity::Inactive).count();
        let error = (2.0 * solution.objective / POINTS as f64).sqrt();
        println!("{name:>6}: rms error {error:.4}, falls at {falls} points, held flat at {flat}");
        assert!(error < 0.05 && (falls == 0) == (name == "rising"));
    }
    Ok(())
}

#[test]
fn both_curves_fit_and_only_the_free_one_falls() -> Result<(), qp::Error> {
    main()
}
