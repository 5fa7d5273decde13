//! Pictures of a model, which a notebook displays.

use std::path::PathBuf;

use pyo3::prelude::*;
use svm::plot::Plot;

use crate::arrays::{Vector, copied};
use crate::error::Result;
use crate::model::{Model, pooled, warn};
use crate::rows::Rows;
use crate::threads;

/// An SVG drawing of a model on its data. A notebook displays it.
#[pyclass(frozen, module = "karush")]
pub struct Picture(svm::plot::Picture);

#[pyfunction]
pub fn plot(
    py: Python,
    model: &Model,
    data: (Rows, Option<Vector>),
    margins: bool,
    threads: Option<usize>,
) -> Result<Picture> {
    let (x, labels) = data;
    let batch = x.batch(&model.0, 0..x.len())?;
    warn(py, &batch, &mut Vec::new())?;
    let labels = labels.map(|labels| copied(labels.as_array()));
    let plot = labels.as_deref().into_iter().fold(Plot::new(&batch).margins(margins), Plot::labels);
    pooled(py, threads::count(threads), || Ok(Picture(plot.draw()?)))
}

#[pymethods]
impl Picture {
    /// What it shows: "boundary", "curve", "predictions" or "margins".
    #[getter]
    fn view(&self) -> &'static str {
        self.0.view().name()
    }

    /// The SVG document.
    #[getter]
    fn svg(&self) -> &str {
        self.0.svg()
    }

    /// Writes a file named *.svg. A failure leaves an existing one as it was.
    fn save(&self, py: Python, path: PathBuf) -> Result<()> {
        Ok(py.detach(|| self.0.save(path))?)
    }

    fn _repr_svg_(&self) -> &str {
        self.svg()
    }

    fn __repr__(&self) -> String {
        format!("<karush.Picture of the {}>", self.view())
    }
}
