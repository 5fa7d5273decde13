//! The numbers and `index:value` pairs that all of LIBSVM's formats are made of.

use std::io::{self, Write};
use std::str::FromStr;

use text::{Exact, Quoted};

use crate::io::Error;

/// The words of a line, up to any comment.
pub(super) fn split(line: &str) -> std::str::SplitAsciiWhitespace<'_> {
    line.split_once('#').map_or(line, |(data, _)| data).split_ascii_whitespace()
}

#[inline]
pub(super) fn number(word: &str) -> Result<f64, Error> {
    // Most values in sparse data are one digit.
    if let &[digit @ b'0'..=b'9'] = word.as_bytes() {
        return Ok(f64::from(digit - b'0'));
    }
    word.parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(|| not_a_number(word))
}

#[cold]
fn not_a_number(word: &str) -> Error {
    let hint = if word.contains(',') { " with a decimal point" } else { "" };
    Error::invalid(format!("{} is not a finite number{hint}", Quoted(word)))
}

pub(super) fn whole<T: FromStr>(word: &str) -> Result<T, Error> {
    word.parse().map_err(|_| {
        Error::invalid(format!("{} is not a whole number in the range allowed", Quoted(word)))
    })
}

/// Replaces `entries` by a line's pairs, in ascending order of index.
pub(super) fn pairs<'a>(
    mut words: impl Iterator<Item = &'a str>,
    entries: &mut Vec<(u32, f64)>,
) -> Result<(), Error> {
    entries.clear();
    while let Some(word) = words.next() {
        let colon = word.bytes().position(|byte| byte == b':');
        let colon = colon.ok_or_else(|| {
            Error::invalid(format!("expected index:value, found {}", Quoted(word)))
        })?;
        let (index, value) = (&word[..colon], &word[colon + 1..]);
        // LIBSVM allows blanks after the colon.
        let value = if value.is_empty() { words.next().unwrap_or(value) } else { value };
        match index.parse() {
            Ok(index) => entries.push((index, number(value)?)),
            Err(_) if index.eq_ignore_ascii_case("qid") => {}
            Err(_) => {
                return Err(Error::invalid(format!(
                    "the index {} is not a whole number from 0 to {}",
                    Quoted(index),
                    u32::MAX
                )));
            }
        }
    }
    if entries.is_sorted_by(|a, b| a.0 < b.0) {
        return Ok(());
    }
    entries.sort_unstable_by_key(|entry| entry.0);
    match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(Error::invalid(format!("the index {} appears twice", pair[0].0))),
        None => Ok(()),
    }
}

/// Writes each pair with a blank after it, and ends the line.
pub(super) fn write_pairs(
    out: &mut dyn Write,
    pairs: impl Iterator<Item = (usize, f64)>,
) -> io::Result<()> {
    for (index, value) in pairs {
        write!(out, "{index}:{} ", Exact(value))?;
    }
    writeln!(out)
}
