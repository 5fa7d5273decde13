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

mod calibration;
mod confusion;
mod dataset;
mod dual;
mod engine;
mod error;
mod features;
mod fit;
mod folds;
mod formulation;
#[cfg(feature = "io")]
pub mod io;
mod kernel;
mod linear;
mod machine;
mod margins;
mod matching;
mod model;
mod monomials;
mod plan;
mod predict;
mod progress;
mod route;
pub mod score;
mod trainer;
mod validation;

pub use confusion::Confusion;
pub use dataset::Dataset;
pub use error::{Error, Overlap};
pub use features::{Features, Row};
pub use formulation::{Formulation, Kind};
pub use kernel::{Kernel, KernelFunction};
pub use machine::{Calibration, Machine, Penalty, Summary};
pub use margins::{KktReport, Margins, RowMargin};
pub use model::{Model, ModelBuilder};
pub use progress::Progress;
pub use qp::{Backend, Status};
pub use trainer::{ClassOrder, ClassWeights, Trainer};
pub use validation::{Grid, Trial, Tuning, Validation};
