//! Chooses a machine's parameters by cross-validation: a grid search, and then a pattern search
//! (Hooke and Jeeves, 1961) from its winner, which leaves the grid if the winner is on its edge.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::grid::{Lattice, Point, epsilon_and_nu};
use super::validation::{Validator, ends_run};
use super::{Grid, Metric, Scores};
use crate::data::Dataset;
use crate::error::Error;
use crate::model::Model;
use crate::train::dual::Fitter;
use crate::train::{Plan, Run, Trainer};

/// The search ends when a round gains less than this share of the way from a constant guess to a
/// perfect score. Smaller gains are noise, and need a large C, which is slow.
const LEAST_GAIN: f64 = 1e-3;
/// A winner that gains less than this share in all may be chance: on labels that are pure noise, the
/// best of a grid gains about half as much.
const LEAST_SKILL: f64 = 0.1;

/// One setting, with its score.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trial {
    /// C, if the formulation has one.
    pub c: Option<f64>,
    /// γ, if the kernel has one.
    pub gamma: Option<f64>,
    /// ε, if the formulation has one.
    pub epsilon: Option<f64>,
    /// ν, if the formulation has one.
    pub nu: Option<f64>,
    /// The cross-validated value of [`Tuning::metric`], or NaN if the setting failed.
    pub score: f64,
}

/// The outcome of a search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuning {
    /// Every setting that was tried, by ascending γ, then ε or ν, then C.
    pub trials: Vec<Trial>,
    /// The position in `trials` of each setting that could not be trained, and why.
    pub failures: Vec<(usize, Arc<Error>)>,
    /// The setting with the best score. A tie goes to the one tried first, which within a grid is the
    /// smoothest model.
    pub best: Trial,
    /// The model for the best setting, trained on all the data.
    pub model: Model,
    /// The metric that chose it.
    pub metric: Metric,
    /// All its cross-validated scores.
    pub scores: Scores,
    /// The best score that the same prediction for every row can have.
    pub baseline: f64,
    /// The rows that each fold predicts, as in [`Validation::folds`](super::Validation::folds).
    pub folds: Vec<Vec<usize>>,
}

impl Tuning {
    /// Whether the winner has come a tenth of the way from the [baseline](Self::baseline) to a
    /// perfect score.
    pub fn beats_guessing(&self) -> bool {
        let [best, guess] =
            [self.best.score, self.baseline].map(|score| self.metric.shortfall(score));
        best < (1.0 - LEAST_SKILL) * guess
    }
}

impl Trainer {
    /// Cross-validates the settings of a grid on the same folds, and trains the best. A setting that
    /// fails is recorded, and the search goes on.
    ///
    /// # Errors
    /// If the grid varies a parameter that the trainer lacks, its metric does not suit the machine or
    /// is undefined on the data, or every setting fails as in [`cross_validate`](Self::cross_validate).
    pub fn tune(&self, data: &Dataset, grid: &Grid, folds: usize) -> Result<Tuning, Error> {
        self.check()?;
        let lattice = Lattice::new(grid, self, data)?;
        let (trainer, metric) = (&lattice.trainer, lattice.metric);
        let validator = Validator::new(trainer, data, folds)?;
        let baseline =
            Scores::of_constant_guess(trainer.formulation.kind(), &validator.scored, metric)
                .ok_or_else(|| undefined(metric))?;
        let mut round = lattice.first_points();
        let solves = validator.solves() * round.len() + validator.plan.solves(trainer);

        Run::start(trainer, solves, |run| {
            let (ranked, failed) = Default::default();
            let mut search = Search { lattice: &lattice, validator, data, run, ranked, failed };
            let (least_gain, mut before) = (LEAST_GAIN * metric.shortfall(baseline), f64::INFINITY);
            while !round.is_empty() {
                search.try_settings(&round)?;
                let Some(&Candidate { point, score, .. }) = search.ranked.first() else { break };
                let shortfall = metric.shortfall(score);
                if shortfall <= least_gain || before - shortfall <= least_gain {
                    break;
                }
                (round, before) = (lattice.neighbours(point), shortfall);
                round.retain(|point| !search.has_tried(point));
                run.expect(search.validator.solves() * round.len());
            }
            search.train_best(baseline)
        })
    }
}

struct Search<'a> {
    lattice: &'a Lattice,
    validator: Validator<'a>,
    data: &'a Dataset,
    run: &'a Run<'a>,
    /// The settings that were scored, the best first.
    ranked: Vec<Candidate>,
    failed: BTreeMap<Point, Arc<Error>>,
}

struct Candidate {
    point: Point,
    score: f64,
    scores: Scores,
}

impl Search<'_> {
    fn has_tried(&self, point: &Point) -> bool {
        self.failed.contains_key(point) || self.ranked.iter().any(|tried| tried.point == *point)
    }

    fn try_settings(&mut self, points: &[Point]) -> Result<(), Error> {
        let Self { lattice, data, run, .. } = *self;
        for points in points.chunk_by(|a, b| a[0] == b[0]) {
            let mut feasible = Vec::new();
            for &point in points {
                match Plan::new(&lattice.trainer_at(point), data) {
                    Ok(_) => feasible.push(point),
                    Err(error) => self.fail(&[point], error)?,
                }
            }
            let formulations: Vec<_> =
                feasible.iter().map(|&at| lattice.formulation_at(at)).collect();
            match self.validator.run(&lattice.kernel_at(points[0]), &formulations, run) {
                Err(error) => self.fail(&feasible, error)?,
                Ok(tallies) => {
                    for (point, mut tally) in feasible.into_iter().zip(tallies) {
                        match tally.take_error() {
                            Some(error) => self.fail(&[point], error)?,
                            None => self.rank(point, self.validator.score(&tally).scores)?,
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn rank(&mut self, point: Point, scores: Scores) -> Result<(), Error> {
        let metric = self.lattice.metric;
        let score = scores.get(metric).ok_or_else(|| undefined(metric))?;
        let is_as_good =
            |other: &Candidate| metric.shortfall(other.score) <= metric.shortfall(score);
        self.ranked
            .insert(self.ranked.partition_point(is_as_good), Candidate { point, score, scores });
        self.run.set_best(metric.name(), self.ranked[0].score);
        Ok(())
    }

    fn fail(&mut self, points: &[Point], error: Error) -> Result<(), Error> {
        if ends_run(&error) {
            return Err(error);
        }
        let error = Arc::new(error);
        self.failed.extend(points.iter().map(|&point| (point, Arc::clone(&error))));
        Ok(())
    }

    /// A setting can train on every fold and still fail on all rows, as a hard margin may.
    fn train_best(mut self, baseline: f64) -> Result<Tuning, Error> {
        while let Some(best) = self.ranked.first() {
            let trainer = &self.lattice.trainer_at(best.point);
            let fitter = Fitter::new(trainer, &trainer.kernel, self.data, false);
            match fitter.and_then(|fitter| self.validator.plan.train(&fitter, None, self.run)) {
                Ok(model) => return Ok(self.report(model, baseline)),
                Err(error) => {
                    let point = self.ranked.remove(0).point;
                    self.fail(&[point], error)?;
                }
            }
        }
        let first = self.failed.into_values().next();
        Err(first.and_then(Arc::into_inner).unwrap_or(Error::NoRows))
    }

    fn report(mut self, model: Model, baseline: f64) -> Tuning {
        let trial = |point: Point, score: f64| {
            let formulation = self.lattice.formulation_at(point);
            let [epsilon, nu] = epsilon_and_nu(formulation);
            Trial {
                c: formulation.c(),
                gamma: self.lattice.kernel_at(point).gamma(),
                epsilon,
                nu,
                score,
            }
        };
        let mut scores: BTreeMap<_, _> =
            self.failed.keys().map(|&point| (point, f64::NAN)).collect();
        scores.extend(self.ranked.iter().map(|tried| (tried.point, tried.score)));
        let failure = |(at, point)| Some((at, Arc::clone(self.failed.get(point)?)));
        let best = self.ranked.swap_remove(0);
        Tuning {
            trials: scores.iter().map(|(&point, &score)| trial(point, score)).collect(),
            failures: scores.keys().enumerate().filter_map(failure).collect(),
            best: trial(best.point, best.score),
            model,
            metric: self.lattice.metric,
            scores: best.scores,
            baseline,
            folds: self.validator.folds.all().to_vec(),
        }
    }
}

fn undefined(metric: Metric) -> Error {
    Error::Unsupported(format!(
        "{metric} is undefined here, since the labels do not vary within any fold"
    ))
}
