//! A trained model: its predictions, its parts and its files.

use std::ffi::CString;
use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, ToPyArray};
use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyType};
use rayon::prelude::*;
use svm::io::{Batch, ModelFile, ModelFormat, Role};
use svm::{
    Calibration, Dataset, Features, Kernel, KktReport, Loss, Machine, Multiclass, Regulariser,
    Summary,
};

use crate::arrays::{self, Matrix, Vector, copied, counted_from, positions};
use crate::error::{Result, invalid};
use crate::rows::Rows;
use crate::threads;

/// Prediction takes at most this many rows at a time, and looks for Ctrl-C in between.
const BLOCK: usize = 4096;
/// A block has about this many values, so that a copy of it stays in a core's own cache.
const BLOCK_VALUES: usize = 1 << 16;
/// Fewer rows than this do not repay starting another thread.
const ROWS_PER_THREAD: usize = 32;

type Array<'py> = Bound<'py, PyArray1<f64>>;

#[pyclass(frozen, module = "karush._karush")]
pub struct Model(pub ModelFile);

#[pymethods]
impl Model {
    /// Reads what a pickle holds.
    #[new]
    fn new(py: Python, state: &[u8]) -> Result<Self> {
        Ok(Self(py.detach(|| ModelFile::from_bytes(state))?))
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> Result<(Bound<'py, PyType>, (Bound<'py, PyBytes>,))> {
        let state = py.detach(|| self.0.to_bytes())?;
        Ok((py.get_type::<Self>(), (PyBytes::new(py, &state),)))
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

    fn predict<'py>(&self, py: Python<'py>, x: Rows, threads: Option<usize>) -> Result<Array<'py>> {
        self.by_blocks(py, x, threads, svm::Model::predict)
    }

    fn decision_values<'py>(
        &self,
        py: Python<'py>,
        x: Rows,
        threads: Option<usize>,
    ) -> Result<Array<'py>> {
        self.by_blocks(py, x, threads, svm::Model::decision_values)
    }

    fn probabilities<'py>(
        &self,
        py: Python<'py>,
        x: Rows,
        threads: Option<usize>,
    ) -> Result<Array<'py>> {
        self.by_blocks(py, x, threads, |model, rows| Ok(model.predict_probabilities(rows)?.1))
    }

    fn margin<'py>(&self, py: Python<'py>, threads: Option<usize>) -> Result<Array<'py>> {
        let threads =
            threads::count(threads).min(self.0.model.support_vectors().rows().div_ceil(BLOCK));
        Ok(pooled(py, threads, || Ok(self.0.model.margin()))?.into_pyarray(py))
    }

    fn kkt(
        &self,
        py: Python,
        data: (Rows, Vector, Option<Vector>),
        threads: Option<usize>,
    ) -> Result<Vec<Kkt>> {
        let (x, labels, weights) = data;
        let batch = x.batch(&self.0, 0..x.len())?;
        warn(py, &batch, &mut Vec::new())?;
        let mut data = Dataset::new(batch.features().clone(), copied(labels.as_array()))?;
        if let Some(weights) = weights {
            data = data.with_weights(copied(weights.as_array()))?;
        }
        let margins = pooled(py, threads::count(threads), || Ok(self.0.model.margins(&data)?))?;
        Ok(margins.into_iter().map(|margins| margins.kkt.into()).collect())
    }

    /// This linear model with another w and b for each machine.
    fn with_weights(&self, weights: Matrix, biases: Vector) -> Result<Self> {
        let weights = weights.to_features()?;
        let model = self.0.model.with_weights(&weights, &copied(biases.as_array()))?;
        Ok(Self(ModelFile::new(model, self.0.schema.clone())))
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
            _ => kernel.name(),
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

    /// Each pair's positive and negative class, end to end.
    #[getter]
    fn sides<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        positions(py, self.machines().filter_map(Machine::classes).flatten())
    }

    #[getter]
    fn biases<'py>(&self, py: Python<'py>) -> Array<'py> {
        PyArray1::from_iter(py, self.machines().map(Machine::bias))
    }

    /// Each machine's slope and offset, end to end.
    #[getter]
    fn sigmoids<'py>(&self, py: Python<'py>) -> Array<'py> {
        let sigmoid = |machine: &Machine| match machine.calibration()? {
            Calibration::Sigmoid { a, b } => Some([a, b]),
            _ => None,
        };
        PyArray1::from_iter(py, self.machines().filter_map(sigmoid).flatten())
    }

    /// The machine, the support vector and the coefficient of every term.
    fn terms<'py>(&self, py: Python<'py>) -> (Bound<'py, PyAny>, Bound<'py, PyAny>, Array<'py>) {
        let owners =
            self.machines().enumerate().flat_map(|(at, m)| m.support().iter().map(move |_| at));
        let vectors = self.machines().flat_map(Machine::support).copied();
        let coefficients = self.machines().flat_map(Machine::coefficients).copied();
        (positions(py, owners), positions(py, vectors), PyArray1::from_iter(py, coefficients))
    }

    /// Empty for a model from a file.
    fn summaries(&self) -> Vec<Training> {
        self.machines().filter_map(Machine::summary).map(|&summary| summary.into()).collect()
    }

    /// `None` for a model from a file.
    #[getter]
    fn converged(&self) -> Option<bool> {
        self.machines().try_fold(true, |all, machine| Some(all & machine.summary()?.converged))
    }

    #[getter]
    fn calibrated(&self) -> bool {
        self.0.model.is_calibrated()
    }

    #[getter]
    fn squared_hinge(&self) -> bool {
        self.0.model.loss() == Loss::SquaredHinge
    }

    #[getter]
    fn l1(&self) -> bool {
        self.0.model.regulariser() == Regulariser::L1
    }

    #[getter]
    fn one_against_rest(&self) -> bool {
        self.0.model.multiclass() == Multiclass::OneAgainstRest
    }

    /// Each feature's centre and scale, if the model standardises its input.
    #[getter]
    fn standardisation(&self) -> Option<(Vec<f64>, Vec<f64>)> {
        // A power of two that swamps the centre leaves the scale exact.
        const FAR: f64 = (1_u128 << 120) as f64;
        let scaling = self.0.schema.standardisation.as_ref()?;
        let map = |feature| (scaling.restore(feature, 0.0), scaling.restore(feature, FAR) / FAR);
        Some((0..self.features()).map(map).unzip())
    }

    /// The name, if any, of each column that gives features. Empty unless the model came from a table.
    #[getter]
    fn table_columns(&self) -> Vec<Option<&str>> {
        let used = self.0.schema.columns.iter().filter(|column| column.features() > 0);
        used.map(|column| column.name.as_deref()).collect()
    }

    #[getter]
    fn has_categories(&self) -> bool {
        self.0.schema.columns.iter().any(|column| matches!(column.role, Role::Text { .. }))
    }
}

impl Model {
    fn machines(&self) -> impl Iterator<Item = &Machine> {
        self.0.model.machines().iter()
    }

    /// The results for each row, one row after another.
    fn by_blocks<'py>(
        &self,
        py: Python<'py>,
        x: Rows,
        threads: Option<usize>,
        evaluate: fn(&svm::Model, &Features) -> std::result::Result<Vec<f64>, svm::Error>,
    ) -> Result<Array<'py>> {
        let (rows, mut results, mut warned) = (x.len(), Vec::new(), Vec::new());
        if let Some(matrix) = x.in_place(&self.0)?.filter(|_| rows > 1) {
            let height = (BLOCK_VALUES / matrix.row_length().max(1))
                .clamp(1, BLOCK)
                .next_multiple_of(2 * ROWS_PER_THREAD);
            let block = |first: usize| -> Result<Vec<f64>> {
                let batch = Batch::from_features(
                    &self.0,
                    &matrix.features(first..rows.min(first + height))?,
                );
                let values = batch.and_then(|batch| evaluate(&self.0.model, batch.features()));
                Ok(values.map_err(|error| counted_from(first, error))?)
            };
            let threads = threads::count(threads).min(rows / ROWS_PER_THREAD).max(1);
            threads::released(py, |signals| {
                signals.in_pool(threads, || {
                    let firsts = Vec::from_iter((0..rows).step_by(height));
                    for firsts in
                        firsts.chunks(4 * threads).take_while(|_| signals.poll().is_continue())
                    {
                        for values in
                            firsts.par_iter().map(|&first| block(first)).collect::<Vec<_>>()
                        {
                            let values = values?;
                            if results.is_empty() {
                                _ = results.try_reserve_exact(
                                    rows.div_ceil(height).saturating_mul(values.len()),
                                );
                            }
                            results.extend(values);
                        }
                    }
                    Ok(())
                })?
            })?;
            return Ok(results.into_pyarray(py));
        }
        for first in (0..rows).step_by(BLOCK) {
            py.check_signals()?;
            let batch = x.batch(&self.0, first..rows.min(first + BLOCK))?;
            warn(py, &batch, &mut warned)?;
            let threads = threads::count(threads).min(batch.features().rows() / ROWS_PER_THREAD);
            let work = || {
                let values = evaluate(&self.0.model, batch.features());
                Ok(values.map_err(|error| counted_from(first, error))?)
            };
            // The library predicts one row on the calling thread, in less time than a pool takes to start.
            results.extend(if rows == 1 { py.detach(work) } else { pooled(py, threads, work) }?);
        }
        Ok(results.into_pyarray(py))
    }
}

/// Issues the batch's warnings, except those in `warned`.
pub fn warn(py: Python, batch: &Batch, warned: &mut Vec<String>) -> Result<()> {
    for warning in batch.warnings() {
        if !warned.contains(warning) {
            let message = CString::new(warning.as_str()).map_err(invalid)?;
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), &message, 3)?;
            warned.push(warning.clone());
        }
    }
    Ok(())
}

pub fn pooled<R: Send>(
    py: Python,
    threads: usize,
    work: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    threads::released(py, |signals| signals.in_pool(threads.max(1), work)?)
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
