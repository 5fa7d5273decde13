//! What branch and bound needs of a solver: checkpoints, a cutoff and copies.

use std::sync::Arc;

use super::Solver;
use crate::backend::start::Start;
use crate::error::Error;
use crate::scalar::Scalar;

/// A [`Solver`]'s limits and its start, to go back to. It holds no matrix.
#[derive(Clone, Debug)]
pub struct Checkpoint<T = f64> {
    lower: Vec<T>,
    upper: Vec<T>,
    start: Start<T>,
    numbering: Arc<()>,
}

/// ```
/// use qp::{Problem, Settings, Solver, Status};
///
/// // The nearest point to (0.4, 0.9). Its first entry must be 0 or 1.
/// let problem = Problem::builder([[1.0_f64, 0.0], [0.0, 1.0]], &[-0.4, -0.9])
///     .at_most([[1.0, 1.0]], &[1.5])
///     .bounds(&[0.0; 2], &[1.0; 2]);
/// let mut solver = Solver::new(problem.build()?, Settings::default())?;
/// solver.solve()?;
/// let root = solver.checkpoint();
///
/// solver.set_bounds(&[0.0, 0.0], &[0.0, 1.0])?;
/// let incumbent = solver.solve()?.objective;
///
/// solver.restore(&root)?;
/// solver.set_bounds(&[1.0, 0.0], &[1.0, 1.0])?;
/// solver.set_cutoff(incumbent)?;
/// let other = solver.solve()?;
/// assert!(other.status == Status::Cutoff && other.objective >= incumbent);
/// # Ok::<(), qp::Error>(())
/// ```
impl<T: Scalar> Solver<T> {
    /// Lets later solves end as [`Cutoff`](crate::Status::Cutoff) once the verifier has checked that no
    /// feasible point has a smaller objective than this. A solve that finds the optimum first still returns
    /// it, and only the dual active set, principal pivoting and the interior point stop early. Infinity, the
    /// default, switches this off.
    ///
    /// # Errors
    /// If it is NaN.
    pub fn set_cutoff(&mut self, objective: T) -> Result<(), Error> {
        if objective.is_nan() {
            return Err(Error::InvalidSetting { name: "the cutoff", requirement: "a number" });
        }
        self.driver.cutoff = Some(objective);
        Ok(())
    }

    /// Saves the bounds, the rows' limits and the start, which is the last optimum unless another was given.
    pub fn checkpoint(&self) -> Checkpoint<T> {
        let (lower, upper) = (self.problem.lower.clone(), self.problem.upper.clone());
        Checkpoint {
            lower,
            upper,
            start: self.driver.start.clone(),
            numbering: self.numbering.clone(),
        }
    }

    /// Goes back to the limits and the start of a checkpoint. Rows that were added since then stay as they
    /// are, and so do the objective, the matrices and the cutoff. Rows are matched by number, so copies
    /// that exchange checkpoints must have added the same rows.
    ///
    /// # Errors
    /// If any other edit came between, or the checkpoint is from an unrelated solver.
    pub fn restore(&mut self, checkpoint: &Checkpoint<T>) -> Result<(), Error> {
        let Checkpoint { lower, upper, start, numbering } = checkpoint;
        if !Arc::ptr_eq(numbering, &self.numbering) || lower.len() > self.problem.lower.len() {
            let requirement = "from this solver or a copy of it, with no edit since but added rows";
            return Err(Error::InvalidSetting { name: "a checkpoint", requirement });
        }
        self.problem.lower[..lower.len()].copy_from_slice(lower);
        self.problem.upper[..upper.len()].copy_from_slice(upper);
        self.driver.start_from(start, &self.problem);
        Ok(())
    }
}

/// The copy has its own problem, and the factors of the active-set methods.
impl<T: Scalar> Clone for Solver<T> {
    fn clone(&self) -> Self {
        Self {
            problem: self.problem.clone(),
            settings: self.settings.clone(),
            driver: self.driver.duplicate(),
            solution: self.solution.clone(),
            spare: None,
            solved: self.solved,
            numbering: self.numbering.clone(),
        }
    }
}
