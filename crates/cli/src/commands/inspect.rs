use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use serde::Serialize;
use svm::Kernel;
use svm::io::ModelFile;
use text::count;

use crate::console::{Console, Report};
use crate::data::{self, load_labelled};
use crate::description::{Description, Label};
use crate::layout::{LISTED, Table, list, number, significant};
use crate::options::Reading;

#[derive(clap::Args)]
pub struct Args {
    /// A model in Karush's format (*.json) or LIBSVM's
    model: PathBuf,
    /// Labelled data on which to measure margins and check the KKT conditions
    data: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Serialize)]
struct Inspected {
    status: &'static str,
    seconds: f64,
    #[serde(flatten)]
    description: Description,
    support: Vec<SupportVector>,
    /// One for each machine, if there is data.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    margins: Vec<Margins>,
}

#[derive(Serialize)]
struct SupportVector {
    /// Its row in the training data, counted from 0.
    row: Option<usize>,
    class: Option<Label>,
    /// Pairs of a machine's position and the coefficient there.
    coefficients: Vec<(usize, f64)>,
    /// Pairs of a feature's name and its value, which is not zero.
    values: Vec<(String, f64)>,
}

#[derive(Serialize)]
struct Margins {
    /// Absent for a model of w and b alone, which has no multipliers to check.
    kkt: Option<Conditions>,
    rows: Vec<RowMargin>,
}

#[derive(Serialize)]
struct Conditions(#[serde(with = "Kkt")] svm::KktReport);

#[derive(Serialize)]
#[serde(remote = "svm::KktReport")]
struct Kkt {
    violation: f64,
    bound_violation: f64,
    imbalance: f64,
    primal_objective: f64,
    dual_objective: f64,
    free: usize,
    at_bound: usize,
    unmatched: usize,
}

#[derive(Serialize)]
struct RowMargin {
    row: usize,
    line: usize,
    label: Label,
    functional: f64,
    geometric: f64,
    alpha: f64,
}

pub fn run(args: &Args, console: &Console) -> Result<ExitCode> {
    let file = ModelFile::load(&args.model)?;
    let data = args
        .data
        .as_deref()
        .map(|path| load_labelled(&file, path, &args.reading.options()).map(|data| (data, path)));
    let data = data.transpose()?;
    let start = Instant::now();
    let mut margins = Vec::new();
    if let Some((data, path)) = &data {
        let row = |&svm::RowMargin { row, functional, geometric, alpha, .. }| {
            let label = Label::new(data.data.labels()[row], &data.schema);
            RowMargin { row, line: data.lines[row], label, functional, geometric, alpha }
        };
        let has_w = |machine: &svm::Machine| machine.weights().is_some_and(|w| w.dot(w) > 0.0);
        let weights_only =
            file.model.support_vectors().rows() == 0 && file.model.machines().iter().any(has_w);
        let measured = data::margins(&file, data, path)?;
        margins.extend(measured.iter().map(|machine| Margins {
            kkt: (!weights_only).then_some(Conditions(machine.kkt)),
            rows: machine.rows.iter().map(row).collect(),
        }));
    }
    let (description, support) = (Description::new(&file, true), support(&file));
    console.report(&Inspected {
        status: "inspected",
        seconds: start.elapsed().as_secs_f64(),
        description,
        support,
        margins,
    })
}

fn support(ModelFile { model, schema, .. }: &ModelFile) -> Vec<SupportVector> {
    let (name, classes) = (schema.feature_names(), model.support_classes());
    let describe = |(at, vector): (usize, svm::Row)| SupportVector {
        row: model.support_rows().map(|rows| rows[at]),
        class: classes.as_ref().map(|classes| Label::new(model.classes()[classes[at]], schema)),
        coefficients: Vec::new(),
        values: match model.kernel() {
            Kernel::Precomputed => {
                vector.nonzeros().map(|(column, _)| ("0".into(), column as f64 + 1.0)).collect()
            }
            _ => vector.nonzeros().map(|(feature, value)| (name(feature), value)).collect(),
        },
    };
    let mut support: Vec<_> = model.support_vectors().iter().enumerate().map(describe).collect();
    for (position, machine) in model.machines().iter().enumerate() {
        machine
            .support()
            .iter()
            .zip(machine.coefficients())
            .for_each(|(&at, &c)| support[at].coefficients.push((position, c)));
    }
    support
}

impl Report for Inspected {}

impl fmt::Display for Inspected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.description.overview().fmt(f)?;
        self.description.write_machines(f)?;
        if self.margins.is_empty() {
            let header = ["support vector's row", "class", "coefficients", "features"];
            return write!(
                f,
                "\n{}",
                Table::default()
                    .row(header)
                    .some_rows(self.support.iter().map(SupportVector::cells))
            );
        }
        for (machine, margins) in self.description.machines.iter().zip(&self.margins).take(LISTED) {
            write!(f, "\nMargins of {}, the smallest first:\n{margins}", machine.name())?;
        }
        Ok(())
    }
}

impl SupportVector {
    fn cells(&self) -> [String; 4] {
        [
            self.row.map_or("-".into(), |row| row.to_string()),
            self.class.as_ref().map_or("-".into(), Label::to_string),
            list(self.coefficients.iter().map(|&(_, coefficient)| number(coefficient))),
            list(
                self.values
                    .iter()
                    .map(|(name, value)| format!("{name}: {}", significant(*value, 4))),
            ),
        ]
    }
}

impl fmt::Display for Margins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by(|a, b| a.functional.total_cmp(&b.functional));
        let cells = |row: &RowMargin| {
            [
                row.line.to_string(),
                row.label.to_string(),
                number(row.functional),
                number(row.geometric),
                number(row.alpha),
            ]
        };
        writeln!(
            f,
            "{}",
            Table::default()
                .row(["line", "label", "functional", "geometric", "alpha"])
                .some_rows(rows.into_iter().map(cells))
        )?;

        let Some(Conditions(kkt)) = &self.kkt else { return Ok(()) };
        if kkt.unmatched > 0 {
            return writeln!(
                f,
                "The KKT conditions hold only on the training data, and this lacks {}.",
                count(kkt.unmatched, "support vector")
            );
        }
        Table::default()
            .pair(
                "KKT violation",
                format!(
                    "{:.1e} at the margin, {:.1e} of a bound, {:.1e} in the sum of αy",
                    kkt.violation, kkt.bound_violation, kkt.imbalance
                ),
            )
            .pair(
                "objective",
                format!(
                    "primal {}, dual {}",
                    significant(kkt.primal_objective, 9),
                    // The report holds the minimised dual, and the maximised one equals the primal.
                    significant(0.0 - kkt.dual_objective, 9)
                ),
            )
            .pair(
                "support vectors",
                format!("{} on the margin, {} at their bound", kkt.free, kkt.at_bound),
            )
            .fmt(f)
    }
}
