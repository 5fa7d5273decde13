//! The names of the back ends.

use crate::named::named;

named! {
    /// An algorithm. A back end that the caller names is the one that runs.
    #[derive(Default)]
    Backend {
        /// Runs the method with the least estimated cost, and another if that falls short.
        #[default]
        Auto = "auto",
        /// For any problem, dense, sparse or low-rank.
        InteriorPoint = "interior-point",
        /// For definite, small or very wide problems, exact active sets and warm starts.
        ActiveSet = "active-set",
        /// For box constraints with one equality per group of variables, when P is too large to store.
        Decomposition = "decomposition",
        /// The interior point with no factorisation, for sparse problems whose factor would fill in.
        ConjugateGradient = "conjugate-gradient",
        /// For the constraints of decomposition, when P is D + VVᵀ and V is large: dual coordinate descent.
        Coordinate = "coordinate",
    }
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
}
