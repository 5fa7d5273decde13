//! The two ends of a cluster. `karush/dask/_network.py` carries the bytes between them.

use std::sync::{Arc, OnceLock};

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use svm::cluster::{self, Cluster, Fault};

use crate::arrays::{Matrix, Vector, copied};
use crate::error::{Error, Result, invalid};
use crate::threads;

/// A worker's rows, and the threads that work on them.
#[pyclass(module = "karush._karush")]
pub struct Node {
    node: cluster::Node,
    pool: rayon::ThreadPool,
}

#[pymethods]
impl Node {
    #[new]
    fn new(rows: PyReadonlyArray1<usize>, features: Matrix, threads: usize) -> Result<Self> {
        let node = cluster::Node::new(rows.as_array().to_vec(), features.to_features()?)?;
        Ok(Self { node, pool: threads::pool(threads::count(Some(threads)))? })
    }

    fn answer(&mut self, py: Python, message: &[u8]) -> Vec<u8> {
        let Self { node, pool } = self;
        py.detach(|| pool.install(|| node.answer(message)))
    }
}

/// A Python object with the methods `exchange`, `interrupt` and `locate`.
#[pyclass(frozen, module = "karush._karush")]
pub struct Network(Arc<Carrier>);

pub struct Carrier {
    object: Py<PyAny>,
    /// What `exchange` raised, which is the real cause of the library's error.
    raised: OnceLock<PyErr>,
}

#[pymethods]
impl Network {
    #[new]
    fn new(object: Py<PyAny>) -> Self {
        Self(Arc::new(Carrier { object, raised: OnceLock::new() }))
    }
}

/// A network, with the labels and weights of its rows.
#[derive(FromPyObject)]
pub struct Remote<'py>(Bound<'py, Network>, Vector<'py>, Option<Vector<'py>>);

impl Remote<'_> {
    pub fn connect(&self) -> Result<(Cluster, Arc<Carrier>)> {
        let Self(network, labels, weights) = self;
        let (carrier, labels) = (network.get().0.clone(), copied(labels.as_array()));
        let weights = weights.as_ref().map(|weights| copied(weights.as_array()));
        let cluster = carrier.explained(Cluster::new(carrier.clone(), labels, weights))??;
        Ok((cluster, carrier))
    }
}

impl Carrier {
    /// Ends every exchange that is waiting.
    pub fn interrupt(&self) -> PyResult<()> {
        Python::attach(|py| self.object.call_method0(py, "interrupt").map(drop))
    }

    /// Fails if it knows more of the `outcome`'s error than the library does: an exception, or a row's block.
    pub fn explained<T>(
        &self,
        outcome: std::result::Result<T, svm::Error>,
    ) -> Result<std::result::Result<T, svm::Error>> {
        Python::attach(|py| match (&outcome, self.raised.get()) {
            (Err(svm::Error::Value { row, cause }), _) => {
                let place = self.object.bind(py).call_method1("locate", (row,))?;
                Err(invalid(format!("{place}: {cause}")))
            }
            (Err(_), Some(raised)) => Err(Error::from(raised.clone_ref(py))),
            _ => Ok(outcome),
        })
    }
}

impl cluster::Network for Carrier {
    fn exchange(&self, messages: &[Vec<u8>]) -> std::result::Result<Vec<Vec<u8>>, Fault> {
        let answers = Python::attach(|py| {
            let messages = Vec::from_iter(messages.iter().map(|message| PyBytes::new(py, message)));
            let answers = self.object.bind(py).call_method1("exchange", (messages,))?;
            answers.extract::<Option<Vec<Vec<u8>>>>()
        });
        answers
            .map_err(|raised| Fault::Failed(self.raised.get_or_init(|| raised).to_string()))?
            .ok_or(Fault::Lost)
    }
}
