//! The parameters, their ranges, and the [`Trainer`] that they stand for.

use std::{marker::PhantomData, time::Duration};

use linfa::{ParamGuard, composing::platt_scaling::PlattParams};
use svm::{ClassWeights, Formulation, Kernel, Trainer};

use crate::error::{Result, unsupported};

/// Parameters that have passed [`ParamGuard::check`].
#[derive(Clone, Debug)]
pub struct SvmValidParams<F, T> {
    pub(crate) penalty: Penalty,
    pub(crate) kernel: KernelChoice,
    pub(crate) tolerance: f64,
    pub(crate) shrinking: bool,
    pub(crate) platt: Platt,
    pub(crate) cache_bytes: usize,
    pub(crate) threads: usize,
    pub(crate) time_limit: Option<Duration>,
    pub(crate) types: PhantomData<fn() -> (F, T)>,
}

/// What the last of the setters of C and ν gave.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Penalty {
    Costs { positive: f64, negative: f64 },
    Nu(f64),
    EpsilonSvr { c: f64, epsilon: f64 },
    NuSvr { c: f64, nu: f64 },
}

/// A kernel as the caller gave it, so that an error can quote the caller's number.
#[derive(Clone, Debug)]
pub(crate) enum KernelChoice {
    Gaussian { eps: f64 },
    Polynomial { constant: f64, degree: f64 },
    Native(Kernel),
}

/// The decision values that Platt scaling is fitted to.
#[derive(Clone, Debug)]
pub(crate) enum Platt {
    /// Those of the training rows, by linfa's own routine.
    Training(PlattParams<f64, ()>),
    /// Those of held-out rows, by `svm`.
    CrossValidated,
}

impl<F, T> SvmValidParams<F, T> {
    pub(crate) fn check(&self) -> Result<()> {
        if let Platt::Training(platt) = &self.platt {
            platt.check_ref()?;
        }
        require_positive("eps", self.tolerance)?;
        self.penalty.check()?;
        self.kernel.check()
    }

    /// For labels that are 1 for `true` and 0 for `false`.
    pub(crate) fn classifier(&self) -> Result<Trainer> {
        match self.penalty {
            Penalty::Costs { positive, negative } if positive == negative => {
                Ok(self.trainer(Formulation::CSvc { c: positive }))
            }
            Penalty::Costs { positive, negative } => {
                let weights = ClassWeights::Given(vec![(1.0, positive), (0.0, negative)]);
                Ok(self.trainer(Formulation::CSvc { c: 1.0 }).class_weights(weights))
            }
            Penalty::Nu(nu) => Ok(self.trainer(Formulation::NuSvc { nu })),
            _ => unsupported("the parameters are those of a regression"),
        }
    }

    pub(crate) fn multi_classifier(&self) -> Result<Trainer> {
        match self.penalty {
            Penalty::Costs { positive, negative } if positive != negative => unsupported(
                "many classes share one C; to favour a class, give its rows weights in the data set",
            ),
            _ => self.classifier(),
        }
    }

    pub(crate) fn one_class(&self) -> Result<Trainer> {
        match self.penalty {
            Penalty::Nu(nu) => Ok(self.trainer(Formulation::OneClass { nu })),
            _ => unsupported("data without targets trains a one-class SVM, which needs nu_weight"),
        }
    }

    pub(crate) fn regressor(&self) -> Trainer {
        self.trainer(match self.penalty {
            Penalty::EpsilonSvr { c, epsilon } => Formulation::EpsilonSvr { c, epsilon },
            Penalty::NuSvr { c, nu } => Formulation::NuSvr { c, nu },
            // linfa-svm reads a classifier's settings this way, so its default is C = ε = 1.
            Penalty::Costs { positive, negative } => {
                Formulation::EpsilonSvr { c: positive, epsilon: negative }
            }
            Penalty::Nu(nu) => Formulation::NuSvr { c: nu, nu },
        })
    }

    fn trainer(&self, formulation: Formulation) -> Trainer {
        let trainer = Trainer::new(formulation, self.kernel.native())
            .tolerance(self.tolerance)
            .shrinking(self.shrinking)
            .cache_bytes(self.cache_bytes)
            .threads(self.threads);
        match self.time_limit {
            Some(limit) => trainer.time_limit(limit),
            None => trainer,
        }
    }
}

impl Penalty {
    fn check(self) -> Result<()> {
        let require_share = |nu| require(nu > 0.0 && nu <= 1.0, "nu", nu, "above 0 and at most 1");
        match self {
            Self::Costs { positive, negative } if positive == negative => {
                require(positive > 0.0, "C", positive, "positive")
            }
            Self::Costs { positive, negative } => {
                require_positive("C", positive).and(require_positive("C", negative))
            }
            Self::Nu(nu) => require_share(nu),
            Self::EpsilonSvr { c, epsilon } => {
                require_positive("C", c)?;
                let valid = epsilon >= 0.0 && epsilon.is_finite();
                require(valid, "loss_eps", epsilon, "finite and not negative")
            }
            Self::NuSvr { c, nu } => require_positive("C", c).and(require_share(nu)),
        }
    }
}

impl KernelChoice {
    fn check(&self) -> Result<()> {
        match *self {
            Self::Gaussian { eps } => require_positive("the Gaussian kernel's eps", eps),
            Self::Polynomial { constant, degree } => {
                require(constant.is_finite(), "the polynomial's constant", constant, "finite")?;
                let whole = f64::from(degree as u32) == degree;
                require(
                    whole,
                    "the polynomial's degree",
                    degree,
                    "a whole number from 0 to 2³² − 1",
                )
            }
            // `svm` checks it when training starts.
            Self::Native(_) => Ok(()),
        }
    }

    fn native(&self) -> Kernel {
        match *self {
            Self::Gaussian { eps } => Kernel::Gaussian { gamma: 1.0 / eps },
            Self::Polynomial { constant, degree } => {
                Kernel::Polynomial { gamma: 1.0, coef0: constant, degree: degree as u32 }
            }
            Self::Native(ref kernel) => kernel.clone(),
        }
    }
}

fn require(valid: bool, name: &'static str, value: f64, expected: &'static str) -> Result<()> {
    if valid { Ok(()) } else { Err(svm::Error::Parameter { name, value, expected }.into()) }
}

fn require_positive(name: &'static str, value: f64) -> Result<()> {
    require(value > 0.0 && value.is_finite(), name, value, "positive and finite")
}
