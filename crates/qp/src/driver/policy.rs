//! Every choice of a method, every retry and every hand-over.
//!
//! Each [`Candidate`] estimates its own [work](crate::cost) from the problem's structure. The cheapest
//! runs first, until it has done [`OVERRUN`] times its estimate and as much as the next would need. Its
//! estimate then rises and the choice is made again, so a wrong estimate costs a bounded factor.
//!
//! The *complete* methods solve any convex problem but for rounding. The others are shortcuts, which may
//! stall. Once a complete method has failed, only complete methods follow, within an [`allowance`].

use super::candidate::Candidate::{self, *};
use crate::api::{Algorithm, Attempt, Backend, Criterion, Ending, KktForm, Settings};
use crate::backend::active::{dual, parametric, pivoting, primal_dual, sifting};
use crate::backend::convexity::{Convexity, Shape, is_dense};
use crate::backend::first_order::{self, Estimates};
use crate::backend::kkt::Systems;
use crate::backend::start::Start;
use crate::backend::{Forecast, Stop, interior};
use crate::cost;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::scalar::Scalar;

/// Estimates are seldom wrong by more than this factor.
const OVERRUN: f64 = 3.0;
/// The share of a complete method's work that may first be spent on a trial of another.
const TRIAL: f64 = 0.2;
/// The products with P and A that conjugate gradients are likely to need for one system.
const ITERATIVE_PRODUCTS: f64 = 300.0;
/// The systems that the interior point solves with one factorisation.
const SYSTEMS: f64 = 3.0;

/// The work that may follow once a complete method has failed after `work`. Some seconds are a fair price
/// for a verdict, and minutes are not unless the solve was long already.
pub(super) fn allowance(work: f64) -> f64 {
    (20.0 * work).max(5.0 * cost::SECOND)
}

/// The next attempt.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub candidate: Candidate,
    pub estimate: f64,
    pub budget: f64,
    /// Whether it goes on from where it stopped.
    pub resumes: bool,
    /// Whether it is to ignore every start.
    pub is_cold: bool,
    /// Whether it only finishes another method's point. It then has one attempt, with its own budget.
    is_finish: bool,
}

impl Turn {
    fn new(candidate: Candidate, estimate: f64) -> Self {
        Self { candidate, estimate, budget: 0.0, resumes: false, is_cold: false, is_finish: false }
    }
}

/// What a driver knows from its earlier solves.
pub(super) struct Past {
    /// Whether a dense factor would serve more solves than one.
    pub keeps_factors: bool,
    /// The candidate that found the start.
    pub last: Option<Candidate>,
    /// The direct form and the work of its factorisation, perhaps from before an edit.
    pub direct: Option<(KktForm, f64)>,
    /// The candidate that solved the hardest problem so far, usually the first, and its work there.
    pub proven: Option<(Candidate, f64)>,
}

/// The candidates that are left in one solve.
pub(super) struct Plan {
    /// The test that the answer must meet. Only the first-order methods take LIBSVM's.
    pub criterion: Criterion,
    forecast: Forecast,
    has_factor_of_p: bool,
    last: Option<Candidate>,
    proven: Option<(Candidate, f64)>,
    /// The direct form and the work of its factorisation. Until a direct method looks the cheapest, the
    /// pattern is not analysed, and an earlier one or a lower bound stands in.
    direct: Option<(KktForm, f64)>,
    presumed: (KktForm, f64),
    turns: [Option<Turn>; Candidate::ALL.len()],
}

impl Plan {
    pub fn new<T: Scalar>(
        problem: &Problem<T>,
        settings: &Settings,
        convexity: &Convexity<T>,
        start: &Start<T>,
        Past { keeps_factors, last, direct, proven }: Past,
    ) -> Self {
        let (named, shape, is_operator) =
            (settings.backend, convexity.shape, problem.hessian.is_operator());
        let forecast = Forecast::new(problem, convexity, start, keeps_factors);
        let is_first_order = matches!(named, Backend::Decomposition | Backend::Coordinate)
            || (named == Backend::Auto && is_operator && first_order::accepts(problem));
        let mut plan = Self {
            criterion: Criterion::of_settings::<T>(settings, is_first_order, is_operator),
            forecast,
            has_factor_of_p: convexity.factor().is_some(),
            direct: None,
            presumed: direct.unwrap_or(
                match problem.hessian.as_matrix().and_then(Matrix::as_dense) {
                    Some(_) => (KktForm::Dense, cost::cholesky(forecast.variables)),
                    None => (KktForm::Sparse, forecast.products),
                },
            ),
            last,
            proven: proven.filter(|_| forecast.is_warm),
            turns: [None; Candidate::ALL.len()],
        };
        let by_rows = (is_operator || is_first_order).then(|| Estimates::of(problem));
        let has_factor = by_rows.is_some_and(|by_rows| by_rows.has_factor());
        let newton = by_rows.map_or(f64::INFINITY, |by_rows| {
            by_rows.newton().into_iter().fold(f64::INFINITY, f64::min)
        });
        // Conjugate gradients gain from a stored factor, but not from a stored matrix.
        let stores = is_operator && (named != Backend::ConjugateGradient || has_factor);
        let is_dual_own = last == Some(Dual)
            || (forecast.has_optimum && proven.is_some_and(|proven| proven.0 == Dual));
        for candidate in Candidate::ALL {
            let applies = match candidate {
                // It adds a small diagonal to a singular P, and so would not find the optimum nearest to a start,
                // unless that is its own.
                Dual => {
                    (problem.hessian.as_matrix().is_some() || plan.has_factor_of_p)
                        && (shape == Shape::Definite
                            || (shape == Shape::Semidefinite && (!forecast.is_warm || is_dual_own)))
                }
                Parametric | PrimalDual | InteriorPoint => !is_operator,
                Pivoting => !is_operator && named != Backend::InteriorPoint,
                Sifting => !is_operator && sifting::has_smaller_sets(&forecast),
                IterativePrimalDual | IterativeInteriorPoint => {
                    !is_first_order && (named == Backend::Auto || !stores)
                }
                Smo => is_first_order,
                Coordinate => is_first_order && (has_factor || named == Backend::Coordinate),
                Newton => {
                    named == Backend::Auto
                        && matches!(plan.criterion, Criterion::Audited { .. })
                        && newton.is_finite()
                }
                Stored => stores,
            };
            if applies && (named == Backend::Auto || candidate.backend(named) == named) {
                let estimate = match (candidate, by_rows) {
                    (Smo, Some(by_rows)) => by_rows.smo(),
                    (Coordinate, Some(by_rows)) => {
                        by_rows.coordinate(plan.criterion.violation_and_gap().map(|test| test.0))
                    }
                    (Newton, _) => newton,
                    (Stored, Some(by_rows)) => by_rows.exact(forecast.variables),
                    _ => plan.estimate(candidate, &forecast),
                };
                plan.turns[candidate as usize] = Some(Turn::new(candidate, estimate));
            }
        }
        plan
    }

    fn estimate(&self, candidate: Candidate, forecast: &Forecast) -> f64 {
        let &Forecast { constraints, products, .. } = forecast;
        let (form, factoring) = match self.direct {
            _ if candidate == IterativePrimalDual => {
                (KktForm::Iterative, ITERATIVE_PRODUCTS * products)
            }
            _ if candidate == IterativeInteriorPoint => {
                (KktForm::Iterative, SYSTEMS * ITERATIVE_PRODUCTS * products)
            }
            direct => direct.unwrap_or(self.presumed),
        };
        match candidate.algorithm() {
            Algorithm::DualActiveSet => dual::estimate(forecast, self.has_factor_of_p),
            Algorithm::ParametricActiveSet => parametric::estimate(forecast),
            Algorithm::PrimalDualActiveSet => primal_dual::estimate(forecast, form, factoring),
            Algorithm::PrincipalPivoting => {
                pivoting::estimate(forecast, factoring, self.last == Some(Pivoting))
            }
            Algorithm::Sifting => sifting::estimate(forecast),
            _ if forecast.has_inequalities => {
                let share = if forecast.has_optimum { interior::FROM_OPTIMUM } else { 1.0 };
                share * interior::estimate(constraints, products, factoring)
            }
            _ => interior::estimate_without_barrier(constraints, products, factoring),
        }
    }

    fn cheapest(&self, among: impl Fn(Candidate) -> bool) -> Option<Turn> {
        let turns = self.turns.iter().flatten().filter(|turn| among(turn.candidate));
        turns.min_by(|a, b| a.estimate.total_cmp(&b.estimate)).copied()
    }

    /// The least work of a solve, without the primal-dual method, which may turn out not to apply.
    pub fn least_work(&self) -> f64 {
        self.cheapest(|candidate| candidate.algorithm() != Algorithm::PrimalDualActiveSet)
            .map_or(0.0, |turn| turn.estimate)
    }

    /// The back end that is likely to go first.
    pub fn backend(&self, named: Backend) -> Backend {
        self.cheapest(|_| true).map_or(InteriorPoint, |turn| turn.candidate).backend(named)
    }

    /// The next attempt after so much work was `spent`, unless it would need more than is `left`.
    ///
    /// How far the optimum has moved from a start cannot be told in advance. So that a start never costs much
    /// more than none, the proven candidate takes over once the others have had their trial.
    pub fn next<T: Scalar>(
        &mut self,
        problem: &Problem<T>,
        systems: &mut Systems<T>,
        [spent, left]: [f64; 2],
    ) -> Option<Turn> {
        let turn = self.cheapest_turn(problem, systems, left)?;
        let proven =
            self.proven.and_then(|(candidate, work)| Some((self.turns[candidate as usize]?, work)));
        let Some((proven, work)) = proven else { return Some(turn) };
        let (trial, warm) = (TRIAL * work - spent, interior::FROM_OPTIMUM * work);
        // The dense methods cannot be stopped while they factor the start.
        let is_costly = matches!(turn.candidate, Dual | Parametric) && turn.estimate > warm;
        if turn.candidate == proven.candidate || trial <= 0.0 || is_costly {
            let usual = if turn.candidate == proven.candidate {
                turn.budget
            } else {
                OVERRUN * proven.estimate
            };
            return Some(Turn { budget: usual.max(OVERRUN * work), ..proven });
        }
        let budget = turn.budget.min(if turn.candidate == Pivoting { warm } else { trial });
        Some(Turn { budget, ..turn })
    }

    fn cheapest_turn<T: Scalar>(
        &mut self,
        problem: &Problem<T>,
        systems: &mut Systems<T>,
        left: f64,
    ) -> Option<Turn> {
        loop {
            let turn = self.cheapest(|_| true).filter(|turn| turn.estimate <= left)?;
            let candidate = turn.candidate;
            if turn.is_finish {
                return Some(turn);
            }
            if candidate.is_direct() && self.direct.is_none() {
                self.analyse(problem, systems);
                continue;
            }
            let is_block = |other: Candidate| other.algorithm() == Algorithm::PrimalDualActiveSet;
            if (is_block(candidate) || candidate == Pivoting)
                && self.cheapest(is_block).is_some()
                && !self.suits_block_steps(problem, is_block(candidate))
            {
                self.remove(is_block);
                continue;
            }
            if let Some(trial) = self.trial_before(turn) {
                return Some(trial);
            }
            // Conjugate gradients give up on a system that a factorisation would solve sooner.
            let fallback = self.direct.filter(|_| self.turns[InteriorPoint as usize].is_some());
            systems.most_iterative_work = fallback.map(|(_, factoring)| factoring / SYSTEMS);
            return Some(Turn { budget: self.budget(turn), ..turn });
        }
    }

    /// The work that `turn` may do before another algorithm looks the cheaper.
    fn budget(&self, Turn { candidate, estimate, .. }: Turn) -> f64 {
        let is_rival =
            |other: Candidate| other.algorithm() != candidate.algorithm() || other == Stored;
        let rival = self.cheapest(is_rival).map_or(f64::INFINITY, |rival| rival.estimate);
        // From a start, pivoting revises its own estimate as it goes.
        if candidate == Pivoting && self.forecast.is_warm {
            rival
        } else {
            rival.max(OVERRUN * estimate)
        }
    }

    /// Whether the primal-dual method is likely to converge. From a start it needs only curvature, and even without
    /// that it is worth a try where its steps are cheap or nothing else can use the start.
    fn suits_block_steps<T: Scalar>(&self, problem: &Problem<T>, is_cheapest: bool) -> bool {
        let is_staged = || self.direct.unwrap_or(self.presumed).0 == KktForm::Envelope;
        match self.forecast.is_warm {
            false => primal_dual::suits_cold_start(problem, &self.forecast, is_staged),
            true => {
                self.forecast.shape == Shape::Definite
                    || self.estimate_of(Pivoting) >= self.estimate_of(InteriorPoint)
                    || (is_cheapest && is_staged())
                    || primal_dual::is_curved_where_limited(problem)
            }
        }
    }

    fn estimate_of(&self, candidate: Candidate) -> f64 {
        self.turns[candidate as usize].map_or(f64::INFINITY, |turn| turn.estimate)
    }

    /// The dual method's steps depend on how many constraints are active, which no forecast can tell, and
    /// on an easy problem it is many times quicker than a complete method. It therefore gets a short
    /// trial first, if that is long enough for an easy problem.
    fn trial_before(&self, turn: Turn) -> Option<Turn> {
        let dual = self.turns[Dual as usize]
            .filter(|dual| !dual.resumes && turn.candidate.is_complete())?;
        let budget = TRIAL * turn.estimate;
        (self.estimate(Dual, &self.forecast.hopeful()) <= budget).then_some(Turn { budget, ..dual })
    }

    fn analyse<T: Scalar>(&mut self, problem: &Problem<T>, systems: &mut Systems<T>) {
        self.direct = Some(systems.direct_form(problem));
        self.revise([PrimalDual, InteriorPoint], self.forecast);
    }

    /// Raises the estimates of these candidates to what `forecast` implies.
    fn revise<const N: usize>(&mut self, candidates: [Candidate; N], forecast: Forecast) {
        for candidate in candidates {
            let estimate = self.estimate(candidate, &forecast);
            self.turns[candidate as usize]
                .iter_mut()
                .for_each(|turn| turn.estimate = estimate.max(turn.estimate));
        }
    }

    fn remove(&mut self, which: impl Fn(Candidate) -> bool) {
        self.turns.iter_mut().for_each(|turn| _ = turn.take_if(|turn| which(turn.candidate)));
    }

    /// Takes note of an attempt that gave no verdict. `stop` is `None` if it refused the problem.
    pub fn note(&mut self, turn: Turn, stop: Option<Stop>, was_cold: bool) {
        let candidate = turn.candidate;
        self.proven.take_if(|proven| proven.0 == candidate);
        self.turns[candidate as usize] = match stop {
            Some(Stop::OverBudget) if turn.is_finish => None,
            Some(Stop::OverBudget) => Some(Turn {
                estimate: turn.estimate.max(OVERRUN * turn.budget),
                resumes: true,
                ..turn
            }),
            Some(stop) if stop.can_resume() => Some(Turn { resumes: true, ..turn }),
            // A start can leave it on a nearly dependent working set, or far along a flat direction, and
            // can leave an interior point too near the boundary.
            Some(_)
                if !was_cold
                    && (candidate == Parametric
                        || (candidate == InteriorPoint && self.forecast.has_optimum)) =>
            {
                Some(Turn { is_cold: true, resumes: false, ..turn })
            }
            _ => None,
        };
        // A start that one active-set method could not finish is not as near as was assumed.
        if self.forecast.is_warm
            && stop.is_some()
            && matches!(candidate, Dual | Parametric | Pivoting | PrimalDual)
        {
            self.revise([Dual, Parametric], self.forecast.refuted());
            if matches!(candidate, Dual | Parametric) {
                self.revise([Pivoting, PrimalDual], self.forecast.refuted());
            } else if candidate == Pivoting && turn.budget >= self.estimate_of(InteriorPoint) {
                self.revise([Pivoting], self.forecast.refuted());
            }
        }
        // Where the dual method fails on a singular P, its point is far out and a poor start, so the
        // parametric method starts cold.
        if candidate == Dual && self.forecast.shape != Shape::Definite {
            self.turns[Parametric as usize].iter_mut().for_each(|turn| turn.is_cold = true);
        }
        // Another form of linear algebra would not change the course of an algorithm, unless conjugate
        // gradients gave up.
        if stop.is_some() && candidate.is_direct() {
            self.remove(|other| other != candidate && other.algorithm() == candidate.algorithm());
        }
        if stop.is_some_and(|stop| !stop.can_resume()) && candidate.is_complete() {
            self.remove(|other| !other.is_complete());
        }
    }

    /// Lets pivoting finish the interior point's `turn`, which has stalled, whichever back end was named.
    pub fn add_finish(&mut self, turn: Turn) {
        let finish = Turn::new(Pivoting, self.estimate(Pivoting, &self.forecast.at_best()));
        let budget = OVERRUN * turn.estimate;
        self.turns[Pivoting as usize] = Some(Turn { budget, is_finish: true, ..finish });
    }

    /// The candidates that later solves of the same shape could need. One that would cost more than a
    /// complete method even at its best is left out, since it may need far more memory too.
    pub fn likely<T: Scalar>(
        mut self,
        problem: &Problem<T>,
        settings: &Settings,
        systems: &mut Systems<T>,
    ) -> Vec<Candidate> {
        let first = self.cheapest_turn(problem, systems, f64::INFINITY).map(|turn| turn.candidate);
        let factors = [Dual, Parametric, Pivoting, PrimalDual, InteriorPoint];
        if !first.is_some_and(|first| factors.contains(&first)) {
            return Vec::new();
        }
        let (named, complete) = (settings.backend, self.cheapest(Candidate::is_complete));
        let is_likely = |&candidate: &Candidate| {
            let at_best = self.estimate(candidate, &self.forecast.at_best());
            (named == Backend::Auto || candidate.backend(named) == named)
                && (candidate, named) != (Pivoting, Backend::InteriorPoint)
                && (candidate.is_direct()
                    || candidate == Pivoting
                    || complete.is_some_and(|complete| at_best <= complete.estimate))
        };
        factors.into_iter().filter(is_likely).collect()
    }
}

/// The back end for a problem that is derived from the caller's, after these `attempts`. It has much the
/// same matrices, so it goes to the same linear algebra.
pub(super) fn backend_after(attempts: &[Attempt], named: Backend) -> Backend {
    let last = attempts.iter().rfind(|attempt| attempt.ending != Ending::Refused);
    match last.and_then(|attempt| attempt.form) {
        None => Backend::Auto,
        Some(_) if named != Backend::Auto => named,
        Some(KktForm::Updated) => Backend::ActiveSet,
        Some(KktForm::Iterative) => Backend::ConjugateGradient,
        Some(_) => Backend::InteriorPoint,
    }
}

/// The back end for a search for a conflict behind a point that has passed. If the interior point has run,
/// it was the cheaper complete method, and a last resort can take far longer than the solve did.
pub(super) fn backend_to_confirm(attempts: &[Attempt], named: Backend) -> Backend {
    let first = attempts.iter().position(|attempt| attempt.algorithm == Algorithm::InteriorPoint);
    backend_after(first.map_or(attempts, |first| &attempts[..=first]), named)
}

/// The active-set methods need to know whether P is definite, even if convexity is assumed. A dense
/// factor of P is of use to them too, while a sparse one would be extra work.
pub(super) fn needs_shape<T: Scalar>(problem: &Problem<T>, settings: &Settings) -> bool {
    !settings.assume_convex
        || settings.backend == Backend::ActiveSet
        || (settings.backend == Backend::Auto && problem.hessian.as_matrix().is_none_or(is_dense))
}
