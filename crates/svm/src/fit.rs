//! Trains one machine: chooses the form of its Hessian, and reads the machine from the solution.

use std::sync::Arc;

use qp::{Backend, Solution, Status};

use crate::dual::{Dual, Reading, Sample};
use crate::engine::Gram;
use crate::linear::{Factor, Frame};
use crate::progress::Task;
use crate::route::{SMALL, kernel_fault};
use crate::{Dataset, Error, Features, Formulation, Kernel, Machine, Overlap, Summary, Trainer};

/// A row whose share of a ray is under this is rounding, and not to blame.
const BLAMELESS: f64 = 1e-9;
/// A ν-SVC has no margin if its |f| on the margin is under this share of the terms of f.
const NO_MARGIN: f64 = 1e-12;
/// A one-class SVM's b is raised by this share of the terms of f. Its free support vectors have
/// f = 0, and rounding would otherwise make outliers of some of them, beyond the share ν.
const BOUNDARY_INSIDE: f64 = 1e-12;
/// A polynomial machine predicts through its kernel, whose rounding may move f by at most this share
/// of the margin, of the largest target, or of a one-class machine's b.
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
        let mut convex = self.kernel.may_be_valid();
        let mut retry = None;
        let (mut solution, mut frame, factor);
        match &self.hessians {
            Hessians::LowRank(own) => {
                (solution, frame) = self.solve_with_factor(own, &dual, task)?;
                factor = Some(own);
            }
            Hessians::Gram(gram) => {
                solution = self
                    .solve_with_gram(gram, &dual, sample.rows.len(), start, &mut convex, task)
                    .map_err(|error| kernel_fault(error, &dual))?;
                frame = Frame { scale: gram.scale(&sample.rows), ..Frame::default() };
                factor = self
                    .factor_to_retry_with(&dual, &mut solution, task)?
                    .map(|factor| &*retry.insert(factor));
                if let Some(factor) = factor {
                    (solution, frame) = self.solve_with_factor(factor, &dual, task)?;
                }
            }
        }
        task.finish_solve();
        let cut_short =
            solution.status == Status::IterationLimit && self.trainer.max_iterations.is_some();
        match solution.status {
            Status::Optimal => {}
            _ if cut_short && solution.backend == Backend::Decomposition => {}
            Status::Unbounded if formulation.kind().is_classification() => {
                return Err(Error::NotSeparable(overlap(&dual, &solution.x, labels)));
            }
            status => {
                return Err(Error::Stopped {
                    status: task.cause_of(status),
                    violation: solution.residuals.dual,
                });
            }
        }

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
        } else if let Some(factor) = factor {
            let blur = factor.blur(&machine.support, &machine.coefficients);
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
            converged: !cut_short,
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
