//! The builder, with linfa-svm's names and meanings.

use std::{marker::PhantomData, time::Duration};

use linfa::{Float, ParamGuard, composing::platt_scaling::PlattParams, dataset::Pr};
use svm::{Kernel, Trainer};

use crate::arrays::widen;
use crate::error::{Result, SvmError};
use crate::valid_params::{KernelChoice, Penalty, Platt, SvmValidParams};

/// What to train, on records of `F`, to predict a `T`. `fit` and [`ParamGuard::check`] check the values.
///
/// Of several calls that set C or ν the last one counts, and likewise for the kernel.
///
/// ```
/// use karush_linfa::Svm;
/// use linfa::ParamGuard;
///
/// assert!(Svm::<f64, bool>::params().nu_weight(0.1).gaussian_kernel(80.0).check().is_ok());
///
/// let error = Svm::<f64, bool>::params().nu_weight(1.5).check().unwrap_err();
/// assert_eq!(error.to_string(), "nu must be above 0 and at most 1, not 1.5");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SvmParams<F, T>(SvmValidParams<F, T>);

impl<F: Float, T> SvmParams<F, T> {
    /// The linear kernel, C = 1 and a tolerance of 1e-7. A regression has ε = 1, as in linfa-svm.
    pub fn new() -> Self {
        Self(SvmValidParams {
            penalty: Penalty::Costs { positive: 1.0, negative: 1.0 },
            kernel: KernelChoice::Native(Kernel::Linear),
            tolerance: 1e-7,
            shrinking: true,
            platt: Platt::Training(PlattParams::default()),
            cache_bytes: Trainer::DEFAULT_CACHE_BYTES,
            threads: 0,
            time_limit: None,
            types: PhantomData,
        })
    }

    /// Sets a classifier's C for the rows that are `true`, and for those that are `false`. If both
    /// are infinite, the margin is hard. A regression reads the two as C and ε, as in linfa-svm.
    pub fn pos_neg_weights(self, c_pos: F, c_neg: F) -> Self {
        self.penalty(Penalty::Costs { positive: widen(c_pos), negative: widen(c_neg) })
    }

    /// Sets ν, in (0, 1]: the largest share of the rows that may be inside a classifier's margin, or
    /// be outliers of one class. A regression reads it as both ν and C, as in linfa-svm.
    pub fn nu_weight(self, nu: F) -> Self {
        self.penalty(Penalty::Nu(widen(nu)))
    }

    /// Uses the kernel u·v.
    pub fn linear_kernel(self) -> Self {
        self.kernel(Kernel::Linear)
    }

    /// Uses the kernel exp(−‖u − v‖²/`eps`). So `eps` is 1/γ.
    pub fn gaussian_kernel(mut self, eps: F) -> Self {
        self.0.kernel = KernelChoice::Gaussian { eps: widen(eps) };
        self
    }

    /// Uses the kernel (u·v + `constant`) to the power `degree`, which must be a whole number.
    pub fn polynomial_kernel(mut self, constant: F, degree: F) -> Self {
        let (constant, degree) = (widen(constant), widen(degree));
        self.0.kernel = KernelChoice::Polynomial { constant, degree };
        self
    }

    /// Uses any of Karush's kernels. Its parameters are checked by `fit` alone.
    pub fn kernel(mut self, kernel: Kernel) -> Self {
        self.0.kernel = KernelChoice::Native(kernel);
        self
    }

    /// Sets the [tolerance](Trainer::tolerance): the largest KKT violation to accept.
    pub fn eps(mut self, eps: F) -> Self {
        self.0.tolerance = widen(eps);
        self
    }

    /// Whether to use [shrinking](Trainer::shrinking). Unlike in linfa-svm it is on by default,
    /// since the model meets the same check either way.
    pub fn shrinking(mut self, shrinking: bool) -> Self {
        self.0.shrinking = shrinking;
        self
    }

    /// Fits probabilities to the training rows' decision values, with these settings of linfa's
    /// Platt scaling. That is the default. Every row of positive weight counts once.
    pub fn with_platt_params(mut self, platt: PlattParams<f64, ()>) -> Self {
        self.0.platt = Platt::Training(platt);
        self
    }

    /// Limits the memory for kernel values. The default is 1 GiB.
    pub fn cache_bytes(mut self, bytes: usize) -> Self {
        self.0.cache_bytes = bytes;
        self
    }

    /// Sets the number of threads for training. The default, 0, uses rayon's current pool.
    pub fn threads(mut self, threads: usize) -> Self {
        self.0.threads = threads;
        self
    }

    /// Ends a fit that takes longer with [`svm::Error::Stopped`].
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.0.time_limit = Some(limit);
        self
    }

    fn penalty(mut self, penalty: Penalty) -> Self {
        self.0.penalty = penalty;
        self
    }
}

impl<F: Float> SvmParams<F, Pr> {
    /// Fits probabilities to decision values from five-fold cross-validation, as LIBSVM does, and
    /// with the rows' weights. It costs five more fits, and avoids the overconfidence of a map
    /// that is fitted to the training rows.
    pub fn cross_validated_platt(mut self) -> Self {
        self.0.platt = Platt::CrossValidated;
        self
    }
}

impl<F: Float> SvmParams<F, F> {
    /// Trains an ε-SVR, in which errors up to `loss_eps` are free. `None` means 0.1.
    pub fn c_svr(self, c: F, loss_eps: Option<F>) -> Self {
        self.penalty(Penalty::EpsilonSvr { c: widen(c), epsilon: loss_eps.map_or(0.1, widen) })
    }

    /// Trains a ν-SVR, with at most the share `nu` of the rows outside its tube. `None` means C = 1.
    pub fn nu_svr(self, nu: F, c: Option<F>) -> Self {
        self.penalty(Penalty::NuSvr { c: c.map_or(1.0, widen), nu: widen(nu) })
    }

    /// The same as `c_svr(c, None).eps(eps)`.
    #[deprecated(note = "use c_svr and eps")]
    pub fn c_eps(self, c: F, eps: F) -> Self {
        self.c_svr(c, None).eps(eps)
    }

    /// The same as `nu_svr(nu, None).eps(eps)`.
    #[deprecated(note = "use nu_svr and eps")]
    pub fn nu_eps(self, nu: F, eps: F) -> Self {
        self.nu_svr(nu, None).eps(eps)
    }
}

impl<F: Float, T> Default for SvmParams<F, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<F: Float, T> ParamGuard for SvmParams<F, T> {
    type Checked = SvmValidParams<F, T>;
    type Error = SvmError;

    fn check_ref(&self) -> Result<&Self::Checked> {
        self.0.check().map(|()| &self.0)
    }

    fn check(self) -> Result<Self::Checked> {
        self.0.check().map(|()| self.0)
    }
}
