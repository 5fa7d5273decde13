//! Kernels: the inner products that a machine may use.

use std::{fmt, sync::Arc};

use crate::data::Row;
use crate::error::{Error, require, require_not_negative};

/// An inner product K(u, v) = φ(u)·φ(v) in some feature space.
///
/// A kernel is valid when its Gram matrices are symmetric and positive semidefinite.
#[derive(Clone, Debug)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "kebab-case")
)]
#[non_exhaustive]
pub enum Kernel {
    /// u·v
    Linear,
    /// (γ u·v + r)ᵈ. With r < 0 it need not be valid, and trains to a stationary point.
    Polynomial {
        /// γ
        gamma: f64,
        /// r
        coef0: f64,
        /// d
        degree: u32,
    },
    /// exp(−γ‖u − v‖²), also called the radial basis function.
    Gaussian {
        /// γ
        gamma: f64,
    },
    /// tanh(γ u·v + r). It need not be valid, and trains to a stationary point.
    Sigmoid {
        /// γ
        gamma: f64,
        /// r
        coef0: f64,
    },
    /// The features are kernel values: column j of any row x holds K(x, xⱼ), for training row j.
    ///
    /// A model stores the support vector xⱼ as the row with a single 1 in column j, so that
    /// K(x, xⱼ) is the dot product of the two.
    Precomputed,
    /// A function of the caller's. See [`Kernel::custom`].
    #[cfg_attr(feature = "serde", serde(skip))]
    Custom(Arc<dyn KernelFunction>),
}

/// A kernel of the caller's own. Closures implement it.
pub trait KernelFunction: Send + Sync {
    /// K(u, v).
    fn value(&self, u: Row<'_>, v: Row<'_>) -> f64;
}

impl<F: Fn(Row<'_>, Row<'_>) -> f64 + Send + Sync> KernelFunction for F {
    fn value(&self, u: Row<'_>, v: Row<'_>) -> f64 {
        self(u, v)
    }
}

impl fmt::Debug for dyn KernelFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("KernelFunction")
    }
}

impl Kernel {
    /// The Gaussian kernel of width σ: exp(−‖u − v‖²/(2σ²)).
    pub fn gaussian_with_sigma(sigma: f64) -> Self {
        Self::Gaussian { gamma: 0.5 / (sigma * sigma) }
    }

    /// A kernel of the caller's own.
    ///
    /// ```
    /// use svm::{Kernel, Row};
    ///
    /// let laplacian = Kernel::custom(|u: Row, v: Row| (-u.squared_distance(v).sqrt()).exp());
    /// assert_eq!(laplacian.value([3.0, 0.0][..].into(), [0.0, 4.0][..].into()), (-5f64).exp());
    /// ```
    pub fn custom(function: impl KernelFunction + 'static) -> Self {
        Self::Custom(Arc::new(function))
    }

    /// K(u, v), straight from its definition.
    pub fn value(&self, u: Row<'_>, v: Row<'_>) -> f64 {
        match *self {
            Self::Linear | Self::Precomputed => u.dot(v),
            Self::Polynomial { gamma, coef0, degree } => {
                (gamma * u.dot(v) + coef0).powf(degree.into())
            }
            Self::Gaussian { gamma } => (-gamma * u.squared_distance(v)).exp(),
            Self::Sigmoid { gamma, coef0 } => (gamma * u.dot(v) + coef0).tanh(),
            Self::Custom(ref function) => function.value(u, v),
        }
    }

    /// γ, for the kernels that have one.
    pub fn gamma(&self) -> Option<f64> {
        match *self {
            Self::Polynomial { gamma, .. }
            | Self::Gaussian { gamma }
            | Self::Sigmoid { gamma, .. } => Some(gamma),
            _ => None,
        }
    }

    /// The same kernel with another γ, if it has one.
    pub(crate) fn with_gamma(&self, value: f64) -> Self {
        let mut kernel = self.clone();
        if let Self::Polynomial { gamma, .. }
        | Self::Gaussian { gamma }
        | Self::Sigmoid { gamma, .. } = &mut kernel
        {
            *gamma = value;
        }
        kernel
    }

    /// False for the kernels that are known to have indefinite Gram matrices.
    pub(crate) fn may_be_valid(&self) -> bool {
        match *self {
            Self::Sigmoid { .. } => false,
            Self::Polynomial { coef0, .. } => coef0 >= 0.0,
            _ => true,
        }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if let Some(gamma) = self.gamma() {
            require_not_negative("gamma", gamma)?;
        }
        match *self {
            Self::Polynomial { coef0, .. } | Self::Sigmoid { coef0, .. } => {
                require(coef0.is_finite(), "coef0", coef0, "finite")
            }
            _ => Ok(()),
        }
    }
}
