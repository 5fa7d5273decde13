//! Trains one machine: chooses the form of its Hessian, and reads the machine from the solution.

use std::sync::Arc;

use qp::{Backend, Solution, Status};

use super::factor::{Factor, Frame};
use super::route::{SMALL, blur, kernel_fault};
use super::statement::{Dual, Reading};
use crate::data::{Dataset, Features};
use crate::error::{Error, Overlap};
use crate::kernel::Kernel;
use crate::kernel::bulk::Gram;
use crate::model::{Machine, Summary};
use crate::train::dual::Sample;
use crate::train::{Formulation, Task, Trainer};

/// A row whose share of a ray is under this is rounding, and not to blame.
const BLAMELESS: f64 = 1e-9;
/// A ν-SVC has no margin if its |f| on the margin is under this share of the terms of f.
const NO_MARGIN: f64 = 1e-12;
/// A one-class SVM's b is raised by this share of the terms of f. Its free support vectors have
/// f = 0, and rounding would otherwise make outliers of some of them, beyond the share ν.
const BOUNDARY_INSIDE: f64 = 1e-12;
/// A machine that is not linear predicts through its kernel, whose rounding may move f by at most
/// this share of the margin, of the largest target, or of a one-class machine's b.
const MOST_BLUR: f64 = 1e-2;

/// What all the machines of one kernel on one data set share.
pub(crate) struct Fitter<'a> {
    pub trainer: &'a Trainer,
    pub data: &'a Dataset,
    pub kernel: &'a Kernel,
    hessians: Hessians,
    pub cache_bytes: usize,
}

enum Hessians {
    LowRank(Factor),
    Gram(Arc<Gram>),
}

/// A dual's solution, and the factor that it was found with, if any.
struct Solved<'a> {
    solution: Solution,
    frame: Frame,
    factor: Option<&'a Factor>,
    convex: bool,
}

/// A trained machine, whose `support` still lists rows of the data.
pub(crate) struct Fit {
    pub machine: Machine,
    /// w, where the Hessian was given by a feature map.
    weights: Option<Features>,
    /// The dual's solution and its C, from which a neighbouring C can start.
    warm: Option<(Vec<f64>, f64)>,
}

impl<'a> Fitter<'a> {
    /// `typical_rows` is the size of one machine's sample. If values will be `reused` by many
    /// fits, the whole kernel matrix may be stored.
    pub fn new(
        trainer: &'a Trainer,
        kernel: &'a Kernel,
        data: &'a Dataset,
        typical_rows: usize,
        reused: bool,
    ) -> Result<Self, Error> {
        let features = data.features();
        let factor = Factor::of(kernel, features).filter(|factor| match trainer.backend {
            Backend::Auto => factor.is_narrow(typical_rows),
            Backend::Decomposition => false,
            _ => factor.width() <= typical_rows.max(SMALL),
        });
        let (hessians, cache_bytes) = match (factor, kernel) {
            (Some(factor), _) => (Hessians::LowRank(factor), 0),
            (None, Kernel::Precomputed) => (
                Hessians::Gram(Arc::new(Gram::table(features.clone(), data.kernel_columns()?))),
                trainer.cache_bytes,
            ),
            (None, _) => {
                let gram = Gram::computed(kernel, features)?;
                let (gram, left) = if reused {
                    gram.stored_within(trainer.cache_bytes)?
                } else {
                    (gram, trainer.cache_bytes)
                };
                (Hessians::Gram(Arc::new(gram)), left)
            }
        };
        Ok(Self { trainer, data, kernel, hessians, cache_bytes })
    }

    /// Trains on `sample`, from a `previous` fit to the same sample if there is one. `labels` name
    /// a classifier's two classes in errors.
    pub fn fit(
        &self,
        formulation: Formulation,
        sample: &Sample,
        labels: [f64; 2],
        previous: Option<&Fit>,
        task: &Task,
    ) -> Result<Fit, Error> {
        let dual = Dual::new(formulation, sample);
        let start = previous
            .and_then(|fit| fit.warm.as_ref())
            .and_then(|(beta, c)| dual.rescaled(beta, *c));
        let mut retry = None;
        let solved = self.solve(&dual, sample.rows.len(), start, &mut retry, task)?;
        task.finish_solve();
        let Solution { status, backend, residuals, .. } = solved.solution;
        let cut_short = status == Status::IterationLimit && self.trainer.max_iterations.is_some();
        match status {
            Status::Optimal => self.read(formulation, &dual, solved, labels),
            _ if cut_short && backend == Backend::Decomposition => {
                self.read(formulation, &dual, solved, labels)
            }
            Status::Unbounded if formulation.kind().is_classification() => {
                Err(Error::NotSeparable(overlap(&dual, &solved.solution.x, labels)))
            }
            _ => Err(Error::Stopped { status: task.cause_of(status), violation: residuals.dual }),
        }
    }

    /// `retry` is room for a factor that is made only for this dual.
    fn solve<'f>(
        &'f self,
        dual: &Dual,
        rows: usize,
        start: Option<Vec<f64>>,
        retry: &'f mut Option<Factor>,
        task: &Task,
    ) -> Result<Solved<'f>, Error> {
        let mut convex = self.kernel.may_be_valid();
        let factor = match &self.hessians {
            Hessians::LowRank(factor) => factor,
            Hessians::Gram(gram) => {
                let solution = self.solve_with_gram(gram, dual, rows, start, &mut convex, task);
                let mut solution = solution.map_err(|error| kernel_fault(error, dual))?;
                let frame = Frame { scale: gram.scale(&dual.rows), ..Frame::default() };
                match self.factor_to_retry_with(dual, &mut solution, frame.scale, task)? {
                    Some(factor) => retry.insert(factor),
                    None => return Ok(Solved { solution, frame, factor: None, convex }),
                }
            }
        };
        let (solution, frame) = self.solve_with_factor(factor, dual, task)?;
        Ok(Solved { solution, frame, factor: Some(factor), convex })
    }

    fn read(
        &self,
        formulation: Formulation,
        dual: &Dual,
        solved: Solved,
        labels: [f64; 2],
    ) -> Result<Fit, Error> {
        let Solved { solution, frame, factor, convex } = solved;
        let Reading { rows, coefficients, bias, penalty, at_bound, unit } =
            dual.read(&solution, frame.scale);
        let size: f64 = solution.x.iter().map(|beta| beta.abs()).sum();
        if matches!(formulation, Formulation::NuSvc { .. })
            && !has_margin(&solution, &frame, unit, size)
        {
            return Err(Error::NoMargin { labels });
        }
        let mut machine = Machine::new(rows, coefficients, bias).with_penalty(penalty);
        if matches!(formulation, Formulation::OneClass { .. }) {
            machine.bias += BOUNDARY_INSIDE * frame.scale * size;
        }
        let linear_part: f64 = dual.linear.iter().zip(&solution.x).map(|(q, beta)| q * beta).sum();
        let mut norm = (2.0 * (solution.objective - linear_part)).max(0.0).sqrt() / unit;
        let mut weights = None;
        if let Some(factor) = factor {
            let w: Vec<f64> = solution.w.iter().map(|w| w / unit).collect();
            machine.bias -= w.iter().zip(&frame.centre).map(|(w, centre)| w * centre).sum::<f64>();
            norm = w.iter().map(|w| w * w).sum::<f64>().sqrt();
            weights = Some(factor.weights(&w)?);
        }
        if matches!(self.kernel, Kernel::Linear) {
            let combined =
                || self.data.features().combination(&machine.support, &machine.coefficients);
            machine.weights = Some(weights.clone().map_or_else(combined, Ok)?);
        } else if solution.backend != Backend::Decomposition || factor.is_some() {
            let blur = match factor {
                Some(factor) => factor.blur(&machine.support, &machine.coefficients),
                None => blur(frame.scale, &machine.coefficients),
            };
            let level = match formulation {
                Formulation::OneClass { .. } => machine.bias.abs(),
                _ => dual.linear.iter().fold(1.0, |most: f64, q| q.abs().max(most)),
            };
            if !(blur <= MOST_BLUR * level.max(1.0)) {
                return Err(Error::InvalidKernel(format!(
                    "rounding in its values could move a prediction by {blur:.0e}; scale the features"
                )));
            }
        }
        machine.summary = Some(Summary {
            backend: solution.backend,
            iterations: solution.iterations,
            objective: solution.objective / (unit * unit),
            violation: solution.residuals.dual,
            norm,
            at_bound,
            convex,
            converged: solution.status == Status::Optimal,
        });
        Ok(Fit { machine, weights, warm: formulation.c().map(|c| (solution.x, c)) })
    }

    /// f on rows of the data.
    pub fn decision_values(&self, fit: &Fit, rows: &[usize]) -> Vec<f64> {
        let Machine { support, coefficients, bias, .. } = &fit.machine;
        let sums = match (&self.hessians, fit.weights.as_ref().map(|w| w.row(0))) {
            (Hessians::Gram(gram), None) => gram.multiply(rows, support, coefficients),
            (Hessians::Gram(_), Some(w)) => {
                rows.iter().map(|&row| self.data.features().row(row).dot(w)).collect()
            }
            (Hessians::LowRank(factor), w) => factor.multiply(rows, w.unwrap_or([][..].into())),
        };
        sums.into_iter().map(|sum| sum + bias).collect()
    }
}

/// Whether a ν-SVC's `unit` is more than rounding, when Σ|β| is `size`. Where w was solved for,
/// each feature is judged by its own extent, so that a wide one cannot hide the others.
fn has_margin(solution: &Solution, frame: &Frame, unit: f64, size: f64) -> bool {
    let stands_out =
        |(w, extent): (&f64, &f64)| w.abs() > NO_MARGIN.sqrt() * extent * size && *extent > 0.0;
    unit > NO_MARGIN * frame.scale * size
        || (unit > 0.0 && solution.w.iter().zip(&frame.extents).any(stands_out))
}

/// Along a ray Kβ = 0 and Σβ = 0, so β⁺ and −β⁻ weight the two classes to the same point.
fn overlap(dual: &Dual, ray: &[f64], labels: [f64; 2]) -> Overlap {
    let largest = ray.iter().fold(0.0, |largest: f64, beta| beta.abs().max(largest));
    let blamed = || dual.rows.iter().zip(ray).filter(|(_, beta)| beta.abs() > BLAMELESS * largest);
    let totals =
        [1.0, -1.0].map(|side| blamed().map(|(_, beta)| (side * beta).max(0.0)).sum::<f64>());
    let (rows, weights) =
        blamed().map(|(row, &beta)| (row, beta.abs() / totals[usize::from(beta < 0.0)])).unzip();
    Overlap { labels, rows, weights }
}
