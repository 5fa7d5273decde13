//! What `predict`, `inspect` and `plot` share: data that is read for a model.

use std::path::Path;

use anyhow::{Result, ensure};
use svm::Kind;
use svm::io::{DataFile, ModelFile, ReadOptions};

use crate::console;

/// Reads data for a model and passes on its warnings.
pub fn load_data(file: &ModelFile, path: &Path, options: &ReadOptions) -> Result<DataFile> {
    let data = file.load_data(path, options)?;
    console::warn_about(path, &data.warnings);
    Ok(data)
}

/// As [`load_data`], without the rows whose label is missing.
pub fn load_labelled(file: &ModelFile, path: &Path, options: &ReadOptions) -> Result<DataFile> {
    let mut data = load_data(file, path, options)?;
    data.skip_unlabelled();
    ensure!(data.data.rows() > 0, "{}: no row has a label", path.display());
    Ok(data)
}

/// Names a row at fault by its line.
pub fn locate(error: svm::Error, data: &DataFile, path: &Path) -> svm::io::Error {
    match error {
        svm::Error::Value { row, cause } => svm::io::Error::invalid(cause).at_line(data.lines[row]),
        error => error.into(),
    }
    .in_file(path)
}

pub fn margins(file: &ModelFile, data: &DataFile, path: &Path) -> Result<Vec<svm::Margins>> {
    ensure!(
        data.labelled || file.model.kind() == Kind::OneClass,
        "{}: margins need labels, and it has none",
        path.display()
    );
    Ok(file.model.margins(&data.data).map_err(|error| locate(error, data, path))?)
}
