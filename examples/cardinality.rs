//! The best portfolio of at most k assets, by branch and bound on one solver (Bienstock 1996).
//!
//! ```text
//! minimise ½xᵀPx − μᵀx    subject to    Σx = 1,    0 ≤ x ≤ 50%,    at most k of the x are not zero
//! ```
//!
//! A node has chosen some assets, and has excluded others by an upper bound of zero. Its QP ignores the
//! count, so it bounds every portfolio below the node.
//!
//! `cargo run --release --example cardinality [ASSETS [K]]`

use std::time::Instant;

use qp::faer::Mat;
use qp::{Error, Problem, Settings, Solver, Status};

const MOST_WEIGHT: f64 = 0.5;

/// A made-up market with three factors.
fn market(assets: usize) -> Result<Problem, Error> {
    let scatter = |i: usize, k: usize| ((i * i + 1) as f64 * (k as f64 + 1.7)).sin();
    let exposures = Mat::from_fn(assets, 3, |i, k| 0.15 * f64::from(k == 0) + 0.08 * scatter(i, k));
    let mut covariance = &exposures * exposures.transpose();
    (0..assets).for_each(|i| covariance[(i, i)] += 0.05 + 0.03 * scatter(i, 20));
    let costs: Vec<f64> =
        (0..assets).map(|i| -0.1 * exposures[(i, 0)] - 0.005 * scatter(i, 21)).collect();
    Problem::builder(&covariance, &costs)
        .equalities(Mat::<f64>::ones(1, assets), &[1.0])
        .bounds(&vec![0.0; assets], &vec![MOST_WEIGHT; assets])
        .build()
}

struct Search {
    solver: Solver,
    most_held: usize,
    zeros: Vec<f64>,
    /// The best portfolio so far, and its objective.
    best: (Vec<f64>, f64),
    nodes: usize,
}

impl Search {
    fn run(problem: Problem, most_held: usize) -> Result<Self, Error> {
        let (zeros, upper) = (problem.bounds().0.to_vec(), problem.bounds().1.to_vec());
        let (solver, best) =
            (Solver::new(problem, Settings::default())?, (Vec::new(), f64::INFINITY));
        let mut search = Self { solver, most_held, zeros, best, nodes: 0 };
        search.visit(&[], &upper)?;
        Ok(search)
    }

    fn visit(&mut self, chosen: &[usize], upper: &[f64]) -> Result<(), Error> {
        self.nodes += 1;
        self.solver.set_bounds(&self.zeros, upper)?;
        let solution = self.solver.solve()?;
        match solution.status {
            Status::Optimal if solution.objective < self.best.1 => {}
            Status::Optimal | Status::Cutoff | Status::Infeasible => return Ok(()),
            status => panic!("a node that is {status} can be neither pruned nor split"),
        }
        let x = &solution.x;
        let mut order = Vec::from_iter((0..x.len()).filter(|j| x[*j] > 0.0 && !chosen.contains(j)));
        order.sort_by(|&a, &b| x[b].total_cmp(&x[a]));
        order.splice(..0, chosen.iter().copied());
        if order.len() <= self.most_held {
            self.best = (x.clone(), solution.objective);
            return self.solver.set_cutoff(self.best.1);
        }

        // Either the largest holdings are all kept and no others, or one of them is the first to go.
        let (node, kept) = (self.solver.checkpoint(), &order[..self.most_held]);
        let mut child = self.zeros.clone();
        kept.iter().for_each(|&j| child[j] = upper[j]);
        self.visit(kept, &child)?;
        for first in (chosen.len()..kept.len()).rev() {
            child.copy_from_slice(upper);
            child[kept[first]] = 0.0;
            self.solver.restore(&node)?;
            self.visit(&kept[..first], &child)?;
        }
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let argument = |at, default| std::env::args().nth(at).map_or(Ok(default), |text| text.parse());
    let (problem, most_held) = (market(argument(1, 30)?)?, argument(2, 5)?);
    let start = Instant::now();
    let Search { best: (x, objective), nodes, .. } = Search::run(problem, most_held)?;
    let seconds = start.elapsed().as_secs_f64();
    for (asset, weight) in x.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
        println!("asset {asset:3}: {:5.2}%", 100.0 * weight);
    }
    println!("objective {objective:.12} after {nodes} nodes in {seconds:.6} s");
    Ok(())
}

#[test]
fn it_finds_the_best_of_all_subsets() -> Result<(), Error> {
    let problem = market(10)?;
    let (mut solver, mut least) =
        (Solver::new(problem.clone(), Settings::default())?, f64::INFINITY);
    for subset in (0..1_u32 << 10).filter(|subset| subset.count_ones() == 3) {
        let upper: Vec<f64> = (0..10).map(|j| MOST_WEIGHT * f64::from(subset >> j & 1)).collect();
        solver.set_bounds(&[0.0; 10], &upper)?;
        least = least.min(solver.solve()?.objective);
    }
    let Search { best: (x, objective), .. } = Search::run(problem, 3)?;
    assert!((objective - least).abs() < 1e-14);
    assert_eq!(x.iter().filter(|&&weight| weight > 0.0).count(), 3);
    Ok(())
}
