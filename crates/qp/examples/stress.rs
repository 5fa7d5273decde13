//! Runs generated problems with known answers through every back end, and counts the faults.
//!
//! ```text
//! cargo run --release --example stress -- COUNT [FIRST_SEED]
//! cargo run --release --example stress -- --seed SEED [FILE]
//! ```
//!
//! The first form lists each fault and then the counts. It fails on a false verdict, a panic, an
//! error or a hang, or if `auto` gives no verdict on 0.1% of the problems. The second shows the
//! iterations on one problem, and saves it as QPS or JSON with any low-rank P multiplied out.

#[path = "../tests/common/mod.rs"]
mod common;

use std::collections::BTreeMap;
use std::error::Error;
use std::ops::{ControlFlow, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Duration;

use common::data::Form;
use common::instance::{Instance, is_verdict};
use qp::io::ProblemFile;
use qp::{Progress, Solution, Status};

const USAGE: &str = "usage: stress COUNT [FIRST_SEED], or stress --seed SEED [FILE]";

/// The problems take milliseconds, so a solve that takes this long has hung.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Right,
    /// No verdict: inaccurate, or out of iterations.
    Inaccurate,
    False,
    Error,
    Panic,
    Hang,
}

const HEADINGS: [&str; 6] = ["right", "inaccurate", "false", "error", "panic", "hang"];

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let number = |text: &str| text.parse::<u64>().map_err(|_| USAGE);
    let passed = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--seed", seed] => show(number(seed)?, None)?,
        ["--seed", seed, file] => show(number(seed)?, Some(file))?,
        [count] => survey(0..number(count)?),
        [count, first] => survey(number(first)?..number(first)?.saturating_add(number(count)?)),
        _ => return Err(USAGE.into()),
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn judge(instance: &Instance, solved: Result<Solution, qp::Error>) -> (Outcome, String) {
    match solved {
        Err(error) => (Outcome::Error, error.to_string()),
        Ok(solution) if solution.status == Status::TimeLimit => (Outcome::Hang, String::new()),
        Ok(solution) if !is_verdict(solution.status) => {
            (Outcome::Inaccurate, format!("{} after {}", solution.status, solution.iterations))
        }
        Ok(solution) => match instance.judge(&solution) {
            Ok(()) => (Outcome::Right, solution.status.to_string()),
            Err(reason) => (Outcome::False, format!("{}: {reason}", solution.backend)),
        },
    }
}

fn survey(seeds: Range<u64>) -> bool {
    let mut counts: BTreeMap<(&str, String), [usize; 6]> = BTreeMap::new();
    for seed in seeds {
        let instance = Instance::of_seed(seed);
        let (problem, recipe, scaling) = (instance.problem(), instance.recipe, instance.scaling);
        let groups = [
            "all".to_string(),
            format!("family {:?}", recipe.family),
            format!("form {:?}", recipe.form),
            format!("units {scaling:?}"),
        ];
        for backend in instance.backends() {
            let settings = instance.settings(backend).time_limit(PATIENCE);
            let (outcome, detail) = catch_unwind(AssertUnwindSafe(|| problem.solve(&settings)))
                .map_or((Outcome::Panic, String::new()), |solved| judge(&instance, solved));
            if outcome != Outcome::Right {
                println!("{outcome:?} {backend} seed {seed} ({}): {detail}", describe(&instance));
            }
            for group in groups.clone() {
                counts.entry((backend.name(), group)).or_default()[outcome as usize] += 1;
            }
        }
    }

    println!("\n{:38}{}", "", HEADINGS.map(|heading| format!("{heading:>11}")).concat());
    for ((backend, group), row) in &counts {
        println!("{backend:16}{group:22}{}", row.map(|count| format!("{count:11}")).concat());
    }
    counts.iter().filter(|((_, group), _)| group == "all").all(|((backend, _), row)| {
        let [right, inaccurate, faults @ ..] = *row;
        faults == [0; 4] && (*backend != "auto" || 1000 * inaccurate < right + inaccurate)
    })
}

fn show(seed: u64, file: Option<&str>) -> Result<bool, Box<dyn Error>> {
    let instance = Instance::of_seed(seed);
    println!("seed {seed}: {}", describe(&instance));
    if let Some(file) = file {
        let explicit = instance.data.in_units(&instance.units).problem(Form::Sparse);
        ProblemFile::new(explicit).save(file)?;
    }
    let log = |&Progress { backend, iteration, objective, residuals: r, .. }: &Progress| {
        if iteration < 100 || iteration.is_power_of_two() {
            let residuals = format!("{:9.1e}{:9.1e}{:9.1e}", r.primal, r.dual, r.gap);
            println!("  {backend:15}{iteration:6}{objective:19.9e}{residuals}");
        }
        ControlFlow::Continue(())
    };
    let mut passed = true;
    for backend in instance.backends() {
        let solved = instance.problem().solve_with(&instance.settings(backend), log);
        let (outcome, detail) = judge(&instance, solved);
        println!("{backend}: {outcome:?} ({detail})");
        passed &= outcome == Outcome::Right;
    }
    Ok(passed)
}

fn describe(Instance { recipe, scaling, .. }: &Instance) -> String {
    format!("{:?} {:?} {scaling:?}, n {}, m {}", recipe.family, recipe.form, recipe.n, recipe.m)
}
