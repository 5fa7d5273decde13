//! Kernels: the inner products that a machine may use.

use std::{fmt, sync::Arc};

use crate::data::{Features, Row, largest};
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
    /// exp(−γ‖u − v‖₁).
    Laplacian {
        /// γ
        gamma: f64,
    },
    /// exp(−γ Σ (uᵢ − vᵢ)²/(uᵢ + vᵢ)), in which 0/0 is 0. No feature may be negative.
    Chi2 {
        /// γ
        gamma: f64,
    },
    /// Σ min(uᵢ, vᵢ), the intersection of two histograms. No feature may be negative.
    Intersection,
    /// u·v/(‖u‖² + ‖v‖² − u·v), which on features of 0 and 1 is Jaccard's index. Two rows of zeros
    /// have the value 1, like any other equal rows.
    ///
    /// It is valid for features of either sign: it is Σₖ tᵏ over k ≥ 1, where t = u·v/(‖u‖² + ‖v‖²)
    /// is a product of two valid kernels and |t| ≤ ½.
    Tanimoto,
    // Binary formats number the variants, so a new one goes here: this one is never stored.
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
    /// let matern = Kernel::custom(|u: Row, v: Row| (-u.squared_distance(v).sqrt()).exp());
    /// assert_eq!(matern.value([3.0, 0.0][..].into(), [0.0, 4.0][..].into()), (-5f64).exp());
    /// ```
    pub fn custom(function: impl KernelFunction + 'static) -> Self {
        Self::Custom(Arc::new(function))
    }

    /// Its name in the command and in Karush's model format, or `custom`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Linear => "linear",
            Self::Polynomial { .. } => "polynomial",
            Self::Gaussian { .. } => "gaussian",
            Self::Sigmoid { .. } => "sigmoid",
            Self::Precomputed => "precomputed",
            Self::Laplacian { .. } => "laplacian",
            Self::Chi2 { .. } => "chi2",
            Self::Intersection => "intersection",
            Self::Tanimoto => "tanimoto",
            Self::Custom(_) => "custom",
        }
    }

    /// K(u, v), straight from its definition.
    pub fn value(&self, u: Row<'_>, v: Row<'_>) -> f64 {
        let sum = |term: fn(f64, f64) -> f64| u.zip(v).fold(0.0, |sum, (a, b)| sum + term(a, b));
        match *self {
            Self::Linear | Self::Precomputed => u.dot(v),
            Self::Polynomial { gamma, coef0, degree } => {
                (gamma * u.dot(v) + coef0).powf(degree.into())
            }
            Self::Gaussian { gamma } => (-gamma * u.squared_distance(v)).exp(),
            Self::Sigmoid { gamma, coef0 } => (gamma * u.dot(v) + coef0).tanh(),
            Self::Laplacian { gamma } => (-gamma * sum(absolute_difference)).exp(),
            Self::Chi2 { gamma } => (-gamma * sum(chi2_difference)).exp(),
            Self::Intersection => sum(f64::min),
            Self::Tanimoto => tanimoto(u, v),
            Self::Custom(ref function) => function.value(u, v),
        }
    }

    /// γ, for the kernels that have one.
    pub fn gamma(&self) -> Option<f64> {
        match *self {
            Self::Polynomial { gamma, .. }
            | Self::Gaussian { gamma }
            | Self::Laplacian { gamma }
            | Self::Chi2 { gamma }
            | Self::Sigmoid { gamma, .. } => Some(gamma),
            _ => None,
        }
    }

    /// The same kernel with another γ, if it has one.
    pub(crate) fn with_gamma(&self, value: f64) -> Self {
        let mut kernel = self.clone();
        if let Self::Polynomial { gamma, .. }
        | Self::Gaussian { gamma }
        | Self::Laplacian { gamma }
        | Self::Chi2 { gamma }
        | Self::Sigmoid { gamma, .. } = &mut kernel
        {
            *gamma = value;
        }
        kernel
    }

    /// Whether it is defined for negative features. If not, training and prediction refuse them.
    pub fn takes_negative_features(&self) -> bool {
        !matches!(self, Self::Chi2 { .. } | Self::Intersection)
    }

    /// Whether it is exp(−γ × a distance).
    pub(crate) fn is_radial(&self) -> bool {
        matches!(self, Self::Gaussian { .. } | Self::Laplacian { .. } | Self::Chi2 { .. })
    }

    /// Whether its matrix on distinct rows is always positive definite, so that it separates any labels.
    ///
    /// Tanimoto's is Σₖ ∫ (u·v)ᵏ exp(−s‖u‖²) exp(−s‖v‖²) sᵏ⁻¹/(k − 1)! ds, over k ≥ 1 and s > 0. So cᵀKc = 0
    /// needs Σ cᵢp(xᵢ) = 0 for every polynomial with p(0) = 0. A row of zeros is orthogonal to the others.
    pub(crate) fn is_definite(&self) -> bool {
        matches!(self, Self::Tanimoto) || (self.is_radial() && self.gamma() > Some(0.0))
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

    /// Refuses the first feature for which the kernel is not defined.
    pub(crate) fn check_domain(&self, features: &Features) -> Result<(), Error> {
        self.check_named_domain(features, |column| format!("the feature in column {column}"))
    }

    /// The same, with the caller's `name` for a column.
    pub(crate) fn check_named_domain(
        &self,
        features: &Features,
        name: impl Fn(usize) -> String,
    ) -> Result<(), Error> {
        if self.takes_negative_features() {
            return Ok(());
        }
        for (row, x) in features.iter().enumerate() {
            if let Some(at) = x.values.iter().position(|&value| value < 0.0) {
                let column = name(x.indices.map_or(at, |indices| indices[at] as usize));
                let (value, kernel) = (x.values[at], self.name());
                let cause = format!(
                    "{column} is {value:?}, but the {kernel} kernel takes no negative values"
                );
                return Err(Error::Value { row, cause });
            }
        }
        Ok(())
    }
}

pub(super) fn absolute_difference(a: f64, b: f64) -> f64 {
    (a - b).abs()
}

pub(super) fn chi2_difference(a: f64, b: f64) -> f64 {
    if a + b == 0.0 { 0.0 } else { (a - b) * ((a - b) / (a + b)) }
}

fn tanimoto(u: Row, v: Row) -> f64 {
    // The value has no unit, so sums are taken in that of the largest feature, and stay in range.
    let unit = largest(u.values.iter().chain(v.values));
    if unit == 0.0 {
        return 1.0;
    }
    let pairs = u.zip(v).map(|(a, b)| (a / unit, b / unit));
    let (dot, squares) =
        pairs.fold((0.0, 0.0), |(dot, squares), (a, b)| (dot + a * b, squares + (a * a + b * b)));
    dot / (squares - dot)
}
