//! The exact efficient frontier of a long-only portfolio under a factor model, for every appetite t.
//!
//! ```text
//! minimise ½xᵀ(D + VVᵀ)x − t·μᵀx    subject to    Σx = 1,    0 ≤ x ≤ 5%
//! ```
//!
//! `cargo run --release --example portfolio [FILE]` also draws it, by default to `frontier.svg`.

use std::error::Error;

use qp::faer::Mat;
use qp::{Direction, Hessian, Problem, Settings, Status};

const ASSETS: usize = 300;
const FACTORS: usize = 8;

/// The weights are linear in t between two corners, and the risk is not, so each arc gets this many points.
const POINTS_PER_ARC: usize = 4;

/// One efficient portfolio, with its risk and its mean return in per cent.
struct Efficient {
    appetite: f64,
    risk: f64,
    mean: f64,
    held: usize,
}

fn frontier() -> Result<Vec<Efficient>, qp::Error> {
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
    let costs: Vec<f64> = returns.iter().map(|mean| -mean).collect();
    let direction = Direction::default().linear_cost(&costs);
    let path = problem.path(&direction, [0.0, f64::INFINITY], &Settings::default())?;
    assert_eq!(path.status(), Status::Optimal);

    let corners = path.breakpoints();
    let arcs = corners.windows(2).flat_map(|ends| {
        (0..POINTS_PER_ARC)
            .map(|k| ends[0] + (ends[1] - ends[0]) * k as f64 / POINTS_PER_ARC as f64)
    });
    let describe = |appetite: f64| {
        let solution = path.at(appetite)?;
        let mean: f64 = returns.iter().zip(&solution.x).map(|(mean, x)| mean * x).sum();
        let risk = (2.0 * (solution.objective + appetite * mean)).sqrt();
        let held = solution.x.iter().filter(|&&x| x > 0.0).count();
        Ok(Efficient { appetite, risk: 100.0 * risk, mean: 100.0 * mean, held })
    };
    arcs.chain(corners.last().copied()).map(describe).collect()
}

/// The curve, with a dot at each corner, on axes that start at zero.
fn drawing(frontier: &[Efficient]) -> String {
    let [right, top] =
        frontier.last().map_or([1.0; 2], |last| [last.risk, last.mean].map(f64::ceil));
    let place = |risk: f64, mean: f64| (60.0 + 500.0 * risk / right, 320.0 - 300.0 * mean / top);
    let mut svg = String::from(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 600 370' font-family='sans-serif' \
         font-size='13' text-anchor='middle'>\n<rect width='600' height='370' fill='white'/>\n\
         <path d='M60 20V320H560' fill='none' stroke='gray'/>\n<text x='310' y='360'>Risk</text>\n\
         <text transform='translate(16 170) rotate(-90)'>Mean return</text>\n",
    );
    for tick in (0..=right as usize).step_by(4) {
        svg += &format!("<text x='{:.0}' y='338'>{tick}%</text>\n", place(tick as f64, 0.0).0);
    }
    for tick in (0..=top as usize).step_by(2) {
        svg += &format!("<text x='42' y='{:.0}'>{tick}%</text>\n", place(0.0, tick as f64).1 + 4.0);
    }
    let points: Vec<_> = frontier.iter().map(|point| place(point.risk, point.mean)).collect();
    let curve: String = points.iter().map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
    svg += &format!("<polyline points='{curve}' fill='none' stroke='steelblue'/>\n");
    for (x, y) in points.iter().step_by(POINTS_PER_ARC) {
        svg += &format!("<circle cx='{x:.1}' cy='{y:.1}' r='1.6' fill='navy'/>");
    }
    svg + "\n</svg>\n"
}

fn main() -> Result<(), Box<dyn Error>> {
    let frontier = frontier()?;
    println!("{} corners. Every twentieth:", frontier.len().div_ceil(POINTS_PER_ARC));
    println!("appetite  return    risk  assets");
    for Efficient { appetite, risk, mean, held } in frontier.iter().step_by(20 * POINTS_PER_ARC) {
        println!("{appetite:8.4} {mean:6.2}% {risk:6.2}% {held:7}");
    }
    let file = std::env::args().nth(1).unwrap_or_else(|| "frontier.svg".into());
    std::fs::write(&file, drawing(&frontier))?;
    println!("Drawn in {file}");
    Ok(())
}

#[test]
fn return_and_risk_rise_together_up_to_the_twenty_best_assets() -> Result<(), qp::Error> {
    let frontier = frontier()?;
    for pair in frontier.windows(2) {
        assert!(pair[1].mean > pair[0].mean - 1e-12 && pair[1].risk > pair[0].risk - 1e-9);
    }
    assert_eq!(frontier.last().map(|last| last.held), Some(20));
    assert_eq!(
        drawing(&frontier).matches("<circle").count(),
        frontier.len().div_ceil(POINTS_PER_ARC)
    );
    Ok(())
}
