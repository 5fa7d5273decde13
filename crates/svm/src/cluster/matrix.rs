//! The kernel matrix of a cluster's rows, as the coordinator sees it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use qp::Operator;

use super::Cluster;
use super::link::{Link, persevere};
use super::message::{Message, Rows, Terms};
use super::operator::Hessian;
use crate::data::Features;
use crate::error::Error;
use crate::kernel::Kernel;
use crate::train::dual::Remote;

/// The terms in one message of a sum. As with a round, the nodes are then soon free to stop.
const TERMS_PER_MESSAGE: usize = 2048;

pub(super) struct Matrix {
    pub link: Link,
    pub kernel: Kernel,
    pub diagonal: Vec<f64>,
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
}

impl Drop for Slot {
    fn drop(&mut self) {
        lock(&self.matrix.slots)[self.number] = false;
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Matrix {
    pub fn new(cluster: &Cluster, kernel: &Kernel) -> Result<Self, Error> {
        let (link, kernel) = (cluster.link.clone(), kernel.clone());
        let parts: Vec<(Vec<usize>, Vec<f64>, bool)> =
            persevere(|| link.broadcast(&Message::Diagonal(kernel.clone())))?;
        link.require_each_once(parts.iter().flat_map(|part| part.0.iter().copied()))?;
        let mut diagonal = vec![0.0; link.rows];
        let entries = parts.iter().flat_map(|(rows, values, _)| rows.iter().zip(values));
        entries.for_each(|(&row, &value)| diagonal[row] = value);
        let fetched = Fetched { places: HashMap::new(), features: cluster.empty.clone() };
        Ok(Self {
            link,
            kernel,
            diagonal,
            suits_single_precision: parts.iter().all(|part| part.2),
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

impl Remote for Arc<Matrix> {
    fn operator(&self, rows: &[usize], cache_bytes: usize) -> Arc<dyn Operator<f64>> {
        Arc::new(Hessian::new(Slot::new(self), rows, cache_bytes))
    }

    fn multiply(&self, rows: &[usize], columns: &[usize], x: &[f64]) -> Result<Vec<f64>, Error> {
        let (held, link) = (Slot::new(self), &self.link);
        let slot = held.number;
        persevere(|| {
            let own = |places: &[usize]| places.iter().map(|&place| rows[place]).collect();
            let places = link.divide(rows, |places| Message::Sum { slot, rows: own(places) })?;
            for (columns, x) in columns.chunks(TERMS_PER_MESSAGE).zip(x.chunks(TERMS_PER_MESSAGE)) {
                let terms = self.terms(columns.to_vec(), x.to_vec())?;
                link.broadcast::<()>(&Message::Add { slot, terms })?;
            }
            let sums: Vec<Vec<f64>> = link.broadcast(&Message::Total { slot })?;
            let mut product = vec![f64::NAN; rows.len()];
            let entries =
                places.iter().zip(&sums).flat_map(|(places, sums)| places.iter().zip(sums));
            entries.for_each(|(&place, &sum)| product[place] = sum);
            Ok(product)
        })
    }

    fn select(&self, rows: &[usize]) -> Result<Features, Error> {
        self.fetch(rows)?.into_features()
    }

    fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }
}
