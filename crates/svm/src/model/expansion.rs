//! The sums Σ cᵢK(xᵢ, x) of all of a model's machines.
//!
//! A batch is transposed into tiles, and each support vector is taken against them. A single row
//! would leave a tile all but empty, so it is taken against the transposed support vectors. The two
//! ways add the same terms in the same order, and give the same bits.

use std::ops::Range;
use std::sync::OnceLock;

use super::terms::Terms;
use super::weights::Weights;
use super::{Machine, Model};
use crate::data::Features;
use crate::error::Error;
use crate::kernel::Kernel;
use crate::kernel::bulk::{
    BATCH, LANES, Lanes, Layout, Points, Tile, Transposed, add_scaled, cached, try_cached,
    weighted_sum,
};

/// Up to this many rows are taken one at a time, on the calling thread. A tile costs about as much.
pub(super) const FEW_ROWS: usize = 12;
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
        kernel.check_domain(features)?;
        if !matches!(kernel, Kernel::Linear | Kernel::Precomputed) {
            features.require_finite()?;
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
        let weights = try_cached(&prepared.weights, || Weights::of(model))?;
        if matches!(kernel, Kernel::Precomputed) && features.rows() > 0 {
            let (needed, given) = (weights.needed, features.columns());
            if given < needed {
                return Err(Error::Shape(format!(
                    "the precomputed kernel has {given} columns, and the model needs {needed}"
                )));
            }
        }
        if !weights.reads_all_of(features) {
            features.require_finite()?;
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

    /// Writes each machine's sum on each of at most [`LANES`] rows, one row after another.
    pub fn sums(&self, rows: Range<usize>, sums: &mut [f64]) {
        let machines = self.model.machines().len();
        match self.basis {
            Basis::Columns(weights) => weights.sums(self.features, rows, sums),
            Basis::SupportVectors(vectors) if self.features.rows() <= FEW_ROWS => {
                rows.zip(sums.chunks_mut(machines))
                    .for_each(|(row, sums)| self.row_sums(vectors, row, sums));
            }
            Basis::SupportVectors(vectors) => {
                let lanes = self.tile_sums(vectors, rows);
                for (lane, sums) in sums.chunks_mut(machines).enumerate() {
                    sums.iter_mut().zip(&lanes).for_each(|(sum, lanes)| *sum = lanes.0[lane]);
                }
            }
        }
    }

    fn row_sums(
        &self,
        Vectors { layout, points, transposed }: &Vectors,
        row: usize,
        sums: &mut [f64],
    ) {
        let own = Points::new(layout, self.features, row..row + 1);
        let transposed = cached(transposed, || Transposed::new(layout, points));
        let values = transposed.values(layout, [points, &own]);
        for (sum, machine) in sums.iter_mut().zip(self.model.machines()) {
            *sum = weighted_sum(&values, &machine.support, &machine.coefficients);
        }
    }

    fn tile_sums(
        &self,
        Vectors { layout, points, .. }: &Vectors,
        rows: Range<usize>,
    ) -> Vec<Lanes<f64>> {
        let mut sums = Lanes::zeros(self.model.machines().len());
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
            let terms = self.model.machines().iter().map(Machine::terms);
            Terms::new(self.model.support_vectors().rows(), terms)
        })
    }
}
