//! The distinct values of a column of text.

use std::collections::{BTreeMap, HashMap};

use unicode_normalization::UnicodeNormalization;

use super::missing::is_missing_label;

/// What the spellings of one word share, whatever their letter case and however Unicode composes their letters.
pub(in crate::io) fn folded(word: &str) -> impl Iterator<Item = char> {
    // A data frame writes 1 as 1.0 once its column has a gap.
    let whole = word.split_once(['.', ',']).filter(|(whole, fraction)| {
        whole.parse::<i64>().is_ok() && matches!(*fraction, "0" | "00")
    });
    whole.map_or(word, |(whole, _)| whole).nfkc().flat_map(char::to_lowercase).map(plain)
}

/// Undoes a word processor's dashes and curly quotes.
fn plain(letter: char) -> char {
    match letter {
        '‐' | '–' | '—' | '−' => '-',
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        _ => letter,
    }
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

/// Ways to spell a value, from the strictest. The last forgives what a spreadsheet or a data frame does to a file:
/// it drops leading zeros, and has a word of its own for a missing value.
const SPELLINGS: [fn(&str) -> String; 3] = [
    str::to_owned,
    |value| folded(value).collect(),
    |value| match folded(value).collect::<String>() {
        _ if is_missing_label(value) => String::new(),
        word => word.parse().map_or(word, |number: i128| number.to_string()),
    },
];

/// Finds a value's position, by its exact spelling or else in any other.
pub(super) struct Positions([HashMap<String, usize>; 3]);

impl Positions {
    pub fn new(values: &[String]) -> Self {
        Self(SPELLINGS.map(|spell| {
            values.iter().enumerate().rev().map(|(at, value)| (spell(value), at)).collect()
        }))
    }

    pub fn get(&self, value: &str) -> Option<usize> {
        let mut others = self.0.iter().zip(SPELLINGS).skip(1);
        self.0[0]
            .get(value)
            .or_else(|| others.find_map(|(known, spell)| known.get(&spell(value))))
            .copied()
    }
}
