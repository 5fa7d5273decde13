//! The distinct values of a column of text, and which of them a cell means.
//!
//! Two values are one if they differ only in Unicode form (NFKC), the shape of dashes and quotes, a final `.0`, or
//! whether each word is in lower, upper or title case.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};

use text::Exact;
use unicode_normalization::UnicodeNormalization;

use super::table::is_missing_label;

/// The cells that pandas reads as a gap by default, in a column of text too.
const FRAME_GAPS: [&str; 19] = [
    "", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN",
    "<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null",
];
/// An index costs more than this many linear searches, so a single record builds none.
const SEARCHES_WITHOUT_INDEX: usize = 16;

pub(super) fn is_frame_gap(value: &str) -> bool {
    FRAME_GAPS.contains(&value)
}

/// What the spellings of one word share, however Unicode composes their letters.
fn normalised(word: &str) -> impl Iterator<Item = char> {
    // A data frame writes 1 as 1.0 once its column has a gap.
    let whole = word.split_once(['.', ',']).filter(|(whole, fraction)| {
        whole.parse::<i64>().is_ok() && matches!(*fraction, "0" | "00")
    });
    whole.map_or(word, |(whole, _)| whole).nfkc().map(plain)
}

/// The same, whatever their letter case.
pub(super) fn folded(word: &str) -> impl Iterator<Item = char> {
    normalised(word).flat_map(char::to_lowercase)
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

/// A way to compare values.
#[derive(Clone, Copy)]
enum Spelling {
    Exact,
    /// Letter case counts.
    Cased,
    /// Lower, upper and title case are the same. Any other mix, as in `bEd`, is deliberate.
    UsualCase,
    AnyCase,
    /// As numbers, since spreadsheets drop leading and trailing zeros.
    Numeric,
    /// As numbers in double precision, which is all that a data frame keeps.
    Rounded,
}

impl Spelling {
    /// Values are equal in this spelling if they have the same key.
    fn key(self, value: &str) -> Option<String> {
        match self {
            Self::Exact => Some(value.into()),
            Self::Cased => Some(normalised(value).collect()),
            Self::UsualCase => {
                let cased: String = normalised(value).collect();
                let is_usual = |word: &str| {
                    !word.contains(char::is_lowercase)
                        || !word.chars().skip(1).any(char::is_uppercase)
                };
                match cased.split(|c: char| !c.is_alphabetic()).all(is_usual) {
                    true => Self::AnyCase.key(value),
                    false => Some(cased),
                }
            }
            Self::AnyCase => Some(folded(value).collect()),
            Self::Numeric => match Self::Cased.key(value)?.parse::<i128>() {
                Ok(whole) => Some(whole.to_string()),
                Err(_) => Self::Rounded.key(value),
            },
            Self::Rounded => {
                let number = value.parse::<f64>().ok().filter(|number| !number.is_nan())?;
                Some(Exact(number + 0.0).to_string())
            }
        }
    }
}

/// The values in ascending order, and whether any had several spellings. Each is in a `preferred`
/// spelling if it has one, and otherwise in its commonest.
///
/// Letter case always counts in codes of one or two letters, such as `Aa` and `AA`.
pub(super) fn distinct<'a>(
    cells: impl Iterator<Item = &'a str>,
    keep_case: bool,
    preferred: fn(&str) -> bool,
) -> (Vec<String>, bool) {
    let mut counts = BTreeMap::new();
    cells.for_each(|cell| *counts.entry(cell).or_insert(0_usize) += 1);
    let are_codes = counts.keys().all(|value| value.nfkc().count() <= 2);
    let order = if are_codes { Spelling::Cased } else { Spelling::AnyCase };
    let identity = if are_codes || keep_case { Spelling::Cased } else { Spelling::UsualCase };
    let mut chosen = BTreeMap::new();
    for (&value, &count) in &counts {
        let rank = (preferred(value), count);
        let best = chosen.entry((order.key(value), identity.key(value))).or_insert((value, rank));
        if rank > best.1 {
            *best = (value, rank);
        }
    }
    let merged = chosen.len() < counts.len();
    (chosen.into_values().map(|(value, _)| value.to_owned()).collect(), merged)
}

/// Finds positions among distinct values.
pub(super) struct Positions<'a> {
    pub values: &'a [String],
    keep_case: bool,
    searches: usize,
    /// For each [`Spelling`], the positions that have each key.
    indices: [OnceCell<HashMap<String, Vec<usize>>>; 6],
    frame_gaps: OnceCell<Vec<usize>>,
    first_gap: OnceCell<Option<usize>>,
}

impl<'a> Positions<'a> {
    pub fn new(values: &'a [String], keep_case: bool) -> Self {
        let (indices, frame_gaps, first_gap) = Default::default();
        Self { values, keep_case, searches: 0, indices, frame_gaps, first_gap }
    }

    /// The value that this text is, in the strictest spelling that matches any. If several match, it is none of them.
    pub fn get(&mut self, text: &str) -> Option<usize> {
        use Spelling::{AnyCase, Cased, Exact, Numeric, UsualCase};
        if self.searches < SEARCHES_WITHOUT_INDEX {
            self.searches += 1;
            if let Some(at) = self.values.iter().position(|value| value == text) {
                return Some(at);
            }
        }
        let spellings: &[_] = match self.keep_case {
            true => &[Exact, Cased, Numeric],
            false => &[Exact, Cased, UsualCase, AnyCase, Numeric],
        };
        let mut matches = spellings.iter().map(|&spelling| self.spelt(spelling, text));
        match matches.find(|found| !found.is_empty()) {
            Some(&[at]) => Some(at),
            _ if is_missing_label(text) => self.first_gap(),
            _ => None,
        }
    }

    /// The values that a data frame would have turned into this number.
    pub fn of_number(&self, number: f64) -> &[usize] {
        self.spelt(Spelling::Rounded, &Exact(number).to_string())
    }

    /// The same for true or false.
    pub fn of_bool(&self, truth: bool) -> &[usize] {
        match self.spelt(Spelling::AnyCase, if truth { "true" } else { "false" }) {
            [] => self.of_number(f64::from(truth)),
            found => found,
        }
    }

    /// The same for a gap.
    pub fn of_gap(&self) -> &[usize] {
        let gaps = (0..self.values.len()).filter(|&at| is_frame_gap(&self.values[at]));
        self.frame_gaps.get_or_init(|| match gaps.collect::<Vec<_>>() {
            none if none.is_empty() => self.first_gap().into_iter().collect(),
            found => found,
        })
    }

    fn first_gap(&self) -> Option<usize> {
        *self.first_gap.get_or_init(|| self.values.iter().position(|value| is_missing_label(value)))
    }

    fn spelt(&self, spelling: Spelling, text: &str) -> &[usize] {
        let Some(key) = spelling.key(text) else { return &[] };
        let index = self.indices[spelling as usize].get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (at, value) in self.values.iter().enumerate() {
                spelling
                    .key(value)
                    .into_iter()
                    .for_each(|key| index.entry(key).or_default().push(at));
            }
            index
        });
        index.get(&key).map_or(&[], Vec::as_slice)
    }
}
