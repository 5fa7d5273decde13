//! The scores that `predict`, `train -v` and `tune` report beside LIBSVM's.

use std::fmt;

use serde::Serialize;
use svm::io::Schema;
use svm::{Metric, Scores};

use crate::description::Label;
use crate::layout::{Table, number};

#[derive(Serialize)]
#[serde(untagged)]
pub enum Measures {
    Classification { balanced_accuracy: Option<f64>, auc: Option<f64>, per_class: Vec<Class> },
    Regression { r2: Option<f64>, rmse: Option<f64>, mae: Option<f64> },
}

#[derive(Serialize)]
pub struct Class {
    class: Label,
    /// Each counts by its weight.
    rows: f64,
    precision: f64,
    recall: f64,
    f1: f64,
}

impl Measures {
    pub fn new(scores: &Scores, schema: &Schema) -> Self {
        if scores.classes().is_empty() {
            let [r2, rmse, mae] = [Metric::R2, Metric::Rmse, Metric::Mae].map(|m| scores.get(m));
            return Self::Regression { r2, rmse, mae };
        }
        let class = |&svm::ClassScores { label, weight, precision, recall, f1, .. }| Class {
            class: Label::new(label, schema),
            rows: weight,
            precision,
            recall,
            f1,
        };
        Self::Classification {
            balanced_accuracy: scores.get(Metric::BalancedAccuracy),
            auc: scores.get(Metric::Auc),
            per_class: scores.classes().iter().map(class).collect(),
        }
    }
}

/// Scripts look for LIBSVM's "Accuracy", "Cross" and equals signs, so these lines have none of them.
impl fmt::Display for Measures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |scores: &[(Metric, Option<f64>)]| {
            let named = |&(metric, score): &(Metric, Option<f64>)| {
                Some(format!("{} {}", title(metric), show(metric, score?)))
            };
            scores.iter().filter_map(named).collect::<Vec<_>>().join(", ")
        };
        match *self {
            Self::Regression { r2, rmse, mae } => {
                writeln!(
                    f,
                    "{}",
                    line(&[(Metric::R2, r2), (Metric::Rmse, rmse), (Metric::Mae, mae)])
                )
            }
            Self::Classification { balanced_accuracy, auc, ref per_class } => {
                writeln!(
                    f,
                    "{}\n",
                    line(&[(Metric::BalancedAccuracy, balanced_accuracy), (Metric::Auc, auc)])
                )?;
                let cells = |class: &Class| {
                    let shares = [class.precision, class.recall, class.f1]
                        .map(|share| show(Metric::F1, share));
                    [class.class.to_string(), number(class.rows)].into_iter().chain(shares)
                };
                let header = ["class", "rows", "precision", "recall", "F1"];
                Table::default().row(header).some_rows(per_class.iter().map(cells)).fmt(f)
            }
        }
    }
}

/// A metric as a reader calls it.
pub fn title(metric: Metric) -> String {
    match metric {
        Metric::R2 => "R²".into(),
        Metric::F1 | Metric::Auc | Metric::Rmse | Metric::Mae => metric.name().to_uppercase(),
        _ => metric.name().replace('-', " "),
    }
}

pub fn show(metric: Metric, score: f64) -> String {
    match metric {
        Metric::MeanSquaredError | Metric::Rmse | Metric::Mae => {
            crate::layout::significant(score, 5)
        }
        Metric::Auc | Metric::R2 => format!("{score:.4}"),
        _ => format!("{:.2}%", 100.0 * score),
    }
}
