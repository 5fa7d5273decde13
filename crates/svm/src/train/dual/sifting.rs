//! Sifting (Bixby et al. 1992) from a random sample (Clarkson 1995; Balcázar, Dai and Watanabe 2001).
//!
//! A solve keeps some fifty numbers for each of its variables. On a cluster those would outgrow the coordinator,
//! so a machine with few support vectors is solved on a *pool* of its rows, with α = 0 on the others:
//!
//! 1. Train a *guide* on one row in [`THINNING`], by this same method. The pool starts as the guide's.
//! 2. Have the nodes compute its f on every row.
//! 3. Add the rows of least slack to the pool, and solve the pool's dual.
//! 4. Have the nodes compute that machine's f on every row, in double precision. If no row outside the pool is
//!    inside its margin, the KKT conditions hold on all rows. Otherwise go to step 3.
//!
//! A new row is inside the guide's margin only if it would have been a support vector. So the guide's share of
//! support vectors estimates the share of rows that step 3 must add.

use qp::Status;

use super::fit::{Checked, Fitter};
use super::statement::Sample;
use crate::error::Error;
use crate::kernel::bulk::merged_terms;
use crate::model::{Kind, Machine, Observation};
use crate::train::{Formulation, Trainer, Worker};

/// A guide costs about the inverse square of this, as a share of the whole solve.
const THINNING: usize = 16;
/// A guide on fewer rows would not fill one working set.
const LEAST_GUIDE: usize = 2048;
/// For each row that has a multiplier or needs one, the pool takes this many, since f moves in the next solve.
const RESERVE: usize = 2;
/// Step 4 costs half a whole solve, and the pool is usually solved twice. So it pays up to this share of the rows.
const LARGEST_POOL: f64 = 0.25;
/// A guide only ranks the rows, which a hundredth of the margin does well enough.
const GUIDE_TOLERANCE: f64 = 1e-2;

/// A machine, and the rows that it was solved on.
pub(super) struct Sifted {
    pub checked: Checked,
    rows: Vec<usize>,
}

/// `labels` name a classifier's two classes in errors.
pub(super) fn train(
    fitter: &Fitter,
    formulation: Formulation,
    sample: &Sample,
    labels: [f64; 2],
    worker: &Worker,
) -> Result<Sifted, Error> {
    let Some(guide) = guide(fitter, formulation, sample, labels, worker)? else {
        let checked = fitter.train_dual(formulation, sample, labels, None, worker)?;
        return Ok(Sifted { checked, rows: sample.rows.clone() });
    };
    let mut pool = Pool::new(fitter, formulation, sample, guide)?;
    let (worker, mut rounds) = (worker.for_share(0.5), 0);
    loop {
        let (part, formulation) = pool.widen();
        // The pool and the other rows each get half the tolerance, so that every pair of rows is within it.
        let trainer = Trainer {
            tolerance: Some(0.5 * fitter.trainer.tolerance_or_default()),
            max_iterations: fitter.trainer.max_iterations.map(|cap| cap.saturating_sub(rounds)),
            ..fitter.trainer.clone()
        };
        let (inner, start) = (fitter.with(&trainer), Some(&pool.machine));
        let next = inner.train_dual(formulation, &part, labels, start, &worker)?;
        pool.move_to(next)?;

        let worst = pool.outside().map(|k| -pool.slack(k)).fold(0.0, f64::max);
        let is_done = pool.machine.summary.as_mut().is_none_or(|summary| {
            rounds += summary.iterations;
            (summary.iterations, summary.violation) = (rounds, summary.violation.max(worst));
            worst <= pool.allowed || !summary.converged
        });
        if is_done {
            let checked = Checked { machine: pool.machine, allowed: pool.allowed };
            return Ok(Sifted { checked, rows: part.rows });
        }
    }
}

/// `None` if the whole sample is better solved at once.
fn guide(
    fitter: &Fitter,
    formulation: Formulation,
    sample: &Sample,
    labels: [f64; 2],
    worker: &Worker,
) -> Result<Option<Sifted>, Error> {
    if sample.rows.len() < THINNING * LEAST_GUIDE {
        return Ok(None);
    }
    let thin = thinned(sample, formulation.kind());
    let is_sparse = |guide: &Sifted| {
        (RESERVE * guide.checked.machine.support.len()) as f64
            <= LARGEST_POOL * thin.rows.len() as f64
    };
    let tolerance = Some(fitter.trainer.tolerance_or_default().max(GUIDE_TOLERANCE));
    let trainer = Trainer { tolerance, ..fitter.trainer.clone() };
    match train(&fitter.with(&trainer), formulation, &thin, labels, &worker.for_share(0.0)) {
        // These say nothing of the whole sample.
        Err(
            Error::NoMargin { .. }
            | Error::Rounding { .. }
            | Error::Stopped { status: Status::Inaccurate, .. },
        ) => Ok(None),
        guide => Ok(Some(guide?).filter(is_sparse)),
    }
}

/// One in [`THINNING`] of each class's rows, from its first. It picks by the multiples of √2 modulo 1, which
/// share no period with the data, nor with the golden ratio by which `karush.dask` deals rows to nodes.
fn thinned(sample: &Sample, kind: Kind) -> Sample {
    let mut counts = [0.0; 2];
    let is_taken = |&(_, target, _): &(usize, f64, f64)| {
        let count = &mut counts[usize::from(kind.is_classification() && target < 0.0)];
        let before = std::mem::replace(count, *count + 1.0);
        (before * std::f64::consts::SQRT_2).fract() * (THINNING as f64) < 1.0
    };
    sample.iter().filter(is_taken).collect()
}

/// The last machine, and all that is kept for each row of the sample.
struct Pool<'a> {
    fitter: &'a Fitter<'a>,
    formulation: Formulation,
    sample: &'a Sample,
    machine: Machine,
    /// How far inside the margin a row outside the pool may be.
    allowed: f64,
    f: Vec<f64>,
    is_member: Vec<bool>,
}

impl<'a> Pool<'a> {
    fn new(
        fitter: &'a Fitter,
        formulation: Formulation,
        sample: &'a Sample,
        Sifted { checked: Checked { machine, allowed }, rows }: Sifted,
    ) -> Result<Self, Error> {
        let f = fitter.decision_values(&machine, &sample.rows)?;
        let is_member = sample.rows.iter().map(|row| rows.binary_search(row).is_ok()).collect();
        Ok(Self { fitter, formulation, sample, machine, allowed, f, is_member })
    }

    /// How far the `k`th row is beyond its margin.
    fn slack(&self, k: usize) -> f64 {
        let (row, target, f) = (self.sample.rows[k], self.sample.targets[k], self.f[k]);
        let tube = self.machine.penalty.map_or(0.0, |penalty| penalty.tube);
        let (side, level) = Observation { row, target, weight: 1.0, f, coefficient: 0.0 }
            .constraint(self.formulation.kind(), tube);
        if f.is_finite() { side * f - level } else { f64::NEG_INFINITY }
    }

    /// The places in the sample of the rows outside the pool.
    fn outside(&self) -> impl Iterator<Item = usize> {
        (0..self.f.len()).filter(|&k| !self.is_member[k])
    }

    /// Adds rows, and returns the members with the formulation that they are to be solved in.
    fn widen(&mut self) -> (Sample, Formulation) {
        let mut violators =
            Vec::from_iter(self.outside().filter(|&k| self.slack(k) < -self.allowed));
        // Rows beyond the expected number are mostly copies of others, so the pool then at most doubles.
        let members = self.f.len() - self.outside().count();
        let most = members.max(THINNING * self.machine.support.len());
        if violators.len() > most {
            violators
                .select_nth_unstable_by(most, |&i, &j| self.slack(i).total_cmp(&self.slack(j)));
            violators.truncate(most);
        }
        let mut count = self.machine.support.len() + violators.len();
        violators.into_iter().for_each(|k| self.is_member[k] = true);
        let mut order = Vec::from_iter(0..self.f.len());
        loop {
            count = (RESERVE * count).clamp(1, order.len());
            order.select_nth_unstable_by(count - 1, |&i, &j| {
                self.slack(i).total_cmp(&self.slack(j))
            });
            order[..count].iter().for_each(|&k| self.is_member[k] = true);
            let members = self.sample.iter().zip(&self.is_member).filter(|entry| *entry.1);
            let part: Sample = members.map(|entry| entry.0).collect();
            if let Some(formulation) = self.formulation_on(&part) {
                return (part, formulation);
            }
        }
    }

    /// The one whose dual on `part` has the sums of the whole sample's, if the bounds there allow them.
    fn formulation_on(&self, part: &Sample) -> Option<Formulation> {
        let [whole, own] = [self.sample, part].map(|sample| sample.weights.iter().sum::<f64>());
        let raised = |nu: f64, largest: f64| {
            Some(nu * (whole / own)).filter(|&nu| nu <= largest || part.rows == self.sample.rows)
        };
        Some(match self.formulation {
            Formulation::NuSvc { nu } => Formulation::NuSvc { nu: raised(nu, part.largest_nu())? },
            Formulation::OneClass { nu } => Formulation::OneClass { nu: raised(nu, 1.0)? },
            Formulation::NuSvr { c, nu } => Formulation::NuSvr { c, nu: raised(nu, 1.0)? },
            Formulation::CSvc { .. } | Formulation::EpsilonSvr { .. } => self.formulation,
        })
    }

    /// Takes another machine. Its f is computed from the change in the terms, if that has fewer.
    fn move_to(&mut self, Checked { machine, allowed }: Checked) -> Result<(), Error> {
        let (old, rows) = (&self.machine, &self.sample.rows);
        let terms = machine.coefficients.iter().copied().chain(old.coefficients.iter().map(|c| -c));
        let (support, steps) =
            merged_terms([&machine.support[..], &old.support].concat(), &Vec::from_iter(terms));
        if support.len() < machine.support.len() {
            let change = Machine::new(support, steps, machine.bias - old.bias);
            let changes = self.fitter.decision_values(&change, rows)?;
            self.f.iter_mut().zip(changes).for_each(|(f, change)| *f += change);
        } else {
            self.f = self.fitter.decision_values(&machine, rows)?;
        }
        // Only rows at their bound may be outliers of one class, or those could exceed the share ν.
        self.allowed = if self.formulation.kind() == Kind::OneClass { 0.0 } else { allowed };
        self.machine = machine;
        Ok(())
    }
}
