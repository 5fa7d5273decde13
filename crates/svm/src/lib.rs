//! Support vector machines, stated as quadratic programs and solved by [`qp`].
//!
//! Describe the machine in a [`Trainer`], train it on a [`Dataset`], and ask the [`Model`]:
//!
//! ```
//! use svm::{Dataset, Features, Formulation, Kernel, Trainer};
//!
//! let points = Features::from_rows(&[[3.0, 3.0], [4.0, 3.0], [1.0, 1.0]])?;
//! let data = Dataset::new(points, vec![1.0, 1.0, -1.0])?;
//! let model = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).train(&data)?;
//!
//! assert_eq!(model.predict(&Features::from_rows(&[[0.0, 1.0], [5.0, 2.0]])?)?, [-1.0, 1.0]);
//! assert!((model.machines()[0].bias() + 2.0).abs() < 1e-9);
//! # Ok::<(), svm::Error>(())
//! ```

// The layers. Each imports only those above it.
mod error;

mod data;

mod kernel;

mod model;

mod train;

mod evaluate;

#[cfg(feature = "cluster")]
pub mod cluster;

#[cfg(feature = "io")]
pub mod io;

#[cfg(feature = "io")]
pub mod plot;

pub use data::{Classes, Dataset, Features, Row, Shared, Standardisation};
pub use error::{Error, Overlap};
pub use evaluate::{
    ClassScores, Confusion, Grid, Margins, Metric, RowMargin, Scores, Trial, Tuning, Validation,
    score,
};
pub use kernel::{Kernel, KernelFunction};
pub use model::{
    Calibration, Kind, KktReport, Loss, Machine, Model, ModelBuilder, Multiclass, Penalty,
    Regulariser, Summary,
};
pub use qp::{self, Backend, Status};
pub use train::{ClassOrder, ClassWeights, Duals, Formulation, Progress, Trainer};
