//! Divides rows into stratified folds, the same way for the same seed.

pub(crate) struct Folds(Vec<Vec<usize>>);

impl Folds {
    /// Shuffles each stratum and deals its rows out in turn, so that every fold has nearly the same
    /// size and the same share of each stratum.
    pub fn new(strata: &[&[usize]], count: usize, seed: u64) -> Self {
        let mut folds = vec![Vec::new(); count];
        let shuffled = strata.iter().flat_map(|rows| {
            let mut rows = rows.to_vec();
            rows.sort_by_cached_key(|&row| scramble(scramble(seed) ^ row as u64));
            rows
        });
        shuffled.enumerate().for_each(|(turn, row)| folds[turn % count].push(row));
        folds.iter_mut().for_each(|rows| rows.sort_unstable());
        Self(folds)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// A fold's rows, ascending.
    pub fn rows(&self, fold: usize) -> &[usize] {
        &self.0[fold]
    }
}

/// The SplitMix64 generator's output function.
fn scramble(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}
