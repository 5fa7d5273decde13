//! A model for serde. These types suit binary formats as well as text, and are a stored format:
//! they change only with [`VERSION`]. A binary format stores a variant by its place, so [`Body`] has
//! enums of its own, to which variants may only be appended.

use std::borrow::Cow;

use qp::Backend;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::data::Features;
use crate::error::Error;
use crate::kernel::Kernel;
use crate::model::{
    Calibration, Kind, Loss, Machine, Model, Multiclass, Penalty, Regulariser, Summary,
};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Model")]
struct Record<'a> {
    version: u32,
    kind: Kind,
    kernel: Cow<'a, Kernel>,
    loss: Objective,
    multiclass: Multiclass,
    classes: Cow<'a, [f64]>,
    features: usize,
    support_rows: Option<Cow<'a, [usize]>>,
    body: Body<'a>,
}

/// The loss with its regulariser. A binary format can take a new variant, but not a new field.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Loss", rename_all = "kebab-case")]
enum Objective {
    Hinge,
    SquaredHinge,
    SquaredHingeWithL1,
}

/// The bulk of a model.
#[derive(Serialize, Deserialize)]
pub(crate) struct Body<'a> {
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
    weights: Option<Weights<'a>>,
    /// JSON has no infinity, so a hard margin has no bounds.
    penalty: Option<([Option<f64>; 2], f64)>,
    calibration: Option<CalibrationRecord>,
    summary: Option<SummaryRecord>,
}

#[derive(Serialize, Deserialize)]
enum Weights<'a> {
    /// The [`combination`] of the support vectors is w, bit for bit.
    Combined,
    Stored(Matrix<'a>),
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct CalibrationRecord(#[serde(with = "CalibrationFields")] Calibration);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Calibration", rename = "Calibration")]
enum CalibrationFields {
    Sigmoid { a: f64, b: f64 },
    Laplace { scale: f64 },
    Density { marks: [f64; 10] },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename = "Backend", rename_all = "kebab-case")]
enum BackendRecord {
    Auto,
    InteriorPoint,
    ActiveSet,
    Decomposition,
    ConjugateGradient,
    Coordinate,
}

const BACKENDS: [(BackendRecord, Backend); 6] = [
    (BackendRecord::Auto, Backend::Auto),
    (BackendRecord::InteriorPoint, Backend::InteriorPoint),
    (BackendRecord::ActiveSet, Backend::ActiveSet),
    (BackendRecord::Decomposition, Backend::Decomposition),
    (BackendRecord::ConjugateGradient, Backend::ConjugateGradient),
    (BackendRecord::Coordinate, Backend::Coordinate),
];

#[derive(Serialize, Deserialize)]
#[serde(rename = "Summary")]
struct SummaryRecord {
    backend: BackendRecord,
    iterations: usize,
    objective: f64,
    violation: f64,
    norm: f64,
    at_bound: usize,
    convex: bool,
    converged: bool,
}

impl From<Summary> for SummaryRecord {
    fn from(summary: Summary) -> Self {
        let Summary { iterations, objective, violation, norm, at_bound, convex, converged, .. } =
            summary;
        let pair = BACKENDS.iter().find(|pair| pair.1 == summary.backend);
        let backend = pair.map_or(BackendRecord::Auto, |pair| pair.0);
        Self { backend, iterations, objective, violation, norm, at_bound, convex, converged }
    }
}

impl From<SummaryRecord> for Summary {
    fn from(record: SummaryRecord) -> Self {
        let SummaryRecord {
            iterations,
            objective,
            violation,
            norm,
            at_bound,
            convex,
            converged,
            ..
        } = record;
        let backend = BACKENDS[record.backend as usize].1;
        Self { backend, iterations, objective, violation, norm, at_bound, convex, converged }
    }
}

/// A [custom](Kernel::custom) kernel is an error.
impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Record {
            version: VERSION,
            kind: self.kind(),
            kernel: Cow::Borrowed(self.kernel()),
            loss: match (self.loss(), self.regulariser()) {
                (Loss::Hinge, _) => Objective::Hinge,
                (Loss::SquaredHinge, Regulariser::L2) => Objective::SquaredHinge,
                (Loss::SquaredHinge, Regulariser::L1) => Objective::SquaredHingeWithL1,
            },
            multiclass: self.multiclass(),
            classes: self.classes().into(),
            features: self.support_vectors().columns(),
            support_rows: self.support_rows().map(Cow::Borrowed),
            body: Body::new(self),
        }
        .serialize(serializer)
    }
}

/// The parts are checked as [`ModelBuilder::build`](super::ModelBuilder::build) checks them.
impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Record::deserialize(deserializer)?.into_model().map_err(de::Error::custom)
    }
}

impl Record<'_> {
    fn into_model(self) -> Result<Model, Error> {
        if self.version != VERSION {
            return Err(Error::Unsupported(format!(
                "the model is of version {}, and this Karush reads version {VERSION}",
                self.version
            )));
        }
        let (support_vectors, machines) =
            self.body.into_parts(self.features, self.support_rows.as_deref())?;
        let (loss, regulariser) = match self.loss {
            Objective::Hinge => (Loss::Hinge, Regulariser::L2),
            Objective::SquaredHinge => (Loss::SquaredHinge, Regulariser::L2),
            Objective::SquaredHingeWithL1 => (Loss::SquaredHinge, Regulariser::L1),
        };
        Model::builder(self.kind, self.kernel.into_owned(), support_vectors)
            .classes(self.classes.into_owned())
            .loss(loss)
            .regulariser(regulariser)
            .multiclass(self.multiclass)
            .build_with(machines, self.support_rows.map(Cow::into_owned))
    }
}

impl<'a> Body<'a> {
    pub fn new(model: &'a Model) -> Self {
        let machines = model.machines().iter().map(|machine| MachineRecord::new(model, machine));
        Self { support_vectors: Matrix::new(model.support_vectors()), machines: machines.collect() }
    }

    /// The support vectors, which have so many columns and these training rows, and the machines.
    pub fn into_parts(
        self,
        columns: usize,
        rows: Option<&[usize]>,
    ) -> Result<(Features, Vec<Machine>), Error> {
        let vectors = self.support_vectors.into_features(columns)?;
        let machines = self.machines.into_iter().map(|record| record.into_machine(&vectors, rows));
        let machines = machines.collect::<Result<_, _>>()?;
        Ok((vectors, machines))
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
            return Features::dense(self.rows.len(), width, values);
        };
        let mut starts = vec![0];
        self.rows.iter().for_each(|row| starts.push(starts[starts.len() - 1] + row.len()));
        Features::sparse(width, starts, columns.iter().flat_map(|row| sums(row)).collect(), values)
    }
}

impl<'a> MachineRecord<'a> {
    fn new(model: &Model, machine: &'a Machine) -> Self {
        let combined = || combination(machine, model.support_vectors(), model.support_rows());
        let weights = |w: &'a Features| match combined() {
            Some(combined) if combined == *w => Weights::Combined,
            _ => Weights::Stored(Matrix::new(w)),
        };
        Self {
            classes: machine.classes,
            bias: machine.bias,
            support: gaps(machine.support.iter().map(|&vector| vector as u32)),
            coefficients: machine.coefficients().into(),
            weights: machine.weights.as_ref().map(weights),
            penalty: machine
                .penalty
                .map(|p| ([p.positive, p.negative].map(|c| c.is_finite().then_some(c)), p.tube)),
            calibration: machine.calibration.map(CalibrationRecord),
            summary: machine.summary.map(Into::into),
        }
    }

    fn into_machine(self, vectors: &Features, rows: Option<&[usize]>) -> Result<Machine, Error> {
        let mut machine = Machine {
            classes: self.classes,
            bias: self.bias,
            support: sums(&self.support).map(|vector| vector as usize).collect(),
            coefficients: self.coefficients.into_owned(),
            weights: None,
            penalty: self.penalty.map(|(bounds, tube)| {
                let [positive, negative] = bounds.map(|c| c.unwrap_or(f64::INFINITY));
                Penalty { positive, negative, tube }
            }),
            calibration: self.calibration.map(|record| record.0),
            summary: self.summary.map(Into::into),
        };
        machine.weights = match self.weights {
            Some(Weights::Combined) => combination(&machine, vectors, rows),
            Some(Weights::Stored(weights)) => Some(weights.into_features(vectors.columns())?),
            None => None,
        };
        Ok(machine)
    }
}

/// Σ cᵢxᵢ, summed as training sums it: in the order of the vectors' training `rows`.
fn combination(machine: &Machine, vectors: &Features, rows: Option<&[usize]>) -> Option<Features> {
    let rows = rows.filter(|rows| rows.len() == vectors.rows())?;
    let term = |(vector, c): (usize, f64)| Some((*rows.get(vector)?, vector, c));
    let mut terms: Vec<_> = machine.terms().map(term).collect::<Option<_>>()?;
    terms.sort_by_key(|term| term.0);
    let (support, coefficients): (Vec<_>, Vec<_>) =
        terms.into_iter().map(|term| (term.1, term.2)).unzip();
    vectors.combination(&support, &coefficients).ok()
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
