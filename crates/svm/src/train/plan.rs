//! Which machines a model needs, on which rows, and how they are put together.

use std::collections::HashMap;

use crate::data::{Dataset, Features};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::model::{Machine, Model, Multiclass, pairs, sides};
use crate::train::dual::{Fitter, Sample};
use crate::train::start::Earlier;
use crate::train::{ClassOrder, ClassWeights, Formulation, Run, Trainer, calibration};

/// This many classes need half a million machines. More are nearly always a regression's targets.
const MAX_CLASSES: usize = 1000;
/// The relative rounding allowed in a ν that is meant to be the largest feasible one.
const NU_ROUNDING: f64 = 1e-12;

pub(crate) struct Plan {
    /// A classifier's classes, or else one group with no label.
    groups: Vec<Group>,
    labels: Vec<f64>,
    /// Each machine's positive and negative class. Empty unless it is a classifier of pairs.
    sides: Vec<[usize; 2]>,
    rows: usize,
}

struct Group {
    /// Those of positive weight, ascending.
    rows: Vec<usize>,
    /// The class weight.
    factor: f64,
}

impl Plan {
    pub fn new(trainer: &Trainer, data: &Dataset) -> Result<Self, Error> {
        if data.weighted_rows().next().is_none() {
            return Err(Error::NoRows);
        }
        if !trainer.formulation.kind().is_classification() {
            let rows = data.weighted_rows().map(|row| row.0).collect();
            let groups = vec![Group { rows, factor: 1.0 }];
            return Ok(Self { groups, labels: Vec::new(), sides: Vec::new(), rows: data.rows() });
        }
        let mut classes = classes(data, &trainer.class_weights)?;
        if trainer.class_order == ClassOrder::Ascending {
            classes.sort_by(|a, b| a.0.total_cmp(&b.0));
        } else if let [(-1.0, _), (1.0, _)] = classes[..] {
            classes.reverse();
        }
        let (labels, groups): (Vec<f64>, _) = classes.into_iter().unzip();
        let sides = match trainer.multiclass {
            Multiclass::OneAgainstRest if labels.len() > 2 => Vec::new(),
            _ => pairs(labels.len()).map(|pair| sides(&labels, pair)).collect(),
        };
        let plan = Self { groups, labels, sides, rows: data.rows() };
        if let Formulation::NuSvc { nu } = trainer.formulation {
            for index in 0..plan.machines() {
                let largest = plan.sample(data, index).largest_nu();
                if nu > largest * (1.0 + NU_ROUNDING) {
                    return Err(Error::InfeasibleNu {
                        nu,
                        labels: plan.pair_labels(index),
                        largest,
                    });
                }
            }
        }
        Ok(plan)
    }

    pub fn labels(&self) -> &[f64] {
        &self.labels
    }

    pub fn machines(&self) -> usize {
        if self.sides.is_empty() { self.groups.len() } else { self.sides.len() }
    }

    /// Whether each machine is that of one class against the rest.
    fn is_against_rest(&self) -> bool {
        self.sides.is_empty() && !self.labels.is_empty()
    }

    /// The number of problems that training solves.
    pub fn solves(&self, trainer: &Trainer) -> usize {
        self.machines() * if trainer.probabilities { 1 + calibration::FOLDS } else { 1 }
    }

    pub fn groups(&self) -> impl Iterator<Item = &[usize]> {
        self.groups.iter().map(|group| &group.rows[..])
    }

    /// The rows that no machine trains on.
    pub fn idle_rows(&self) -> Vec<usize> {
        let mut idle = vec![true; self.rows];
        self.groups().flatten().for_each(|&row| idle[row] = false);
        (0..self.rows).filter(|&row| idle[row]).collect()
    }

    pub fn sides(&self, machine: usize) -> Option<[usize; 2]> {
        self.sides.get(machine).copied()
    }

    /// The labels of a machine's positive and negative side. The rest have NaN.
    pub fn pair_labels(&self, machine: usize) -> [f64; 2] {
        match self.sides(machine) {
            Some(sides) => sides.map(|class| self.labels[class]),
            None => [self.labels.get(machine).copied().unwrap_or(1.0), f64::NAN],
        }
    }

    /// The class weights of a machine's positive and negative side.
    pub fn factors(&self, machine: usize) -> [f64; 2] {
        let own = || [self.groups[machine].factor, 1.0];
        self.sides(machine).map_or_else(own, |sides| sides.map(|class| self.groups[class].factor))
    }

    /// The rows of one machine, ascending.
    pub fn sample(&self, data: &Dataset, machine: usize) -> Sample {
        if self.labels.is_empty() {
            let rows = self.groups[0].rows.iter();
            return rows.map(|&row| (row, data.labels()[row], data.weight(row))).collect();
        }
        let (positive, classes) = match self.sides(machine) {
            Some(sides) => (sides[0], sides.to_vec()),
            None => (machine, (0..self.groups.len()).collect()),
        };
        let mut rows =
            classes.iter().map(|&class| &self.groups[class].rows[..]).collect::<Vec<_>>().concat();
        rows.sort();
        let side = |row: usize| usize::from(data.labels()[row] != self.labels[positive]);
        let factors = self.factors(machine);
        let targets = rows.iter().map(|&row| [1.0, -1.0][side(row)]).collect();
        let weights = rows.iter().map(|&row| factors[side(row)] * data.weight(row)).collect();
        Sample { rows, targets, weights }
    }

    pub fn train(
        &self,
        fitter: &Fitter,
        earlier: Option<&Model>,
        run: &Run,
    ) -> Result<Model, Error> {
        let Fitter { trainer, data, .. } = *fitter;
        let earlier = earlier.map(|model| Earlier::new(model, data));
        let machines = run.each(self.machines(), |index, worker| {
            let sample = self.sample(data, index);
            let (labels, start) =
                (self.pair_labels(index), earlier.as_ref().and_then(|e| e.machine(self, index)));
            let mut machine =
                fitter.fit(trainer.formulation, &sample, labels, start.as_ref(), worker)?;
            if trainer.probabilities {
                machine.calibration = calibration::fit(fitter, &machine, &sample, labels, worker)?;
            }
            if trainer.weights_only {
                (machine.support, machine.coefficients) = (Vec::new(), Vec::new());
            }
            Ok(machine)
        })?;
        self.assemble(fitter, machines)
    }

    /// Gathers the support vectors, and renumbers each machine's from rows of the data to them.
    pub fn assemble(&self, fitter: &Fitter, machines: Vec<Machine>) -> Result<Model, Error> {
        let Fitter { trainer, data, .. } = *fitter;
        let mut is_support = vec![false; data.rows()];
        machines
            .iter()
            .flat_map(|machine| &machine.support)
            .for_each(|&row| is_support[row] = true);
        let rows = Vec::from_iter(self.groups().flatten().copied().filter(|&row| is_support[row]));
        let mut positions = vec![0; data.rows()];
        rows.iter().enumerate().for_each(|(position, &row)| positions[row] = position);
        let vectors = if matches!(trainer.kernel, Kernel::Precomputed) {
            let columns = data.kernel_columns()?;
            let picked = rows.iter().map(|&row| columns[row] as u32).collect();
            Features::sparse(
                data.features().columns(),
                (0..=rows.len()).collect(),
                picked,
                vec![1.0; rows.len()],
            )?
        } else {
            fitter.select(&rows)?
        };

        let builder = Model::builder(trainer.formulation.kind(), trainer.kernel.clone(), vectors);
        let mut builder = builder
            .classes(self.labels.clone())
            .support_rows(rows)
            .loss(trainer.loss)
            .regulariser(trainer.regulariser);
        if self.is_against_rest() {
            builder = builder.multiclass(Multiclass::OneAgainstRest);
        }
        for (index, mut machine) in machines.into_iter().enumerate() {
            machine.renumber(|row| Some(positions[row]));
            machine.classes = self.sides(index);
            if let Some(penalty) = &mut machine.penalty {
                let [positive, negative] = self.factors(index);
                penalty.positive *= positive;
                penalty.negative *= negative;
            }
            builder = builder.machine(machine);
        }
        builder.build()
    }
}

/// The classes of positive weight, in order of first appearance.
fn classes(data: &Dataset, weights: &ClassWeights) -> Result<Vec<(f64, Group)>, Error> {
    let (mut classes, mut positions) = (Vec::new(), HashMap::new());
    for (row, _) in data.weighted_rows() {
        // Adding zero turns −0 into 0.
        let label = data.labels()[row] + 0.0;
        if label.fract() != 0.0 {
            return Err(Error::FractionalLabel { row, label });
        }
        let position = *positions.entry(label.to_bits()).or_insert_with(|| {
            classes.push((label, Group { rows: Vec::new(), factor: 1.0 }));
            classes.len() - 1
        });
        classes[position].1.rows.push(row);
    }
    if classes.len() > MAX_CLASSES {
        return Err(Error::TooManyClasses { classes: classes.len(), limit: MAX_CLASSES });
    }
    let weight_of = |rows: &[usize]| rows.iter().map(|&row| data.weight(row)).sum::<f64>();
    let fair_share = data.total_weight() / classes.len() as f64;
    for (label, group) in &mut classes {
        group.factor = match weights {
            ClassWeights::Equal => 1.0,
            ClassWeights::Balanced => fair_share / weight_of(&group.rows),
            ClassWeights::Given(factors) => {
                factors.iter().filter(|given| given.0 == *label).map(|given| given.1).product()
            }
        };
    }
    classes.retain(|class| class.1.factor > 0.0);
    match classes.len() {
        0 => Err(Error::NoRows),
        1 => Err(Error::SingleClass),
        _ => Ok(classes),
    }
}
