//! Takes a dual to the back end that suits it. `docs/svm.md` has the table.

use std::sync::Arc;

use qp::{Backend, Hessian, Matrix, Problem, Settings, Solution, Solver, Status};

use super::factor::{Factor, Frame};
use super::statement::Dual;
use crate::error::Error;
use crate::kernel::Kernel;
use crate::kernel::bulk::Gram;
use crate::train::Task;
use crate::train::dual::Fitter;

/// Up to this many rows, the kernel matrix is formed and the dual is solved exactly.
pub(crate) const SMALL: usize = 400;
/// The rows on which a caller's kernel is checked where its matrix is not formed.
const SPOT_CHECK: usize = 128;
/// The tolerance that stands in for an exact solve where no exact back end applies.
const TIGHT: f64 = 1e-8;
/// The most rows whose kernel matrix is formed for a back end that the caller named: 2 GB of it.
const MAX_DENSE: usize = 16_000;
/// The asymmetry that six printed digits leave in a precomputed kernel.
const PRINTED_ASYMMETRY: f64 = 1e-5;
/// The rounds of decomposition that a hard margin gets: about the cost of an interior point.
const HARD_MARGIN_ROUNDS: usize = 40;

impl Fitter<'_> {
    /// Solves a dual whose Hessian is given by `factor`.
    pub fn solve_with_factor(
        &self,
        factor: &Factor,
        dual: &Dual,
        task: &Task,
    ) -> Result<(Solution, Frame), Error> {
        let (hessian, frame) = factor.hessian(&dual.rows, dual.is_balanced())?;
        let backend = self.trainer.backend;
        if backend == Backend::Auto
            && dual.is_hard_margin()
            && dual.rows.len() > SMALL
            && let Some(solution) = self.search_for_support(factor, dual, hessian.clone(), task)?
        {
            return Ok((solution, frame));
        }
        Ok((solve(dual, hessian, self.settings(backend), None, task)?, frame))
    }

    /// A hard margin, or the lack of one, rests on a few rows. Decomposition finds them in a few
    /// rounds if the data is well scaled, while an interior point works on all rows throughout.
    fn search_for_support(
        &self,
        factor: &Factor,
        dual: &Dual,
        hessian: Hessian,
        task: &Task,
    ) -> Result<Option<Solution>, Error> {
        let settings = self
            .settings(Backend::Decomposition)
            .violation_tolerance(self.trainer.tolerance.min(TIGHT))
            .max_iterations(HARD_MARGIN_ROUNDS);
        let mut found = solve(dual, hessian, settings, None, task)?;
        let settled = match found.status {
            Status::Unbounded => self.confirm_ray(factor, dual, &mut found.x, task)?,
            status => matches!(status, Status::Optimal | Status::Interrupted),
        };
        Ok(settled.then_some(found))
    }

    /// In a kernel matrix a thin margin is squared and lost, so a ray found there is sought again
    /// among the features of its own rows. Returns whether there is one, and puts it in `ray`.
    fn confirm_ray(
        &self,
        factor: &Factor,
        dual: &Dual,
        ray: &mut [f64],
        task: &Task,
    ) -> Result<bool, Error> {
        let support: Vec<usize> = (0..ray.len()).filter(|&k| ray[k] != 0.0).collect();
        let part = dual.restricted_to(&support);
        let hessian = factor.hessian(&part.rows, true)?.0;
        let exact = solve(&part, hessian, self.settings(Backend::Auto), None, task)?;
        support.iter().zip(&exact.x).for_each(|(&k, &beta)| ray[k] = beta);
        Ok(exact.status == Status::Unbounded)
    }

    /// The features of a wide linear machine, if the `solution` from its kernel matrix, whose
    /// largest entry is `scale`, will not do.
    pub fn factor_to_retry_with(
        &self,
        dual: &Dual,
        solution: &mut Solution,
        scale: f64,
        task: &Task,
    ) -> Result<Option<Factor>, Error> {
        let doubtful = match solution.status {
            // Decomposition has allowed for the rounding in the matrix, which the others take as exact.
            Status::Optimal => {
                solution.backend != Backend::Decomposition && blur(scale, &solution.x) > TIGHT
            }
            status => matches!(status, Status::Unbounded | Status::Inaccurate),
        };
        if !(doubtful
            && matches!(self.kernel, Kernel::Linear)
            && self.trainer.backend != Backend::Decomposition)
        {
            return Ok(None);
        }
        let Some(factor) = Factor::of(self.kernel, self.data.features()) else { return Ok(None) };
        let confirmed = solution.status == Status::Unbounded
            && self.confirm_ray(&factor, dual, &mut solution.x, task)?;
        Ok((!confirmed).then_some(factor))
    }

    fn settings(&self, backend: Backend) -> Settings {
        // Only a kernel of the caller's can be invalid by surprise.
        let known = !matches!(self.kernel, Kernel::Custom(_) | Kernel::Precomputed);
        Settings::default()
            .backend(backend)
            .assume_convex(known)
            .violation_tolerance(self.trainer.tolerance)
    }

    /// Solves the dual of `rows` rows. Clears `convex` if the matrix turns out indefinite.
    pub fn solve_with_gram(
        &self,
        gram: &Arc<Gram>,
        dual: &Dual,
        rows: usize,
        start: Option<Vec<f64>>,
        convex: &mut bool,
        task: &Task,
    ) -> Result<Solution, qp::Error> {
        let (trainer, small) = (self.trainer, rows <= SMALL);
        let decompose = |tolerance: f64, start: Option<&[f64]>| {
            let bytes = task.share_of(self.cache_bytes);
            let settings = self
                .settings(Backend::Decomposition)
                .violation_tolerance(tolerance)
                .shrinking(trainer.shrinking)
                .memory_limit(bytes as u64);
            let settings =
                trainer.max_iterations.into_iter().fold(settings, Settings::max_iterations);
            solve(dual, Hessian::operator(gram.operator(&dual.rows, bytes)), settings, start, task)
        };
        let exactly = |start: Option<&[f64]>| {
            solve(dual, self.dense(gram, &dual.rows)?, self.settings(trainer.backend), start, task)
        };
        match trainer.backend {
            Backend::Auto if small => {}
            Backend::Auto | Backend::Decomposition => {
                if matches!(self.kernel, Kernel::Custom(_)) {
                    self.spot_check(gram, &dual.rows[..dual.rows.len().min(SPOT_CHECK)])?;
                }
                return decompose(trainer.tolerance, start.as_deref());
            }
            _ => return exactly(None),
        }
        if *convex {
            match exactly(start.as_deref()) {
                // Printing a singular matrix is enough to make it indefinite, and LIBSVM takes it.
                Err(qp::Error::NotConvex { .. }) if matches!(self.kernel, Kernel::Precomputed) => {
                    *convex = false
                }
                Ok(solution)
                    if matches!(solution.status, Status::Inaccurate | Status::IterationLimit) => {}
                outcome => return outcome,
            }
        }
        let solution = decompose(trainer.tolerance.min(TIGHT), start.as_deref())?;
        if solution.status == Status::Inaccurate {
            decompose(trainer.tolerance, None)
        } else {
            Ok(solution)
        }
    }

    /// Decomposition takes a kernel on trust, so the solver first examines a corner of its matrix.
    fn spot_check(&self, gram: &Gram, rows: &[usize]) -> Result<(), qp::Error> {
        let flat = Problem::builder(self.dense(gram, rows)?, &vec![0.0; rows.len()]).build()?;
        flat.solve(&Settings::default().max_iterations(0)).map(drop)
    }

    fn dense(&self, gram: &Gram, rows: &[usize]) -> Result<Hessian, qp::Error> {
        let n = rows.len();
        if n > MAX_DENSE {
            let bytes =
                |n: usize| (n as u64).saturating_pow(2).saturating_mul(size_of::<f64>() as u64);
            return Err(qp::Error::TooLarge {
                backend: self.trainer.backend,
                needed: bytes(n),
                limit: bytes(MAX_DENSE),
            });
        }
        let mut block = gram.block(rows);
        if matches!(self.kernel, Kernel::Precomputed) {
            let slack = PRINTED_ASYMMETRY * gram.scale(rows);
            for (below, above) in (0..n).flat_map(|i| (0..i).map(move |j| (i * n + j, j * n + i))) {
                if (block[below] - block[above]).abs() <= slack {
                    block[above] = block[below];
                }
            }
        }
        Ok(Hessian::new(Matrix::from_row_major(n, n, block)?))
    }
}

fn solve(
    dual: &Dual,
    hessian: Hessian,
    settings: Settings,
    start: Option<&[f64]>,
    task: &Task,
) -> Result<Solution, qp::Error> {
    let observe = |progress: &qp::Progress| task.report(progress);
    dual.problem(hessian).and_then(|problem| match start {
        None => problem.solve_with(&settings, observe),
        Some(start) => {
            let mut solver = Solver::new(problem, settings)?;
            solver.start_from_point(start)?;
            solver.solve_with(observe).cloned()
        }
    })
}

/// The likely rounding error of Σ cᵢK(xᵢ, x), if no value of the kernel exceeds `scale`.
pub(crate) fn blur(scale: f64, coefficients: &[f64]) -> f64 {
    f64::EPSILON * scale * coefficients.iter().map(|c| c * c).sum::<f64>().sqrt()
}

/// Restates a fault in the Hessian as one in the kernel.
pub(crate) fn kernel_fault(error: qp::Error, dual: &Dual) -> Error {
    match error {
        qp::Error::NotSymmetric { row, column } => Error::InvalidKernel(format!(
            "it is not symmetric in rows {} and {}",
            dual.rows[row], dual.rows[column]
        )),
        qp::Error::InvalidEntry { what: "P", value, .. } => {
            Error::InvalidKernel(format!("one of its values is {value}"))
        }
        qp::Error::NotConvex { variable } => Error::InvalidKernel(format!(
            "its matrix is not positive semidefinite, as row {} shows",
            dual.rows[variable]
        )),
        other => other.into(),
    }
}
