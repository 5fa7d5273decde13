//! Cross-validation.
//!
//! With many folds, as in leave-one-out, each machine is first trained on all rows. A fold then starts from
//! that machine, or takes its answer from it where the fold's rows cannot change that.

use std::cell::LazyCell;
use std::sync::{Mutex, PoisonError};

use qp::Status;

use super::ranking::Ranking;
use super::{Metric, Scores};
use crate::data::{Dataset, Folds};
use crate::error::{Error, require};
use crate::kernel::Kernel;
use crate::model::{Kind, Machine, first_largest, winner};
use crate::train::dual::Fitter;
use crate::train::{Formulation, Plan, Run, Trainer, Worker};

/// Folds that are standardised apart each hold a copy of the data. This many exist at a time.
const FOLDS_AT_ONCE: usize = 5;
/// From this many folds, the machine of all rows is near enough to each fold's to repay its training.
const MANY_FOLDS: usize = 20;

/// The outcome of a cross-validation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Validation {
    /// Each row's prediction by the model that was trained without its fold. With
    /// [times](Dataset::with_times), the earliest rows are in no fold: they have NaN, and count in no score.
    pub predictions: Vec<f64>,
    /// The rows that each fold predicts, ascending.
    pub folds: Vec<Vec<usize>>,
    /// The weighted accuracy, or for a regression the weighted mean squared error.
    pub score: f64,
    /// Every score of the predictions. The AUC compares only rows of the same fold, so
    /// leave-one-out has none.
    pub scores: Scores,
    /// How many machines of a ν-SVC, over all folds, had [no margin](Error::NoMargin). Each of them
    /// voted for its heavier class.
    pub without_margin: usize,
}

impl Trainer {
    /// Predicts each of `folds` parts of the data from the others. A classifier's folds are
    /// stratified, and more folds than rows mean leave-one-out. Classes are predicted by vote, with or
    /// without [`probabilities`](Self::probabilities). [Standardised](Dataset::standardised) data is
    /// standardised again in each fold, without the rows that it holds out.
    ///
    /// Folds follow the data's [groups](Dataset::with_groups) or [times](Dataset::with_times) if it has
    /// any. If those are too few, [`Validation::folds`] has fewer folds than were asked for.
    ///
    /// # Errors
    /// If there are fewer than two folds, groups or times, and as for [`train`](Self::train).
    pub fn cross_validate(&self, data: &Dataset, folds: usize) -> Result<Validation, Error> {
        self.check()?;
        let validator = Validator::new(self, data, folds)?;
        Run::start(self, validator.solves(), |run| {
            let tally = validator.run(&self.kernel, &[self.formulation], run)?.swap_remove(0);
            Ok(validator.score(&tally))
        })
    }
}

/// Whether an error ends the whole run, and not only the setting that met it.
pub(super) fn ends_run(error: &Error) -> bool {
    matches!(error, Error::Stopped { status: Status::Interrupted | Status::TimeLimit, .. })
}

/// The data, divided into folds.
pub(super) struct Validator<'a> {
    trainer: &'a Trainer,
    data: &'a Dataset,
    pub plan: Plan,
    pub folds: Folds,
    /// The data with no weight on the rows that are in no fold.
    pub scored: Dataset,
}

/// One formulation's results on the held-out rows. Jobs add to it in any
/// order, so each has a number: the machine's times the count of folds, plus the fold's.
pub(super) struct Tally {
    /// For each row: the votes for each class, or else each machine's f.
    votes: Vec<f64>,
    rankings: Vec<Ranking>,
    /// The job, and the labels of its machine.
    without_margin: Vec<(usize, [f64; 2])>,
    /// The first job that failed.
    failure: Option<(usize, Error)>,
}

impl<'a> Validator<'a> {
    pub fn new(trainer: &'a Trainer, data: &'a Dataset, folds: usize) -> Result<Self, Error> {
        require(folds >= 2, "the number of folds", folds as f64, "at least 2")?;
        let plan = Plan::new(trainer, data)?;
        let strata: Vec<&[usize]> = plan.groups().collect();
        let used = strata.concat();
        let two = |count: usize, name| require(count >= 2, name, count as f64, "at least 2");
        two(used.len(), "the number of rows to cross-validate")?;
        two(data.count_groups(&used), "the number of groups")?;
        let folds = match data.times() {
            Some(times) => Folds::forward(times, &used, folds),
            // Rows that no machine trains on are still predicted.
            None => Folds::stratified(data, &strata, &plan.idle_rows(), folds, trainer.seed),
        };
        two(folds.len() + 1, "the number of distinct times")?;
        let mut weights = vec![0.0; data.rows()];
        folds.all().iter().flatten().for_each(|&row| weights[row] = data.weight(row));
        Ok(Self { trainer, data, plan, folds, scored: data.clone().with_weights(weights)? })
    }

    /// The number of problems that each formulation takes.
    pub fn solves(&self) -> usize {
        self.folds.len() * self.plan.machines()
    }

    /// Cross-validates one kernel with each formulation. One that differs from the one before only
    /// in C starts from its solution. Where there are several, each keeps its failure in its tally.
    pub fn run(
        &self,
        kernel: &Kernel,
        formulations: &[Formulation],
        run: &Run,
    ) -> Result<Vec<Tally>, Error> {
        let empty = |_| Tally {
            votes: vec![0.0; self.data.rows() * self.width()],
            rankings: vec![Ranking::default(); self.solves()],
            without_margin: Vec::new(),
            failure: None,
        };
        let tallies = Mutex::new(formulations.iter().map(empty).collect::<Vec<_>>());
        let whole = self.train_on_all_rows(kernel, formulations, run)?;
        let validate = |folds: &[usize], fitters: &[Fitter]| {
            run.each(folds.len() * self.plan.machines(), |job, worker| {
                let (at, machine) = (job % folds.len(), job / folds.len());
                let fitter = &fitters[at % fitters.len()];
                let whole = whole.get(machine).map_or(&[][..], Vec::as_slice);
                self.validate(fitter, [folds[at], machine], formulations, whole, &tallies, worker)
            })
        };
        let folds: Vec<usize> = (0..self.folds.len()).collect();
        if self.data.is_standardised() {
            let sharing = folds.len().min(FOLDS_AT_ONCE);
            let trainer = self.trainer.clone().cache_bytes(self.trainer.cache_bytes / sharing);
            for folds in folds.chunks(sharing) {
                let copy =
                    |&fold: &usize| self.data.standardised_without(&self.folds.withheld(fold));
                let copies = folds.iter().map(copy).collect::<Result<Vec<_>, _>>()?;
                let fitter = |data| Fitter::new(&trainer, kernel, data, formulations.len() > 1);
                validate(folds, &copies.iter().map(fitter).collect::<Result<Vec<_>, _>>()?)?;
            }
        } else {
            validate(&folds, &[Fitter::new(self.trainer, kernel, self.data, true)?])?;
        }
        Ok(tallies.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// If there are many folds: each machine, for each formulation that can train it.
    fn train_on_all_rows(
        &self,
        kernel: &Kernel,
        formulations: &[Formulation],
        run: &Run,
    ) -> Result<Vec<Vec<Option<Machine>>>, Error> {
        // A start from later rows would affect a forward fold, if only within the tolerance.
        if self.folds.len() < MANY_FOLDS || self.data.times().is_some() {
            return Ok(Vec::new());
        }
        run.expect(self.plan.machines() * formulations.len());
        let fitter = Fitter::new(self.trainer, kernel, self.data, false)?;
        run.each(self.plan.machines(), |machine, worker| {
            let (sample, labels) =
                (self.plan.sample(self.data, machine), self.plan.pair_labels(machine));
            let fit = |&formulation| match fitter.fit(formulation, &sample, labels, None, worker) {
                Err(error) if ends_run(&error) => Err(error),
                // A fold's machine that is not the optimum depends on its start.
                outcome => {
                    Ok(outcome.ok().filter(|m| m.summary.is_some_and(|s| s.convex && s.converged)))
                }
            };
            formulations.iter().map(fit).collect()
        })
    }

    /// The values of the `whole` machine on a fold, if training without that fold would give the same answers.
    fn unchanged(
        &self,
        fitter: &Fitter,
        whole: &Machine,
        [fold, machine]: [usize; 2],
    ) -> Option<Vec<f64>> {
        let (rows, [positive, negative]) = (self.folds.rows(fold), self.plan.pair_labels(machine));
        // Each fold of standardised data has its own features.
        (!self.data.is_standardised()).then_some(())?;
        let is_pair = self.plan.sides(machine).is_some();
        let is_unused = |row: usize| {
            let label = self.data.labels()[row];
            self.data.weight(row) == 0.0 || (is_pair && label != positive && label != negative)
        };
        // A row with no multiplier is no part of the optimum, if the sums do not count rows and a free multiplier
        // fixes b.
        let kind = self.trainer.formulation.kind();
        let is_fixed = matches!(kind, Kind::CSvc | Kind::EpsilonSvr)
            && whole.summary.is_some_and(|summary| summary.at_bound < whole.support.len());
        let is_idle = |&row: &usize| {
            is_unused(row) || (is_fixed && whole.support.binary_search(&row).is_err())
        };
        // Leaving a row out cannot lower its own loss, so a misclassified row stays misclassified.
        let values = || fitter.decision_values(whole, rows).ok();
        let is_wrong = |&row: &usize| {
            let side = if self.data.labels()[row] == positive { 1.0 } else { -1.0 };
            is_pair
                && kind == Kind::CSvc
                && rows.len() == 1
                && values().is_some_and(|f| side * f[0] < -self.trainer.tolerance_or_default())
        };
        (rows.iter().all(is_idle) || rows.iter().all(is_wrong)).then(values)?
    }

    /// Trains one machine without one fold, with each formulation in turn.
    fn validate(
        &self,
        fitter: &Fitter,
        [fold, machine]: [usize; 2],
        formulations: &[Formulation],
        whole: &[Option<Machine>],
        tallies: &Mutex<Vec<Tally>>,
        worker: &Worker,
    ) -> Result<(), Error> {
        let Self { data, plan, folds, .. } = self;
        let (job, held_out) = (machine * folds.len() + fold, folds.rows(fold));
        let sample = LazyCell::new(|| plan.sample(data, machine).without(&folds.withheld(fold)));
        let labels = plan.pair_labels(machine);
        let tallies = || tallies.lock().unwrap_or_else(PoisonError::into_inner);
        let mut previous = None;
        for (at, &formulation) in formulations.iter().enumerate() {
            let start = previous.take().filter(|_| {
                formulation.c().is_some_and(|c| formulations[at - 1].with_c(c) == formulation)
            });
            let whole = whole.get(at).and_then(Option::as_ref);
            let known = whole
                .and_then(|whole| self.unchanged(fitter, whole, [fold, machine]))
                .or_else(|| {
                    // A class that training lacks must lose to any f of another machine.
                    let side = sample.only_class().filter(|_| !plan.labels().is_empty())?;
                    Some(vec![side * f64::MAX; held_out.len()])
                });
            let values = match known.inspect(|_| worker.finish_solve()) {
                Some(values) => values,
                None => {
                    match fitter.fit(formulation, &sample, labels, whole.or(start.as_ref()), worker)
                    {
                        Ok(fit) => fitter.decision_values(previous.insert(fit), held_out)?,
                        Err(Error::NoMargin { labels }) => {
                            tallies()[at].without_margin.push((job, labels));
                            let [positive, negative] = sample.class_weights();
                            vec![positive - negative; held_out.len()]
                        }
                        // With nothing else to try, the other folds need not be waited for.
                        Err(error) if ends_run(&error) || formulations.len() == 1 => {
                            return Err(error);
                        }
                        Err(error) => {
                            let first = &mut tallies()[at].failure;
                            *first =
                                first.take().filter(|first| first.0 < job).or(Some((job, error)));
                            continue;
                        }
                    }
                }
            };
            let rows = || held_out.iter().copied().zip(values.iter().copied());
            let ranked = rows().map(|(row, f)| (f, data.labels()[row], data.weight(row)));
            let ranking = Ranking::new(ranked, labels);
            let tally = &mut tallies()[at];
            tally.rankings[job] = ranking;
            for (row, f) in rows() {
                match plan.sides(machine) {
                    Some(sides) => tally.votes[row * self.width() + winner(sides, f)] += 1.0,
                    None => tally.votes[row * self.width() + machine] = f,
                }
            }
        }
        Ok(())
    }

    pub fn score(&self, tally: &Tally) -> Validation {
        let kind = self.trainer.formulation.kind();
        let predict = |votes: &[f64]| match kind {
            Kind::CSvc | Kind::NuSvc => self.plan.labels()[first_largest(votes)],
            Kind::OneClass => [-1.0, 1.0][usize::from(votes[0] > 0.0)],
            Kind::EpsilonSvr | Kind::NuSvr => votes[0],
        };
        let (folds, width) = (self.folds.all().to_vec(), self.width());
        let mut predictions = vec![f64::NAN; self.data.rows()];
        for &row in folds.iter().flatten() {
            predictions[row] = predict(&tally.votes[row * width..][..width]);
        }
        let machines = tally.rankings.chunks(self.folds.len()).map(Ranking::joined);
        let scores = Scores::of(kind, &self.scored, &predictions, Ranking::mean_area(machines));
        let score = scores.get(Metric::usual(kind)).unwrap_or(f64::NAN);
        Validation { predictions, folds, score, scores, without_margin: tally.without_margin.len() }
    }

    fn width(&self) -> usize {
        self.plan.labels().len().max(1)
    }
}

impl Tally {
    /// Why some fold could not be trained, if so.
    pub fn take_error(&mut self) -> Option<Error> {
        let first = self.without_margin.iter().min_by_key(|machine| machine.0);
        let no_margin = first.map(|&(_, labels)| Error::NoMargin { labels });
        self.failure.take().map(|failure| failure.1).or(no_margin)
    }
}
