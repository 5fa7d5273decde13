//! The methods, and what they share.

pub(crate) mod active;
mod certificates;
mod context;
pub(crate) mod convexity;
pub(crate) mod first_order;
mod forecast;
pub(crate) mod interior;
pub(crate) mod kkt;
pub(crate) mod monitor;
mod refine;
pub(crate) mod scaling;
pub(crate) mod start;

pub(crate) use context::{Context, Inputs, Workspace};
pub(crate) use forecast::Forecast;
pub(crate) use monitor::Stop;

use crate::api::Settings;
use crate::error::Error;
use crate::linalg::Sums;
use crate::linalg::edit::Edit;
use crate::problem::Problem;
use crate::scalar::Scalar;
use kkt::Systems;

/// One algorithm. Its value holds whatever it keeps from one solve to the next.
pub(crate) trait Method<T>: Send + Sync {
    /// Offers candidates to `context` until one settles the problem, or it has some other reason to
    /// stop. It neither retries nor hands over, and it cannot return a verdict: the context holds the
    /// verifier's, if there is one.
    fn solve(&mut self, context: &mut Context<T>, systems: &mut Systems<T>) -> Result<Stop, Error>;

    fn note_new_matrices(&mut self) {}

    /// Follows an edit of the constraints, which the problem has had.
    fn note_edit(&mut self, _problem: &Problem<T>, _edit: &Edit) {
        self.note_new_matrices();
    }

    /// A copy, if it keeps anything that a later solve would gain from.
    fn duplicate(&self) -> Option<Box<dyn Method<T>>> {
        None
    }

    /// Allocates now what some later solve of this shape might need.
    fn reserve(&mut self, _problem: &Problem<T>, _settings: &Settings) {}
}

/// Hx + Vw + q, which is Px + q if w = Vᵀx.
fn write_gradient<T: Scalar>(problem: &Problem<T>, x: &[T], w: &[T], gradient: &mut [T]) {
    gradient.copy_from_slice(&problem.q);
    problem.hessian.apply(x, w, &mut Sums::Plain(gradient));
}
