//! The kernel matrix of a cluster's rows, as the coordinator sees it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use qp::Operator;

use super::Cluster;
use super::link::{Link, Trouble, lock, persevere};
use super::message::{Message, Rows, Terms};
use super::operator::Hessian;
use crate::data::Features;
use crate::error::Error;
use crate::kernel::Kernel;
use crate::train::dual::Remote;

/// The terms in one message of a sum. As with a round, the nodes are then soon free to stop.
const TERMS_PER_MESSAGE: usize = 2048;
/// A node's rows in one piece of a long sum. They far outweigh the terms, which are sent again for each piece.
const ROWS_PER_PIECE: usize = 1 << 16;

pub(super) struct Matrix {
    pub link: Arc<Link>,
    pub kernel: Kernel,
    pub suits_single_precision: bool,
    fetched: Mutex<Fetched>,
    /// Whether each slot is in use.
    slots: Mutex<Vec<bool>>,
}

/// The rows that have been in a working set, which include the support vectors.
struct Fetched {
    places: HashMap<usize, usize>,
    features: Rows,
}

/// A name for what the nodes keep of one solve or sum. It is free for another once it is dropped.
pub(super) struct Slot {
    pub matrix: Arc<Matrix>,
    pub number: usize,
}

impl Slot {
    fn new(matrix: &Arc<Matrix>) -> Self {
        let mut slots = lock(&matrix.slots);
        let number = slots.iter().position(|in_use| !in_use).unwrap_or(slots.len());
        let count = slots.len().max(number + 1);
        slots.resize(count, false);
        slots[number] = true;
        Self { matrix: Arc::clone(matrix), number }
    }

    /// Σⱼ K(xᵢ, xⱼ)·xⱼ over `columns`, for each of `rows`.
    fn sum(&self, rows: &[usize], columns: &[usize], x: &[f64]) -> Result<Vec<f64>, Trouble> {
        let (slot, link, roster) = (self.number, &self.matrix.link, self.matrix.link.roster()?);
        let start = |places: Vec<usize>| Message::Sum { slot, rows: picked(rows, &places) };
        link.divide::<()>(&roster, rows.iter().copied(), start)?;
        for (columns, x) in columns.chunks(TERMS_PER_MESSAGE).zip(x.chunks(TERMS_PER_MESSAGE)) {
            let terms = self.matrix.terms(columns.to_vec(), x.to_vec())?;
            link.broadcast::<()>(&Message::Add { slot, terms })?;
        }
        roster.merged(rows, link.broadcast(&Message::Total { slot })?)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        lock(&self.matrix.slots)[self.number] = false;
    }
}

impl Matrix {
    pub fn new(cluster: &Cluster, kernel: &Kernel) -> Result<Self, Error> {
        let (link, kernel) = (cluster.link.clone(), kernel.clone());
        let suits: Vec<bool> = persevere(|| link.broadcast(&Message::Examine(kernel.clone())))?;
        let fetched = Fetched { places: HashMap::new(), features: cluster.empty.clone() };
        Ok(Self {
            link,
            kernel,
            suits_single_precision: suits.into_iter().all(|suits| suits),
            fetched: Mutex::new(fetched),
            slots: Mutex::default(),
        })
    }

    /// The features of `rows`. The nodes are asked only for those that are new.
    pub fn fetch(&self, rows: &[usize]) -> Result<Rows, Error> {
        let mut missing = rows.to_vec();
        let fetched = lock(&self.fetched);
        missing.retain(|row| !fetched.places.contains_key(row));
        drop(fetched);
        let parts: Vec<(Vec<usize>, Rows)> = match missing.is_empty() {
            true => Vec::new(),
            false => persevere(|| self.link.broadcast(&Message::Fetch(missing.clone())))?,
        };
        let Fetched { places, features } = &mut *lock(&self.fetched);
        for (&row, values) in parts.iter().flat_map(|(rows, values)| rows.iter().zip(values.iter()))
        {
            places.entry(row).or_insert_with(|| {
                features.push(values);
                features.len() - 1
            });
        }
        let place =
            |row| places.get(row).ok_or_else(|| Error::Shape(format!("no node has row {row}")));
        let places: Vec<&usize> = rows.iter().map(place).collect::<Result<_, _>>()?;
        Ok(features.select(places.into_iter().copied()))
    }

    pub fn terms(&self, rows: Vec<usize>, coefficients: Vec<f64>) -> Result<Terms, Error> {
        Ok(Terms { kernel: self.kernel.clone(), features: self.fetch(&rows)?, rows, coefficients })
    }
}

/// The entries of `rows` at these `places`.
pub(super) fn picked(rows: &[usize], places: &[usize]) -> Vec<usize> {
    places.iter().map(|&place| rows[place]).collect()
}

impl Remote for Arc<Matrix> {
    fn operator(
        &self,
        rows: &[usize],
        diagonal: Vec<f64>,
        cache_bytes: usize,
    ) -> Arc<dyn Operator<f64>> {
        Arc::new(Hessian::new(Slot::new(self), rows, diagonal, cache_bytes))
    }

    fn multiply(&self, rows: &[usize], columns: &[usize], x: &[f64]) -> Result<Vec<f64>, Error> {
        let (slot, mut product) = (Slot::new(self), Vec::with_capacity(rows.len()));
        let nodes = persevere(|| self.link.roster())?.nodes;
        for piece in rows.chunks(ROWS_PER_PIECE * nodes.max(1)) {
            product.extend(persevere(|| slot.sum(piece, columns, x))?);
        }
        Ok(product)
    }

    fn select(&self, rows: &[usize]) -> Result<Features, Error> {
        self.fetch(rows)?.into_features()
    }

    fn diagonal(&self, rows: &[usize]) -> Result<Vec<f64>, Error> {
        let ask = |places: Vec<usize>| Message::Diagonal {
            kernel: self.kernel.clone(),
            rows: picked(rows, &places),
        };
        persevere(|| {
            let roster = self.link.roster()?;
            roster.merged(rows, self.link.divide(&roster, rows.iter().copied(), ask)?)
        })
    }
}
