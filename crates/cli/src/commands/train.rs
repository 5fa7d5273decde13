use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::Serialize;
use svm::{Kernel, Kind, score};
use text::count;

use crate::console::{Console, Report};
use crate::layout::number;
use crate::options::{self, Folding, Folds, Gamma, Learning, Reading, Split};
use crate::scoring::Measures;
use crate::training::{Files, Job};
use crate::unsolved::conclude;

#[derive(clap::Args)]
#[command(disable_help_flag = true, allow_negative_numbers = true)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// C: the cost of a row inside the margin or outside the tube [default: 1, in a regression with
    /// --scale times the targets' standard deviation]
    #[arg(short, long, value_name = "C")]
    cost: Option<f64>,
    /// Allow no row inside the margin, or show that this is impossible
    #[arg(long, conflicts_with = "cost")]
    hard_margin: bool,
    /// The kernel's gamma: a number, auto (1/features) or scale (from the data's spread)
    /// [default: auto, or scale for laplacian and chi2]
    #[arg(short, long)]
    gamma: Option<Gamma>,
    /// The Gaussian kernel's width, in place of gamma
    #[arg(long, conflicts_with = "gamma", value_parser = options::positive)]
    sigma: Option<f64>,
    /// Cross-validate in this many folds, and write no model
    #[arg(short = 'v', long)]
    folds: Option<usize>,
    /// Write the dual QP to this file, for solve or compare, and train no model. Its variable
    /// alpha7 belongs to line 7 of the data, and in a regression so does alpha7star. Several
    /// machines get numbered files
    #[arg(long, value_name = "FILE", conflicts_with_all = ["folds", "model"])]
    write_dual: Option<PathBuf>,
    #[command(flatten)]
    learning: Learning,
    #[command(flatten)]
    folding: Folding,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(args: &Args, console: &mut Console) -> Result<ExitCode> {
    let c = if args.hard_margin { Some(f64::INFINITY) } else { args.cost };
    let kind = args.learning.kind();
    ensure!(kind == Kind::CSvc || !args.hard_margin, "--hard-margin is for C-SVC (-s 0)");
    let is_gaussian = matches!(args.learning.kernel(1.0), Kernel::Gaussian { .. });
    ensure!(is_gaussian || args.sigma.is_none(), "--sigma is for the Gaussian kernel (-t 2)");
    let (nu, epsilon) = (&args.learning.nu, &args.learning.epsilon);
    ensure!(nu.len() < 2 && epsilon.len() < 2, "-n and -p take a list only in tune");

    let mut job = Job::open(
        &args.files,
        &args.learning,
        &args.folding,
        &args.reading,
        (args.folds.is_none() && args.write_dual.is_none()).then_some(&mut *console),
    )?;
    let gamma = args.gamma.unwrap_or(args.learning.default_gamma());
    let kernel = args.sigma.map_or_else(
        || args.learning.kernel(gamma.value(&args.learning, &job.file)),
        Kernel::gaussian_with_sigma,
    );
    if let Some(path) = &args.write_dual {
        let written = job.write_duals(c, kernel, path, console)?;
        return console.report_unless(args.learning.quiet, &written);
    }
    let Some(folds) = args.folds else {
        let outcome = job.run(c, kernel, |trainer, data| trainer.train(data))?;
        return conclude(outcome, console, |model| {
            console.report_unless(args.learning.quiet, &job.save(model)?)
        });
    };
    let outcome = job.run(c, kernel, |trainer, data| trainer.cross_validate(data, folds))?;
    conclude(outcome, console, |validation| {
        if validation.without_margin > 0 {
            job.warn(format!(
                "nu leaves no margin in {}, where the larger class is predicted; raise it",
                count(validation.without_margin, "machine")
            ));
        }
        let brief = console.is_libsvm() || args.learning.quiet && !console.is_json();
        let pairs = job.file.data.labels().iter().copied().zip(validation.predictions);
        let (truth, predicted): (Vec<_>, Vec<_>) = pairs.filter(|pair| !pair.1.is_nan()).unzip();
        let squared_correlation = score::squared_correlation(&truth, &predicted);
        let score = match kind.is_regression() {
            true => Score::Regression { mean_squared_error: validation.score, squared_correlation },
            false => Score::Classification { accuracy: validation.score },
        };
        console.report(&Validated {
            status: "validated",
            seconds: job.seconds(),
            folds: job.folds(&validation.folds, folds),
            score,
            measures: (!brief).then(|| Measures::new(&validation.scores, &job.file.schema)),
            warnings: job.file.warnings,
        })
    })
}

#[derive(Serialize)]
struct Validated {
    status: &'static str,
    seconds: f64,
    #[serde(flatten)]
    folds: Folds,
    #[serde(flatten)]
    score: Score,
    #[serde(flatten)]
    measures: Option<Measures>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Score {
    Classification { accuracy: f64 },
    Regression { mean_squared_error: f64, squared_correlation: f64 },
}

impl Report for Validated {}

/// Scripts parse the lines with an equals sign, so they are exactly LIBSVM's.
impl fmt::Display for Validated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.score {
            Score::Classification { accuracy } => {
                writeln!(f, "Cross Validation Accuracy = {}%", number(100.0 * accuracy))
            }
            Score::Regression { mean_squared_error, squared_correlation } => {
                writeln!(
                    f,
                    "Cross Validation Mean squared error = {}",
                    number(mean_squared_error)
                )?;
                writeln!(
                    f,
                    "Cross Validation Squared correlation coefficient = {}",
                    number(squared_correlation)
                )
            }
        }?;
        let Some(measures) = &self.measures else { return Ok(()) };
        if self.folds.split != Split::Shuffled {
            writeln!(f, "in {}", self.folds)?;
        }
        measures.fmt(f)
    }
}
