use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use crate::console::{Console, Report};
use crate::solving;

#[derive(clap::Args)]
pub struct Args {
    /// A QPS, MPS or JSON file, gzipped or not; - is standard input
    file: PathBuf,
    /// The file to write: JSON if named *.json and otherwise QPS, gzipped if named *.gz
    output: PathBuf,
}

#[derive(Serialize)]
struct Converted {
    status: &'static str,
    warnings: Vec<String>,
}

pub fn run(args: &Args, console: &mut Console) -> Result<ExitCode> {
    console.reserve(&args.output, &[&args.file])?;
    let file = solving::load(&args.file)?;
    file.save(&args.output)?;
    console.report(&Converted { status: "converted", warnings: file.warnings })
}

impl Report for Converted {}

impl fmt::Display for Converted {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}
