//! Trains one machine: states its dual once, solves it, and checks the result in its own terms.

use qp::{Backend, Criterion, Settings, Solution, Solver, Status};

use super::accuracy::{Accuracy, advice, is_exact, tighter, tolerance_unit};
use super::factor::Frame;
use super::kernel_matrix::{KernelMatrix, Remote, kernel_fault};
use super::lasso::Lasso;
use super::overlap::overlap;
use super::recovery::{self, Recovered};
use super::sifting;
use super::statement::{Dual, Sample};
use crate::data::{Dataset, Features, largest};
use crate::error::{Error, require};
use crate::kernel::Kernel;
use crate::model::{Kind, Loss, Machine, Observation, Regulariser, Summary, kkt_report};
use crate::train::{Forecast, Formulation, Trainer, Worker};

/// Training and prediction may round a kernel value differently, by this share of the largest.
const KERNEL_ERROR: f64 = 1e-11;
/// Σαᵢyᵢ must vanish to this share of Σαᵢ.
const IMBALANCE: f64 = 1e-8;
/// The relative error that rounding leaves in such a sum.
const SUM_ROUNDING: f64 = 32.0 * f64::EPSILON;
/// A one-class SVM's b is raised until each inlier's f is this share of its terms, which covers their rounding.
const BOUNDARY_INSIDE: f64 = 1e-12;

/// The memory that the solver may use for a kernel matrix, however small the cache.
const LEAST_MEMORY: usize = 16 << 20;

/// Trains the machines of one kernel on one data set.
pub(crate) struct Fitter<'a> {
    pub trainer: &'a Trainer,
    pub data: &'a Dataset,
    pub(super) matrix: KernelMatrix<'a>,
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

/// A dual's solution, and what is needed to read it.
struct Solved {
    solution: Solution,
    frame: Frame,
    accuracy: Accuracy,
}

/// A machine that has been checked, and the violation that was allowed, in the units of its f.
pub(super) struct Checked {
    pub machine: Machine,
    pub allowed: f64,
}

impl<'a> Fitter<'a> {
    /// If values will be `reused` by many fits, the whole kernel matrix may be stored.
    pub fn new(
        trainer: &'a Trainer,
        kernel: &'a Kernel,
        data: &'a Dataset,
        reused: bool,
    ) -> Result<Self, Error> {
        let matrix = KernelMatrix::new(kernel, data, trainer, reused)?;
        Ok(Self { trainer, data, matrix })
    }

    /// One that computes nothing in advance. If there is a `remote`, it has the features of `data`.
    pub fn unprepared(
        trainer: &'a Trainer,
        data: &'a Dataset,
        remote: Option<&'a dyn Remote>,
    ) -> Self {
        let matrix = KernelMatrix::unprepared(&trainer.kernel, data, remote, trainer.cache_bytes);
        Self { trainer, data, matrix }
    }

    /// An unprepared one for the same rows, with other settings.
    pub(super) fn with<'b>(&'b self, trainer: &'b Trainer) -> Fitter<'b> {
        Fitter::unprepared(trainer, self.data, self.matrix.remote)
    }

    /// Trains on `sample`, from a `start` if there is one. The `support` of that and of the result lists rows
    /// of the data. `labels` name a classifier's two classes in errors.
    pub fn fit(
        &self,
        formulation: Formulation,
        sample: &Sample,
        labels: [f64; 2],
        start: Option<&Machine>,
        worker: &Worker,
    ) -> Result<Machine, Error> {
        let outcome = match &self.matrix.factor {
            Some(factor) if self.trainer.regulariser == Regulariser::L1 => {
                let rows = sample.rows.clone();
                let (x, frame) = factor.select(rows, Vec::new(), self.trainer.bias, None)?;
                let columns = self.data.features().columns();
                Lasso::new(self.trainer, formulation, sample, &x)
                    .train(&frame, columns, start, worker)
            }
            _ if self.matrix.remote.is_some() => {
                sifting::train(self, formulation, sample, labels, worker)
                    .map(|done| done.checked.machine)
            }
            _ => {
                self.train_dual(formulation, sample, labels, start, worker).map(|done| done.machine)
            }
        };
        worker.finish_solve();
        outcome
    }

    /// The same, by solving the dual on all of `sample`.
    pub(super) fn train_dual(
        &self,
        formulation: Formulation,
        sample: &Sample,
        labels: [f64; 2],
        start: Option<&Machine>,
        worker: &Worker,
    ) -> Result<Checked, Error> {
        let dual = Dual::new(formulation, sample)
            .with_loss(self.trainer.loss)
            .with_bias(self.trainer.bias);
        let c = formulation.c().unwrap_or(1.0);
        let most = c * largest(&sample.weights);
        require(most.is_finite() || !c.is_finite(), "C times a row's weight", most, "finite")?;
        let start = start.map_or(Ok(None), |start| self.start_of(&dual, start))?;
        self.train(&Job { sample, dual, labels, start, worker })
    }

    /// f on rows of the data.
    pub fn decision_values(&self, machine: &Machine, rows: &[usize]) -> Result<Vec<f64>, Error> {
        self.matrix.decision_values(machine, rows)
    }

    /// The features of rows of the data.
    pub fn select(&self, rows: &[usize]) -> Result<Features, Error> {
        self.matrix.select(rows)
    }

    fn start_of(&self, dual: &Dual, machine: &Machine) -> Result<Option<Vec<f64>>, Error> {
        if !machine.support.is_empty() {
            return Ok(Some(dual.start_from_terms(machine)));
        }
        // Under the hinge, w and b leave the multipliers of the rows on the margin open.
        let width = machine.weights.as_ref().map(|w| w.columns());
        (self.trainer.loss == Loss::SquaredHinge && width == Some(self.data.features().columns()))
            .then(|| Ok(dual.start_from_values(&self.decision_values(machine, &dual.rows)?)))
            .transpose()
    }

    fn train(&self, job: &Job) -> Result<Checked, Error> {
        let first = self.solve(job)?;
        // The solver may be asked for more digits than the machine needs, so its best point may do.
        let is_candidate = matches!(first.solution.status, Status::Optimal | Status::Inaccurate);
        let rescaled = job.dual.without_cancellation(&first.solution.x).filter(|_| is_candidate);
        let rescaled = rescaled.map(|dual| Job { dual, start: None, ..*job });
        let solved = rescaled.as_ref().map_or(Ok(first), |job| self.solve(job))?;
        let (job, Solved { solution, frame, accuracy }) =
            (rescaled.as_ref().unwrap_or(job), &solved);
        let violation = solution.residuals.dual / unit_of_violation(&job.dual, solution, frame);
        let kind = job.dual.formulation.kind();
        match solution.status {
            Status::Optimal => self.checked(job, solved),
            Status::IterationLimit if accuracy.cap(self.trainer).is_some() => {
                self.checked(job, solved)
            }
            // The violation that rounding leaves is at least the whole margin.
            Status::Inaccurate
                if kind == Kind::NuSvc && !is_exact(solution.backend) && violation >= 1.0 =>
            {
                Err(Error::NoMargin { labels: job.labels })
            }
            status @ Status::Inaccurate => self.checked(job, solved).map_err(|error| match error {
                Error::Stopped { violation, .. } | Error::Rounding { violation, .. } => {
                    Error::Stopped { status, violation }
                }
                _ => Error::Stopped { status, violation },
            }),
            Status::Unbounded if kind.is_classification() => {
                let (kernel, features) = (self.matrix.kernel, self.data.features());
                Err(Error::NotSeparable(overlap(
                    &job.dual,
                    &solution.x,
                    job.labels,
                    kernel,
                    features,
                )))
            }
            status => Err(Error::Stopped { status: job.worker.cause_of(status), violation }),
        }
    }

    /// Solves the dual, to a tolerance that suits the scale of its f.
    fn solve(&self, Job { dual, start, worker, .. }: &Job) -> Result<Solved, Error> {
        let (trainer, fault) = (self.trainer, |error| kernel_fault(error, &dual.rows));
        let cache_bytes = worker.share_of(self.matrix.cache_bytes);
        let (hessian, frame) = self.matrix.hessian(dual, trainer.backend, cache_bytes)?;
        let problem = dual.problem(hessian.clone()).map_err(fault)?;
        let accuracy = Accuracy::of(trainer, &problem);
        let mut problem = Some(problem);
        let settings = self.settings(accuracy, &frame);
        let mut solve = |asked: f64, start: Option<&[f64]>, used: usize| {
            if let Some(advice) = advice(trainer, dual, &frame, asked) {
                worker.advise(advice);
            }
            let mut forecast = Forecast::new(asked);
            let left = accuracy.cap(trainer).map(|cap| cap.saturating_sub(used));
            let settings = left.into_iter().fold(settings.clone(), Settings::max_iterations);
            let problem = problem.take().map_or_else(|| dual.problem(hessian.clone()), Ok)?;
            let (settings, observe) = (settings.violation_tolerance(asked), |p: &qp::Progress| {
                worker.report(&mut forecast, p)
            });
            let mut solution = match start.filter(|_| !is_exact(trainer.backend)) {
                None => problem.solve_with(&settings, observe)?,
                Some(start) => {
                    let mut solver = Solver::new(problem, settings)?;
                    solver.start_from_point(start)?;
                    solver.solve_with(observe)?.clone()
                }
            };
            frame.complete(&mut solution);
            Ok(solution)
        };
        let tolerance = |solution: Option<&Solution>| {
            let scale = recovery::scale_of_f(dual, solution, &frame);
            accuracy.goal(trainer, scale, largest(&dual.linear)).max(f64::MIN_POSITIVE)
        };
        let mut asked = tolerance(None);
        let mut solution = solve(asked, start.as_deref(), 0).map_err(fault)?;
        while solution.status == Status::Optimal
            && !matches!(solution.criterion, Criterion::ScaleFree { .. })
            && !recovery::lacks_margin(dual, &solution, &frame)
            && let Some(tighter) = tighter(asked, tolerance(Some(&solution)))
        {
            let before = solution.iterations;
            (solution, asked) =
                (solve(tighter, Some(&solution.x), before).map_err(fault)?, tighter);
            solution.iterations += before;
        }
        Ok(Solved { solution, frame, accuracy })
    }

    fn settings(&self, accuracy: Accuracy, frame: &Frame) -> Settings {
        let Trainer { backend, shrinking, .. } = *self.trainer;
        // Only SMO finds a KKT point of a kernel that is not convex. And where SMO stalls on a large
        // kernel matrix the cause is rounding, which storing that matrix would not remove.
        let is_large = frame.selection.is_none() && accuracy == Accuracy::Requested;
        let needs_smo = backend == Backend::Auto && (!self.matrix.convex || is_large);
        let backend = if needs_smo { Backend::Decomposition } else { backend };
        // The kernel's matrix has been examined already, by a test that does not depend on C.
        let settings =
            Settings::default().backend(backend).assume_convex(true).shrinking(shrinking);
        match (&frame.selection, backend) {
            (Some(_), Backend::Auto | Backend::Coordinate) => {
                settings.gap_tolerance(self.trainer.tolerance_or_default())
            }
            // Not this worker's share: the limit steers the solve, and the threads must not.
            (None, Backend::Auto | Backend::Decomposition) => {
                settings.memory_limit(self.matrix.cache_bytes.max(LEAST_MEMORY) as u64)
            }
            _ => settings,
        }
    }

    /// The solution's machine, if its own f, b and α meet the KKT conditions.
    fn checked(
        &self,
        Job { sample, dual, labels, .. }: &Job,
        solved: Solved,
    ) -> Result<Checked, Error> {
        let Solved { solution, ref frame, accuracy } = solved;
        let (kind, converged) =
            (dual.formulation.kind(), solution.status != Status::IterationLimit);
        let linear = matches!(self.matrix.kernel, Kernel::Linear);
        if recovery::lacks_margin(dual, &solution, frame) {
            return Err(Error::NoMargin { labels: *labels });
        }
        let Recovered { mut machine, penalty, norm, at_bound, divisor, snapped } =
            recovery::machine(dual, &solution, frame, &self.matrix)?;
        let unit =
            if kind == Kind::NuSvc { 1.0 } else { unit_of_violation(dual, &solution, frame) };
        let allowed = accuracy.allowance(self.trainer, solution.backend) * unit;
        let size: f64 = machine.coefficients.iter().map(|c| c.abs()).sum();

        // Decomposition has audited its gradient, which is f itself, unless w or b is made anew.
        let mut violation = solution.residuals.dual / divisor;
        let audited = solution.backend == Backend::Decomposition
            && solution.status != Status::Inaccurate
            && !(linear || kind == Kind::OneClass || frame.selection.is_some())
            && violation + frame.scale * (snapped + KERNEL_ERROR * size) <= allowed;
        if !audited {
            let mut f = self.matrix.decision_values(&machine, &sample.rows)?;
            if kind == Kind::OneClass {
                // Free support vectors have f = 0 to within the tolerance. Were any left outside,
                // the outliers could exceed the share ν.
                let reach = BOUNDARY_INSIDE * frame.reach(&solution.x);
                let seen = observations(sample, &machine, &f).enumerate();
                let rise = seen
                    .filter(|(_, o)| o.coefficient < o.weight)
                    .map(|(k, o)| (reach * frame.length(k)).min(0.05 * allowed) - o.f)
                    .fold(0.0, f64::max);
                machine.bias += rise;
                f.iter_mut().for_each(|f| *f += rise);
            }
            let seen = observations(sample, &machine, &f);
            let kkt = kkt_report((kind, self.trainer.loss), &machine, penalty, norm, seen);
            violation = if f.iter().all(|f| f.is_finite()) { kkt.violation } else { f64::INFINITY };
            // A regression's coefficient is α − α*, and has the rounding of both.
            let rounding = SUM_ROUNDING * solution.x.iter().map(|beta| beta.abs()).sum::<f64>();
            let balanced =
                !self.trainer.bias || kkt.imbalance <= IMBALANCE * size + rounding / divisor;
            if converged && !(violation <= allowed && balanced) {
                let violation = violation / unit;
                return Err(match linear {
                    true => Error::Stopped { status: Status::Inaccurate, violation },
                    false => Error::Rounding {
                        violation,
                        kernel_value: self.matrix.scale(&sample.rows)?,
                        multiplier: largest(&machine.coefficients),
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
        Ok(Checked { machine, allowed })
    }
}

/// What a violation of the dual is divided by, to compare it with the tolerance. For a ν-SVC that is
/// the margin ρ.
fn unit_of_violation(dual: &Dual, solution: &Solution, frame: &Frame) -> f64 {
    let scale = recovery::scale_of_f(dual, Some(solution), frame);
    if dual.formulation.kind() == Kind::NuSvc { scale } else { tolerance_unit(scale) }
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
