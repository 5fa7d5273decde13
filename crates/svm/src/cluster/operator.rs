//! The Hessian of one dual on a cluster. The coordinator computes its small blocks, and the nodes hold its shards.

use std::sync::OnceLock;

use qp::shard::{Fault, Part, Reply, Request, Shards};
use qp::{Operator, Scalar};

use super::link::Trouble;
use super::matrix::{Slot, picked};
use super::message::Message;
use crate::error::Error;
use crate::kernel::bulk::{Gram, merged_terms};
use crate::train::dual::Remote;

pub(super) struct Hessian {
    slot: Slot,
    /// The row of the data that each variable stands for.
    rows: Vec<usize>,
    diagonal: Vec<f64>,
    cache_bytes: usize,
    /// Why a block or a product could not be had.
    failure: OnceLock<String>,
}

impl Hessian {
    pub fn new(slot: Slot, rows: &[usize], diagonal: Vec<f64>, cache_bytes: usize) -> Self {
        Self { slot, rows: rows.to_vec(), diagonal, cache_bytes, failure: OnceLock::new() }
    }

    fn rows_of(&self, variables: &[usize]) -> Vec<usize> {
        picked(&self.rows, variables)
    }

    /// Fetches the variables' rows, and has `write` compute their block from their own kernel matrix.
    fn write_block<F: Scalar>(
        &self,
        [rows, columns]: [&[usize]; 2],
        block: &mut [F],
        write: fn(&Gram, &[usize], &[usize], &mut [F]),
    ) {
        let matrix = &self.slot.matrix;
        let both = if rows == columns { rows.to_vec() } else { [rows, columns].concat() };
        let features = matrix.select(&self.rows_of(&both));
        match features.and_then(|features| Gram::computed(&matrix.kernel, &features)) {
            Ok(gram) => {
                let places = Vec::from_iter(0..both.len());
                write(&gram, &places[..rows.len()], &places[both.len() - columns.len()..], block);
            }
            Err(error) => self.fail(error, block),
        }
    }

    fn fail<F: Scalar>(&self, error: Error, values: &mut [F]) {
        self.failure.get_or_init(|| error.to_string());
        values.fill(F::nan());
    }
}

impl Operator<f64> for Hessian {
    fn dim(&self) -> usize {
        self.rows.len()
    }

    fn block(&self, rows: &[usize], columns: &[usize], block: &mut [f64]) {
        self.write_block([rows, columns], block, Gram::write_block);
    }

    fn diagonal(&self, diagonal: &mut [f64]) {
        diagonal.copy_from_slice(&self.diagonal);
    }

    fn multiply(&self, rows: &[usize], columns: &[usize], x: &[f64], product: &mut [f64]) {
        let (columns, x) = merged_terms(self.rows_of(columns), x);
        match self.slot.matrix.multiply(&self.rows_of(rows), &columns, &x) {
            Ok(sums) => product.copy_from_slice(&sums),
            Err(error) => self.fail(error, product),
        }
    }

    fn approximation(&self) -> Option<&dyn Operator<f32>> {
        self.slot.matrix.suits_single_precision.then_some(self)
    }

    fn shards(&self) -> Option<&dyn Shards> {
        Some(self)
    }
}

impl Operator<f32> for Hessian {
    fn dim(&self) -> usize {
        self.rows.len()
    }

    fn block(&self, rows: &[usize], columns: &[usize], block: &mut [f32]) {
        self.write_block([rows, columns], block, Gram::write_rough_block);
    }
}

impl Shards for Hessian {
    fn deal(&self, part_of: &dyn Fn(&[usize]) -> Part) -> Result<(), Fault> {
        let message = |variables: Vec<usize>| Message::Solve {
            slot: self.slot.number,
            rows: self.rows_of(&variables),
            part: Box::new(part_of(&variables)),
            variables: self.rows.len(),
            cache_bytes: self.cache_bytes,
        };
        let link = &self.slot.matrix.link;
        Ok(link.divide::<()>(&*link.roster()?, self.rows.iter().copied(), message).map(drop)?)
    }

    fn ask(&self, request: &Request) -> Result<Vec<Reply>, Fault> {
        self.failure.get().map_or(Ok(()), |cause| Err(Fault::Failed(cause.clone())))?;
        let Slot { matrix, number } = &self.slot;
        let (rows, steps) = merged_terms(self.rows_of(request.columns()), request.steps());
        let terms = matrix.terms(rows, steps).map_err(Trouble::Error)?;
        Ok(matrix.link.broadcast(&Message::Ask {
            slot: *number,
            request: request.clone(),
            terms,
        })?)
    }
}
