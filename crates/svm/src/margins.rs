//! Margins and optimality conditions, recomputed from a model and data.

use crate::{Dataset, Error, Model};

/// One machine's margins on a data set.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Margins {
    /// ‖w‖, in the kernel's feature space.
    pub norm: f64,
    /// The rows that concern the machine: those of its two classes, or all of them.
    pub rows: Vec<RowMargin>,
    /// The optimality conditions. They hold only on the data that the model was trained on.
    pub kkt: KktReport,
}

/// Where one row lies.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RowMargin {
    /// The row's number in the data.
    pub row: usize,
    /// y·f(x) for a classifier, f(x) for one class, and ε − |y − f(x)| for a regression.
    pub functional: f64,
    /// The functional margin over ‖w‖: for a classifier, the signed distance to the boundary.
    pub geometric: f64,
    /// The row's multiplier α, which is zero unless it is a support vector.
    pub alpha: f64,
}

/// How well a machine meets the Karush–Kuhn–Tucker conditions.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct KktReport {
    /// The most by which a row is on the wrong side of its margin: inside it with α under its
    /// bound, or beyond it with α above zero.
    pub violation: f64,
    /// The most by which a multiplier is outside its bounds.
    pub bound_violation: f64,
    /// |Σ αᵢyᵢ|, which should be zero. One-class machines have no such condition.
    pub imbalance: f64,
    /// ½‖w‖² plus the cost of the rows inside the margin.
    pub primal_objective: f64,
    /// The minimised dual. At the optimum it is minus the primal objective.
    pub dual_objective: f64,
    /// The number of support vectors with α under its bound, which lie on the margin.
    pub free: usize,
    /// The number of support vectors with α at its bound.
    pub at_bound: usize,
    /// The number of support vectors that are not rows of this data.
    pub unmatched: usize,
}

impl Model {
    /// Each machine's margin 1/‖w‖: the distance from its boundary to where |f| = 1. The gap
    /// between two classes is twice as wide.
    pub fn margin(&self) -> Vec<f64> {
        self.machines().iter().filter_map(|machine| Some(machine.summary?.norm.recip())).collect()
    }

    /// Each machine's margins and KKT report on `data`, from nothing but the model and the data.
    ///
    /// # Errors
    /// As for [`decision_values`](Self::decision_values).
    pub fn margins(&self, _data: &Dataset) -> Result<Vec<Margins>, Error> {
        Err(Error::Unsupported("margins are not written yet".into()))
    }
}
