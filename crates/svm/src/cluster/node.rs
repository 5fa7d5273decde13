//! A worker's end of the network.

use std::collections::HashMap;

use qp::shard::{Reply, Request, Shard};
use serde::Serialize;

use super::message::{self, Message, Refusal, Rows, Terms, Weights};
use crate::data::{Dataset, Features};
use crate::error::Error;
use crate::kernel::bulk::{Combination, StoredColumns, Strip, once_for_each_row};
use crate::kernel::{Kernel, scale};

/// Some rows of a [`Cluster`](super::Cluster), with their part of each running solve's gradient and cache.
pub struct Node {
    /// Its rows' numbers in the whole data. Everything else lists them by their places here.
    rows: Vec<usize>,
    features: Features,
    /// The rows packed for the kernel that was last named, and that kernel as it was sent.
    strip: Option<(Vec<u8>, Strip)>,
    solves: HashMap<usize, Solve>,
    sums: HashMap<usize, (Vec<usize>, Vec<f64>)>,
}

struct Solve {
    shard: Shard,
    /// The row that each of its variables stands for. A row's two variables are neighbours.
    rows: Vec<usize>,
    stored: StoredColumns,
}

impl Node {
    /// Takes the `features` of these `rows` of the whole data.
    ///
    /// # Errors
    /// Unless `rows` ascend, and there are as many as `features` has.
    pub fn new(rows: Vec<usize>, features: Features) -> Result<Self, Error> {
        if rows.len() != features.rows() || !rows.is_sorted_by(|a, b| a < b) {
            return Err(Error::Shape(
                "a node needs a number for each row, in ascending order".into(),
            ));
        }
        Ok(Self { rows, features, strip: None, solves: HashMap::new(), sums: HashMap::new() })
    }

    /// The answer to a message from the coordinator, which also carries any error back to it.
    pub fn answer(&mut self, message: &[u8]) -> Vec<u8> {
        let answer = message::read(message).map_err(other).and_then(|message| self.follow(message));
        answer.unwrap_or_else(|refusal| message::write(&Err::<(), _>(refusal)).unwrap_or_default())
    }

    fn follow(&mut self, message: Message) -> Result<Vec<u8>, Refusal> {
        match message {
            Message::Shape => {
                self.features.require_finite().map_err(|error| in_rows(&self.rows, error))?;
                accept((self.features.columns(), self.features.is_sparse()))
            }
            Message::Roster => accept(&self.rows),
            Message::Mean(weights) => {
                let data = self.weighted(weights)?;
                accept((Rows::of(&scale::mean(&data).map_err(other)?, [0]), data.total_weight()))
            }
            Message::Spread { weights, kernel, mean } => {
                let (data, mean) = (self.weighted(weights)?, mean.into_features());
                accept(
                    mean.map_err(other)?.iter().map(|mean| kernel.spread(&data, mean)).sum::<f64>(),
                )
            }
            Message::Examine(kernel) => {
                let strip = strip_for(&mut self.strip, &kernel, (&self.rows, &self.features))?;
                accept(strip.suits_single_precision())
            }
            Message::Diagonal { kernel, rows } => {
                let places = self.places(&rows)?;
                let strip = strip_for(&mut self.strip, &kernel, (&self.rows, &self.features))?;
                accept(Vec::from_iter(places.into_iter().map(|place| strip.diagonal()[place])))
            }
            Message::Fetch(mut rows) => {
                rows.retain(|row| self.rows.binary_search(row).is_ok());
                accept((&rows, Rows::of(&self.features, self.places(&rows)?)))
            }
            Message::Solve { slot, rows, part, variables, cache_bytes } => {
                let rows = self.places(&rows)?;
                let stored = StoredColumns::new(rows.clone(), variables, cache_bytes);
                self.solves.insert(slot, Solve { shard: Shard::new(*part), rows, stored });
                accept(())
            }
            Message::Ask { slot, request, terms } => accept(self.ask(slot, &request, terms)?),
            Message::Sum { slot, rows } => {
                self.sums.insert(slot, (self.places(&rows)?, vec![0.0; rows.len()]));
                accept(())
            }
            Message::Add { slot, terms } => {
                let (rows, sums) = self.sums.get_mut(&slot).ok_or(Refusal::Unknown)?;
                let strip =
                    strip_for(&mut self.strip, &terms.kernel, (&self.rows, &self.features))?;
                let features = &terms.features.into_features().map_err(other)?;
                let sum =
                    Combination { features, rows: &terms.rows, coefficients: &terms.coefficients };
                let product = strip.multiply(rows, &sum, false, None);
                sums.iter_mut().zip(product).for_each(|(sum, term)| *sum += term);
                accept(())
            }
            Message::Total { slot } => accept(self.sums.remove(&slot).ok_or(Refusal::Unknown)?.1),
        }
    }

    fn ask(&mut self, slot: usize, request: &Request, terms: Terms) -> Result<Reply, Refusal> {
        let Solve { shard, rows, stored } = self.solves.get_mut(&slot).ok_or(Refusal::Unknown)?;
        let strip = strip_for(&mut self.strip, &terms.kernel, (&self.rows, &self.features))?;
        let features = &terms.features.into_features().map_err(other)?;
        let sum = Combination { features, rows: &terms.rows, coefficients: &terms.coefficients };
        Ok(shard.answer(request, |variables, product| {
            let own = Vec::from_iter(variables.iter().map(|&variable| rows[variable]));
            once_for_each_row(&own, product, |own| {
                strip.multiply(own, &sum, request.is_rough(), Some(stored))
            });
        }))
    }

    fn places(&self, rows: &[usize]) -> Result<Vec<usize>, Refusal> {
        rows.iter().map(|row| self.rows.binary_search(row).map_err(|_| Refusal::Unknown)).collect()
    }

    fn weighted(&self, weights: Weights) -> Result<Dataset, Refusal> {
        let data = Dataset::unlabelled(self.features.clone());
        match weights {
            None => Ok(data),
            Some((rows, weights)) if rows == self.rows => data.with_weights(weights).map_err(other),
            Some(_) => Err(Refusal::Unknown),
        }
    }
}

/// The node's rows, packed for `kernel`.
fn strip_for<'a>(
    kept: &'a mut Option<(Vec<u8>, Strip)>,
    kernel: &Kernel,
    (rows, features): (&[usize], &Features),
) -> Result<&'a Strip, Refusal> {
    let name = message::write(kernel).map_err(other)?;
    let strip = match kept.take().filter(|kept| kept.0 == name) {
        Some((_, strip)) => strip,
        None => Strip::new(kernel, features).map_err(|error| in_rows(rows, error))?,
    };
    Ok(&kept.insert((name, strip)).1)
}

fn accept(answer: impl Serialize) -> Result<Vec<u8>, Refusal> {
    message::write(&Ok::<_, Refusal>(answer)).map_err(other)
}

/// Restates a fault in the node's features as one in the whole data, of which they are these `rows`.
fn in_rows(rows: &[usize], error: Error) -> Refusal {
    match error {
        Error::Value { row, cause } => Refusal::Value { row: rows[row], cause },
        error => other(error),
    }
}

fn other(error: Error) -> Refusal {
    Refusal::Other(error.to_string())
}
