//! `train --write-dual`: each machine's dual as a problem file.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use qp::io::ProblemFile;
use serde::Serialize;
use svm::Duals;
use svm::io::DataFile;
use text::count;

use crate::console::{Console, Report};
use crate::layout::list;

/// The pairs of 45 classes.
const MOST_FILES: usize = 1000;

#[derive(Serialize)]
pub struct Written {
    status: &'static str,
    files: Vec<String>,
    warnings: Vec<String>,
}

/// Variables are named after the lines of their rows in the file `data`.
pub fn write(
    duals: &Duals,
    DataFile { lines, warnings, .. }: &DataFile,
    path: &Path,
    data: &Path,
    console: &mut Console,
) -> Result<Written> {
    let machines = duals.machines();
    ensure!(machines <= MOST_FILES, "{machines} duals are more than the limit of {MOST_FILES}");
    let paths: Vec<_> = (0..machines)
        .map(|at| if machines > 1 { numbered(path, at + 1) } else { path.into() })
        .collect();
    paths.iter().try_for_each(|path| console.reserve(path, &[data]))?;
    for (machine, path) in paths.iter().enumerate() {
        let (mut file, rows) = (ProblemFile::new(duals.problem(machine)?), duals.rows(machine)?);
        let name = |(at, &row): (usize, &usize)| {
            let is_second = at > 0 && rows[at - 1] == row;
            format!("alpha{}{}", lines[row], if is_second { "star" } else { "" })
        };
        file.name = "dual".into();
        file.variables = rows.iter().enumerate().map(name).collect();
        file.save(path)?;
    }
    let files = paths.iter().map(|path| path.display().to_string()).collect();
    Ok(Written { status: "written", files, warnings: warnings.clone() })
}

/// `dual.qps.gz` becomes `dual-2.qps.gz`. Standard output keeps its name, and so is refused a second file.
fn numbered(path: &Path, number: usize) -> PathBuf {
    if text::is_standard_output(path) {
        return path.into();
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (stem, extensions) = name.split_at(name.find('.').unwrap_or(name.len()));
    path.with_file_name(format!("{stem}-{number}{extensions}"))
}

impl Report for Written {}

impl fmt::Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Wrote {}: {}", count(self.files.len(), "dual"), list(&self.files))
    }
}
