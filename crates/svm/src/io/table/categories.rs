//! The distinct values of a column of text.

use std::collections::{BTreeMap, HashMap};

use unicode_normalization::UnicodeNormalization;

/// What the spellings of one word share, whatever their letter case and however Unicode composes their letters.
pub(in crate::io) fn folded(word: &str) -> impl Iterator<Item = char> {
    word.nfkc().flat_map(char::to_lowercase)
}

/// The values in ascending order, each in its commonest spelling, and whether any had several spellings.
///
/// Words that differ only in letter case are one value. Codes of one or two letters, such as `Aa` and `AA`, are not.
pub(super) fn distinct<'a>(cells: impl Iterator<Item = &'a str>) -> (Vec<String>, bool) {
    let mut counts = BTreeMap::new();
    cells.for_each(|cell| *counts.entry(cell).or_insert(0_usize) += 1);
    let are_codes = counts.keys().all(|value| value.nfkc().count() <= 2);
    let mut commonest = BTreeMap::new();
    for (&value, &count) in &counts {
        let best = commonest
            .entry(if are_codes {
                value.nfkc().collect()
            } else {
                folded(value).collect::<String>()
            })
            .or_insert((value, count));
        if count > best.1 {
            *best = (value, count);
        }
    }
    let merged = commonest.len() < counts.len();
    (commonest.into_values().map(|(value, _)| value.to_owned()).collect(), merged)
}

/// Finds a value's position, by its exact spelling or else in any other.
pub(super) struct Positions {
    exact: HashMap<String, usize>,
    folded: HashMap<String, usize>,
}

impl Positions {
    pub fn new(values: &[String]) -> Self {
        let positions = |spell: fn(&str) -> String| {
            values.iter().enumerate().rev().map(|(at, value)| (spell(value), at)).collect()
        };
        Self { exact: positions(str::to_owned), folded: positions(|value| folded(value).collect()) }
    }

    pub fn get(&self, value: &str) -> Option<usize> {
        self.exact
            .get(value)
            .or_else(|| self.folded.get(&folded(value).collect::<String>()))
            .copied()
    }
}
