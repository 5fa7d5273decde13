//! The model and the rows that a picture shows, and their names.

use serde_json::Value;
use text::significant;

use super::chart::Axis;
use crate::data::{Dataset, Features};
use crate::error::Error;
use crate::io::{Batch, ModelFile, Role, Schema};
use crate::model::Model;

pub struct Subject<'a> {
    pub model: &'a Model,
    pub schema: &'a Schema,
    /// In the model's units. Pictures are in the data's own.
    pub data: Dataset,
    pub labelled: bool,
}

impl<'a> Subject<'a> {
    pub fn new(rows: &Batch<'a>, labels: Option<&[f64]>) -> Result<Self, Error> {
        let (ModelFile { model, schema, .. }, features) = (rows.file(), rows.features().clone());
        if features.rows() == 0 {
            return Err(Error::Shape("there are no rows to draw".into()));
        }
        let data = match labels {
            Some(labels) => Dataset::new(features, labels.to_vec())?,
            None => Dataset::unlabelled(features),
        };
        Ok(Self { model, schema, data, labelled: labels.is_some() })
    }

    /// The number of features. Sparse rows may be narrower than the model, or wider.
    pub fn features(&self) -> usize {
        self.data.features().columns().max(self.model.support_vectors().columns())
    }

    /// A value of the model's, in the data's own units.
    pub fn restore(&self, feature: usize, value: f64) -> f64 {
        let scaling = self.schema.standardisation.as_ref();
        scaling.map_or(value, |scaling| scaling.restore(feature, value))
    }

    /// Each machine's f at points in the data's own units, which are given end to end.
    pub fn evaluate(&self, mut points: Vec<f64>) -> Result<Vec<f64>, Error> {
        // A chart's border may lie outside the kernel's domain.
        if !self.model.kernel().takes_negative_features() {
            points.iter_mut().for_each(|x| *x = x.max(0.0));
        }
        let points = Features::dense(points.len() / self.features(), self.features(), points)?;
        let scaled = self.schema.standardisation.as_ref().map(|scaling| scaling.transform(&points));
        self.model.decision_values(&scaled.unwrap_or(Ok(points))?)
    }

    /// A feature's axis, over a range in the model's units.
    pub fn axis(&self, feature: usize, range: [f64; 2]) -> Axis {
        let prefix = if self.schema.columns.is_empty() { "feature " } else { "" };
        let title = format!("{prefix}{}", self.schema.feature_names()(feature));
        Axis::new(title, range.map(|end| self.restore(feature, end)))
    }

    pub fn target_name(&self) -> &str {
        let column = self.schema.columns.iter().find(|column| column.role == Role::Label);
        column.and_then(|column| column.name.as_deref()).unwrap_or("value")
    }

    /// Such as "gaussian kernel, gamma 0.5". The serialised form names every built-in kernel and its parameters.
    pub fn kernel_text(&self) -> String {
        let (name, parameters) = match serde_json::to_value(self.model.kernel()) {
            Ok(Value::String(name)) => Some((name, Value::Null)),
            Ok(Value::Object(named)) => named.into_iter().next(),
            _ => None,
        }
        .unwrap_or(("custom".into(), Value::Null));
        let parameters =
            parameters.as_object().into_iter().flatten().filter_map(|(name, value)| {
                Some(format!(", {name} {}", significant(value.as_f64()?, 6)))
            });
        format!("{name} kernel{}", parameters.collect::<String>())
    }
}
