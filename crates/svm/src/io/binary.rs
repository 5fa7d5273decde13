//! A model as compact bytes, for pickles and caches.
//!
//! After a signature comes one line of [`json`], without the machines and support vectors, which
//! gives the version. They follow in postcard's wire format, as the types here.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Error, ModelFile, json};
use crate::data::Features;
use crate::model::{Calibration, Machine, Model, Penalty, Summary};

const SIGNATURE: &[u8] = b"karush-binary 1\n";

#[derive(Serialize, Deserialize)]
struct Body<'a> {
    support_vectors: Matrix<'a>,
    machines: Vec<MachineRecord<'a>>,
}

#[derive(Serialize, Deserialize)]
struct Matrix<'a> {
    rows: Vec<Cow<'a, [f64]>>,
    /// For a sparse matrix, the [`gaps`] between each row's columns.
    columns: Option<Vec<Vec<u32>>>,
}

#[derive(Serialize, Deserialize)]
struct MachineRecord<'a> {
    classes: Option<[usize; 2]>,
    bias: f64,
    /// The [`gaps`] between its support vectors.
    support: Vec<u32>,
    coefficients: Cow<'a, [f64]>,
    /// None if the support vectors give w back, bit for bit.
    weights: Option<Matrix<'a>>,
    penalty: Option<[f64; 3]>,
    calibration: Option<CalibrationRecord>,
    summary: Option<SummaryRecord>,
}

#[derive(Serialize, Deserialize)]
struct CalibrationRecord(#[serde(with = "CalibrationFields")] Calibration);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Calibration")]
enum CalibrationFields {
    Sigmoid { a: f64, b: f64 },
    Laplace { scale: f64 },
    Density { marks: [f64; 10] },
}

#[derive(Serialize, Deserialize)]
struct SummaryRecord(#[serde(with = "SummaryFields")] Summary);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Summary")]
struct SummaryFields {
    backend: qp::Backend,
    iterations: usize,
    objective: f64,
    violation: f64,
    norm: f64,
    at_bound: usize,
    convex: bool,
    converged: bool,
}

impl ModelFile {
    /// The model as compact bytes, which later releases will read. Unlike a file, they also hold
    /// each machine's [`Summary`].
    ///
    /// # Errors
    /// If the kernel is the caller's own.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = SIGNATURE.to_vec();
        json::write_outline(self, &mut bytes)?;
        let model = &self.model;
        let machines = model.machines().iter().map(|machine| MachineRecord::new(model, machine));
        let body = Body {
            support_vectors: Matrix::new(model.support_vectors()),
            machines: machines.collect(),
        };
        postcard::to_extend(&body, bytes).map_err(Error::invalid)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave, or Karush's JSON.
    ///
    /// # Errors
    /// If the bytes are malformed or truncated, or their version is newer than this library.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let text = |bytes| str::from_utf8(bytes).map_err(Error::invalid);
        let Some(bytes) = bytes.strip_prefix(SIGNATURE) else { return json::read(text(bytes)?) };
        let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
        let (outline, body) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        json::read_outline(text(outline)?, |columns| {
            let body: Body = postcard::from_bytes(body).map_err(Error::invalid)?;
            let machines = body.machines.into_iter().map(|record| record.into_machine(columns));
            Ok((body.support_vectors.into_features(columns)?, machines.collect::<Result<_, _>>()?))
        })
    }
}

impl<'a> Matrix<'a> {
    fn new(features: &'a Features) -> Self {
        let columns =
            features.iter().map(|row| gaps(row.indices.unwrap_or_default().iter().copied()));
        let rows = features.iter().map(|row| row.values.into()).collect();
        Self { rows, columns: features.is_sparse().then(|| columns.collect()) }
    }

    fn into_features(self, width: usize) -> Result<Features, Error> {
        let values = self.rows.concat();
        let Some(columns) = self.columns else {
            return Ok(Features::dense(self.rows.len(), width, values)?);
        };
        let mut starts = vec![0];
        self.rows.iter().for_each(|row| starts.push(starts[starts.len() - 1] + row.len()));
        Ok(Features::sparse(
            width,
            starts,
            columns.iter().flat_map(|row| sums(row)).collect(),
            values,
        )?)
    }
}

impl<'a> MachineRecord<'a> {
    fn new(model: &Model, machine: &'a Machine) -> Self {
        let rebuilt =
            || model.support_vectors().combination(&machine.support, &machine.coefficients);
        let weights = machine.weights.as_ref().filter(|&w| rebuilt().ok().as_ref() != Some(w));
        Self {
            classes: machine.classes,
            bias: machine.bias,
            support: gaps(machine.support.iter().map(|&vector| vector as u32)),
            coefficients: machine.coefficients().into(),
            weights: weights.map(Matrix::new),
            penalty: machine.penalty.map(|p| [p.positive, p.negative, p.tube]),
            calibration: machine.calibration.map(CalibrationRecord),
            summary: machine.summary.map(SummaryRecord),
        }
    }

    fn into_machine(self, columns: usize) -> Result<Machine, Error> {
        Ok(Machine {
            classes: self.classes,
            bias: self.bias,
            support: sums(&self.support).map(|vector| vector as usize).collect(),
            coefficients: self.coefficients.into_owned(),
            weights: self.weights.map(|weights| weights.into_features(columns)).transpose()?,
            penalty: self.penalty.map(|[positive, negative, tube]| Penalty {
                positive,
                negative,
                tube,
            }),
            calibration: self.calibration.map(|record| record.0),
            summary: self.summary.map(|record| record.0),
        })
    }
}

/// The differences of an ascending list. Being small, most take one byte.
fn gaps(ascending: impl Iterator<Item = u32>) -> Vec<u32> {
    ascending.scan(0, |last, next| Some(next - std::mem::replace(last, next))).collect()
}

fn sums(gaps: &[u32]) -> impl Iterator<Item = u32> {
    gaps.iter().scan(0_u32, |sum, &gap| {
        *sum = sum.wrapping_add(gap);
        Some(*sum)
    })
}
