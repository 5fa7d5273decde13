//! Stored columns of the kernel matrix, for kernels that cost more to compute than to read.
//!
//! Columns are cut into stripes of rows. Each stripe owns its part of every column, so threads fill
//! and read the cache without sharing anything.

use std::collections::HashMap;

use rayon::prelude::*;

use super::product::Computed;
use super::real::{LANES, Lanes, Real, add_scaled};
use super::tile::{BATCH, Tile};

/// The tiles in a stripe. Runs of two kilobytes are long enough to be read at full bandwidth.
const TILES: usize = 8;
const STRIPE: usize = TILES * LANES;
/// A column is fetched while the one this far before it is added.
const AHEAD: usize = 2;
/// In bytes.
const CACHE_LINE: usize = 64;
const ABSENT: u32 = u32::MAX;

/// The most recently used columns, over the rows that are currently asked for.
#[derive(Default)]
pub(super) struct Cache<F> {
    budget: usize,
    most_columns: usize,
    /// Where each point is among the rows.
    positions: Vec<u32>,
    /// The slot that holds each key's column.
    slots: Vec<u32>,
    /// For each slot in use: its key, and when it was last needed.
    owners: Vec<(usize, u64)>,
    clock: u64,
    capacity: usize,
    stripes: Vec<Stripe<F>>,
    /// The last working set, and its block. Much of a set stays for the next round.
    last: (Vec<usize>, Vec<F>),
}

struct Stripe<F> {
    tiles: Vec<Tile<F>>,
    /// `TILES` entries for each slot.
    values: Vec<Lanes<F>>,
}

impl<F: Real> Cache<F> {
    /// A cache of at most `budget` bytes, or of one column if that is more, for a matrix of so many columns.
    pub fn new(budget: usize, most_columns: usize) -> Self {
        Self { budget, most_columns, ..Self::default() }
    }

    /// Adds the block in `rows` and `columns`, times `x`, to `product`. `all` are the rows that later calls
    /// may name. A column has the same key in every call: its point, if the rows' points are the columns' too.
    pub fn multiply(
        &mut self,
        kernel: Computed<F>,
        all: &[usize],
        [rows, columns, keys]: [&[usize]; 3],
        x: &[f64],
        product: &mut [f64],
    ) {
        // The tiles are of rows, since those stay from one call to the next.
        let kernel = kernel.transposed();
        if self.stripes.is_empty() {
            self.restart(kernel, all);
        }
        // Once the cache is full, shorter columns are worth the loss of those that it holds.
        let wasteful = self.owners.len() == self.capacity
            && self.capacity < self.most_columns
            && 2 * rows.len() < self.height();
        if wasteful || rows.iter().any(|&point| self.positions[point] == ABSENT) {
            self.restart(kernel, rows);
        }
        let mut sums = Lanes::zeros(self.stripes.len() * TILES);
        let pieces = columns.chunks(self.capacity).zip(keys.chunks(self.capacity));
        for ((columns, keys), x) in pieces.zip(x.chunks(self.capacity)) {
            let missing = self.admit(keys);
            let (slots, used) = (&self.slots, self.owners.len());
            let (points, homes): (Vec<_>, Vec<_>) =
                missing.into_iter().map(|k| (columns[k], slots[keys[k]])).unzip();
            self.stripes.par_iter_mut().zip(sums.par_chunks_mut(TILES)).for_each(
                |(stripe, sums)| {
                    stripe.fill(kernel, &points, &homes, used);
                    let tiles = stripe.tiles.len();
                    let (values, first) =
                        (&stripe.values, |key: usize| slots[key] as usize * TILES);
                    let terms = (0..columns.len()).flat_map(|k| {
                        let [own, later] =
                            [k, (k + AHEAD).min(columns.len() - 1)].map(|k| first(keys[k]));
                        (0..tiles).map(move |tile| {
                            values[later + tile]
                                .0
                                .iter()
                                .step_by(CACHE_LINE / size_of::<F>())
                                .for_each(prefetch);
                            (own + tile, tile, x[k])
                        })
                    });
                    add_scaled(terms, &stripe.values, sums);
                },
            );
        }
        for (entry, &point) in product.iter_mut().zip(rows) {
            let at = self.positions[point] as usize;
            *entry += sums[at / LANES].0[at % LANES];
        }
    }

    /// Writes the principal block of `set`, computing only what no stored column holds.
    pub fn block(&mut self, kernel: Computed<F>, set: &[usize], block: &mut [F]) {
        if self.stripes.is_empty() || set.iter().any(|&point| self.positions[point] == ABSENT) {
            kernel.block(set, set, block);
        } else {
            self.gather(kernel, set, block);
        }
        self.last.0.splice(.., set.iter().copied());
        self.last.1.clear();
        self.last.1.extend_from_slice(block);
    }

    /// Nearly every read of a stored column misses the processor's caches, so each pair is read only
    /// once, and not at all if the last block has it.
    fn gather(&self, kernel: Computed<F>, set: &[usize], block: &mut [F]) {
        let (size, (last_set, last_block)) = (set.len(), &self.last);
        let last_places: HashMap<usize, usize> = last_set.iter().copied().zip(0..).collect();
        let (stored, missing): (Vec<usize>, Vec<usize>) =
            (0..size).partition(|&k| self.slots[set[k]] != ABSENT);
        let (kept, new): (Vec<usize>, Vec<usize>) =
            stored.iter().partition(|&&k| last_places.contains_key(&set[k]));
        let kept_places = Vec::from_iter(kept.iter().map(|&k| last_places[&set[k]]));
        // The members whose entries a stored column supplies. Those between kept ones are left out.
        let supplied = |i: usize| {
            let (earlier, all) = match new.binary_search(&i) {
                Ok(rank) => (&new[..=rank], &kept[..]),
                Err(_) => (&[][..], &[][..]),
            };
            [earlier, all, &missing[..]]
        };
        let positions = Vec::from_iter(set.iter().map(|&point| self.positions[point] as usize));
        block.par_chunks_mut(size).enumerate().with_min_len(LANES / 2).for_each(|(i, line)| {
            if self.slots[set[i]] == ABSENT {
                return;
            }
            let first = self.slots[set[i]] as usize * TILES;
            let entry = |j: usize| {
                let at = positions[j];
                &self.stripes[at / STRIPE].values[first + at % STRIPE / LANES].0[at % LANES]
            };
            supplied(i).into_iter().flatten().for_each(|&j| prefetch(entry(j)));
            supplied(i).into_iter().flatten().for_each(|&j| line[j] = *entry(j));
            if let Ok(rank) = kept.binary_search(&i) {
                let last_line = &last_block[kept_places[rank] * last_set.len()..];
                kept.iter().zip(&kept_places).for_each(|(&j, &at)| line[j] = last_line[at]);
            }
        });
        for &i in &stored {
            supplied(i)
                .into_iter()
                .flatten()
                .for_each(|&j| block[j * size + i] = block[i * size + j]);
        }
        let points = Vec::from_iter(missing.iter().map(|&k| set[k]));
        let mut fresh = vec![F::zero(); points.len() * points.len()];
        kernel.block(&points, &points, &mut fresh);
        for (&i, line) in missing.iter().zip(fresh.chunks(points.len().max(1))) {
            missing.iter().zip(line).for_each(|(&j, &value)| block[i * size + j] = value);
        }
    }

    fn height(&self) -> usize {
        self.stripes.len() * STRIPE
    }

    /// Empties the cache, and makes it one of columns over `rows`.
    fn restart(&mut self, kernel: Computed<F>, rows: &[usize]) {
        (self.positions, self.slots) =
            (vec![ABSENT; kernel.columns.len()], vec![ABSENT; kernel.columns.len()]);
        rows.iter().zip(0..).for_each(|(&point, at)| self.positions[point] = at);
        let column_bytes = rows.len().next_multiple_of(STRIPE) * size_of::<F>();
        self.capacity = (self.budget / column_bytes).clamp(1, self.most_columns);
        self.owners.clear();
        self.stripes.clear();
        let stripe = |rows| Stripe {
            tiles: kernel.tiles(rows),
            values: Vec::with_capacity(self.capacity * TILES),
        };
        self.stripes = rows.par_chunks(STRIPE).map(stripe).collect();
    }

    /// Gives every key a slot, in place of the least recently used. Returns the places of those to compute.
    fn admit(&mut self, keys: &[usize]) -> Vec<usize> {
        self.clock += 1;
        self.slots.resize(keys.iter().fold(self.slots.len(), |end, key| end.max(key + 1)), ABSENT);
        let mut missing = Vec::new();
        for (place, &key) in keys.iter().enumerate() {
            match self.slots[key] {
                ABSENT => missing.push(place),
                slot => self.owners[slot as usize].1 = self.clock,
            }
        }
        let mut oldest_last = Vec::new();
        if self.owners.len() + missing.len() > self.capacity {
            oldest_last.extend(0..self.owners.len());
            oldest_last.sort_unstable_by_key(|&slot| std::cmp::Reverse(self.owners[slot].1));
        }
        for key in missing.iter().map(|&place| keys[place]) {
            let evicted = if self.owners.len() < self.capacity { None } else { oldest_last.pop() };
            self.slots[key] = evicted.unwrap_or(self.owners.len()) as u32;
            match evicted {
                Some(slot) => {
                    self.slots[self.owners[slot].0] = ABSENT;
                    self.owners[slot] = (key, self.clock);
                }
                None => self.owners.push((key, self.clock)),
            }
        }
        missing
    }
}

impl<F: Real> Stripe<F> {
    /// Computes the `missing` columns into their `slots`.
    fn fill(&mut self, kernel: Computed<F>, missing: &[usize], slots: &[u32], used: usize) {
        self.values.resize(used * TILES, Lanes([F::zero(); LANES]));
        let mut values = Lanes::zeros(BATCH.min(missing.len()));
        for (k, tile) in self.tiles.iter().enumerate() {
            for (batch, slots) in missing.chunks(BATCH).zip(slots.chunks(BATCH)) {
                kernel.values(tile, batch, &mut values);
                for (&slot, values) in slots.iter().zip(&values) {
                    self.values[slot as usize * TILES + k] = *values;
                }
            }
        }
    }
}

/// Starts loading the cache line of `value`.
#[inline(always)]
fn prefetch<F>(value: &F) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(std::ptr::from_ref(value).cast());
    }
    let _ = value;
}
