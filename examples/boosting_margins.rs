//! AdaBoost widens the margin without trying to; a linear program then makes it the widest.
//!
//! A vote of stumps hₜ with weights αₜ ≥ 0 gives a row the margin y·Σαₜhₜ(x)/Σαₜ, which lies in
//! [−1, 1]. Run it with `cargo run --example boosting_margins`.

use qp::{Hessian, Matrix, Problem, Settings};

type Row = ([f64; 2], f64);

/// Answers `sign` if a feature is above a threshold, and −`sign` otherwise.
#[derive(Clone, Copy)]
struct Stump {
    feature: usize,
    threshold: f64,
    sign: f64,
}

impl Stump {
    /// 1 if it is right about the row, and −1 if it is wrong.
    fn score(self, (x, y): &Row) -> f64 {
        y * if x[self.feature] > self.threshold { self.sign } else { -self.sign }
    }
}

/// Eighty evenly scattered points of the unit square, labelled by a disc.
fn rows() -> Vec<Row> {
    let row = |i: i32| {
        let x = [0.754_877_666, 0.569_840_291].map(|step| (step * f64::from(i)).fract());
        (x, if (x[0] - 0.5).hypot(x[1] - 0.5) < 0.35 { 1.0 } else { -1.0 })
    };
    (1..=80).map(row).collect()
}

/// The stump and the weight of each round.
fn adaboost(rows: &[Row], rounds: usize) -> (Vec<Stump>, Vec<f64>) {
    let splits = rows.iter().flat_map(|(x, _)| [(0, x[0]), (1, x[1])]);
    let both_signs =
        |(feature, threshold)| [1.0, -1.0].map(|sign| Stump { feature, threshold, sign });
    let stumps: Vec<Stump> = splits.flat_map(both_signs).collect();
    let mut attention = vec![1.0; rows.len()];
    let round = |_| {
        let total: f64 = attention.iter().sum();
        let edge = |stump: Stump| {
            rows.iter().zip(&attention).map(|(row, a)| a / total * stump.score(row)).sum::<f64>()
        };
        let edges = stumps.iter().map(|&stump| (stump, edge(stump)));
        let (best, edge) = edges.max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are rows");
        let alpha = edge.atanh();
        attention.iter_mut().zip(rows).for_each(|(a, row)| *a *= (-alpha * best.score(row)).exp());
        (best, alpha)
    };
    (0..rounds).map(round).unzip()
}

/// Each row's normalised margin, the least first.
fn margins(rows: &[Row], stumps: &[Stump], alpha: &[f64]) -> Vec<f64> {
    let vote = |row| stumps.iter().zip(alpha).map(|(stump, a)| a * stump.score(row)).sum::<f64>();
    let mut margins: Vec<f64> =
        rows.iter().map(|row| vote(row) / alpha.iter().sum::<f64>()).collect();
    margins.sort_by(f64::total_cmp);
    margins
}

/// Maximises ρ over (α, ρ), subject to yᵢΣαₜhₜ(xᵢ) ≥ ρ, Σα = 1 and α ≥ 0. Returns α and ρ.
fn widest(rows: &[Row], stumps: &[Stump]) -> Result<(Vec<f64>, f64), qp::Error> {
    let n = stumps.len() + 1;
    let over = |alpha: f64, rho: f64| [vec![alpha; n - 1], vec![rho]].concat();
    let scores =
        rows.iter().flat_map(|row| stumps.iter().map(|stump| stump.score(row)).chain([-1.0]));
    let solution = Problem::builder(Hessian::zero(n), &over(0.0, -1.0))
        .at_least(
            Matrix::from_row_major(rows.len(), n, scores.collect::<Vec<_>>())?,
            &vec![0.0; rows.len()],
        )
        .equalities(Matrix::from_row_major(1, n, over(1.0, 0.0))?, &[1.0])
        .lower_bounds(&over(0.0, f64::NEG_INFINITY))
        .build()?
        .solve(&Settings::default())?;
    Ok((solution.x[..n - 1].to_vec(), solution.x[n - 1]))
}

const ROUNDS: [usize; 5] = [3, 10, 30, 100, 300];

fn main() -> Result<(), qp::Error> {
    let rows = rows();
    let (stumps, alpha) = adaboost(&rows, ROUNDS[4]);
    let show = |name: &str, margins: Vec<f64>| {
        let errors = margins.iter().filter(|&&margin| margin <= 0.0).count();
        println!("{name:>12}{errors:8}{:14.4}{:15.4}", margins[0], margins[margins.len() / 2]);
    };
    println!("      rounds  errors  least margin  median margin");
    for t in ROUNDS {
        show(&t.to_string(), margins(&rows, &stumps[..t], &alpha[..t]));
    }
    show("reweighted", margins(&rows, &stumps, &widest(&rows, &stumps)?.0));
    Ok(())
}

#[test]
fn boosting_widens_the_margin_and_the_program_widens_it_further() -> Result<(), qp::Error> {
    let rows = rows();
    let (stumps, alpha) = adaboost(&rows, ROUNDS[4]);
    let all = ROUNDS.map(|t| margins(&rows, &stumps[..t], &alpha[..t]));
    assert!(all.iter().flatten().all(|margin| margin.abs() <= 1.0 + 1e-12));
    let least = all.map(|margins| margins[0]);
    assert!(least.is_sorted_by(|a, b| a < b), "{least:?}");
    assert!(
        least[0] < 0.0 && least[3] > 0.0,
        "it goes on widening after the last error: {least:?}"
    );

    let (best, rho) = widest(&rows, &stumps)?;
    assert!((margins(&rows, &stumps, &best)[0] - rho).abs() < 1e-8 && rho > least[4]);
    Ok(())
}
