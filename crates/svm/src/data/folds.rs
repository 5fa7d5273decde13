//! Divides rows into folds, the same way for the same seed.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::data::Dataset;

pub(crate) struct Folds {
    /// The rows that each fold predicts, ascending.
    rows: Vec<Vec<usize>>,
    /// Whether a fold is also trained without all later folds.
    is_forward: bool,
}

impl Folds {
    /// Up to `count` folds of nearly the same size and the same share of each stratum, which keep the
    /// data's groups whole. The `idle` rows are predicted, but no fold consists of them.
    pub fn stratified(
        data: &Dataset,
        strata: &[&[usize]],
        idle: &[usize],
        count: usize,
        seed: u64,
    ) -> Self {
        let mut rows = vec![Vec::new(); count.min(data.count_groups(&strata.concat()))];
        match data.groups() {
            Some(groups) => deal_groups(&mut rows, groups, strata, idle, seed),
            None => deal_rows(&mut rows, &[strata, &[idle]].concat(), seed),
        }
        rows.iter_mut().for_each(|rows| rows.sort_unstable());
        Self { rows, is_forward: false }
    }

    /// Cuts the `used` rows into up to `count` + 1 blocks of time, of which all but the first are
    /// folds. The cuts are those of scikit-learn's `TimeSeriesSplit`, moved to the nearest change of time.
    pub fn forward(times: &[f64], used: &[usize], count: usize) -> Self {
        let mut sorted: Vec<f64> = used.iter().map(|&row| times[row]).collect();
        sorted.sort_by(f64::total_cmp);
        let changes: Vec<usize> =
            (1..sorted.len()).filter(|&at| sorted[at - 1] < sorted[at]).collect();
        let count = count.min(changes.len());
        let (size, mut starts, mut free) = (sorted.len() / (count + 1), Vec::new(), &changes[..]);
        for later in (0..count).rev() {
            // Each later fold needs a change of its own.
            let (choices, ideal) = (&free[..free.len() - later], sorted.len() - (later + 1) * size);
            let at = choices.windows(2).take_while(|pair| pair[0] + pair[1] < 2 * ideal).count();
            starts.push(sorted[choices[at]]);
            free = &free[at + 1..];
        }
        let mut rows = vec![Vec::new(); count];
        for (row, time) in times.iter().enumerate() {
            if let Some(fold) = starts.partition_point(|start| start <= time).checked_sub(1) {
                rows[fold].push(row);
            }
        }
        Self { rows, is_forward: true }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn all(&self) -> &[Vec<usize>] {
        &self.rows
    }

    /// The rows that a fold predicts, ascending.
    pub fn rows(&self, fold: usize) -> &[usize] {
        &self.rows[fold]
    }

    /// The rows that a fold must not train on, ascending.
    pub fn withheld(&self, fold: usize) -> Cow<'_, [usize]> {
        if !self.is_forward {
            return self.rows(fold).into();
        }
        let mut rows = self.rows[fold..].concat();
        rows.sort();
        rows.into()
    }
}

/// Shuffles each stratum, and gives its rows to the folds in turn.
fn deal_rows(folds: &mut [Vec<usize>], strata: &[&[usize]], seed: u64) {
    let shuffled = strata.iter().flat_map(|rows| {
        let mut rows = rows.to_vec();
        rows.sort_by_cached_key(|&row| shuffle_key(row, seed));
        rows
    });
    shuffled.enumerate().for_each(|(turn, row)| folds[turn % folds.len()].push(row));
}

/// Gives each group, the largest first, to the fold where it adds least to Σ n²/N. The sum is over
/// folds and strata, with all strata together as one more; n counts a stratum's rows in a fold, and N in all.
fn deal_groups(
    folds: &mut [Vec<usize>],
    groups: &[usize],
    strata: &[&[usize]],
    idle: &[usize],
    seed: u64,
) {
    let all = strata.concat();
    let strata = [strata, &[&all]].concat();
    // For each group: its rows, and how many it has of each stratum.
    let mut members = BTreeMap::<usize, (Vec<usize>, BTreeMap<usize, usize>)>::new();
    all.iter().chain(idle).for_each(|&row| members.entry(groups[row]).or_default().0.push(row));
    for (stratum, rows) in strata.iter().enumerate() {
        for &row in *rows {
            *members.entry(groups[row]).or_default().1.entry(stratum).or_default() += 1;
        }
    }
    let mut members: Vec<_> = members.into_iter().collect();
    members.sort_by_cached_key(|(group, (_, counts))| {
        (Reverse(counts.values().sum::<usize>()), shuffle_key(*group, seed))
    });
    let mut shares = vec![vec![0.0; strata.len()]; folds.len()];
    for (_, (rows, counts)) in members {
        let costs = shares.iter().map(|shares| {
            counts.iter().map(|(&stratum, &count)| count as f64 * shares[stratum]).sum::<f64>()
        });
        let Some((fold, _)) = costs.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)) else { return };
        for (stratum, count) in counts {
            shares[fold][stratum] += count as f64 / strata[stratum].len() as f64;
        }
        folds[fold].extend(rows);
    }
}

fn shuffle_key(item: usize, seed: u64) -> u64 {
    scramble(scramble(seed) ^ item as u64)
}

/// The SplitMix64 generator's output function.
fn scramble(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}
