//! The methods, and what they share.

pub(crate) mod active;
mod certificates;
mod context;
pub(crate) mod convexity;
pub(crate) mod coordinate;
pub(crate) mod decomposition;
pub(crate) mod interior;
pub(crate) mod kkt;
pub(crate) mod monitor;
mod refine;
pub(crate) mod scaling;
pub(crate) mod start;

pub(crate) use context::{Context, Subsolvers, Workspace};
pub(crate) use monitor::Stop;

use crate::api::Settings;
use crate::error::Error;
use crate::problem::Problem;

/// A back end. Its value holds whatever it keeps from one solve to the next.
pub(crate) trait Method<T>: Send + Sync {
    /// Offers candidates to `context` until one settles the problem, or it can do no more. It cannot
    /// return a verdict: the context holds the verifier's, if there is one.
    fn solve(&mut self, context: &mut Context<T>) -> Result<Stop, Error>;

    /// P or A has changed, or the start is no longer this method's own last solution.
    fn note_new_matrices(&mut self) {}

    /// Allocates now what only some later solve of this shape might need.
    fn reserve(&mut self, problem: &Problem<T>, settings: &Settings) {
        let _ = (problem, settings);
    }

    /// The time of one iteration over that of a product with P and A, for a method that can tell.
    fn cost_in_products(&mut self, problem: &Problem<T>) -> f64 {
        let _ = problem;
        0.0
    }
}
