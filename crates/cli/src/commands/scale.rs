use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde::Serialize;
use svm::io::{DataFile, Ranges, ReadOptions};

use crate::console::{self, Console, Report};
use crate::layout::list;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// Data in LIBSVM's format, gzipped or not; - is standard input
    data: PathBuf,
    /// What each feature's minimum becomes
    #[arg(short, long, default_value_t = -1.0, allow_hyphen_values = true)]
    lower: f64,
    /// What each feature's maximum becomes
    #[arg(short, long, default_value_t = 1.0, allow_hyphen_values = true)]
    upper: f64,
    /// Scale the labels too, to these limits
    #[arg(short = 'y', long, num_args = 2, allow_hyphen_values = true, action = clap::ArgAction::Set, value_names = ["LOWER", "UPPER"])]
    label_limits: Vec<f64>,
    /// Save the ranges in this file
    #[arg(short, long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Take the ranges and the limits from this file
    #[arg(short, long, value_name = "FILE", conflicts_with = "save")]
    restore: Option<PathBuf>,
    /// Write the scaled data here; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

#[derive(Serialize)]
struct Scaled {
    status: &'static str,
    seconds: f64,
    rows: usize,
    nonzeros: usize,
    warnings: Vec<String>,
}

pub fn run(args: &Args, console: &mut Console) -> Result<ExitCode> {
    let inputs: Vec<_> = args.restore.iter().chain([&args.data]).map(PathBuf::as_path).collect();
    args.save
        .iter()
        .chain([&args.output])
        .try_for_each(|output| console.reserve(output, &inputs))?;
    ensure!(args.save.as_ref() != Some(&args.output), "the ranges and the data need a file each");
    let file = DataFile::load(&args.data, &ReadOptions::default())?;
    ensure!(
        file.schema.columns.is_empty(),
        "scale takes LIBSVM's format; for a table, use train --scale"
    );
    let restored = args.restore.as_ref().map(Ranges::load).transpose()?;

    let start = Instant::now();
    let mut warnings = Vec::new();
    let mut ranges =
        Ranges::fit(&file, [args.lower, args.upper], args.label_limits.first_chunk().copied())?;
    if let Some(restored) = restored {
        let missing = restored.missing_from(&ranges);
        if !missing.is_empty() {
            warnings.push(format!(
                "the range file lacks the indices {}, so those features are dropped",
                list(missing)
            ));
        }
        ranges = restored.or_labels_of(&ranges);
    }
    let seconds = start.elapsed().as_secs_f64();

    let mut nonzeros = 0;
    text::save(&args.output, |out| {
        ranges.write_scaled(&file, out).map(|written| nonzeros = written)
    })?;
    // Last, since data scaled earlier may depend on the old ranges.
    args.save.as_ref().map(|path| ranges.save(path)).transpose()?;
    let before: usize = file.data.features().iter().map(|row| row.nonzeros().count()).sum();
    if nonzeros > 2 * before {
        warnings.push(format!("scaling turned {before} nonzeros into {nonzeros}; -l 0 keeps data that is not negative sparse"));
    }
    console::warn_about(&args.data, &warnings);
    console.report(&Scaled {
        status: "scaled",
        seconds,
        rows: file.data.rows(),
        nonzeros,
        warnings,
    })
}

impl Report for Scaled {}

/// Standard output is for the data.
impl fmt::Display for Scaled {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}
