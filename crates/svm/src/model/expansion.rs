//! The sums Σ cᵢK(xᵢ, x) of all of a model's machines, for a tile of new rows at a time.

use std::ops::Range;

use crate::data::{Columns, Features};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::kernel::bulk::{BATCH, LANES, Lanes, Layout, Points, Tile, add_scaled};
use crate::model::Model;

/// About fifty microseconds of terms: any less is not worth a task of its own.
const TERMS_PER_TASK: usize = 1 << 15;

pub(crate) struct Expansion {
    basis: Basis,
    /// The terms of basis function k are `terms[starts[k]..starts[k + 1]]`.
    starts: Vec<usize>,
    /// Each is a machine and a coefficient.
    terms: Vec<(u32, f64)>,
    machines: usize,
    terms_per_tile: usize,
}

/// The functions of x that machines combine. Each is computed once, however many machines use it.
enum Basis {
    /// The columns of x itself, for a linear or precomputed kernel.
    Columns(Columns),
    SupportVectors(Layout, Points<f64>),
}

impl Expansion {
    /// Prepares for the rows of `features`.
    pub fn new(model: &Model, features: &Features) -> Result<Self, Error> {
        let (machines, vectors) = (model.machines(), model.support_vectors());
        let weights: Vec<Features> = match model.kernel() {
            Kernel::Linear => {
                machines.iter().filter_map(|machine| machine.weights.clone()).collect()
            }
            Kernel::Precomputed => {
                let weights = machines
                    .iter()
                    .map(|machine| vectors.combination(&machine.support, &machine.coefficients));
                weights.collect::<Result<_, _>>()?
            }
            kernel => {
                let layout = Layout::new(kernel, vectors, Some(features));
                let points = Points::new(&layout, vectors, 0..vectors.rows());
                let terms = machines
                    .iter()
                    .map(|m| m.support.iter().copied().zip(m.coefficients.iter().copied()));
                let (starts, terms) = transpose(vectors.rows(), terms);
                let (basis, terms_per_tile) =
                    (Basis::SupportVectors(layout, points), terms.len() * LANES);
                return Ok(Self { basis, starts, terms, machines: machines.len(), terms_per_tile });
            }
        };
        let rows = weights.iter().flat_map(Features::iter);
        let columns =
            Columns::of(rows.clone(), weights.iter().map(Features::columns).max().unwrap_or(0));
        let needed = columns.iter().last().map_or(0, |last| last + 1);
        if matches!(model.kernel(), Kernel::Precomputed)
            && features.columns() < needed
            && features.rows() > 0
        {
            let given = features.columns();
            return Err(Error::Shape(format!(
                "the precomputed kernel has {given} columns, and the model needs {needed}"
            )));
        }
        let terms = rows
            .map(|w| w.nonzeros().filter_map(|(column, w)| Some((columns.position(column)?, w))));
        let (starts, terms) = transpose(columns.len(), terms);
        let terms_per_tile =
            machines.len() * features.stored() / features.rows().div_ceil(LANES).max(1);
        Ok(Self {
            basis: Basis::Columns(columns),
            starts,
            terms,
            machines: machines.len(),
            terms_per_tile,
        })
    }

    pub fn tiles_per_task(&self) -> usize {
        TERMS_PER_TASK.div_ceil(self.terms_per_tile.max(1))
    }

    fn terms(&self, function: usize) -> &[(u32, f64)] {
        &self.terms[self.starts[function]..self.starts[function + 1]]
    }

    /// For each machine, its sum on each of at most [`LANES`] rows.
    pub fn sums(&self, features: &Features, rows: Range<usize>) -> Vec<Lanes<f64>> {
        let mut sums = Lanes::zeros(self.machines);
        match &self.basis {
            Basis::Columns(columns) => {
                let mut row_sums = vec![0.0; self.machines];
                for (lane, row) in rows.enumerate() {
                    features.row(row).for_each(|column, x| {
                        let terms = columns.position(column).map_or(&[][..], |at| self.terms(at));
                        terms.iter().for_each(|&(machine, w)| row_sums[machine as usize] += w * x);
                    });
                    sums.iter_mut()
                        .zip(&mut row_sums)
                        .for_each(|(sums, sum)| sums.0[lane] = std::mem::take(sum));
                }
            }
            Basis::SupportVectors(layout, vectors) => {
                let own = Points::new(layout, features, rows);
                let tile = Tile::new(layout, &own, &Vec::from_iter(0..own.len()));
                let mut values = Lanes::zeros(BATCH);
                for first in (0..vectors.len()).step_by(BATCH) {
                    let batch: [usize; BATCH] = std::array::from_fn(|k| first + k);
                    let batch = &batch[..BATCH.min(vectors.len() - first)];
                    tile.values(layout, [&own, vectors], batch, &mut values);
                    let terms = batch.iter().flat_map(|&vector| {
                        self.terms(vector)
                            .iter()
                            .map(move |&(machine, c)| (vector - first, machine as usize, c))
                    });
                    add_scaled(terms, &values, &mut sums);
                }
            }
        }
        sums
    }
}

/// Regroups each machine's terms by basis function.
fn transpose<T: Iterator<Item = (usize, f64)>>(
    functions: usize,
    machines: impl Iterator<Item = T> + Clone,
) -> (Vec<usize>, Vec<(u32, f64)>) {
    let mut starts = vec![0; functions + 1];
    machines.clone().flatten().for_each(|(function, _)| starts[function + 1] += 1);
    (0..functions).for_each(|function| starts[function + 1] += starts[function]);
    let (mut next, mut terms) = (starts.clone(), vec![(0, 0.0); starts[functions]]);
    for (machine, own) in (0..).zip(machines) {
        own.for_each(|(function, coefficient)| {
            terms[next[function]] = (machine, coefficient);
            next[function] += 1;
        });
    }
    (starts, terms)
}
