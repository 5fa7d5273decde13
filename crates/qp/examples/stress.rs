//! Runs generated problems with known answers through every back end, and counts the faults.
//!
//! ```text
//! cargo run --release --example stress -- COUNT [FIRST_SEED]
//! cargo run --release --example stress -- --seed SEED [FILE]
//! ```
//!
//! The first form lists each fault and then the counts. It fails on a false verdict, a panic or an
//! error, or if `auto` gives no verdict on 0.1% of the problems. The second shows the
//! iterations on one problem, and saves it as QPS or JSON with any low-rank P multiplied out.
//!
//! Each seed is a shape, a twist and units from `tests/common`. With `--plain` first, it is instead
//! an unstructured problem with no twist, as in the suite's `properties`. `--only auto,f32` before
//! the rest leaves out the other trials.

#[path = "../tests/common/mod.rs"]
mod common;

use std::collections::BTreeMap;
use std::error::Error;
use std::ops::{ControlFlow, Range};
use std::process::ExitCode;

use common::data::Form;
use common::instance::Instance;
use common::scenario::Scenario;
use common::trial::{Outcome, Trial};
use qp::Progress;
use qp::io::ProblemFile;

const USAGE: &str =
    "usage: stress [--plain] [--only TRIALS] (COUNT [FIRST_SEED] | --seed SEED [FILE])";

const HEADINGS: [&str; 5] = ["right", "inaccurate", "false", "error", "panic"];

type Generator = fn(u64) -> Scenario;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let (generate, arguments): (Generator, _) = match &arguments[..] {
        ["--plain", rest @ ..] => (|seed| Instance::of_seed(seed).into(), rest),
        all => (Scenario::of_seed, all),
    };
    let (trials, arguments): (Vec<Trial>, _) = match arguments {
        ["--only", names, rest @ ..] => {
            let named = |name| Trial::all().find(|trial| trial.name() == name).ok_or(USAGE);
            (names.split(',').map(named).collect::<Result<_, _>>()?, rest)
        }
        all => (Trial::all().collect(), all),
    };
    let number = |text: &str| text.parse::<u64>().map_err(|_| USAGE);
    let passed = match *arguments {
        ["--seed", seed] => show(&generate(number(seed)?), &trials, None)?,
        ["--seed", seed, file] => show(&generate(number(seed)?), &trials, Some(file))?,
        [count] => survey(generate, &trials, 0..number(count)?),
        [count, first] => {
            survey(generate, &trials, number(first)?..number(first)?.saturating_add(number(count)?))
        }
        _ => return Err(USAGE.into()),
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn survey(generate: Generator, trials: &[Trial], seeds: Range<u64>) -> bool {
    let mut counts: BTreeMap<String, [usize; 5]> = BTreeMap::new();
    for seed in seeds {
        let scenario = generate(seed);
        for &trial in trials {
            let Some((outcome, detail)) = trial.run(&scenario) else { continue };
            if outcome != Outcome::Right {
                println!("{outcome:?} {} seed {seed} ({scenario}): {detail}", trial.name());
            }
            let mut groups = vec![trial.name()];
            if trial == Trial::Once(qp::Backend::Auto) {
                groups.push(format!("auto, shape {:?}", scenario.shape));
                groups.push(format!("auto, twist {:?}", scenario.twist));
                groups.push(format!("auto, units {:?}", scenario.scaling));
            }
            for group in groups {
                counts.entry(group).or_default()[outcome as usize] += 1;
            }
        }
    }

    println!("\n{:28}{}", "", HEADINGS.map(|heading| format!("{heading:>11}")).concat());
    for (group, row) in &counts {
        println!("{group:28}{}", row.map(|count| format!("{count:11}")).concat());
    }
    counts.iter().all(|(group, row)| {
        let [right, inaccurate, faults @ ..] = *row;
        faults == [0; 3] && (group != "auto" || 1000 * inaccurate < right + inaccurate)
    })
}

fn show(scenario: &Scenario, trials: &[Trial], file: Option<&str>) -> Result<bool, Box<dyn Error>> {
    println!(
        "{scenario}, objective {:e}",
        scenario.data.objective(&scenario.x) * scenario.units.cost
    );
    if let Some(file) = file {
        let explicit = scenario.data.in_units(&scenario.units).problem(Form::Sparse);
        ProblemFile::new(explicit).save(file)?;
    }
    let log = |progress: &Progress| {
        if !progress.is_repeat && (progress.iteration < 100 || progress.iteration.is_power_of_two())
        {
            println!("{progress}");
        }
        ControlFlow::Continue(())
    };
    let mut passed = true;
    for &trial in trials {
        let Some((outcome, detail)) = trial.run(scenario) else { continue };
        if outcome != Outcome::Right && matches!(trial, Trial::Once(_) | Trial::WithoutPresolve) {
            // The trial has already reported any error.
            let solution = scenario.problem::<f64>().solve_with(&trial.settings(), log);
            solution
                .iter()
                .flat_map(|found| &found.attempts)
                .for_each(|attempt| println!("{attempt}"));
        }
        println!("{}: {outcome:?} ({detail})", trial.name());
        passed &= outcome == Outcome::Right;
    }
    Ok(passed)
}
