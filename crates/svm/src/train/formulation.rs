//! The five kinds of machine and their parameters.

use crate::error::{Error, require, require_not_negative, require_positive};
use crate::model::Kind;

/// What to learn, with the parameters of that kind of machine.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Formulation {
    /// Classification.
    CSvc {
        /// The cost of each unit by which a row falls short of its margin. Infinity gives the
        /// true hard margin.
        c: f64,
    },
    /// Classification, with the share of support vectors chosen in place of C.
    NuSvc {
        /// In (0, 1]: at most this share of rows is inside the margin, and at least this share
        /// supports it.
        nu: f64,
    },
    /// Outlier detection: +1 inside the region where most of the data lies, −1 outside.
    OneClass {
        /// In (0, 1]: at most this share of the training rows is outside.
        nu: f64,
    },
    /// Regression.
    EpsilonSvr {
        /// The cost of each unit of error beyond ε.
        c: f64,
        /// The half-width of the tube in which errors are free.
        epsilon: f64,
    },
    /// Regression, with the share of support vectors chosen in place of ε.
    NuSvr {
        /// The cost of each unit of error beyond the tube.
        c: f64,
        /// In (0, 1]: at most this share of the rows is outside the tube.
        nu: f64,
    },
}

impl Formulation {
    /// Classification with no row inside the margin.
    pub const HARD_MARGIN: Self = Self::CSvc { c: f64::INFINITY };

    /// The kind of machine.
    pub fn kind(self) -> Kind {
        match self {
            Self::CSvc { .. } => Kind::CSvc,
            Self::NuSvc { .. } => Kind::NuSvc,
            Self::OneClass { .. } => Kind::OneClass,
            Self::EpsilonSvr { .. } => Kind::EpsilonSvr,
            Self::NuSvr { .. } => Kind::NuSvr,
        }
    }

    /// C, for the kinds that have one.
    pub fn c(self) -> Option<f64> {
        match self {
            Self::CSvc { c } | Self::EpsilonSvr { c, .. } | Self::NuSvr { c, .. } => Some(c),
            Self::NuSvc { .. } | Self::OneClass { .. } => None,
        }
    }

    /// The same formulation with another C, if it has one.
    pub(crate) fn with_c(mut self, value: f64) -> Self {
        if let Self::CSvc { c } | Self::EpsilonSvr { c, .. } | Self::NuSvr { c, .. } = &mut self {
            *c = value;
        }
        self
    }

    pub(crate) fn check(self) -> Result<(), Error> {
        match self {
            Self::CSvc { c } => require(c > 0.0, "C", c, "positive")?,
            Self::EpsilonSvr { c, .. } | Self::NuSvr { c, .. } => require_positive("C", c)?,
            _ => {}
        }
        match self {
            Self::NuSvc { nu } | Self::OneClass { nu } | Self::NuSvr { nu, .. } => {
                require(nu > 0.0 && nu <= 1.0, "nu", nu, "above 0 and at most 1")
            }
            Self::EpsilonSvr { epsilon, .. } => require_not_negative("epsilon", epsilon),
            Self::CSvc { .. } => Ok(()),
        }
    }
}
