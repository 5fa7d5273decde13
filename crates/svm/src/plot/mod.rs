//! Pictures of a model on its data, as SVG.
//!
//! ```
//! use svm::io::{Batch, ModelFile, Schema};
//! use svm::plot::{Plot, View};
//! use svm::{Dataset, Features, Formulation, Kernel, Trainer};
//!
//! let points = Features::from_rows(&[[3.0, 3.0], [4.0, 3.0], [1.0, 1.0]])?;
//! let data = Dataset::new(points, vec![1.0, 1.0, -1.0])?;
//! let model = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).train(&data)?;
//!
//! let file = ModelFile::new(model, Schema::default());
//! let rows = Batch::from_features(&file, data.features())?;
//! let picture = Plot::new(&rows).labels(data.labels()).draw()?;
//! assert_eq!(picture.view(), View::Boundary);
//! assert!(picture.svg().contains("w = (0.5, 0.5), b = -2"));
//! # Ok::<(), svm::Error>(())
//! ```

mod boundary;
mod chart;
mod contour;
mod dots;
mod field;
mod histogram;
mod regression;
mod subject;
mod weights;

use std::path::Path;

use self::chart::COLOURS;
use self::subject::Subject;
use crate::error::Error;
use crate::io::{self, Batch};
use crate::kernel::Kernel;
use crate::model::Kind;

/// What to draw. The model and its number of features choose the [`View`], and its
/// [schema](crate::io::Schema) gives the names and the units.
#[derive(Clone, Debug)]
#[must_use]
pub struct Plot<'a> {
    rows: &'a Batch<'a>,
    labels: Option<&'a [f64]>,
    margins: bool,
}

/// What a [`Picture`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum View {
    /// The boundary, margins and support vectors of up to ten classes or of a one-class model, on a
    /// plane or a number line. One class against the rest has no margins to draw.
    Boundary,
    /// A regression on one feature, with its tube. LIBSVM's model format does not record a tube.
    Curve,
    /// Any other regression's predictions against the actual values.
    Predictions,
    /// A histogram of the functional margins, which suits any model.
    Margins,
}

/// A finished drawing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picture {
    view: View,
    svg: String,
}

impl<'a> Plot<'a> {
    /// A plot of these rows, and of the model that they were prepared for.
    pub fn new(rows: &'a Batch<'a>) -> Self {
        Self { rows, labels: None, margins: false }
    }

    /// Gives each row's label, as a [`Dataset`](crate::Dataset) holds it. Only a boundary and a
    /// one-class model's margins can do without.
    pub fn labels(self, labels: &'a [f64]) -> Self {
        Self { labels: Some(labels), ..self }
    }

    /// Draws [`View::Margins`], whatever the model.
    pub fn margins(self, margins: bool) -> Self {
        Self { margins, ..self }
    }

    /// Draws the picture.
    ///
    /// # Errors
    /// If there are no rows, labels are needed and are not one finite number for each row, the values
    /// are too large to draw, or as for [`Batch::predict`].
    pub fn draw(&self) -> Result<Picture, Error> {
        let subject = Subject::new(self.rows, self.labels)?;
        let (model, features) = (subject.model, subject.features());
        let has_coordinates = !matches!(model.kernel(), Kernel::Precomputed);
        let view = match (model.kind().is_regression(), features) {
            _ if self.margins => View::Margins,
            (true, 1) if has_coordinates => View::Curve,
            (true, _) => View::Predictions,
            (false, 1 | 2) if has_coordinates && model.classes().len() <= COLOURS.len() => {
                View::Boundary
            }
            (false, _) => View::Margins,
        };
        if !(subject.labelled || view == View::Boundary || model.kind() == Kind::OneClass) {
            let cause =
                format!("a picture of the {} needs labels, and there are none", view.name());
            return Err(Error::Unsupported(cause));
        }
        let svg = match view {
            View::Boundary => boundary::draw(&subject),
            View::Curve => regression::draw_curve(&subject),
            View::Predictions => regression::draw_predictions(&subject),
            View::Margins => histogram::draw(&subject),
        }?;
        Ok(Picture { view, svg })
    }
}

impl View {
    /// Its name in lower case, such as "boundary".
    pub fn name(self) -> &'static str {
        match self {
            Self::Boundary => "boundary",
            Self::Curve => "curve",
            Self::Predictions => "predictions",
            Self::Margins => "margins",
        }
    }
}

impl Picture {
    /// What it shows.
    pub fn view(&self) -> View {
        self.view
    }

    /// The SVG document. Names from the data are escaped in it.
    pub fn svg(&self) -> &str {
        &self.svg
    }

    /// Replaces a file, or writes to standard output for `-`. A failure leaves the old file whole.
    ///
    /// # Errors
    /// If the name does not end in `.svg`, or writing fails.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), io::Error> {
        let path = path.as_ref();
        if text::extension(path) != "svg" && !text::is_standard_output(path) {
            return Err(io::Error::invalid("the picture is SVG, so name it *.svg").in_file(path));
        }
        text::save(path, |out| Ok(out.write_all(self.svg.as_bytes())?))
    }
}
