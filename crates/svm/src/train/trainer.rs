//! The settings of a training run.

use std::{fmt, ops::ControlFlow, sync::Arc, time::Duration};

use qp::Backend;

use crate::data::Dataset;
use crate::error::{Error, require, require_not_negative, require_positive};
use crate::kernel::Kernel;
use crate::model::{Kind, Loss, Model, Multiclass, Regulariser};
use crate::train::dual::Fitter;
use crate::train::{Formulation, Plan, Progress, Run};

/// What to train and how. Settings are checked when training starts.
///
/// The same data, settings and machine give the same model, whatever the number of threads.
#[derive(Clone, Debug)]
#[must_use]
pub struct Trainer {
    pub(crate) formulation: Formulation,
    pub(crate) kernel: Kernel,
    pub(crate) loss: Loss,
    pub(crate) regulariser: Regulariser,
    pub(crate) multiclass: Multiclass,
    pub(crate) bias: bool,
    pub(crate) weights_only: bool,
    pub(crate) class_weights: ClassWeights,
    pub(crate) class_order: ClassOrder,
    pub(crate) probabilities: bool,
    pub(crate) seed: u64,
    pub(crate) backend: Backend,
    /// `None` unless the caller set one. An automatic grid scales only the default.
    pub(crate) tolerance: Option<f64>,
    pub(crate) cache_bytes: usize,
    pub(crate) shrinking: bool,
    pub(crate) threads: usize,
    pub(crate) time_limit: Option<Duration>,
    pub(crate) max_iterations: Option<usize>,
    pub(crate) observer: Option<Observer>,
}

/// Factors on the weight of each class's rows. Only classification uses them. A class whose
/// weight is zero is left out of the model.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum ClassWeights {
    /// One for every class.
    #[default]
    Equal,
    /// Those that give every class the same total weight, and leave the sum of all unchanged.
    Balanced,
    /// Pairs of a label and its factor. Other classes have one, absent labels are ignored, and a
    /// label's repeated factors multiply.
    Given(Vec<(f64, f64)>),
}

/// The order of a model's classes, which decides tied votes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClassOrder {
    /// By label, as in scikit-learn.
    #[default]
    Ascending,
    /// By first appearance, as in LIBSVM; but +1 precedes −1 when those are the only labels.
    FirstSeen,
}

#[derive(Clone)]
pub(crate) struct Observer(pub Arc<Callback>);

type Callback = dyn Fn(&Progress) -> ControlFlow<()> + Send + Sync;

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}

impl Trainer {
    /// The default of [`tolerance`](Self::tolerance), which is LIBSVM's.
    pub const DEFAULT_TOLERANCE: f64 = 1e-3;
    /// The default of [`cache_bytes`](Self::cache_bytes): 1 GiB.
    pub const DEFAULT_CACHE_BYTES: usize = 1 << 30;

    /// A trainer with the default settings.
    pub fn new(formulation: Formulation, kernel: Kernel) -> Self {
        Self {
            formulation,
            kernel,
            loss: Loss::Hinge,
            regulariser: Regulariser::L2,
            multiclass: Multiclass::OneAgainstOne,
            bias: true,
            weights_only: false,
            class_weights: ClassWeights::Equal,
            class_order: ClassOrder::Ascending,
            probabilities: false,
            seed: 0,
            backend: Backend::Auto,
            tolerance: None,
            cache_bytes: Self::DEFAULT_CACHE_BYTES,
            shrinking: true,
            threads: 0,
            time_limit: None,
            max_iterations: None,
            observer: None,
        }
    }

    /// Chooses the loss. The squared hinge is for a linear C-SVC or ε-SVR.
    pub fn loss(self, loss: Loss) -> Self {
        Self { loss, ..self }
    }

    /// Chooses the penalty on w.
    pub fn regulariser(self, regulariser: Regulariser) -> Self {
        Self { regulariser, ..self }
    }

    /// Chooses how more than two classes are divided among machines. One against the rest is for a
    /// C-SVC; as in LIBLINEAR, a class's weight then applies only in its own machine.
    pub fn multiclass(self, multiclass: Multiclass) -> Self {
        Self { multiclass, ..self }
    }

    /// Whether a C-SVC or an ε-SVR has a b, as it does by default. Without one, Σαᵢyᵢ need not be zero.
    pub fn bias(self, bias: bool) -> Self {
        Self { bias, ..self }
    }

    /// Keeps only w and b of a linear model, which are all that prediction needs. Without its
    /// support vectors, [`Model::margins`] cannot recheck its multipliers.
    pub fn weights_only(self, weights_only: bool) -> Self {
        Self { weights_only, ..self }
    }

    /// Weights the classes, on top of the weights of the rows.
    pub fn class_weights(self, class_weights: ClassWeights) -> Self {
        Self { class_weights, ..self }
    }

    /// Orders the model's classes.
    pub fn class_order(self, class_order: ClassOrder) -> Self {
        Self { class_order, ..self }
    }

    /// Also fits each machine's [`Calibration`](crate::Calibration), by five-fold cross-validation.
    pub fn probabilities(self, probabilities: bool) -> Self {
        Self { probabilities, ..self }
    }

    /// Seeds the shuffle that assigns rows to folds. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Chooses the solver's back end. The default chooses by the problem's size and structure.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// The largest KKT violation to accept, as LIBSVM's `-e`, where the margin is at |f| = 1. If a
    /// regression's targets or a one-class machine's f span less than one, it is relative to that
    /// span. Coordinate descent also closes the relative duality gap to it. A small or narrow problem
    /// is solved to full accuracy regardless.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    pub(crate) fn tolerance_or_default(&self) -> f64 {
        self.tolerance.unwrap_or(Self::DEFAULT_TOLERANCE)
    }

    /// The most memory for SMO's cache of kernel values, over all threads.
    pub fn cache_bytes(self, cache_bytes: usize) -> Self {
        Self { cache_bytes, ..self }
    }

    /// Whether decomposition sets aside rows that seem settled, as LIBSVM's `-h`. It does by default.
    pub fn shrinking(self, shrinking: bool) -> Self {
        Self { shrinking, ..self }
    }

    /// The number of threads. The default, 0, uses rayon's current pool.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Ends a run that takes longer with [`Error::Stopped`].
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// Accepts each machine as it stands after this many rounds of SMO or coordinate descent, or Newton steps
    /// with the L1 penalty, and records that in [`Summary::converged`](crate::Summary::converged). A problem
    /// that is solved to full accuracy ignores it.
    pub fn max_iterations(self, iterations: usize) -> Self {
        Self { max_iterations: Some(iterations), ..self }
    }

    /// Calls `callback` about twenty times a second, on the thread that started the run. A `Break`
    /// ends the run with [`Error::Stopped`]. On a target without threads, it is called after each solve.
    pub fn on_progress(
        self,
        callback: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { observer: Some(Observer(Arc::new(callback))), ..self }
    }

    /// Trains a model.
    ///
    /// # Errors
    /// [`Error::NotSeparable`] if a hard margin does not exist, [`Error::Stopped`] if the run ends
    /// early, and others for parameters, labels or kernels that cannot be used.
    pub fn train(&self, data: &Dataset) -> Result<Model, Error> {
        self.train_with(data, None)
    }

    /// Trains a model, starting from an `earlier` one. That is quick if the data has gained or lost a few
    /// rows, or a parameter has changed a little. The model meets the same check as any other, and whatever
    /// part of the start does not fit is ignored.
    ///
    /// ```
    /// use svm::{Dataset, Features, Formulation, Kernel, Trainer};
    ///
    /// let rows = Features::from_rows(&[[0.0], [3.0], [1.0], [2.0]])?;
    /// let data = Dataset::new(rows, vec![0.0, 1.0, 0.0, 1.0])?;
    /// let trainer = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear);
    /// let yesterday = trainer.train(&data.select(&[0, 1, 2]))?;
    /// let today = trainer.train_from(&data, &yesterday)?;
    /// assert!((today.margin()[0] - 0.5).abs() < 1e-9);
    /// # Ok::<(), svm::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`train`](Self::train).
    pub fn train_from(&self, data: &Dataset, earlier: &Model) -> Result<Model, Error> {
        self.train_with(data, Some(earlier).filter(|model| model.kind() == self.formulation.kind()))
    }

    fn train_with(&self, data: &Dataset, earlier: Option<&Model>) -> Result<Model, Error> {
        self.check()?;
        let plan = Plan::new(self, data)?;
        Run::start(self, plan.solves(self), |run| {
            plan.train(&Fitter::new(self, &self.kernel, data, false)?, earlier, run)
        })
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        self.formulation.check()?;
        self.kernel.check()?;
        let (kind, linear) = (self.formulation.kind(), matches!(self.kernel, Kernel::Linear));
        let plain = matches!(kind, Kind::CSvc | Kind::EpsilonSvr);
        let misfits = [
            (
                self.regulariser == Regulariser::L1
                    && !(linear && plain && self.loss == Loss::SquaredHinge),
                "the L1 penalty is for a linear C-SVC or epsilon-SVR with the squared hinge",
            ),
            (!(self.bias || plain), "only a C-SVC or an epsilon-SVR can do without a bias"),
            (
                self.loss != Loss::Hinge && !(linear && plain),
                "the squared hinge is for a linear C-SVC or epsilon-SVR",
            ),
            (
                self.multiclass != Multiclass::OneAgainstOne && kind != Kind::CSvc,
                "one against the rest is for a C-SVC",
            ),
            (self.weights_only && !linear, "only a linear model can be kept as its weights alone"),
        ];
        if let Some((_, cause)) = misfits.into_iter().find(|misfit| misfit.0) {
            return Err(Error::Unsupported(cause.into()));
        }
        // Without Σαᵢyᵢ = 0, a ray would not show that the classes' hulls meet.
        let c = self.formulation.c().unwrap_or(1.0);
        require(self.bias || c.is_finite(), "C", c, "finite if there is no bias")?;
        require(
            self.regulariser == Regulariser::L2 || c.is_finite(),
            "C",
            c,
            "finite with the L1 penalty",
        )?;
        require_positive("the tolerance", self.tolerance_or_default())?;
        let ClassWeights::Given(factors) = &self.class_weights else { return Ok(()) };
        factors.iter().try_for_each(|&(_, factor)| require_not_negative("a class weight", factor))
    }
}
