//! A trained model: its predictions, its parts and its files.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyType};
use svm::io::{Input, ModelFile, ModelFormat};
use svm::{Calibration, Dataset, Features, Kernel, KktReport, Machine, Summary};

use crate::arrays::{self, Data, Matrix, counted_from, positions};
use crate::error::Result;
use crate::threads;

/// Prediction copies this many rows at a time, and looks for Ctrl-C in between.
const BLOCK: usize = 4096;
/// Fewer rows than this do not repay starting another thread.
const ROWS_PER_THREAD: usize = 32;

type Array<'py> = Bound<'py, PyArray1<f64>>;

#[pyclass(frozen, module = "karush._karush")]
pub struct Model(pub ModelFile);

#[pymethods]
impl Model {
    /// Reads Karush's own format, which is how a model is pickled.
    #[new]
    fn new(py: Python, json: &[u8]) -> Result<Self> {
        Ok(Self(py.detach(|| ModelFile::read(Input::new(json), ModelFormat::Json))?))
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> Result<(Bound<'py, PyType>, (Bound<'py, PyBytes>,))> {
        let mut json = Vec::new();
        py.detach(|| self.0.write(&mut json, ModelFormat::Json))?;
        Ok((py.get_type::<Self>(), (PyBytes::new(py, &json),)))
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> Result<Self> {
        Ok(Self(py.detach(|| ModelFile::load(path))?))
    }

    /// LIBSVM's format does not say how many features there are.
    #[staticmethod]
    fn records_width(path: PathBuf) -> bool {
        ModelFormat::of(&path) == ModelFormat::Json
    }

    fn save(&self, py: Python, path: PathBuf) -> Result<()> {
        Ok(py.detach(|| self.0.save(path))?)
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        x: Matrix,
        threads: Option<usize>,
    ) -> Result<Array<'py>> {
        self.by_blocks(py, x, threads, svm::Model::predict)
    }

    fn decision_values<'py>(
        &self,
        py: Python<'py>,
        x: Matrix,
        threads: Option<usize>,
    ) -> Result<Array<'py>> {
        self.by_blocks(py, x, threads, svm::Model::decision_values)
    }

    fn probabilities<'py>(
        &self,
        py: Python<'py>,
        x: Matrix,
        threads: Option<usize>,
    ) -> Result<Array<'py>> {
        self.by_blocks(py, x, threads, |model, rows| Ok(model.predict_probabilities(rows)?.1))
    }

    fn margin<'py>(&self, py: Python<'py>, threads: Option<usize>) -> Result<Array<'py>> {
        let threads =
            threads::count(threads).min(self.0.model.support_vectors().rows().div_ceil(BLOCK));
        Ok(pooled(py, threads, || Ok(self.0.model.margin()))?.into_pyarray(py))
    }

    fn kkt(&self, py: Python, data: Data, threads: Option<usize>) -> Result<Vec<Kkt>> {
        let data = data.to_dataset()?;
        let margins = pooled(py, threads::count(threads), || {
            let scaled = Dataset::new(self.standardised(data.features())?, data.labels().to_vec())?;
            Ok(self.0.model.margins(&match data.weights() {
                Some(weights) => scaled.with_weights(weights.to_vec())?,
                None => scaled,
            })?)
        })?;
        Ok(margins.into_iter().map(|margins| margins.kkt.into()).collect())
    }

    #[getter]
    fn kind(&self) -> &'static str {
        self.0.model.kind().name()
    }

    /// The kernel, as scikit-learn's parameters.
    #[getter]
    fn kernel<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (kernel, parameters) = (self.0.model.kernel(), PyDict::new(py));
        let name = match *kernel {
            Kernel::Linear => "linear",
            Kernel::Gaussian { .. } => "rbf",
            Kernel::Polynomial { coef0, degree, .. } => {
                parameters.set_item("coef0", coef0)?;
                parameters.set_item("degree", degree)?;
                "poly"
            }
            Kernel::Sigmoid { coef0, .. } => {
                parameters.set_item("coef0", coef0)?;
                "sigmoid"
            }
            _ => "precomputed",
        };
        parameters.set_item("kernel", name)?;
        if let Some(gamma) = kernel.gamma() {
            parameters.set_item("gamma", gamma)?;
        }
        Ok(parameters)
    }

    #[getter]
    fn labels<'py>(&self, py: Python<'py>) -> Array<'py> {
        self.0.model.classes().to_pyarray(py)
    }

    #[getter]
    fn class_names(&self) -> &[String] {
        &self.0.schema.class_names
    }

    /// Empty unless the model came from a table with a header.
    #[getter]
    fn feature_names(&self) -> Vec<String> {
        let schema = &self.0.schema;
        let named = schema.columns.iter().any(|column| column.name.is_some());
        (0..if named { self.features() } else { 0 }).map(schema.feature_names()).collect()
    }

    #[getter]
    fn features(&self) -> usize {
        self.0.model.support_vectors().columns()
    }

    #[getter]
    fn sparse(&self) -> bool {
        self.0.model.support_vectors().is_sparse() && self.0.schema.columns.is_empty()
    }

    #[getter]
    fn support_rows<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        self.0.model.support_rows().map(|rows| positions(py, rows.iter().copied()))
    }

    /// Each support vector's class, which is 0 in a model without classes.
    #[getter]
    fn support_classes<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        let (classes, vectors) = (self.0.model.support_classes(), self.0.model.support_vectors());
        positions(py, classes.unwrap_or_else(|| vec![0; vectors.rows()]))
    }

    fn support_vectors<'py>(&self, py: Python<'py>, sparse: bool) -> PyResult<Bound<'py, PyAny>> {
        let vectors = self.0.model.support_vectors();
        arrays::matrix(py, vectors.iter(), vectors.columns(), sparse)
    }

    /// A linear model's w, with a row for each machine.
    fn weights<'py>(&self, py: Python<'py>, sparse: bool) -> PyResult<Bound<'py, PyAny>> {
        let weights = self.0.model.machines().iter().filter_map(Machine::weights);
        arrays::matrix(py, weights, self.0.model.support_vectors().columns(), sparse)
    }

    fn machines<'py>(&self, py: Python<'py>) -> Vec<Parts<'py>> {
        let parts = |machine: &Machine| Parts {
            classes: machine.classes(),
            support: positions(py, machine.support().iter().copied()),
            coefficients: machine.coefficients().to_pyarray(py),
            bias: machine.bias(),
            sigmoid: match machine.calibration() {
                Some(Calibration::Sigmoid { a, b }) => Some((a, b)),
                _ => None,
            },
            summary: machine.summary().copied().map(Training::from),
        };
        self.0.model.machines().iter().map(parts).collect()
    }
}

impl Model {
    fn standardised(&self, features: &Features) -> Result<Features> {
        let scaling = self.0.schema.standardisation.as_ref();
        Ok(scaling.map_or_else(|| Ok(features.clone()), |scaling| scaling.apply(features))?)
    }

    /// The results for each row, one row after another.
    fn by_blocks<'py>(
        &self,
        py: Python<'py>,
        x: Matrix,
        threads: Option<usize>,
        evaluate: fn(&svm::Model, &Features) -> std::result::Result<Vec<f64>, svm::Error>,
    ) -> Result<Array<'py>> {
        let (rows, mut results) = (x.shape().0, Vec::new());
        for first in (0..rows).step_by(BLOCK) {
            py.check_signals()?;
            let block = x.to_features(first..rows.min(first + BLOCK))?;
            let threads = threads::count(threads).min(block.rows() / ROWS_PER_THREAD);
            results.extend(pooled(py, threads, || {
                let values = evaluate(&self.0.model, &self.standardised(&block)?);
                Ok(values.map_err(|error| counted_from(first, error))?)
            })?);
        }
        Ok(results.into_pyarray(py))
    }
}

fn pooled<R: Send>(
    py: Python,
    threads: usize,
    work: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    threads::released(py, |signals| signals.in_pool(threads.max(1), work)?)
}

/// A [`Machine`] as a dictionary.
#[derive(IntoPyObject)]
struct Parts<'py> {
    classes: Option<[usize; 2]>,
    support: Bound<'py, PyAny>,
    coefficients: Array<'py>,
    bias: f64,
    sigmoid: Option<(f64, f64)>,
    summary: Option<Training>,
}

/// A [`Summary`] as a dictionary.
#[derive(IntoPyObject)]
struct Training {
    backend: &'static str,
    iterations: usize,
    objective: f64,
    violation: f64,
    at_bound: usize,
    convex: bool,
    converged: bool,
}

impl From<Summary> for Training {
    fn from(summary: Summary) -> Self {
        let Summary { iterations, objective, violation, at_bound, convex, converged, .. } = summary;
        let backend = summary.backend.name();
        Self { backend, iterations, objective, violation, at_bound, convex, converged }
    }
}

/// A [`KktReport`] as a dictionary.
#[derive(IntoPyObject)]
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

impl From<KktReport> for Kkt {
    fn from(report: KktReport) -> Self {
        Self {
            violation: report.violation,
            bound_violation: report.bound_violation,
            imbalance: report.imbalance,
            primal_objective: report.primal_objective,
            dual_objective: report.dual_objective,
            free: report.free,
            at_bound: report.at_bound,
            unmatched: report.unmatched,
        }
    }
}
