//! What decomposition asks of an operator whose rows are kept in several places.

/// The holders of a gradient that is divided into shards, as the solver sees them.
///
/// An [`Operator`](crate::Operator) offers them if no one place can multiply by all its rows. Each holder keeps
/// a [`Shard`](crate::shard::Shard), and the solver keeps x. With the `serde` feature, all that passes between them
/// can be serialised. The [module](crate::shard) has an example.
pub trait Shards: Send + Sync {
    /// Divides the variables among the holders, and gives each a new shard, made from `part_of` its own
    /// variables, which must ascend. A solve is fastest if each holder has a fair sample of them.
    ///
    /// # Errors
    /// If a holder cannot be reached.
    fn deal(&self, part_of: &dyn Fn(&[usize]) -> Part) -> Result<(), Fault>;

    /// Gives `request` to every shard, and returns their replies, in the same order each time.
    ///
    /// # Errors
    /// If a holder cannot be reached, or no longer has its shard.
    fn ask(&self, request: &Request) -> Result<Vec<Reply>, Fault>;
}

/// Why the holders did not answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// A shard is gone. The solver deals again, computes the gradient afresh from x, and goes on.
    Lost,
    /// The solve cannot go on, and ends with [`Error::Shards`](crate::Error::Shards).
    Failed(String),
}

impl Fault {
    /// This many losses in a row, with no work finished between them, are a failure.
    pub const MAX_LOSSES: usize = 10;
}

/// One shard's part of the problem, in the scaled variables u of decomposition.
// The fields are those of the back end's `StandardForm`, with the current u.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Part {
    pub(crate) variables: Vec<usize>,
    pub(crate) coefficients: Option<Vec<f64>>,
    pub(crate) group: Vec<u32>,
    pub(crate) totals: Vec<f64>,
    pub(crate) divisors: Vec<f64>,
    pub(crate) linear: Vec<f64>,
    pub(crate) lower: Vec<f64>,
    pub(crate) upper: Vec<f64>,
    pub(crate) u: Vec<f64>,
}

/// A change in x, and what each shard is to do with its product with P.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Request {
    pub(crate) columns: Vec<usize>,
    pub(crate) steps: Vec<f64>,
    /// Variables, each with its new u.
    pub(crate) values: Vec<(usize, f64)>,
    pub(crate) is_rough: bool,
    pub(crate) task: Task,
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Task {
    /// Add it to the running gradient.
    Start,
    /// Add it on the active variables only. Then report the gradient of the variables in `values`, and in each
    /// direction that of the `candidates` worst violators and as many others. `extremes` holds each group's
    /// extreme gradients before the change, over all shards.
    Round { extremes: Vec<[f64; 2]>, shrinks: bool, candidates: usize },
    /// Add it to the gradient of the last audit, and take the sum as the running gradient.
    Audit,
    /// Report the whole running gradient.
    Gather,
}

impl Request {
    /// The variables that change. There are at most a few thousand.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// The change in each of them.
    pub fn steps(&self) -> &[f64] {
        &self.steps
    }

    /// Whether the product may be that of the operator's [approximation](crate::Operator::approximation).
    pub fn is_rough(&self) -> bool {
        self.is_rough
    }
}

/// Some entries of a shard's gradient.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Reply {
    pub(crate) gradient: Vec<(usize, f64)>,
    pub(crate) census: Census,
    /// Its variables' share of the duality gap, roughly.
    pub(crate) gap: f64,
}

/// The numbers of variables that are active, free and not zero.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Census {
    pub active: usize,
    pub free: usize,
    pub support: usize,
}
