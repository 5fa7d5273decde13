//! The names of the back ends.

use std::fmt;

/// An algorithm. A back end that the caller names is the one that runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Backend {
    /// Runs the method with the least estimated cost, and another if that falls short.
    #[default]
    Auto,
    /// For any problem, dense, sparse or low-rank.
    InteriorPoint,
    /// For definite or small problems, exact active sets and warm starts.
    ActiveSet,
    /// For box constraints with one equality per group of variables, when P is too large to store.
    Decomposition,
    /// The interior point with no factorisation, for sparse problems whose factor would fill in.
    ConjugateGradient,
    /// For the constraints of decomposition, when P is D + VVᵀ and V is large: dual coordinate descent.
    Coordinate,
}

impl Backend {
    /// Every back end that takes P in any form, `Auto` first. That leaves out only
    /// [`Coordinate`](Self::Coordinate).
    pub const ALL: &[Backend] = &[
        Self::Auto,
        Self::InteriorPoint,
        Self::ActiveSet,
        Self::Decomposition,
        Self::ConjugateGradient,
    ];

    /// The name that [`FromStr`](std::str::FromStr) reads, such as `"interior-point"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::InteriorPoint => "interior-point",
            Self::ActiveSet => "active-set",
            Self::Decomposition => "decomposition",
            Self::Coordinate => "coordinate",
            Self::ConjugateGradient => "conjugate-gradient",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
