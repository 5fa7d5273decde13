//! Checks on a file to be written, made before the work that it would hold.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use qp::io::text;

use crate::console::Console;

pub fn check(output: &Path, inputs: &[&Path], console: Console) -> Result<()> {
    if text::is_standard_output(output) {
        ensure!(
            !console.json,
            "with --json, standard output holds only the report; name a file to write"
        );
        return Ok(());
    }
    let real = |path: &Path| fs::canonicalize(path).ok().filter(|path| path.is_file());
    let is_input = real(output)
        .is_some_and(|output| inputs.iter().any(|input| real(input).as_ref() == Some(&output)));
    ensure!(!is_input, "{} is an input, and will not be overwritten", output.display());
    Ok(text::check_writable(output)?)
}
