//! Karush's own model format. These types are that format, and change only with its version.

use std::borrow::Cow;
use std::io::Write;

use serde::{Deserialize, Serialize};

use super::{Column, Error, ModelFile, Schema};
use crate::data::{Features, Row};
use crate::kernel::Kernel;
use crate::model::{Calibration, Kind, Loss, Machine, Model, Multiclass, Penalty, Regulariser};

const FORMAT: &str = "karush-svm-model";
/// The newest version. A model is written in the oldest that holds it.
const VERSION: u32 = 4;

#[derive(Serialize, Deserialize)]
struct Document<'a> {
    format: Cow<'a, str>,
    version: u32,
    kind: Kind,
    kernel: KernelForm,
    /// From version 2.
    #[serde(default, skip_serializing_if = "is_default")]
    loss: Loss,
    /// From version 2.
    #[serde(default, skip_serializing_if = "is_default")]
    multiclass: Multiclass,
    /// From version 4.
    #[serde(default, skip_serializing_if = "is_default")]
    regulariser: Regulariser,
    classes: Cow<'a, [f64]>,
    features: usize,
    schema: Cow<'a, Schema>,
    machines: Vec<MachineForm<'a>>,
    support_rows: Option<Cow<'a, [usize]>>,
    support_vectors: Vectors,
}

/// What is read first, since the rest of a later version may differ.
#[derive(Deserialize)]
#[serde(expecting = "a model")]
struct Signature {
    format: Option<String>,
    version: Option<u32>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum KernelForm {
    Linear,
    Polynomial { gamma: f64, coef0: f64, degree: u32 },
    Gaussian { gamma: f64 },
    Sigmoid { gamma: f64, coef0: f64 },
    Precomputed,
    // The rest are from version 4.
    Laplacian { gamma: f64 },
    Chi2 { gamma: f64 },
    Intersection,
    Tanimoto,
}

#[derive(Serialize, Deserialize)]
struct MachineForm<'a> {
    classes: Option<[usize; 2]>,
    bias: f64,
    weights: Option<SparseVector>,
    penalty: Option<PenaltyForm>,
    calibration: Option<CalibrationForm>,
    support: Cow<'a, [usize]>,
    coefficients: Cow<'a, [f64]>,
}

/// JSON has no infinity, so a hard margin's bounds are null.
#[derive(Serialize, Deserialize)]
struct PenaltyForm {
    positive: Option<f64>,
    negative: Option<f64>,
    tube: f64,
}

#[derive(Serialize, Deserialize)]
struct CalibrationForm(#[serde(with = "CalibrationFields")] Calibration);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Calibration", tag = "type", rename_all = "kebab-case")]
enum CalibrationFields {
    Sigmoid { a: f64, b: f64 },
    Laplace { scale: f64 },
    Density { marks: [f64; 10] },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Vectors {
    Dense(Vec<Vec<f64>>),
    Sparse(Vec<SparseVector>),
}

#[derive(Serialize, Deserialize)]
struct SparseVector {
    indices: Vec<u32>,
    values: Vec<f64>,
}

fn parse(text: &str) -> Result<Document<'static>, Error> {
    let Signature { format, version } = serde_json::from_str(text)?;
    let fault = match version.filter(|_| format.as_deref() == Some(FORMAT)) {
        Some(1..=VERSION) => return Ok(serde_json::from_str(text)?),
        Some(version) => format!(
            "the model is of version {version}, and this Karush reads up to version {VERSION}"
        ),
        None => format!("this is not a Karush model: its format is not \"{FORMAT}\""),
    };
    Err(Error::invalid(fault))
}

pub(super) fn read(text: &str) -> Result<ModelFile, Error> {
    let mut document = parse(text)?;
    let columns = document.features;
    let support_vectors = match std::mem::replace(&mut document.support_vectors, NO_VECTORS) {
        Vectors::Dense(rows) if rows.iter().all(|row| row.len() == columns) => {
            Features::dense(rows.len(), columns, rows.concat())?
        }
        Vectors::Dense(_) => {
            return Err(Error::invalid(format!(
                "a support vector does not have {columns} features"
            )));
        }
        Vectors::Sparse(rows) => sparse_features(columns, rows)?,
    };
    let machines = document.machines.drain(..).map(|machine| machine.into_machine(columns));
    let machines = machines.collect::<Result<_, _>>()?;
    document.into_file(support_vectors, machines)
}

pub(super) fn write(file: &ModelFile, out: &mut dyn Write) -> Result<(), Error> {
    let vectors = file.model.support_vectors();
    let document = Document {
        machines: file.model.machines().iter().map(MachineForm::from).collect(),
        support_vectors: match vectors.is_sparse() {
            true => Vectors::Sparse(vectors.iter().map(SparseVector::from).collect()),
            false => {
                Vectors::Dense(vectors.iter().map(|row| row.to_dense(vectors.columns())).collect())
            }
        },
        ..Document::outline(file)?
    };
    serde_json::to_writer(&mut *out, &document)?;
    Ok(writeln!(out)?)
}

/// Reads a model whose support vectors and machines are kept apart. `parts` is given their width
/// and their training rows.
pub(super) fn read_outline(
    text: &str,
    parts: impl FnOnce(usize, Option<&[usize]>) -> Result<(Features, Vec<Machine>), Error>,
) -> Result<ModelFile, Error> {
    let document = parse(text)?;
    let (support_vectors, machines) = parts(document.features, document.support_rows.as_deref())?;
    document.into_file(support_vectors, machines)
}

/// Writes one line, which holds all but the support vectors and machines.
pub(super) fn write_outline(file: &ModelFile, out: &mut dyn Write) -> Result<(), Error> {
    serde_json::to_writer(&mut *out, &Document::outline(file)?)?;
    Ok(writeln!(out)?)
}

const NO_VECTORS: Vectors = Vectors::Dense(Vec::new());

impl<'a> Document<'a> {
    fn outline(file: &'a ModelFile) -> Result<Self, Error> {
        check_schema(file)?;
        let model = &file.model;
        let schema = &file.schema;
        let version = match model.kernel() {
            Kernel::Laplacian { .. }
            | Kernel::Chi2 { .. }
            | Kernel::Intersection
            | Kernel::Tanimoto => 4,
            _ if !is_default(&model.regulariser()) => 4,
            _ if schema.keep_case || schema.outlier.is_some() => 3,
            _ if schema.missing.is_some() => 2,
            _ if !is_default(&model.loss()) || !is_default(&model.multiclass()) => 2,
            _ => 1,
        };
        Ok(Self {
            format: FORMAT.into(),
            version,
            kind: model.kind(),
            kernel: model.kernel().try_into()?,
            loss: model.loss(),
            regulariser: model.regulariser(),
            multiclass: model.multiclass(),
            classes: model.classes().into(),
            features: model.support_vectors().columns(),
            schema: Cow::Borrowed(schema),
            machines: Vec::new(),
            support_rows: model.support_rows().map(Cow::Borrowed),
            support_vectors: NO_VECTORS,
        })
    }

    fn into_file(
        self,
        support_vectors: Features,
        machines: Vec<Machine>,
    ) -> Result<ModelFile, Error> {
        let model = Model::builder(self.kind, self.kernel.into(), support_vectors)
            .classes(self.classes.into_owned())
            .loss(self.loss)
            .regulariser(self.regulariser)
            .multiclass(self.multiclass)
            .build_with(machines, self.support_rows.map(Cow::into_owned))?;
        let file = ModelFile::new(model, self.schema.into_owned());
        check_schema(&file)?;
        Ok(file)
    }
}

fn check_schema(ModelFile { model, schema }: &ModelFile) -> Result<(), Error> {
    let features = model.support_vectors().columns();
    let encoded: usize = schema.columns.iter().map(Column::features).sum();
    let fault = if !schema.columns.is_empty() && encoded != features {
        format!("the schema's columns give {encoded} features, but the model has {features}")
    } else if schema.standardisation.as_ref().is_some_and(|scaling| scaling.features() > features) {
        format!("the schema standardises more than the model's {features} features")
    } else if !schema.class_names.is_empty()
        && model.classes().iter().any(|&label| schema.class_name(label).is_none())
    {
        "the schema does not name every class".into()
    } else {
        return Ok(());
    };
    Err(Error::invalid(fault))
}

fn sparse_features(columns: usize, rows: Vec<SparseVector>) -> Result<Features, Error> {
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in rows {
        if row.indices.len() != row.values.len() {
            return Err(Error::invalid("a sparse vector does not have one index for each value"));
        }
        indices.extend(row.indices);
        values.extend(row.values);
        starts.push(values.len());
    }
    Ok(Features::sparse(columns, starts, indices, values)?)
}

impl From<Row<'_>> for SparseVector {
    fn from(row: Row<'_>) -> Self {
        let (indices, values) = row.nonzeros().map(|(index, value)| (index as u32, value)).unzip();
        Self { indices, values }
    }
}

impl<'a> From<&'a Machine> for MachineForm<'a> {
    fn from(machine: &'a Machine) -> Self {
        let finite = |bound: f64| bound.is_finite().then_some(bound);
        let penalty = |Penalty { positive, negative, tube }| PenaltyForm {
            positive: finite(positive),
            negative: finite(negative),
            tube,
        };
        Self {
            classes: machine.classes(),
            bias: machine.bias(),
            weights: machine.weights().map(SparseVector::from),
            penalty: machine.penalty().map(penalty),
            calibration: machine.calibration().map(CalibrationForm),
            support: machine.support().into(),
            coefficients: machine.coefficients().into(),
        }
    }
}

impl MachineForm<'_> {
    fn into_machine(self, columns: usize) -> Result<Machine, Error> {
        let bound = |bound: Option<f64>| bound.unwrap_or(f64::INFINITY);
        let penalty = |PenaltyForm { positive, negative, tube }| Penalty {
            positive: bound(positive),
            negative: bound(negative),
            tube,
        };
        Ok(Machine {
            classes: self.classes,
            weights: self
                .weights
                .map(|weights| sparse_features(columns, vec![weights]))
                .transpose()?,
            penalty: self.penalty.map(penalty),
            calibration: self.calibration.map(|form| form.0),
            ..Machine::new(self.support.into_owned(), self.coefficients.into_owned(), self.bias)
        })
    }
}

impl From<KernelForm> for Kernel {
    fn from(form: KernelForm) -> Self {
        match form {
            KernelForm::Linear => Self::Linear,
            KernelForm::Polynomial { gamma, coef0, degree } => {
                Self::Polynomial { gamma, coef0, degree }
            }
            KernelForm::Gaussian { gamma } => Self::Gaussian { gamma },
            KernelForm::Sigmoid { gamma, coef0 } => Self::Sigmoid { gamma, coef0 },
            KernelForm::Precomputed => Self::Precomputed,
            KernelForm::Laplacian { gamma } => Self::Laplacian { gamma },
            KernelForm::Chi2 { gamma } => Self::Chi2 { gamma },
            KernelForm::Intersection => Self::Intersection,
            KernelForm::Tanimoto => Self::Tanimoto,
        }
    }
}

impl TryFrom<&Kernel> for KernelForm {
    type Error = Error;

    fn try_from(kernel: &Kernel) -> Result<Self, Error> {
        Ok(match *kernel {
            Kernel::Linear => Self::Linear,
            Kernel::Polynomial { gamma, coef0, degree } => {
                Self::Polynomial { gamma, coef0, degree }
            }
            Kernel::Gaussian { gamma } => Self::Gaussian { gamma },
            Kernel::Sigmoid { gamma, coef0 } => Self::Sigmoid { gamma, coef0 },
            Kernel::Precomputed => Self::Precomputed,
            Kernel::Laplacian { gamma } => Self::Laplacian { gamma },
            Kernel::Chi2 { gamma } => Self::Chi2 { gamma },
            Kernel::Intersection => Self::Intersection,
            Kernel::Tanimoto => Self::Tanimoto,
            Kernel::Custom(_) => return Err(super::model_file::custom_kernel()),
        })
    }
}
