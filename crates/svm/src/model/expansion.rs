//! The sums Σ cᵢK(xᵢ, x) of all of a model's machines.
//!
//! A batch is transposed into tiles, and each support vector is taken against them. A single row
//! would leave a tile all but empty, so it is taken against the transposed support vectors. The two
//! ways add the same terms in the same order, and give the same bits.

use std::ops::Range;
use std::sync::OnceLock;

use super::{Machine, Model};
use crate::data::{Columns, Features};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::kernel::bulk::{
    BATCH, LANES, Lanes, Layout, Points, Tile, Transposed, add_scaled, cached, weighted_sum,
};

/// About fifty microseconds of terms: any less is not worth a task of its own.
const TERMS_PER_TASK: usize = 1 << 15;

/// What prediction derives from a model. Each part is made when it is first needed.
#[derive(Default)]
pub(super) struct Prepared {
    weights: OnceLock<Weights>,
    /// The support vectors in their fastest layout, and in one that takes rows of any values.
    vectors: [OnceLock<Vectors>; 2],
    /// The machines' coefficients, grouped by support vector.
    coefficients: OnceLock<Terms>,
}

impl std::fmt::Debug for Prepared {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Prepared")
    }
}

/// The machines of a linear or precomputed kernel, which combine the columns of x itself.
pub(super) struct Weights {
    columns: Columns,
    terms: Terms,
}

pub(super) struct Vectors {
    layout: Layout,
    points: Points<f64>,
    transposed: OnceLock<Transposed>,
}

/// A model, ready for the rows of one matrix.
pub(super) struct Expansion<'a> {
    model: &'a Model,
    features: &'a Features,
    basis: Basis<'a>,
}

enum Basis<'a> {
    Columns(&'a Weights),
    SupportVectors(&'a Vectors),
}

impl<'a> Expansion<'a> {
    pub fn new(model: &'a Model, features: &'a Features) -> Result<Self, Error> {
        let (prepared, kernel, vectors) =
            (&*model.prepared, model.kernel(), model.support_vectors());
        if !matches!(kernel, Kernel::Linear | Kernel::Precomputed) {
            let packed = |which: usize, layout: fn(&Kernel, &Features) -> Layout| {
                cached(&prepared.vectors[which], || {
                    let layout = layout(kernel, vectors);
                    let points = Points::new(&layout, vectors, 0..vectors.rows());
                    Vectors { layout, points, transposed: OnceLock::new() }
                })
            };
            let fastest = Some(packed(0, Layout::fastest)).filter(|own| own.layout.takes(features));
            let basis =
                Basis::SupportVectors(fastest.unwrap_or_else(|| packed(1, Layout::general)));
            return Ok(Self { model, features, basis });
        }
        let weights = match prepared.weights.get() {
            Some(weights) => weights,
            None => {
                let weights = Weights::of(model)?;
                prepared.weights.get_or_init(|| weights)
            }
        };
        if matches!(kernel, Kernel::Precomputed) && features.rows() > 0 {
            let needed = weights.columns.iter().last().map_or(0, |last| last + 1);
            let given = features.columns();
            if given < needed {
                return Err(Error::Shape(format!(
                    "the precomputed kernel has {given} columns, and the model needs {needed}"
                )));
            }
        }
        Ok(Self { model, features, basis: Basis::Columns(weights) })
    }

    pub fn tiles_per_task(&self) -> usize {
        let (machines, tiles) = (self.model.machines(), self.features.rows().div_ceil(LANES));
        let terms_per_tile = match self.basis {
            Basis::Columns(_) => machines.len() * self.features.stored() / tiles.max(1),
            Basis::SupportVectors(_) => LANES * self.coefficients().entries.len(),
        };
        TERMS_PER_TASK.div_ceil(terms_per_tile.max(1))
    }

    /// Writes each machine's sum on one row.
    pub fn row_sums(&self, row: usize, sums: &mut [f64]) {
        match self.basis {
            Basis::Columns(Weights { columns, terms }) => {
                sums.fill(0.0);
                self.features.row(row).for_each(|column, x| {
                    let terms = columns.position(column).map_or(&[][..], |at| terms.of(at));
                    terms.iter().for_each(|&(machine, w)| sums[machine as usize] += w * x);
                });
            }
            Basis::SupportVectors(Vectors { layout, points, transposed }) => {
                let own = Points::new(layout, self.features, row..row + 1);
                let transposed = cached(transposed, || Transposed::new(layout, points));
                let values = transposed.values(layout, [points, &own]);
                for (sum, machine) in sums.iter_mut().zip(self.model.machines()) {
                    *sum = weighted_sum(&values, &machine.support, &machine.coefficients);
                }
            }
        }
    }

    /// For each machine, its sum on each of at most [`LANES`] rows.
    pub fn tile_sums(&self, rows: Range<usize>) -> Vec<Lanes<f64>> {
        let mut sums = Lanes::zeros(self.model.machines().len());
        let Basis::SupportVectors(Vectors { layout, points, .. }) = self.basis else {
            let mut row_sums = vec![0.0; sums.len()];
            for (lane, row) in rows.enumerate() {
                self.row_sums(row, &mut row_sums);
                sums.iter_mut().zip(&row_sums).for_each(|(sums, &sum)| sums.0[lane] = sum);
            }
            return sums;
        };
        let own = Points::new(layout, self.features, rows);
        let tile = Tile::new(layout, &own, &Vec::from_iter(0..own.len()));
        let (coefficients, mut values) = (self.coefficients(), Lanes::zeros(BATCH));
        for first in (0..points.len()).step_by(BATCH) {
            let batch: [usize; BATCH] = std::array::from_fn(|k| first + k);
            let batch = &batch[..BATCH.min(points.len() - first)];
            tile.values(layout, [&own, points], batch, &mut values);
            let terms = batch.iter().flat_map(|&vector| {
                let terms = coefficients.of(vector).iter();
                terms.map(move |&(machine, c)| (vector - first, machine as usize, c))
            });
            add_scaled(terms, &values, &mut sums);
        }
        sums
    }

    fn coefficients(&self) -> &Terms {
        cached(&self.model.prepared.coefficients, || {
            let machines = self.model.machines().iter();
            let terms =
                machines.map(|m| m.support.iter().copied().zip(m.coefficients.iter().copied()));
            Terms::new(self.model.support_vectors().rows(), terms)
        })
    }
}

impl Weights {
    fn of(model: &Model) -> Result<Self, Error> {
        let weights = |machine: &Machine| match &machine.weights {
            Some(weights) => Ok(weights.clone()),
            None => model.support_vectors().combination(&machine.support, &machine.coefficients),
        };
        let weights: Vec<Features> =
            model.machines().iter().map(weights).collect::<Result<_, _>>()?;
        let rows = weights.iter().flat_map(Features::iter);
        let columns =
            Columns::of(rows.clone(), weights.iter().map(Features::columns).max().unwrap_or(0));
        let terms = rows
            .map(|w| w.nonzeros().filter_map(|(column, w)| Some((columns.position(column)?, w))));
        Ok(Self { terms: Terms::new(columns.len(), terms), columns })
    }
}

/// The machines' terms, grouped by the function of x that they multiply. Each function is then
/// computed once, however many machines use it.
struct Terms {
    starts: Vec<usize>,
    /// Each is a machine and a coefficient.
    entries: Vec<(u32, f64)>,
}

impl Terms {
    fn new<T: Iterator<Item = (usize, f64)>>(
        functions: usize,
        machines: impl Iterator<Item = T> + Clone,
    ) -> Self {
        let mut starts = vec![0; functions + 1];
        machines.clone().flatten().for_each(|(function, _)| starts[function + 1] += 1);
        (0..functions).for_each(|function| starts[function + 1] += starts[function]);
        let (mut next, mut entries) = (starts.clone(), vec![(0, 0.0); starts[functions]]);
        for (machine, own) in (0..).zip(machines) {
            own.for_each(|(function, coefficient)| {
                entries[next[function]] = (machine, coefficient);
                next[function] += 1;
            });
        }
        Self { starts, entries }
    }

    fn of(&self, function: usize) -> &[(u32, f64)] {
        &self.entries[self.starts[function]..self.starts[function + 1]]
    }
}
