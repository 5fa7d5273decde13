use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ArgAction;
use serde::Serialize;
use svm::io::{DataFile, KeptColumn, ModelFile, ReadOptions};
use svm::{Calibration, Confusion, Dataset, Kind, Scores, score};

use crate::console::{self, Console, Report};
use crate::data::{load_data, locate};
use crate::description::Label;
use crate::layout::{Table, number};
use crate::options::{self, Reading};
use crate::predictions::Predictions;
use crate::scoring::Measures;

/// The most classes whose confusion matrix fits a terminal.
const WIDEST_CONFUSION: usize = 30;
/// The most decision values to hold for the sake of the AUC.
const MOST_RANKED: usize = 1 << 24;

#[derive(clap::Args)]
pub struct Args {
    /// A table (*.csv, *.tsv) or data in LIBSVM's format, gzipped or not; - is standard input
    data: PathBuf,
    /// A model in Karush's format (*.json) or LIBSVM's
    model: PathBuf,
    /// Gets one prediction a line, as a table if named *.csv or *.tsv [default: standard output,
    /// unless only a score is wanted]
    output: Option<PathBuf>,
    /// Write each class's probability after the prediction
    #[arg(short = 'b', long, value_name = "0|1", default_value = "0", action = ArgAction::Set, value_parser = options::switch(), hide_possible_values = true)]
    probabilities: bool,
    /// Write each machine's decision value last
    #[arg(long)]
    decision_values: bool,
    /// Copy these columns, such as ids, and write a table with a header
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    keep: Vec<String>,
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
    let options = args.keep.iter().fold(args.reading.options(), ReadOptions::keep);
    let mut data = load_data(&file, &args.data, &options)?;
    let (model, features) = (&file.model, data.data.features());
    let mut scored = data.labelled && data.unlabelled.len() < features.rows();
    let ranked =
        scored && !console.is_libsvm() && features.rows() * model.machines().len() <= MOST_RANKED;

    let start = Instant::now();
    let located = |error| locate(error, &data, &args.data);
    let values = match ranked || args.decision_values {
        true => model.decision_values(features).map_err(located)?,
        false => Vec::new(),
    };
    let mut rows = Predictions::new(&file, &data, &values, args.probabilities).map_err(located)?;
    if args.decision_values {
        rows.show_decision_values(&values);
    }
    let seconds = start.elapsed().as_secs_f64();

    // Under LIBSVM's name the command prints LIBSVM's score, whatever the labels.
    let measured =
        (scored && !console.is_libsvm()).then(|| measure(&file, &data, &rows.numbers, &values));
    let measures = match measured.transpose() {
        Err(svm::Error::Value { cause, .. }) if model.kind() == Kind::OneClass => {
            let warning =
                format!("there is no score: {cause}; --outlier names the outliers' label");
            console::warn_about(&args.data, std::slice::from_ref(&warning));
            data.warnings.push(warning);
            scored = false;
            None
        }
        measures => measures?,
    };

    let rows_wanted =
        !scored || args.probabilities || args.decision_values || !args.keep.is_empty();
    let mut output = args.output.as_deref();
    if output.is_none() && rows_wanted && !console.is_json() {
        console.reserve(output.insert(Path::new("-")), &[])?;
    }
    output.map(|path| rows.save(path, &file, &data)).transpose()?;
    let calibration = file.model.machines().first().and_then(svm::Machine::calibration);
    let predicted = Predicted {
        status: "predicted",
        seconds,
        rows: data.data.rows(),
        score: scored.then(|| Score::new(&file, &data, &rows.numbers, !console.is_libsvm())),
        measures,
        laplace_scale: match calibration {
            Some(Calibration::Laplace { scale }) if args.probabilities => Some(scale),
            _ => None,
        },
        listed: output.is_none().then_some(rows),
        kept: output.is_none().then(|| kept_cells(&data)).filter(|kept| !kept.is_empty()),
        skipped_lines: data.skipped,
        warnings: data.warnings,
    };
    console.report_unless(args.quiet, &predicted)
}

/// As in LIBSVM's lines, each labelled row counts once, whatever its weight.
fn measure(
    file: &ModelFile,
    data: &DataFile,
    predicted: &[f64],
    values: &[f64],
) -> Result<Measures, svm::Error> {
    let mut weights = vec![1.0; predicted.len()];
    data.unlabelled.iter().for_each(|&row| weights[row] = 0.0);
    let rows = Dataset::new(data.data.features().clone(), data.data.labels().to_vec())?;
    let scores = Scores::new(&file.model, &rows.with_weights(weights)?, predicted, values)?;
    Ok(Measures::new(&scores, &data.schema))
}

/// Each kept column's cell for each prediction.
fn kept_cells(data: &DataFile) -> BTreeMap<String, Vec<String>> {
    let column = |column: &KeptColumn| {
        let cells = data.rows_in_file().zip(&column.cells).filter(|(row, _)| row.is_some());
        (column.name.clone(), cells.map(|(_, cell)| cell.clone()).collect())
    };
    data.kept.iter().map(column).collect()
}

#[derive(Serialize)]
struct Predicted<'a> {
    status: &'static str,
    seconds: f64,
    rows: usize,
    #[serde(flatten)]
    score: Option<Score>,
    #[serde(flatten)]
    measures: Option<Measures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    laplace_scale: Option<f64>,
    /// The predictions, if no file took them.
    #[serde(flatten)]
    listed: Option<Predictions<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kept: Option<BTreeMap<String, Vec<String>>>,
    skipped_lines: Vec<usize>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Score {
    Classification { accuracy: f64, correct: usize, labelled: usize, confusion: Option<Counts> },
    Regression { mean_squared_error: f64, squared_correlation: f64 },
}

#[derive(Serialize)]
struct Counts {
    classes: Vec<Label>,
    counts: Vec<Vec<usize>>,
}

impl Score {
    fn new(model: &ModelFile, file: &DataFile, predicted: &[f64], with_confusion: bool) -> Self {
        let rows = (0..predicted.len()).filter(|row| file.unlabelled.binary_search(row).is_err());
        let (truth, predicted): (Vec<_>, Vec<_>) =
            rows.map(|row| (file.data.labels()[row], predicted[row])).unzip();
        let (truth, predicted) = (&truth[..], &predicted[..]);
        if model.model.kind().is_regression() {
            let mean_squared_error = score::mean_squared_error(truth, predicted);
            return Self::Regression {
                mean_squared_error,
                squared_correlation: score::squared_correlation(truth, predicted),
            };
        }
        let confusion = Confusion::new(truth, predicted).ok().filter(|_| with_confusion).map(
            |Confusion { classes, counts, .. }| Counts {
                classes: classes.into_iter().map(|label| Label::new(label, &file.schema)).collect(),
                counts,
            },
        );
        let correct =
            truth.iter().zip(predicted).filter(|(truth, predicted)| truth == predicted).count();
        Self::Classification {
            accuracy: score::accuracy(truth, predicted),
            correct,
            labelled: truth.len(),
            confusion,
        }
    }
}

impl Report for Predicted<'_> {}

/// Scripts parse the lines with an equals sign, so they are exactly LIBSVM's.
impl fmt::Display for Predicted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(scale) = self.laplace_scale {
            writeln!(f, "Prob. model for test data: target value = predicted value + z,")?;
            writeln!(f, "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={}", number(scale))?;
        }
        let mut counts = None;
        match &self.score {
            None => {}
            Some(Score::Regression { mean_squared_error, squared_correlation }) => {
                writeln!(f, "Mean squared error = {} (regression)", number(*mean_squared_error))?;
                let correlation = number(*squared_correlation);
                writeln!(f, "Squared correlation coefficient = {correlation} (regression)")?;
            }
            Some(Score::Classification { accuracy, correct, labelled, confusion }) => {
                let percent = number(100.0 * accuracy);
                writeln!(f, "Accuracy = {percent}% ({correct}/{labelled}) (classification)")?;
                counts = confusion.as_ref().filter(|table| table.classes.len() <= WIDEST_CONFUSION);
            }
        }
        self.measures.iter().try_for_each(|measures| measures.fmt(f))?;
        counts.map_or(Ok(()), |counts| write!(f, "\n{counts}"))
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::default();
        table.row(
            ["true \\ predicted".into()]
                .into_iter()
                .chain(self.classes.iter().map(Label::to_string)),
        );
        for (class, counts) in self.classes.iter().zip(&self.counts) {
            table.row([class.to_string()].into_iter().chain(counts.iter().map(usize::to_string)));
        }
        table.fmt(f)
    }
}
