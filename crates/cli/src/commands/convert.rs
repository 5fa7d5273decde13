use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use qp::io::Format;
use serde::Serialize;

use crate::console::{self, Console, Report};
use crate::solving::Loading;

#[derive(clap::Args)]
pub struct Args {
    /// A QPS, MPS, LP or JSON file, gzipped or not; - is standard input
    file: PathBuf,
    /// The file to write: JSON if named *.json, LP if *.lp and otherwise QPS; gzipped if named *.gz
    output: PathBuf,
    #[command(flatten)]
    loading: Loading,
}

#[derive(Serialize)]
struct Converted {
    status: &'static str,
    warnings: Vec<String>,
}

pub fn run(args: &Args, console: &mut Console) -> Result<ExitCode> {
    console.reserve(&args.output, &[&args.file])?;
    let mut file = args.loading.load(&args.file)?;
    let of_reading = file.warnings.len();
    file.rename_for(Format::of(&args.output));
    file.save(&args.output)?;
    console::warn_about(&args.output, &file.warnings[of_reading..]);
    console.report(&Converted { status: "converted", warnings: file.warnings })
}

impl Report for Converted {}

impl fmt::Display for Converted {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}
