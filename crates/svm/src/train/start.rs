//! An earlier model's machines, restated on new data as starts. A start changes only the time.

use std::collections::HashMap;

use crate::data::Dataset;
use crate::model::matching::{by_content, nearly_in_place};
use crate::model::{Machine, Model, Penalty};
use crate::train::Plan;

pub(super) struct Earlier<'a> {
    /// The row of the new data that each support vector is, if any.
    rows: Vec<Option<usize>>,
    /// The machine for each positive and negative label.
    machines: HashMap<[u64; 2], &'a Machine>,
}

impl<'a> Earlier<'a> {
    pub fn new(model: &'a Model, data: &Dataset) -> Self {
        let machines = model.machines().iter().enumerate();
        let machines =
            machines.map(|(index, machine)| (model.pair_labels(index).map(f64::to_bits), machine));
        // Rows that were appended, or standardised again, leave the others in their places.
        let mut rows = nearly_in_place(model, data);
        if 2 * rows.iter().flatten().count() < rows.len() {
            rows = by_content(model, data);
        }
        Self { rows, machines: machines.collect() }
    }

    /// The start for one of the plan's machines, whose `support` lists rows of the data.
    pub fn machine(&self, plan: &Plan, index: usize) -> Option<Machine> {
        let [positive, negative] = plan.pair_labels(index).map(f64::to_bits);
        let mut machine = match self.machines.get(&[positive, negative]) {
            Some(&machine) => machine.clone(),
            None => (*self.machines.get(&[negative, positive])?).clone().reversed(),
        };
        machine.renumber(|vector| self.rows[vector]);
        // In a model the penalties include the class weights, which training keeps in the rows' own.
        if let Some(Penalty { positive, negative, .. }) = &mut machine.penalty {
            let factors = plan.factors(index);
            (*positive, *negative) = (*positive / factors[0], *negative / factors[1]);
        }
        Some(machine)
    }
}
