use std::fmt;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::console::{Console, Report};
use crate::layout::{Grid, number, significant};
use crate::options::{Gamma, Learning, Reading};
use crate::training::{Files, Job, Trained, conclude};

const DEFAULT_COSTS: [f64; 5] = [0.1, 1.0, 10.0, 100.0, 1000.0];
/// Multiples of the gamma that the data's variance gives.
const DEFAULT_GAMMA_FACTORS: [f64; 5] = [1.0 / 64.0, 1.0 / 16.0, 0.25, 1.0, 4.0];

#[derive(clap::Args)]
#[command(disable_help_flag = true, allow_negative_numbers = true)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// The values of C, separated by commas [default: 0.1,1,10,100,1000]
    #[arg(short, long, value_name = "LIST", value_delimiter = ',')]
    cost: Vec<f64>,
    /// The values of gamma [default: five, from 1/64 to 4 times the one that the data's variance gives]
    #[arg(short, long, value_name = "LIST", value_delimiter = ',')]
    gamma: Vec<Gamma>,
    /// The number of folds
    #[arg(short = 'v', long, default_value_t = 5)]
    folds: usize,
    #[command(flatten)]
    learning: Learning,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(args: &Args, console: &mut Console) -> Result<ExitCode> {
    let mut job = Job::open(&args.files, &args.learning, &args.reading, Some(console))?;
    let usual_gamma = job.file.data.gamma_from_variance();
    let (formulation, kernel) = (args.learning.formulation(1.0), args.learning.kernel(usual_gamma));
    ensure!(
        formulation.kind() != svm::Kind::OneClass || job.file.data.labels().contains(&-1.0),
        "to score a one-class SVM, tune needs outliers labelled -1 and other rows labelled 1"
    );
    let mut costs = args.cost.clone();
    if costs.is_empty() && formulation.c().is_some() {
        costs.extend(DEFAULT_COSTS);
    }
    let mut gammas: Vec<_> = args.gamma.iter().map(|gamma| gamma.value(&job.file)).collect();
    if gammas.is_empty() && kernel.gamma().is_some() {
        gammas.extend(DEFAULT_GAMMA_FACTORS.map(|factor| factor * usual_gamma));
    }

    let grid = svm::Grid::default().c(costs).gamma(gammas);
    let outcome = job.run(1.0, kernel, |trainer, data| trainer.tune(data, &grid, args.folds))?;
    conclude(outcome, console, |tuning| {
        let trial = |&svm::Trial { c, gamma, score, .. }| Trial { c, gamma, score };
        let tuned = Tuned {
            folds: args.folds,
            measure: if formulation.kind().is_regression() {
                "mean-squared-error"
            } else {
                "accuracy"
            },
            best: trial(&tuning.best),
            trials: tuning.trials.iter().map(trial).collect(),
            trained: job.save(tuning.model)?,
        };
        console.report_unless(args.learning.quiet, &tuned)
    })
}

#[derive(Serialize)]
struct Tuned {
    #[serde(flatten)]
    trained: Trained,
    folds: usize,
    measure: &'static str,
    best: Trial,
    trials: Vec<Trial>,
}

#[derive(PartialEq, Serialize)]
struct Trial {
    c: Option<f64>,
    gamma: Option<f64>,
    score: f64,
}

impl Tuned {
    fn score(&self, trial: &Trial) -> String {
        if self.measure == "accuracy" {
            format!("{:.2}%", 100.0 * trial.score)
        } else {
            significant(trial.score, 5)
        }
    }
}

impl Report for Tuned {}

impl fmt::Display for Tuned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let setting = |name: &str, value: Option<f64>| {
            value.map_or(String::new(), |value| format!("{name} {}", number(value)))
        };
        let cell = |trial: &Trial| self.score(trial) + if *trial == self.best { " *" } else { "" };
        let mut table = Grid::default();
        for (at, row) in self.trials.chunk_by(|a, b| a.gamma == b.gamma).enumerate() {
            if at == 0 {
                table.row(
                    [String::new()]
                        .into_iter()
                        .chain(row.iter().map(|trial| setting("C", trial.c))),
                );
            }
            table.row([setting("gamma", row[0].gamma)].into_iter().chain(row.iter().map(cell)));
        }
        writeln!(
            f,
            "Cross-validated {} in {} folds:\n{table}",
            self.measure.replace('-', " "),
            self.folds
        )?;
        let flags = [setting("-c", self.best.c), setting("-g", self.best.gamma)].join(" ");
        writeln!(f, "The best is {}, with {}\n", self.score(&self.best), flags.trim())?;
        self.trained.fmt(f)
    }
}
