//! Labels for a one-class SVM, which predicts +1 and −1 and can be scored against nothing else.

use text::{Exact, Quoted};

use super::data_file::Target;
use super::{DataFile, Error, ReadOptions};
use crate::model::Kind;

/// The label that marks an outlier: the one in the options, or else the one that the model was trained with.
pub(super) fn label(options: &ReadOptions, target: Target) -> Result<Option<String>, Error> {
    let kind = target.map_or(options.kind, |file| Some(file.model.kind()));
    if options.outlier.is_some() && kind != Some(Kind::OneClass) {
        return Err(Error::invalid("--outlier is only for a one-class SVM"));
    }
    Ok(options.outlier.clone().or_else(|| target?.schema.outlier.clone()))
}

/// Warns if no row has the outliers' label. Without one, it drops training labels that would give wrong scores.
pub(super) fn check(
    file: &mut DataFile,
    options: &ReadOptions,
    target: Target,
) -> Result<(), Error> {
    let labels = file.data.labels();
    if let Some(outlier) = &file.schema.outlier {
        let absent = format!("no row has the outliers' label {}", Quoted(outlier));
        if !file.labelled && options.outlier.is_some() {
            return Err(Error::invalid("--outlier needs labels; --label names their column"));
        } else if file.labelled && !labels.contains(&-1.0) {
            file.warnings.push(absent);
        }
    } else if target.is_none()
        && options.kind == Some(Kind::OneClass)
        && file.schema.class_names.is_empty()
        && let Some(&other) = labels.iter().find(|label| label.abs() != 1.0)
    {
        if labels.iter().any(|&label| label != other) {
            file.warnings.push(format!(
                "a label such as {} is neither 1 nor -1, so every row is scored as normal; --outlier names the outliers' label",
                Exact(other)
            ));
        }
        file.data.forget_labels();
        file.labelled = false;
    }
    Ok(())
}
