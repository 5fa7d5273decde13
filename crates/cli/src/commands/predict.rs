use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ArgAction;
use serde::Serialize;
use svm::io::{DataFile, DataFormat, ModelFile, ReadOptions};
use svm::{Calibration, Confusion, Kind, score};
use text::Exact;

use crate::console::{self, Console, Report};
use crate::description::{self, Label};
use crate::layout::{Grid, number};
use crate::options::{self, Reading};
use crate::sheet;

/// The most classes whose confusion matrix fits a terminal.
const WIDEST_CONFUSION: usize = 30;

#[derive(clap::Args)]
pub struct Args {
    /// A table (*.csv, *.tsv) or data in LIBSVM's format, gzipped or not; - is standard input
    data: PathBuf,
    /// A model in Karush's format (*.json) or LIBSVM's
    model: PathBuf,
    /// Gets one prediction a line [default: standard output, unless only a score is wanted]
    output: Option<PathBuf>,
    /// Write each class's probability after the prediction
    #[arg(short = 'b', long, value_name = "0|1", default_value = "0", action = ArgAction::Set, value_parser = options::switch(), hide_possible_values = true)]
    probabilities: bool,
    /// Write each machine's decision value last
    #[arg(long)]
    decision_values: bool,
    /// Show no score
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(args: &Args, console: &mut Console) -> Result<ExitCode> {
    let file = ModelFile::load(&args.model)?;
    ensure!(
        file.model.is_calibrated() || !args.probabilities,
        "the model has no probabilities; train it with -b 1"
    );
    if let Some(output) = &args.output {
        console.reserve(output, &[&args.data, &args.model])?;
    }
    let data = load_data(&file, &args.data, &args.reading.options())?;

    let start = Instant::now();
    let rows =
        Rows::predict(&file, &data, args).map_err(|error| locate(error, &data, &args.data))?;
    let seconds = start.elapsed().as_secs_f64();

    let rows_wanted = !data.labelled || args.probabilities || args.decision_values;
    let mut output = args.output.as_deref();
    if output.is_none() && rows_wanted && !console.is_json() {
        console.reserve(output.insert(Path::new("-")), &[])?;
    }
    output.map(|path| rows.save(path, &file)).transpose()?;
    let calibration = file.model.machines().first().and_then(svm::Machine::calibration);
    let predicted = Predicted {
        status: "predicted",
        seconds,
        rows: data.data.rows(),
        score: data.labelled.then(|| Score::new(file.model.kind(), &data, &rows.numbers)),
        laplace_scale: match calibration {
            Some(Calibration::Laplace { scale }) if args.probabilities => Some(scale),
            _ => None,
        },
        listed: output.is_none().then_some(rows),
        warnings: data.warnings,
    };
    console.report_unless(args.quiet, &predicted)
}

/// Reads data for a model and passes on its warnings.
pub fn load_data(file: &ModelFile, path: &Path, options: &ReadOptions) -> Result<DataFile> {
    let data = file.load_data(path, options)?;
    console::warn_about(path, &data.warnings);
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

/// What was predicted for each row.
#[derive(Serialize)]
struct Rows {
    #[serde(skip)]
    numbers: Vec<f64>,
    predictions: Vec<Label>,
    /// The class of each probability.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    classes: Vec<Label>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    probabilities: Vec<Vec<f64>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    decision_values: Vec<Vec<f64>>,
}

impl Rows {
    fn predict(
        ModelFile { model, schema, .. }: &ModelFile,
        data: &DataFile,
        args: &Args,
    ) -> Result<Self, svm::Error> {
        let features = data.data.features();
        let by_row = |values: Vec<f64>| {
            values.chunks((values.len() / features.rows()).max(1)).map(<[f64]>::to_vec).collect()
        };
        let (numbers, probabilities) = match args.probabilities && !model.kind().is_regression() {
            true => model.predict_probabilities(features)?,
            false => (model.predict(features)?, Vec::new()),
        };
        let classes = match model.kind() {
            _ if probabilities.is_empty() => Vec::new(),
            Kind::OneClass => ["normal", "outlier"].map(|name| Label::Text(name.into())).into(),
            _ => model.classes().iter().map(|&label| Label::new(label, schema)).collect(),
        };
        Ok(Self {
            predictions: numbers.iter().map(|&label| Label::new(label, schema)).collect(),
            numbers,
            classes,
            probabilities: by_row(probabilities),
            decision_values: if args.decision_values {
                by_row(model.decision_values(features)?)
            } else {
                Vec::new()
            },
        })
    }

    fn save(&self, path: &Path, file: &ModelFile) -> Result<(), svm::io::Error> {
        let rows = self.predictions.iter().enumerate().map(|(row, prediction)| {
            let values = self
                .probabilities
                .get(row)
                .into_iter()
                .chain(self.decision_values.get(row))
                .flatten();
            [prediction.to_string()]
                .into_iter()
                .chain(values.map(|&value| Exact(value).to_string()))
                .collect::<Vec<_>>()
        });
        let classes = self.classes.iter().map(Label::to_string);
        if DataFormat::of(path) == DataFormat::Table {
            let machines =
                (0..file.model.machines().len()).filter(|_| !self.decision_values.is_empty());
            let machines = machines.map(|machine| {
                description::machine_name(description::sides(file, machine).as_ref())
            });
            let header: Vec<_> =
                ["prediction".into()].into_iter().chain(classes).chain(machines).collect();
            return sheet::save(path, (header.len() > 1).then_some(header).into_iter().chain(rows));
        }
        let first = if file.model.kind() == Kind::OneClass { "label" } else { "labels" };
        let header =
            (!self.classes.is_empty()).then(|| [first.into()].into_iter().chain(classes).collect());
        let separator =
            if file.schema.class_names.iter().any(|name| name.contains(' ')) { "\t" } else { " " };
        let mut lines = header
            .into_iter()
            .chain(rows)
            .map(|cells: Vec<String>| cells.join(separator).replace(['\n', '\r'], " "));
        text::save(path, |out| Ok(lines.try_for_each(|line| writeln!(out, "{line}"))?))
    }
}

#[derive(Serialize)]
struct Predicted {
    status: &'static str,
    seconds: f64,
    rows: usize,
    #[serde(flatten)]
    score: Option<Score>,
    #[serde(skip_serializing_if = "Option::is_none")]
    laplace_scale: Option<f64>,
    /// The predictions, if no file took them.
    #[serde(flatten)]
    listed: Option<Rows>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Score {
    Classification { accuracy: f64, correct: usize, confusion: Option<Counts> },
    Regression { mean_squared_error: f64, squared_correlation: f64 },
}

#[derive(Serialize)]
struct Counts {
    classes: Vec<Label>,
    counts: Vec<Vec<usize>>,
}

impl Score {
    fn new(kind: Kind, file: &DataFile, predicted: &[f64]) -> Self {
        let truth = file.data.labels();
        if kind.is_regression() {
            let mean_squared_error = score::mean_squared_error(truth, predicted);
            return Self::Regression {
                mean_squared_error,
                squared_correlation: score::squared_correlation(truth, predicted),
            };
        }
        let confusion =
            Confusion::new(truth, predicted).ok().map(|Confusion { classes, counts, .. }| Counts {
                classes: classes.into_iter().map(|label| Label::new(label, &file.schema)).collect(),
                counts,
            });
        let correct =
            truth.iter().zip(predicted).filter(|(truth, predicted)| truth == predicted).count();
        Self::Classification { accuracy: score::accuracy(truth, predicted), correct, confusion }
    }
}

impl Report for Predicted {}

/// Scripts parse the lines with an equals sign, so they are exactly LIBSVM's.
impl fmt::Display for Predicted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(scale) = self.laplace_scale {
            writeln!(f, "Prob. model for test data: target value = predicted value + z,")?;
            writeln!(f, "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={}", number(scale))?;
        }
        match &self.score {
            None => Ok(()),
            Some(Score::Regression { mean_squared_error, squared_correlation }) => {
                writeln!(f, "Mean squared error = {} (regression)", number(*mean_squared_error))?;
                writeln!(
                    f,
                    "Squared correlation coefficient = {} (regression)",
                    number(*squared_correlation)
                )
            }
            Some(Score::Classification { accuracy, correct, confusion }) => {
                writeln!(
                    f,
                    "Accuracy = {}% ({correct}/{}) (classification)",
                    number(100.0 * accuracy),
                    self.rows
                )?;
                let Some(Counts { classes, counts }) =
                    confusion.as_ref().filter(|table| table.classes.len() <= WIDEST_CONFUSION)
                else {
                    return Ok(());
                };
                let mut table = Grid::default();
                table.row(
                    ["true \\ predicted".into()]
                        .into_iter()
                        .chain(classes.iter().map(Label::to_string)),
                );
                for (class, counts) in classes.iter().zip(counts) {
                    table.row(
                        [class.to_string()].into_iter().chain(counts.iter().map(usize::to_string)),
                    );
                }
                write!(f, "\n{table}")
            }
        }
    }
}
