//! Trains one machine: solves its dual as the [`policy`] says, and checks it in its own terms.

use qp::{Backend, Hessian, Settings, Solution, Solver, Status};

use super::factor::Frame;
use super::kernel_matrix::{KernelMatrix, kernel_fault};
use super::overlap::overlap;
use super::policy::{self, Accuracy, Attempt, Representation};
use super::recovery::{self, Recovered};
use super::statement::{Dual, Sample};
use crate::data::Dataset;
use crate::error::Error;
use crate::kernel::Kernel;
use crate::model::{Kind, Machine, Observation, Summary, kkt_report};
use crate::train::{Formulation, Trainer, Worker};

/// Training and prediction may round a kernel value differently, by this share of the largest.
const KERNEL_ERROR: f64 = 1e-11;
/// Σαᵢyᵢ must vanish to this share of Σαᵢ.
const IMBALANCE: f64 = 1e-8;
/// A one-class SVM's b is raised by this share of the terms of f, which covers their rounding.
const BOUNDARY_INSIDE: f64 = 1e-12;

/// Trains the machines of one kernel on one data set.
pub(crate) struct Fitter<'a> {
    pub trainer: &'a Trainer,
    pub data: &'a Dataset,
    matrix: KernelMatrix<'a>,
}

/// A trained machine, whose `support` still lists rows of the data.
pub(crate) struct Fit {
    pub machine: Machine,
    /// The dual's solution and its C, from which a neighbouring C can start.
    warm: Option<(Vec<f64>, f64)>,
}

/// One machine to train.
struct Job<'a> {
    sample: &'a Sample,
    dual: Dual,
    /// They name a classifier's two classes in errors.
    labels: [f64; 2],
    start: Option<Vec<f64>>,
    worker: &'a Worker<'a>,
}

impl<'a> Fitter<'a> {
    /// If values will be `reused` by many fits, the whole kernel matrix may be stored.
    pub fn new(
        trainer: &'a Trainer,
        kernel: &'a Kernel,
        data: &'a Dataset,
        reused: bool,
    ) -> Result<Self, Error> {
        let matrix = KernelMatrix::new(kernel, data, trainer.cache_bytes, reused)?;
        Ok(Self { trainer, data, matrix })
    }

    /// Trains on `sample`, from a `previous` fit to the same sample if there is one. `labels` name
    /// a classifier's two classes in errors.
    pub fn fit(
        &self,
        formulation: Formulation,
        sample: &Sample,
        labels: [f64; 2],
        previous: Option<&Fit>,
        worker: &Worker,
    ) -> Result<Fit, Error> {
        let dual = Dual::new(formulation, sample)
            .with_loss(self.trainer.loss)
            .with_bias(self.trainer.bias);
        let warm = previous.and_then(|fit| fit.warm.as_ref());
        let start = warm.and_then(|(beta, c)| dual.rescaled(beta, *c));
        let job = Job { sample, dual, labels, start, worker };
        let shape = self.matrix.shape(&sample.rows, formulation.c());
        let mut outcome = Err(Error::NoRows);
        for attempt in policy::attempts(self.trainer, &shape) {
            outcome = self.attempt(&attempt, &job);
            if outcome.as_ref().err().is_none_or(|e| policy::is_final(&attempt, e, &shape)) {
                break;
            }
        }
        worker.finish_solve();
        outcome
    }

    /// f on rows of the data.
    pub fn decision_values(&self, fit: &Fit, rows: &[usize]) -> Vec<f64> {
        self.matrix.decision_values(&fit.machine, rows)
    }

    fn attempt(&self, attempt: &Attempt, job: &Job) -> Result<Fit, Error> {
        let cache_bytes = job.worker.share_of(self.matrix.cache_bytes);
        let solve = |job: &Job| -> Result<_, Error> {
            let (hessian, frame) = self.matrix.hessian(attempt, &job.dual, cache_bytes)?;
            let solution = self.solve(attempt, job, hessian, &frame);
            Ok((solution.map_err(|error| kernel_fault(error, &job.dual.rows))?, frame))
        };
        let first = solve(job)?;
        // An exact back end is asked for more digits than the machine needs, so its best point may do.
        let is_candidate = |status| {
            status == Status::Optimal || (status == Status::Inaccurate && attempt.is_exact())
        };
        let optimum = is_candidate(first.0.status).then_some(&first.0.x);
        let rescaled = optimum.and_then(|beta| job.dual.without_cancellation(beta));
        let rescaled = rescaled.map(|dual| Job { dual, start: None, ..*job });
        let (solution, frame) = rescaled.as_ref().map_or(Ok(first), solve)?;
        let job = rescaled.as_ref().unwrap_or(job);
        let unit = unit_of_violation(&job.dual, &solution, &frame);
        let violation = solution.residuals.dual / unit;
        let stopped = |status| Error::Stopped { status, violation };
        let is_nu_svc = job.dual.formulation.kind() == Kind::NuSvc;
        let is_last_smo =
            attempt.backend == Backend::Decomposition && attempt.accuracy == Accuracy::Requested;
        match solution.status {
            Status::Optimal => self.checked(attempt, job, solution, &frame),
            // The violation that rounding leaves is at least the whole margin.
            Status::Inaccurate if is_nu_svc && !attempt.is_exact() && violation >= 1.0 => {
                Err(Error::NoMargin { labels: job.labels })
            }
            // SMO's gradient at a stall may be all rounding, so the machine's own f decides.
            status if is_candidate(status) || (status == Status::Inaccurate && is_last_smo) => {
                self.checked(attempt, job, solution, &frame).map_err(|error| match error {
                    Error::Stopped { violation, .. } | Error::Rounding { violation, .. } => {
                        Error::Stopped { status, violation }
                    }
                    _ => stopped(status),
                })
            }
            Status::IterationLimit if attempt.callers_cap(self.trainer).is_some() => {
                self.checked(attempt, job, solution, &frame)
            }
            Status::Unbounded if job.dual.formulation.kind().is_classification() => {
                let ray = self.confirmed_ray(attempt, job, &solution.x)?;
                let ray = ray.ok_or(stopped(Status::Inaccurate))?;
                let (kernel, features) = (self.matrix.kernel, self.data.features());
                Err(Error::NotSeparable(overlap(&job.dual, &ray, job.labels, kernel, features)))
            }
            status => Err(stopped(job.worker.cause_of(status))),
        }
    }

    /// Solves the dual, to a tolerance that suits the scale of its f.
    fn solve(
        &self,
        attempt: &Attempt,
        Job { dual, start, worker, .. }: &Job,
        hessian: Hessian,
        frame: &Frame,
    ) -> Result<Solution, qp::Error> {
        let trainer = self.trainer;
        // The kernel's matrix has been examined already, by a test that does not depend on C.
        let mut settings = Settings::default()
            .backend(attempt.backend)
            .assume_convex(true)
            .shrinking(trainer.shrinking);
        if attempt.representation == Representation::Cached {
            // Not this worker's share: the limit steers the solve, and the threads must not.
            settings = settings.memory_limit(self.matrix.cache_bytes as u64);
        }
        if attempt.backend == Backend::Coordinate {
            settings = settings.gap_tolerance(trainer.tolerance);
        }
        let cap = attempt.callers_cap(trainer).or(attempt.budget);
        let settings = cap.into_iter().fold(settings, Settings::max_iterations);
        let tolerance = |solution: Option<&Solution>| {
            let unit = policy::tolerance_unit(recovery::scale_of_f(dual, solution, frame.scale));
            (attempt.goal(trainer) * unit).max(f64::MIN_POSITIVE)
        };

        let solve = |hessian: Hessian, asked: f64, start: Option<&[f64]>| {
            let (problem, observe) = (dual.problem(hessian)?, |p: &qp::Progress| worker.report(p));
            let settings = settings.clone().violation_tolerance(asked);
            let Some(start) = start else { return problem.solve_with(&settings, observe) };
            let mut solver = Solver::new(problem, settings)?;
            solver.start_from_point(start)?;
            solver.solve_with(observe).cloned()
        };
        let mut asked = tolerance(None);
        if attempt.is_exact() {
            return solve(hessian, asked, None);
        }
        let mut solution = solve(hessian.clone(), asked, start.as_deref())?;
        while solution.status == Status::Optimal
            && !recovery::lacks_margin(dual, &solution, frame)
            && let Some(tighter) = policy::tighter(asked, tolerance(Some(&solution)))
        {
            let before = solution.iterations;
            (solution, asked) = (solve(hessian.clone(), tighter, Some(&solution.x))?, tighter);
            solution.iterations += before;
        }
        Ok(solution)
    }

    /// In a kernel matrix a thin margin is squared and lost, so a ray that was found there is
    /// sought again among the features of its own rows, if there are features.
    fn confirmed_ray(
        &self,
        attempt: &Attempt,
        Job { dual, worker, .. }: &Job,
        ray: &[f64],
    ) -> Result<Option<Vec<f64>>, Error> {
        let in_doubt = attempt.representation != Representation::LowRank
            && self.trainer.backend != Backend::Decomposition;
        let Some(factor) = self.matrix.factor.as_ref().filter(|_| in_doubt) else {
            return Ok(Some(ray.to_vec()));
        };
        let support: Vec<usize> = (0..ray.len()).filter(|&k| ray[k] != 0.0).collect();
        let part = dual.restricted_to(&support);
        let problem = part.problem(factor.centred(&part)?.0)?;
        let settings = Settings::default().assume_convex(true);
        let exact = problem.solve_with(&settings, |progress| worker.report(progress))?;
        let mut ray = vec![0.0; ray.len()];
        support.iter().zip(&exact.x).for_each(|(&k, &beta)| ray[k] = beta);
        Ok((exact.status == Status::Unbounded).then_some(ray))
    }

    /// The solution's machine, if its own f, b and α meet the KKT conditions.
    fn checked(
        &self,
        attempt: &Attempt,
        Job { sample, dual, labels, .. }: &Job,
        solution: Solution,
        frame: &Frame,
    ) -> Result<Fit, Error> {
        let (kind, converged) =
            (dual.formulation.kind(), solution.status != Status::IterationLimit);
        let linear = matches!(self.matrix.kernel, Kernel::Linear);
        if recovery::lacks_margin(dual, &solution, frame) {
            return Err(Error::NoMargin { labels: *labels });
        }
        let Recovered { mut machine, penalty, norm, at_bound, divisor, snapped } =
            recovery::machine(dual, &solution, frame, linear.then(|| self.data.features()))?;
        let unit =
            if kind == Kind::NuSvc { 1.0 } else { unit_of_violation(dual, &solution, frame) };
        let allowed = attempt.allowance(self.trainer) * unit;
        let size: f64 = machine.coefficients.iter().map(|c| c.abs()).sum();

        // Decomposition has audited its gradient, which is f itself, unless w or b is made anew.
        let mut violation = solution.residuals.dual / divisor;
        let audited = solution.backend == Backend::Decomposition
            && solution.status != Status::Inaccurate
            && !(linear
                || kind == Kind::OneClass
                || attempt.representation == Representation::LowRank)
            && violation + frame.scale * (snapped + KERNEL_ERROR * size) <= allowed;
        if !audited {
            let mut f = self.matrix.decision_values(&machine, &sample.rows);
            if kind == Kind::OneClass {
                // Free support vectors have f = 0 to within the tolerance. Were any left outside,
                // the outliers could exceed the share ν.
                let seen = observations(sample, &machine, &f);
                let lowest =
                    seen.filter(|o| o.coefficient < o.weight).fold(0.0, |low, o| o.f.min(low));
                let rise = (BOUNDARY_INSIDE * frame.scale * size).min(0.05 * allowed) - lowest;
                machine.bias += rise;
                f.iter_mut().for_each(|f| *f += rise);
            }
            let seen = observations(sample, &machine, &f);
            let kkt = kkt_report((kind, self.trainer.loss), &machine, penalty, norm, seen);
            violation = if f.iter().all(|f| f.is_finite()) { kkt.violation } else { f64::INFINITY };
            let balanced = !self.trainer.bias || kkt.imbalance <= IMBALANCE * size;
            if converged && !(violation <= allowed && balanced) {
                let violation = violation / unit;
                return Err(match linear {
                    true => Error::Stopped { status: Status::Inaccurate, violation },
                    false => Error::Rounding {
                        violation,
                        kernel_value: self.matrix.gram()?.scale(&sample.rows),
                        multiplier: recovery::largest(&machine.coefficients),
                    },
                });
            }
        }
        machine.summary = Some(Summary {
            backend: solution.backend,
            iterations: solution.iterations,
            objective: solution.objective / (divisor * divisor),
            violation,
            norm,
            at_bound,
            convex: self.matrix.convex,
            converged,
        });
        Ok(Fit { machine, warm: dual.formulation.c().map(|c| (solution.x, c)) })
    }
}

/// What a violation of the dual is divided by, to compare it with the tolerance. For a ν-SVC that is
/// the margin ρ.
fn unit_of_violation(dual: &Dual, solution: &Solution, frame: &Frame) -> f64 {
    let scale = recovery::scale_of_f(dual, Some(solution), frame.scale);
    if dual.formulation.kind() == Kind::NuSvc { scale } else { policy::tolerance_unit(scale) }
}

/// Each row of the sample, with its `f` and its coefficient in the machine.
fn observations<'a>(
    sample: &'a Sample,
    machine: &'a Machine,
    f: &'a [f64],
) -> impl Iterator<Item = Observation> + 'a {
    let mut terms = machine.support.iter().zip(&machine.coefficients).peekable();
    sample.iter().zip(f).map(move |((row, target, weight), &f)| {
        let coefficient = terms.next_if(|term| *term.0 == row).map_or(0.0, |term| *term.1);
        Observation { row, target, weight, f, coefficient }
    })
}
