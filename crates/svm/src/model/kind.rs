//! The kinds of machine.

/// A [`Formulation`](crate::Formulation) without its parameters, which is all that prediction needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "kebab-case")
)]
#[non_exhaustive]
pub enum Kind {
    /// [`Formulation::CSvc`](crate::Formulation::CSvc)
    CSvc,
    /// [`Formulation::NuSvc`](crate::Formulation::NuSvc)
    NuSvc,
    /// [`Formulation::OneClass`](crate::Formulation::OneClass)
    OneClass,
    /// [`Formulation::EpsilonSvr`](crate::Formulation::EpsilonSvr)
    EpsilonSvr,
    /// [`Formulation::NuSvr`](crate::Formulation::NuSvr)
    NuSvr,
}

impl Kind {
    /// The name in Karush's model files and reports, such as `"c-svc"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::CSvc => "c-svc",
            Self::NuSvc => "nu-svc",
            Self::OneClass => "one-class",
            Self::EpsilonSvr => "epsilon-svr",
            Self::NuSvr => "nu-svr",
        }
    }

    /// Whether it predicts one of several classes.
    pub fn is_classification(self) -> bool {
        matches!(self, Self::CSvc | Self::NuSvc)
    }

    /// Whether it predicts a quantity.
    pub fn is_regression(self) -> bool {
        matches!(self, Self::EpsilonSvr | Self::NuSvr)
    }
}

/// The cost of a row that falls short of its margin, or lies outside the tube, by ξ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "kebab-case")
)]
#[non_exhaustive]
pub enum Loss {
    /// Cξ: the hinge, or in a regression the ε-insensitive loss.
    #[default]
    Hinge,
    /// Cξ², which is LIBLINEAR's default. The multipliers then have no upper bound.
    SquaredHinge,
}

/// The penalty on a linear machine's w.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "kebab-case")
)]
#[non_exhaustive]
pub enum Regulariser {
    /// ½‖w‖², which maximises the margin.
    #[default]
    L2,
    /// ‖w‖₁, which makes most weights exactly zero. It needs [`Loss::SquaredHinge`] and a finite C, and
    /// its model has no support vectors.
    L1,
}

/// How more than two classes are divided among machines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "kebab-case")
)]
#[non_exhaustive]
pub enum Multiclass {
    /// A machine for each pair of classes, and a vote, as in LIBSVM.
    #[default]
    OneAgainstOne,
    /// A machine for each class, of which the largest f wins, as in LIBLINEAR.
    OneAgainstRest,
}
