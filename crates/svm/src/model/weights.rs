//! The machines of a linear or precomputed kernel, which combine the columns of x itself.

use std::ops::Range;

use super::terms::Terms;
use super::{Machine, Model};
use crate::data::products::{STRIP, Table, dot_rows};
use crate::data::{Columns, Features};
use crate::error::Error;

/// The weights are stored dense if that takes at most this many values, or this many for each nonzero.
const SMALL_TABLE: usize = 1 << 22;
const FILL: usize = 8;

pub(super) struct Weights {
    machines: usize,
    /// One more than the last column that has a weight.
    pub needed: usize,
    storage: Storage,
}

enum Storage {
    /// For each of `width` columns, `stride` weights.
    Dense {
        width: usize,
        stride: usize,
        weights: Vec<f64>,
    },
    Sparse {
        columns: Columns,
        terms: Terms,
    },
}

impl Weights {
    pub fn of(model: &Model) -> Result<Self, Error> {
        let weights = |machine: &Machine| match &machine.weights {
            Some(weights) => Ok(weights.clone()),
            None => model.support_vectors().combination(&machine.support, &machine.coefficients),
        };
        let weights: Vec<Features> =
            model.machines().iter().map(weights).collect::<Result<_, _>>()?;
        let (machines, rows) = (weights.len(), weights.iter().flat_map(Features::iter));
        let width = weights.iter().map(Features::columns).max().unwrap_or(0);
        let ends = rows.clone().filter_map(|w| w.nonzeros().last()).map(|last| last.0 + 1);
        let stride = if machines == 1 { 1 } else { machines.next_multiple_of(STRIP) };
        let nonzeros: usize = weights.iter().map(Features::stored).sum();
        let storage = if width.saturating_mul(stride) <= SMALL_TABLE.max(FILL * nonzeros) {
            let mut weights = vec![0.0; width * stride];
            for (machine, w) in rows.enumerate() {
                w.for_each(|column, w| weights[column * stride + machine] = w);
            }
            Storage::Dense { width, stride, weights }
        } else {
            let columns = Columns::of(rows.clone(), width);
            let terms = rows.map(|w| {
                w.nonzeros().filter_map(|(column, w)| Some((columns.position(column)?, w)))
            });
            Storage::Sparse { terms: Terms::new(columns.len(), terms), columns }
        };
        Ok(Self { machines, needed: ends.max().unwrap_or(0), storage })
    }

    /// Whether a value of `features` that is not finite would show in the sums.
    pub fn reads_all_of(&self, features: &Features) -> bool {
        matches!(self.storage, Storage::Dense { width, .. } if features.columns() <= width)
    }

    /// Writes each machine's sum on each of `rows`, one row after another.
    pub fn sums(&self, features: &Features, rows: Range<usize>, sums: &mut [f64]) {
        let (machines, rows) = (self.machines, rows.map(features.reader()));
        match self.storage {
            Storage::Dense { width, stride: 1, ref weights } => {
                dot_rows(rows.map(|row| row.before(width)), weights, sums);
            }
            Storage::Dense { width, stride, ref weights } => {
                let rows = Vec::from_iter(rows.map(|row| row.before(width)));
                let mut padded = vec![0.0; rows.len() * stride];
                Table { weights, stride }.multiply(&rows, &mut padded);
                for (sums, padded) in sums.chunks_mut(machines).zip(padded.chunks(stride)) {
                    sums.copy_from_slice(&padded[..machines]);
                }
            }
            Storage::Sparse { ref columns, ref terms } => {
                sums.fill(0.0);
                for (row, sums) in rows.zip(sums.chunks_mut(machines)) {
                    row.for_each(|column, x| {
                        let terms = columns.position(column).map_or(&[][..], |at| terms.of(at));
                        terms.iter().for_each(|&(machine, w)| sums[machine as usize] += w * x);
                    });
                }
            }
        }
    }
}
