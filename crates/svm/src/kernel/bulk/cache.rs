//! Stored columns of the kernel matrix, for kernels that cost more to compute than to read.
//!
//! Columns are cut into stripes of rows. Each stripe owns its part of every column, so threads fill
//! and read the cache without sharing anything.

use std::collections::HashMap;

use rayon::prelude::*;

use super::product::Computed;
use super::real::{LANES, Lanes, Real, add_scaled};
use super::tile::{BATCH, Tile};

/// The tiles in a stripe. Reads of two kilobytes keep the memory bus busy.
const TILES: usize = 8;
const STRIPE: usize = TILES * LANES;
/// A column is fetched while the one this far before it is added.
const AHEAD: usize = 2;
const ABSENT: u32 = u32::MAX;

/// The most recently used columns, over the rows that are currently asked for.
#[derive(Default)]
pub(super) struct Cache<F> {
    budget: usize,
    /// For each point: where it is among the rows, and which slot holds its column.
    positions: Vec<u32>,
    slots: Vec<u32>,
    /// For each slot in use: its point, and when it was last needed.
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
    /// A cache of at most `budget` bytes, or of one column if that is more.
    pub fn new(budget: usize) -> Self {
        Self { budget, ..Self::default() }
    }

    /// Adds the block in `rows` and `columns`, times `x`, to `product`. `all` are the points that
    /// later calls may name.
    pub fn multiply(
        &mut self,
        kernel: Computed<F>,
        all: &[usize],
        [rows, columns]: [&[usize]; 2],
        x: &[f64],
        product: &mut [f64],
    ) {
        if self.stripes.is_empty() {
            self.restart(kernel, all, all.len());
        }
        // Once the cache is full, shorter columns are worth the loss of those that it holds.
        let wasteful = self.owners.len() == self.capacity
            && self.capacity < all.len()
            && 2 * rows.len() < self.height();
        if wasteful || rows.iter().any(|&point| self.positions[point] == ABSENT) {
            self.restart(kernel, rows, all.len());
        }
        let mut sums = Lanes::zeros(self.stripes.len() * TILES);
        for (columns, x) in columns.chunks(self.capacity).zip(x.chunks(self.capacity)) {
            let missing = self.admit(columns);
            let (slots, used) = (&self.slots, self.owners.len());
            self.stripes.par_iter_mut().zip(sums.par_chunks_mut(TILES)).for_each(
                |(stripe, sums)| {
                    stripe.fill(kernel, &missing, slots, used);
                    let tiles = stripe.tiles.len();
                    let (values, first) =
                        (&stripe.values, |point: usize| slots[point] as usize * TILES);
                    let terms = (0..columns.len()).flat_map(|k| {
                        let [own, later] =
                            [k, (k + AHEAD).min(columns.len() - 1)].map(|k| first(columns[k]));
                        (0..tiles).map(move |tile| {
                            values[later + tile]
                                .0
                                .iter()
                                .step_by(64 / size_of::<F>())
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
    fn restart(&mut self, kernel: Computed<F>, rows: &[usize], most_columns: usize) {
        (self.positions, self.slots) =
            (vec![ABSENT; kernel.points.len()], vec![ABSENT; kernel.points.len()]);
        rows.iter().zip(0..).for_each(|(&point, at)| self.positions[point] = at);
        let column_bytes = rows.len().next_multiple_of(STRIPE) * size_of::<F>();
        self.capacity = (self.budget / column_bytes).clamp(1, most_columns);
        self.owners.clear();
        self.stripes.clear();
        let stripe = |rows| Stripe {
            tiles: kernel.tiles(rows),
            values: Vec::with_capacity(self.capacity * TILES),
        };
        self.stripes = rows.par_chunks(STRIPE).map(stripe).collect();
    }

    /// Gives every column a slot, in place of the least recently used. Returns those to compute.
    fn admit(&mut self, columns: &[usize]) -> Vec<usize> {
        self.clock += 1;
        let mut missing = Vec::new();
        for &point in columns {
            match self.slots[point] {
                ABSENT => missing.push(point),
                slot => self.owners[slot as usize].1 = self.clock,
            }
        }
        let mut oldest_last = Vec::new();
        if self.owners.len() + missing.len() > self.capacity {
            oldest_last.extend(0..self.owners.len());
            oldest_last.sort_unstable_by_key(|&slot| std::cmp::Reverse(self.owners[slot].1));
        }
        for &point in &missing {
            let evicted = if self.owners.len() < self.capacity { None } else { oldest_last.pop() };
            self.slots[point] = evicted.unwrap_or(self.owners.len()) as u32;
            match evicted {
                Some(slot) => {
                    self.slots[self.owners[slot].0] = ABSENT;
                    self.owners[slot] = (point, self.clock);
                }
                None => self.owners.push((point, self.clock)),
            }
        }
        missing
    }
}

impl<F: Real> Stripe<F> {
    fn fill(&mut self, kernel: Computed<F>, missing: &[usize], slots: &[u32], used: usize) {
        self.values.resize(used * TILES, Lanes([F::zero(); LANES]));
        let mut values = Lanes::zeros(BATCH.min(missing.len()));
        for (k, tile) in self.tiles.iter().enumerate() {
            for batch in missing.chunks(BATCH) {
                kernel.values(tile, batch, &mut values);
                for (&point, values) in batch.iter().zip(&values) {
                    self.values[slots[point] as usize * TILES + k] = *values;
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
