use std::fmt;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;
use svm::{Kind, Metric};

use crate::console::{Console, Report};
use crate::layout::{LISTED, Table, number};
use crate::options::{Folding, Folds, Gamma, Learning, Reading, With};
use crate::scoring::{self, Measures};
use crate::training::{Files, Job, Trained};
use crate::unsolved::conclude;

#[derive(clap::Args)]
#[command(disable_help_flag = true, allow_negative_numbers = true)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// The values of C, separated by commas [default: from 0.1 to 1000 and beyond, in a regression times the
    /// targets' standard deviation]
    #[arg(short, long, value_name = "LIST", value_delimiter = ',')]
    cost: Vec<f64>,
    /// The values of gamma [default: from 1/64 to 4 times the one that scale gives, and beyond]
    #[arg(short, long, value_name = "LIST", value_delimiter = ',')]
    gamma: Vec<Gamma>,
    /// What chooses the winner [default: accuracy, balanced-accuracy with --balanced, or mean-squared-error]
    #[arg(long, ignore_case = true, value_parser = metric())]
    metric: Option<Metric>,
    /// The number of folds
    #[arg(short = 'v', long, default_value_t = 5)]
    folds: usize,
    #[command(flatten)]
    learning: Learning,
    #[command(flatten)]
    folding: Folding,
    #[command(flatten)]
    reading: Reading,
}

fn metric() -> impl TypedValueParser<Value = Metric> {
    PossibleValuesParser::new(Metric::ALL.iter().map(|metric| metric.name())).try_map(|name| {
        let mut metrics = Metric::ALL.iter().copied();
        metrics.find(|metric| metric.name().eq_ignore_ascii_case(&name)).ok_or("no such metric")
    })
}

pub fn run(args: &Args, console: &mut Console) -> Result<ExitCode> {
    let mut job =
        Job::open(&args.files, &args.learning, &args.folding, &args.reading, Some(console))?;
    let kind = args.learning.kind();
    ensure!(
        kind != Kind::OneClass || job.file.data.labels().contains(&-1.0),
        "to score a one-class SVM, tune needs outliers labelled -1 and other rows labelled 1, or --outlier LABEL"
    );
    let grid = svm::Grid::automatic()
        .c(args.cost.iter().copied())
        .gamma(args.gamma.iter().map(|gamma| gamma.value(&args.learning, &job.file)))
        .with(args.metric, svm::Grid::metric);
    // As in LIBSVM, -n and -p are ignored by the machines that lack them.
    let grid = match kind {
        Kind::CSvc => grid,
        Kind::EpsilonSvr => grid.epsilon(args.learning.epsilon.iter().copied()),
        _ => grid.nu(args.learning.nu.iter().copied()),
    };
    let kernel = args.learning.kernel(1.0);
    let outcome = job.run(None, kernel, |trainer, data| trainer.tune(data, &grid, args.folds))?;
    conclude(outcome, console, |tuning| {
        if let Some(warning) = doubt(&tuning, args.learning.balanced) {
            job.warn(warning);
        }
        let mut trials: Vec<_> = tuning.trials.iter().map(Trial::new).collect();
        for (at, error) in &tuning.failures {
            trials[*at].error = Some(match &**error {
                svm::Error::NotSeparable(overlap) if overlap.equal_rows => {
                    "the classes are not separable, since equal rows have different labels".into()
                }
                svm::Error::NotSeparable(overlap) if overlap.only_to_rounding => {
                    "the classes are not separable to within rounding, though the rows are distinct"
                        .into()
                }
                svm::Error::NotSeparable(_) => "the classes are not separable".into(),
                _ => error.to_string(),
            });
        }
        let tuned = Tuned {
            folds: job.folds(&tuning.folds, args.folds),
            metric: tuning.metric,
            measure: tuning.metric.name(),
            baseline: tuning.baseline,
            best: Trial::new(&tuning.best),
            scores: Measures::new(&tuning.scores, &job.file.schema),
            trials,
            trained: job.save(tuning.model)?,
        };
        console.report_unless(args.learning.quiet, &tuned)
    })
}

fn doubt(tuning: &svm::Tuning, balanced: bool) -> Option<String> {
    let metric = tuning.metric;
    let [best, guess] =
        [tuning.best.score, tuning.baseline].map(|score| scoring::show(metric, score));
    let is_lopsided = tuning.baseline > 1.2 / tuning.scores.classes().len() as f64;
    let advice = match metric == Metric::Accuracy && is_lopsided && !balanced {
        true => "; to find a rare class, try --balanced",
        false => "",
    };
    let title = scoring::title(metric);
    (!tuning.beats_guessing()).then(|| {
        format!("the best {title}, {best}, hardly beats the {guess} of a constant guess{advice}")
    })
}

#[derive(Serialize)]
struct Tuned {
    #[serde(flatten)]
    trained: Trained,
    #[serde(flatten)]
    folds: Folds,
    #[serde(skip)]
    metric: Metric,
    measure: &'static str,
    baseline: f64,
    best: Trial,
    scores: Measures,
    trials: Vec<Trial>,
}

#[derive(PartialEq, Serialize)]
struct Trial {
    c: Option<f64>,
    gamma: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    epsilon: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    nu: Option<f64>,
    score: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// A parameter's name and its value.
type Setting = Option<(&'static str, f64)>;

impl Trial {
    fn new(&svm::Trial { c, gamma, epsilon, nu, score, .. }: &svm::Trial) -> Self {
        Self { c, gamma, epsilon, nu, score, error: None }
    }

    /// The settings that give its table, its row there, and its column.
    fn place(&self) -> [Setting; 3] {
        let [c, gamma, epsilon, nu] =
            [("C", self.c), ("gamma", self.gamma), ("epsilon", self.epsilon), ("nu", self.nu)]
                .map(|(name, value)| Some((name, value?)));
        if c.is_some() { [epsilon.or(nu), gamma, c] } else { [None, gamma, nu] }
    }

    fn flags(&self) -> String {
        let flags = [("-c", self.c), ("-g", self.gamma), ("-p", self.epsilon), ("-n", self.nu)];
        let flags = flags.map(|(flag, value)| Some(format!("{flag} {}", number(value?))));
        flags.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

impl Tuned {
    /// The distinct settings in one of the trials' [places](Trial::place), in ascending order.
    fn settings(&self, place: usize) -> Vec<Setting> {
        let mut settings: Vec<_> = self.trials.iter().map(|trial| trial.place()[place]).collect();
        settings.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        settings.dedup();
        settings
    }

    /// The name and the value of a trial's score. Squared errors rank as R² does, which is easier to read.
    fn show(&self, trial: &Trial) -> (String, String) {
        let (metric, score) = match self.metric {
            Metric::MeanSquaredError if self.baseline > 0.0 => {
                (Metric::R2, 1.0 - trial.score / self.baseline)
            }
            metric => (metric, trial.score),
        };
        (scoring::title(metric), scoring::show(metric, score))
    }

    fn cell(&self, place: [Setting; 3]) -> String {
        match self.trials.iter().find(|trial| trial.place() == place) {
            None => String::new(),
            Some(Trial { error: Some(_), .. }) => "failed".into(),
            Some(trial) => self.show(trial).1 + if *trial == self.best { " *" } else { "" },
        }
    }
}

impl Report for Tuned {}

impl fmt::Display for Tuned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |setting: &Setting| {
            setting.map_or(String::new(), |(name, value)| format!("{name} {}", number(value)))
        };
        let [tables, rows, columns] = [0, 1, 2].map(|place| self.settings(place));
        let mut grid = Table::default();
        let names = |table: Setting, row: Setting| {
            [table, row].into_iter().flatten().map(move |setting| name(&Some(setting)))
        };
        grid.row(names(tables[0], rows[0]).map(|_| String::new()).chain(columns.iter().map(name)));
        for &table in &tables {
            for &row in &rows {
                let cells: Vec<_> =
                    columns.iter().map(|&column| self.cell([table, row, column])).collect();
                if cells.iter().any(|cell| !cell.is_empty()) {
                    grid.row(names(table, row).chain(cells));
                }
            }
        }
        let (title, best) = self.show(&self.best);
        writeln!(f, "Cross-validated {title} in {}:\n{grid}", self.folds)?;
        let failures = self.trials.iter().filter_map(|trial| Some((trial, trial.error.as_ref()?)));
        for (trial, error) in failures.take(LISTED / 4) {
            writeln!(f, "{} failed: {error}", trial.flags())?;
        }
        writeln!(f, "The best is {best}, with {}\n{}", self.best.flags(), self.scores)?;
        self.trained.fmt(f)
    }
}
