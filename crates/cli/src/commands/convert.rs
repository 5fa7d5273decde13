use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::solve;
use crate::console::{Console, Report};
use crate::destination;

#[derive(clap::Args)]
pub struct Args {
    /// A QPS, MPS or JSON file, gzipped or not; - is standard input
    file: PathBuf,
    /// The file to write: JSON if named *.json and otherwise QPS, gzipped if named *.gz
    output: PathBuf,
}

#[derive(Serialize)]
pub struct Converted {
    status: &'static str,
    warnings: Vec<String>,
}

pub fn run(args: &Args, console: Console) -> Result<Converted> {
    destination::check(&args.output, &[&args.file], console)?;
    let file = solve::load(&args.file)?;
    file.save(&args.output)?;
    Ok(Converted { status: "converted", warnings: file.warnings })
}

impl Report for Converted {}

impl fmt::Display for Converted {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}
