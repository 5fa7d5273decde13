//! Cross-validation, and the search of a grid of parameters by it.

use std::sync::{Mutex, PoisonError};

use crate::data::{Dataset, Folds};
use crate::error::{Error, require};
use crate::kernel::Kernel;
use crate::model::{Kind, Model, first_largest, winner};
use crate::train::dual::Fitter;
use crate::train::{Formulation, Plan, Run, Trainer};

/// The outcome of a cross-validation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Validation {
    /// Each row's prediction by the model that was trained without its fold.
    pub predictions: Vec<f64>,
    /// The weighted accuracy, or for a regression the weighted mean squared error.
    pub score: f64,
}

/// Values of C and γ to try in every combination.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Grid {
    c: Vec<f64>,
    gamma: Vec<f64>,
}

impl Grid {
    /// Sets the values of C. With none, the trainer's own is kept.
    pub fn c(self, values: impl IntoIterator<Item = f64>) -> Self {
        Self { c: values.into_iter().collect(), ..self }
    }

    /// Sets the values of γ. With none, the trainer's own is kept.
    pub fn gamma(self, values: impl IntoIterator<Item = f64>) -> Self {
        Self { gamma: values.into_iter().collect(), ..self }
    }
}

/// One point of a grid, with its score.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trial {
    /// C, if the formulation has one.
    pub c: Option<f64>,
    /// γ, if the kernel has one.
    pub gamma: Option<f64>,
    /// As in [`Validation::score`].
    pub score: f64,
}

/// The outcome of a grid search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuning {
    /// Every point, by ascending γ and then ascending C.
    pub trials: Vec<Trial>,
    /// The point with the best score. A tie goes to the earliest, which is the smoothest model.
    pub best: Trial,
    /// The model for the best point, trained on all the data.
    pub model: Model,
}

impl Trainer {
    /// Predicts each of `folds` parts of the data from the others. A classifier's folds are
    /// stratified, and more folds than rows mean leave-one-out. Classes are predicted by vote, with or
    /// without [`probabilities`](Self::probabilities).
    ///
    /// # Errors
    /// If there are fewer than two folds, and as for [`train`](Self::train).
    pub fn cross_validate(&self, data: &Dataset, folds: usize) -> Result<Validation, Error> {
        self.check()?;
        let search = Search::new(self, data, folds)?;
        let mut outcomes = Run::start(self, search.solves(), |run| {
            search.validate(&self.kernel, &[self.formulation], run)
        })?;
        Ok(outcomes.swap_remove(0))
    }

    /// Cross-validates every point of a grid on the same folds, and trains the best.
    ///
    /// # Errors
    /// If the grid varies a parameter that the trainer lacks, and as for
    /// [`cross_validate`](Self::cross_validate).
    pub fn tune(&self, data: &Dataset, grid: &Grid, folds: usize) -> Result<Tuning, Error> {
        self.check()?;
        let formulations: Vec<_> =
            axis("C", &grid.c, self.formulation.c())?.map(|c| self.formulation.with_c(c)).collect();
        let kernels: Vec<_> = axis("gamma", &grid.gamma, self.kernel.gamma())?
            .map(|g| self.kernel.with_gamma(g))
            .collect();
        formulations.iter().try_for_each(|formulation| formulation.check())?;
        kernels.iter().try_for_each(Kernel::check)?;
        let search = Search::new(self, data, folds)?;
        let solves =
            search.solves() * formulations.len() * kernels.len() + search.plan.solves(self);

        Run::start(self, solves, |run| {
            let mut trials = Vec::new();
            for kernel in &kernels {
                for (formulation, outcome) in
                    formulations.iter().zip(search.validate(kernel, &formulations, run)?)
                {
                    trials.push(Trial {
                        c: formulation.c(),
                        gamma: kernel.gamma(),
                        score: outcome.score,
                    });
                }
            }
            let sign = if self.formulation.kind().is_regression() { -1.0 } else { 1.0 };
            let best =
                first_largest(&trials.iter().map(|trial| sign * trial.score).collect::<Vec<_>>());
            let (formulation, kernel) = (
                formulations[best % formulations.len()],
                kernels[best / formulations.len()].clone(),
            );
            let model =
                search.plan.train(&Self { formulation, kernel, ..self.clone() }, data, run)?;
            Ok(Tuning { best: trials[best], trials, model })
        })
    }
}

/// The distinct `values` in ascending order, or else the trainer's `own`, or else one placeholder.
fn axis(name: &str, values: &[f64], own: Option<f64>) -> Result<impl Iterator<Item = f64>, Error> {
    if own.is_none() && !values.is_empty() {
        return Err(Error::Unsupported(format!(
            "the grid varies {name}, which this machine does not have"
        )));
    }
    let mut values =
        if values.is_empty() { vec![own.unwrap_or(f64::NAN)] } else { values.to_vec() };
    values.sort_by(f64::total_cmp);
    values.dedup();
    Ok(values.into_iter())
}

/// The data, divided into folds.
struct Search<'a> {
    trainer: &'a Trainer,
    data: &'a Dataset,
    plan: Plan,
    folds: Folds,
}

impl<'a> Search<'a> {
    fn new(trainer: &'a Trainer, data: &'a Dataset, folds: usize) -> Result<Self, Error> {
        require(folds >= 2, "the number of folds", folds as f64, "at least 2")?;
        let plan = Plan::new(trainer, data)?;
        let mut strata: Vec<&[usize]> = plan.groups().collect();
        let used: usize = strata.iter().map(|rows| rows.len()).sum();
        require(used >= 2, "the number of rows to cross-validate", used as f64, "at least 2")?;
        // Rows that no machine trains on are still predicted.
        let idle = plan.idle_rows();
        strata.push(&idle);
        let folds = Folds::new(&strata, folds.min(used), trainer.seed);
        Ok(Self { trainer, data, plan, folds })
    }

    fn solves(&self) -> usize {
        self.folds.len() * self.plan.machines()
    }

    /// Cross-validates one kernel with each formulation. They come in ascending order of C, and
    /// each starts from the solution of the one before.
    fn validate(
        &self,
        kernel: &Kernel,
        formulations: &[Formulation],
        run: &Run,
    ) -> Result<Vec<Validation>, Error> {
        let Self { trainer, data, plan, folds } = self;
        let fitter = Fitter::new(trainer, kernel, data, true)?;
        // For each formulation and row: the votes for each class, or else each machine's f.
        let width = plan.labels().len().max(1);
        let tallies = Mutex::new(vec![vec![0.0; data.rows() * width]; formulations.len()]);
        run.each(self.solves(), |job, task| {
            let (held_out, index) = (folds.rows(job % folds.len()), job / folds.len());
            let sample = plan.sample(data, index).without(held_out);
            let (sides, mut previous) = (plan.sides(index), None);
            for (at, &formulation) in formulations.iter().enumerate() {
                let values = match sample.only_class().filter(|_| !plan.labels().is_empty()) {
                    Some(side) => vec![side; held_out.len()],
                    None => {
                        let fit = fitter.fit(
                            formulation,
                            &sample,
                            plan.pair_labels(index),
                            previous.as_ref(),
                            task,
                        )?;
                        fitter.decision_values(previous.insert(fit), held_out)
                    }
                };
                let tally = &mut tallies.lock().unwrap_or_else(PoisonError::into_inner)[at];
                for (&row, f) in held_out.iter().zip(values) {
                    match sides {
                        Some(sides) => tally[row * width + winner(sides, f)] += 1.0,
                        None => tally[row * width + index] = f,
                    }
                }
            }
            Ok(())
        })?;
        let tallies = tallies.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(tallies.iter().map(|tally| self.score(tally.chunks(width))).collect())
    }

    fn score<'t>(&self, tallies: impl Iterator<Item = &'t [f64]>) -> Validation {
        let kind = self.trainer.formulation.kind();
        let predict = |tally: &[f64]| match kind {
            Kind::CSvc | Kind::NuSvc => self.plan.labels()[first_largest(tally)],
            Kind::OneClass => {
                if tally[0] > 0.0 {
                    1.0
                } else {
                    -1.0
                }
            }
            Kind::EpsilonSvr | Kind::NuSvr => tally[0],
        };
        let predictions: Vec<f64> = tallies.map(predict).collect();
        let (mut sum, mut total) = (0.0, 0.0);
        for (row, (predicted, label)) in predictions.iter().zip(self.data.labels()).enumerate() {
            let term = if kind.is_regression() {
                (predicted - label).powi(2)
            } else {
                f64::from(predicted == label)
            };
            (sum, total) = (sum + self.data.weight(row) * term, total + self.data.weight(row));
        }
        Validation { predictions, score: sum / total }
    }
}
