//! What a model predicts for each row, and the files that hold it.

use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;
use svm::Kind;
use svm::io::{DataFile, DataFormat, Label, ModelFile};
use text::Exact;

use crate::description;
use crate::sheet;

#[derive(Serialize)]
pub struct Predictions<'a> {
    #[serde(skip)]
    pub numbers: Vec<f64>,
    predictions: Vec<Label<'a>>,
    /// The class of each probability.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    classes: Vec<Label<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    probabilities: Vec<Vec<f64>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    decision_values: Vec<Vec<f64>>,
}

impl<'a> Predictions<'a> {
    /// `values` are the model's decision values on the data, if they have been computed.
    pub fn new(
        file: &'a ModelFile,
        data: &DataFile,
        values: &[f64],
        with_probabilities: bool,
    ) -> Result<Self, svm::Error> {
        let (model, features) = (&file.model, data.data.features());
        let (numbers, probabilities) = if with_probabilities && !model.kind().is_regression() {
            model.predict_probabilities(features)?
        } else if values.is_empty() {
            (model.predict(features)?, Vec::new())
        } else {
            let rows = values.par_chunks(model.machines().len());
            (rows.map(|values| model.decide(values)).collect(), Vec::new())
        };
        let classes = match model.kind() {
            _ if probabilities.is_empty() => Vec::new(),
            Kind::OneClass => ["normal", "outlier"].map(Label::Text).into(),
            _ => file.classes(),
        };
        Ok(Self {
            predictions: numbers.iter().map(|&label| file.schema.label(label)).collect(),
            probabilities: by_row(&probabilities, numbers.len()),
            decision_values: Vec::new(),
            numbers,
            classes,
        })
    }

    pub fn show_decision_values(&mut self, values: &[f64]) {
        self.decision_values = by_row(values, self.numbers.len());
    }

    /// Writes a line for each row of the data's file, even for one that was skipped, so that the two
    /// files can be laid side by side.
    pub fn save(&self, path: &Path, file: &ModelFile, data: &DataFile) -> Result<(), text::Error> {
        let machines = 0..self.decision_values.first().map_or(0, Vec::len);
        let width = 1 + self.classes.len() + machines.len();
        let rows = |gap: &'static str| {
            data.rows_in_file()
                .map(move |row| row.map_or(vec![gap.into(); width], |row| self.cells(row)))
        };
        let classes = self.classes.iter().map(Label::to_string);
        if DataFormat::of(path) == DataFormat::Table || !data.kept.is_empty() {
            let machines =
                machines.map(|at| description::machine_name(description::sides(file, at).as_ref()));
            let kept = data.kept.iter().map(|column| column.name.clone());
            let header: Vec<_> =
                kept.chain(["prediction".into()]).chain(classes).chain(machines).collect();
            let rows = rows("").enumerate().map(|(at, cells)| {
                data.kept.iter().map(|column| column.cells[at].clone()).chain(cells).collect()
            });
            return sheet::save(path, (header.len() > 1).then_some(header).into_iter().chain(rows));
        }
        let first = if file.model.kind() == Kind::OneClass { "label" } else { "labels" };
        let header =
            (!self.classes.is_empty()).then(|| [first.into()].into_iter().chain(classes).collect());
        let separator =
            if file.schema.class_names.iter().any(|name| name.contains(' ')) { "\t" } else { " " };
        let mut lines = header
            .into_iter()
            .chain(rows("NA"))
            .map(|cells: Vec<String>| cells.join(separator).replace(['\n', '\r'], " "));
        text::save(path, |out| Ok(lines.try_for_each(|line| writeln!(out, "{line}"))?))
    }

    fn cells(&self, row: usize) -> Vec<String> {
        let values = self.probabilities.get(row).into_iter().chain(self.decision_values.get(row));
        let values = values.flatten().map(|&value| Exact(value).to_string());
        [self.predictions[row].to_string()].into_iter().chain(values).collect()
    }
}

fn by_row(values: &[f64], rows: usize) -> Vec<Vec<f64>> {
    values.chunks((values.len() / rows).max(1)).map(<[f64]>::to_vec).collect()
}
