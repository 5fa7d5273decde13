//! The settings that a search may try.

use std::ops::RangeInclusive;

use super::Metric;
use super::scores::label_variance;
use crate::data::Dataset;
use crate::error::Error;
use crate::kernel::Kernel;
use crate::model::Loss;
use crate::train::{ClassWeights, Formulation, Plan, Trainer};

/// The multiples of a parameter's scale that an automatic grid may reach, and those of them
/// that it starts with.
struct Ladder(&'static [f64], RangeInclusive<f64>);

/// In a regression, times the first of its [`units`].
const C: Ladder = Ladder(&[1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1e3, 1e4, 1e5], 0.1..=1e3);
/// Times the γ that suits the kernel on the data.
const GAMMA: Ladder = Ladder(
    &[1. / 4096., 1. / 1024., 1. / 256., 1. / 64., 1. / 16., 0.25, 1., 4., 16., 64., 256., 1024.],
    1.0 / 64.0..=4.0,
);
/// Times the targets' standard deviation.
const EPSILON: Ladder = Ladder(&[0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 1.0], 0.1..=0.1);
const REGRESSION_NU: Ladder = Ladder(&[0.05, 0.1, 0.25, 0.5, 0.75, 1.0], 0.5..=0.5);
/// Times the largest ν that the sizes of the classes allow.
const CLASSIFIER_NU: Ladder = Ladder(&[0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9], 0.1..=0.8);
const ONE_CLASS_NU: Ladder = Ladder(&[0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6], 0.02..=0.4);

/// The values of C, γ, ε and ν that [`Trainer::tune`] tries in every combination, and how it
/// judges them. By default, a parameter without values keeps the trainer's own.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Grid {
    c: Vec<f64>,
    gamma: Vec<f64>,
    epsilon: Vec<f64>,
    nu: Vec<f64>,
    metric: Option<Metric>,
    automatic: bool,
}

impl Grid {
    /// A grid in which each parameter without values gets them from the scale of the features and
    /// the targets, and gets more when the winner is on their edge. A regression's default
    /// tolerance is then relative to its targets' standard deviation, and balanced class weights
    /// are judged by balanced accuracy.
    pub fn automatic() -> Self {
        Self { automatic: true, ..Self::default() }
    }

    /// Sets the values of C.
    pub fn c(self, values: impl IntoIterator<Item = f64>) -> Self {
        Self { c: values.into_iter().collect(), ..self }
    }

    /// Sets the values of γ.
    pub fn gamma(self, values: impl IntoIterator<Item = f64>) -> Self {
        Self { gamma: values.into_iter().collect(), ..self }
    }

    /// Sets the values of ε.
    pub fn epsilon(self, values: impl IntoIterator<Item = f64>) -> Self {
        Self { epsilon: values.into_iter().collect(), ..self }
    }

    /// Sets the values of ν.
    pub fn nu(self, values: impl IntoIterator<Item = f64>) -> Self {
        Self { nu: values.into_iter().collect(), ..self }
    }

    /// Chooses the winner by this metric. The default is accuracy, or the mean squared error.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric: Some(metric), ..self }
    }

    fn axis(
        &self,
        name: &str,
        given: &[f64],
        own: Option<f64>,
        Ladder(steps, first): Ladder,
        size: f64,
    ) -> Result<Axis, Error> {
        if own.is_none() && !given.is_empty() {
            return Err(Error::Unsupported(format!(
                "the grid varies {name}, which this machine does not have"
            )));
        }
        if self.automatic && own.is_some() && given.is_empty() {
            let values = steps.iter().map(|step| rounded(step * size, 6)).collect();
            let first = (0..steps.len()).filter(|&at| first.contains(&steps[at])).collect();
            return Ok(Axis { values, first });
        }
        let mut values = if given.is_empty() { vec![own.unwrap_or(0.0)] } else { given.to_vec() };
        values.sort_by(f64::total_cmp);
        values.dedup();
        Ok(Axis { first: (0..values.len()).collect(), values })
    }
}

/// One parameter's values in ascending order, and the positions of those that are tried first.
struct Axis {
    values: Vec<f64>,
    first: Vec<usize>,
}

/// A position on the axes of γ, of ε or ν, and of C.
pub(super) type Point = [usize; 3];

/// A [`Grid`] laid out for one trainer and its data.
pub(super) struct Lattice {
    /// The trainer at the first point, whose ν is the likeliest to be feasible.
    pub trainer: Trainer,
    pub metric: Metric,
    axes: [Axis; 3],
}

impl Lattice {
    pub fn new(grid: &Grid, trainer: &Trainer, data: &Dataset) -> Result<Self, Error> {
        let (formulation, kind) = (trainer.formulation, trainer.formulation.kind());
        let balanced = kind.is_classification() && trainer.class_weights == ClassWeights::Balanced;
        let metric = match grid.metric {
            Some(metric) if metric.suits(kind) => metric,
            Some(metric) => {
                let cause = format!("{metric} does not measure a model of kind {}", kind.name());
                return Err(Error::Unsupported(cause));
            }
            None if grid.automatic && balanced => Metric::BalancedAccuracy,
            None => Metric::usual(kind),
        };
        let [c_unit, spread] = if grid.automatic && kind.is_regression() {
            units(data, trainer.loss)
        } else {
            [1.0; 2]
        };
        let (nu_ladder, largest_nu) = match formulation {
            Formulation::NuSvc { .. } => (CLASSIFIER_NU, rounded(largest_nu(trainer, data)?, 2)),
            Formulation::OneClass { .. } => (ONE_CLASS_NU, 1.0),
            _ => (REGRESSION_NU, 1.0),
        };
        let [own_epsilon, own_nu] = epsilon_and_nu(formulation);
        let epsilon = grid.axis("epsilon", &grid.epsilon, own_epsilon, EPSILON, spread)?;
        let nu = grid.axis("nu", &grid.nu, own_nu, nu_ladder, largest_nu)?;
        let axes = [
            grid.axis(
                "gamma",
                &grid.gamma,
                trainer.kernel.gamma(),
                GAMMA,
                trainer.kernel.gamma_for(data),
            )?,
            if own_nu.is_some() { nu } else { epsilon },
            grid.axis("C", &grid.c, formulation.c(), C, c_unit)?,
        ];

        let mut lattice = Self { trainer: trainer.clone(), metric, axes };
        // A trainer already follows the scale of targets under one, and of those over a million.
        lattice
            .trainer
            .tolerance
            .get_or_insert(Trainer::DEFAULT_TOLERANCE * spread.clamp(1.0, 1e6));
        let first = lattice.first_points();
        first.iter().try_for_each(|&point| lattice.trainer_at(point).check())?;
        lattice.trainer = lattice.trainer_at(first[0]);
        Ok(lattice)
    }

    /// The points to start with, in ascending order.
    pub fn first_points(&self) -> Vec<Point> {
        product(self.axes.each_ref().map(|axis| axis.first.clone()))
    }

    /// The points one step from this one, in ascending order. C and γ also step together, since
    /// good settings lie along a ridge on which one rises as the other falls.
    pub fn neighbours(&self, point: Point) -> Vec<Point> {
        let near = |axis: usize| {
            (point[axis].saturating_sub(1)..self.axes[axis].values.len().min(point[axis] + 2))
                .collect()
        };
        let mut points = product([0, 1, 2].map(near));
        points.retain(|other| other[1] == point[1] || [other[0], other[2]] == [point[0], point[2]]);
        points
    }

    pub fn kernel_at(&self, point: Point) -> Kernel {
        self.trainer.kernel.with_gamma(self.axes[0].values[point[0]])
    }

    pub fn formulation_at(&self, point: Point) -> Formulation {
        let mut formulation = self.trainer.formulation.with_c(self.axes[2].values[point[2]]);
        match &mut formulation {
            Formulation::NuSvc { nu: value }
            | Formulation::OneClass { nu: value }
            | Formulation::NuSvr { nu: value, .. }
            | Formulation::EpsilonSvr { epsilon: value, .. } => {
                *value = self.axes[1].values[point[1]]
            }
            Formulation::CSvc { .. } => {}
        }
        formulation
    }

    pub fn trainer_at(&self, point: Point) -> Trainer {
        let (formulation, kernel) = (self.formulation_at(point), self.kernel_at(point));
        Trainer { formulation, kernel, ..self.trainer.clone() }
    }
}

impl Formulation {
    /// Reads a regression's C and ε as those for targets of standard deviation one, and restates them
    /// for the targets of `data`. The machine then does not depend on the targets' unit. Other
    /// kinds are unchanged.
    #[must_use]
    pub fn scaled_to_targets(self, data: &Dataset, loss: Loss) -> Self {
        let [c_unit, spread] = units(data, loss);
        match self {
            Self::EpsilonSvr { c, epsilon } => {
                Self::EpsilonSvr { c: c * c_unit, epsilon: epsilon * spread }
            }
            Self::NuSvr { c, nu } => Self::NuSvr { c: c * c_unit, nu },
            _ => self,
        }
    }
}

/// The units of a regression's C and ε. Multiplying the targets by σ multiplies ½‖w‖² by σ² and an
/// error ξ by σ, so the C of Cξ follows σ and that of Cξ² does not. σ is the targets' standard
/// deviation to two digits, or one if they are equal.
fn units(data: &Dataset, loss: Loss) -> [f64; 2] {
    let spread = rounded(label_variance(data).sqrt(), 2);
    let spread = if spread.is_normal() { spread } else { 1.0 };
    [if loss == Loss::SquaredHinge { 1.0 } else { spread }, spread]
}

pub(super) fn epsilon_and_nu(formulation: Formulation) -> [Option<f64>; 2] {
    match formulation {
        Formulation::CSvc { .. } => [None, None],
        Formulation::EpsilonSvr { epsilon, .. } => [Some(epsilon), None],
        Formulation::NuSvc { nu }
        | Formulation::OneClass { nu }
        | Formulation::NuSvr { nu, .. } => [None, Some(nu)],
    }
}

/// The largest ν that every pair of classes allows.
fn largest_nu(trainer: &Trainer, data: &Dataset) -> Result<f64, Error> {
    let trainer = Trainer { formulation: Formulation::HARD_MARGIN, ..trainer.clone() };
    let plan = Plan::new(&trainer, data)?;
    Ok((0..plan.machines()).map(|at| plan.sample(data, at).largest_nu()).fold(1.0, f64::min))
}

fn product([first, second, third]: [Vec<usize>; 3]) -> Vec<Point> {
    let pairs = first.iter().flat_map(|&i| second.iter().map(move |&j| (i, j)));
    pairs.flat_map(|(i, j)| third.iter().map(move |&k| [i, j, k])).collect()
}

/// A value in so many significant digits, so that a report's settings can be typed again exactly.
fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Features;

    #[test]
    fn only_a_tolerance_that_was_not_set_follows_the_targets() {
        let rows = Features::from_rows(&[[0.0], [1.0]]).unwrap();
        let data = Dataset::new(rows, vec![-1000.0, 1000.0]).unwrap();
        let unset = Trainer::new(Formulation::NuSvr { c: 1.0, nu: 0.5 }, Kernel::Linear);
        let found = [unset.clone().tolerance(Trainer::DEFAULT_TOLERANCE), unset].map(|trainer| {
            Lattice::new(&Grid::automatic(), &trainer, &data)
                .unwrap()
                .trainer
                .tolerance_or_default()
        });
        assert_eq!(found, [Trainer::DEFAULT_TOLERANCE, 1.0]);
    }
}
