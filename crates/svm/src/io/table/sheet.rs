//! A table's cells, without the empty rows, empty columns and titles around them.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use text::Quoted;

use super::number::Shape;
use crate::data::rows::try_push;
use crate::io::Error;

const MAX_COLUMNS: usize = 1_000_000;
/// The reader takes eight bytes for each cell of a line before they can be counted.
const MAX_LINE_BYTES: usize = 16 << 20;
/// In a tie the later wins: decimal commas can be as regular as the separator itself.
const SEPARATORS: [u8; 4] = *b"|,;\t";
/// Runs of blanks separate the cells if nothing else does.
const BLANK: u8 = b' ';
/// How many rows show the separator and the width.
const SAMPLE: usize = 100;

#[derive(Default)]
pub(super) struct Sheet {
    pub separator: u8,
    /// The last line of text above the table that is not a comment.
    pub last_title: Option<usize>,
    /// The lines of the rows within the table that are empty, or were dropped, in ascending order.
    pub skipped: Vec<usize>,
    /// Where each column that holds anything stands in the file, counted from 0.
    places: Vec<usize>,
    /// All cells end to end, which takes far less memory than a string for each.
    text: String,
    ends: Vec<u32>,
    /// Each row's line, and its cells' positions in `ends`.
    rows: Vec<(usize, Range<usize>)>,
}

impl Sheet {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let is_too_long = |line: &str| line.split('\r').any(|line| line.len() > MAX_LINE_BYTES);
        if let Some(at) = text.split('\n').position(is_too_long) {
            let cause =
                format!("the line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20);
            return Err(Error::invalid(cause).at_line(at + 1));
        }
        let mut sheet = Self::split(text, separator_of(text)?, usize::MAX)?;
        let (width, _) = sheet.usual_width();
        // Comments may stand above the titles, or below them.
        sheet.rows.drain(..sheet.comments(width));
        let titles = (0..sheet.rows().saturating_sub(1))
            .take_while(|&row| sheet.is_title(row, width))
            .count();
        sheet.last_title = sheet.rows.drain(..titles).next_back().map(|row| row.0);
        sheet.rows.drain(..sheet.comments(width));
        sheet.name_row_names();
        sheet.find_columns()?;
        let (first, last) = (sheet.line(0), sheet.line(sheet.rows() - 1));
        sheet.skipped.retain(|line| (first..last).contains(line));
        Ok(sheet)
    }

    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    pub fn columns(&self) -> usize {
        self.places.len()
    }

    pub fn line(&self, row: usize) -> usize {
        self.rows[row].0
    }

    /// A column's number in the file, counted from 1.
    pub fn number(&self, column: usize) -> usize {
        self.places[column] + 1
    }

    pub fn cell(&self, row: usize, column: usize) -> &str {
        let cells = &self.rows[row].1;
        let at = cells.start + self.places[column];
        if at < cells.end { self.text_of(at) } else { "" }
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = &str> + Clone {
        (0..self.columns()).map(move |column| self.cell(row, column))
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        (0..self.rows()).map(move |row| self.cell(row, column))
    }

    /// Removes the first row and returns it. Files joined end to end repeat it, so its copies go too.
    pub fn take_header(&mut self) -> Vec<String> {
        let names: Vec<String> = self.row(0).map(str::to_owned).collect();
        let has_words = names.iter().any(|name| Shape::of(name) == Shape::Word);
        let is_data = |row| row > 0 && !(has_words && self.row(row).eq(&names));
        let mut is_data = Vec::from_iter((0..self.rows()).map(is_data)).into_iter();
        self.rows.retain(|_| is_data.next() == Some(true));
        names
    }

    /// Removes the rows that are not `wanted`, and returns their lines.
    pub fn skip_unless(&mut self, wanted: &[bool]) -> Vec<usize> {
        let mut wanted = wanted.iter();
        let dropped = self.rows.extract_if(.., |_| wanted.next() != Some(&true));
        let lines: Vec<_> = dropped.map(|row| row.0).collect();
        self.skipped.extend(&lines);
        self.skipped.sort_unstable();
        lines
    }

    fn split(text: &str, separator: u8, most_rows: usize) -> Result<Self, Error> {
        let mut sheet = Self { separator, ends: vec![0], ..Self::default() };
        let mut comments = 0;
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let (mut record, mut lines) =
            (csv::StringRecord::new(), LineCounter { text: text.as_bytes(), at: 0, line: 1 });
        while sheet.rows.len() - comments < most_rows
            && reader.read_record(&mut record).map_err(Error::invalid)?
        {
            let line = lines.line_of_record_at(
                record.position().map_or(0, |position| position.byte() as usize),
            );
            if record.len() > MAX_COLUMNS {
                return Err(Error::invalid(format!(
                    "the row has more than the limit of {MAX_COLUMNS} cells"
                ))
                .at_line(line));
            }
            let cells = || record.iter().map(|cell| cell.trim().trim_end_matches('\0'));
            if cells().any(|cell| !cell.is_empty()) {
                let start = sheet.ends.len();
                sheet.text.try_reserve(record.as_slice().len())?;
                for cell in cells().filter(|cell| separator != BLANK || !cell.is_empty()) {
                    // A blank before a quote hides the quote from the reader.
                    sheet.text.push_str(
                        cell.strip_prefix('"')
                            .and_then(|cell| cell.strip_suffix('"'))
                            .unwrap_or(cell),
                    );
                    try_push(&mut sheet.ends, sheet.text.len() as u32)?;
                }
                try_push(&mut sheet.rows, (line, start..sheet.ends.len()))?;
                comments += usize::from(comments + 1 == sheet.rows() && sheet.has_hash(comments));
            } else if separator != BLANK && (record.len() > 1 || record.as_slice().is_empty()) {
                try_push(&mut sheet.skipped, line)?;
            }
        }
        Ok(sheet)
    }

    fn text_of(&self, at: usize) -> &str {
        &self.text[self.ends[at - 1] as usize..self.ends[at] as usize]
    }

    /// A row's cells as the file has them, those of empty columns included.
    fn cells(&self, row: usize) -> impl Iterator<Item = &str> {
        self.rows[row].1.clone().map(|at| self.text_of(at))
    }

    fn filled(&self, row: usize) -> impl Iterator<Item = &str> {
        self.cells(row).filter(|cell| !cell.is_empty())
    }

    fn has_hash(&self, row: usize) -> bool {
        self.text_of(self.rows[row].1.start).starts_with('#')
    }

    /// The first row that does not start with `#`, or else the very first.
    fn after_hashes(&self) -> usize {
        (0..self.rows()).position(|row| !self.has_hash(row)).unwrap_or(0)
    }

    /// The commonest number of cells in a row of the sample, and how many rows have it.
    fn usual_width(&self) -> (usize, usize) {
        let mut counts = BTreeMap::new();
        let sample = self.rows.iter().skip(self.after_hashes()).take(SAMPLE);
        sample.for_each(|row| *counts.entry(row.1.len()).or_insert(0) += 1);
        counts.into_iter().max_by_key(|&(_, rows)| rows).unwrap_or_default()
    }

    /// How many rows at the top are comments. Those that start with `#` are, unless they have the table's width and no
    /// header follows: then they are the header, as NumPy writes it, or data.
    fn comments(&self, width: usize) -> usize {
        let next = self.after_hashes();
        if next == 0 {
            return 0;
        }
        let recurs = |row| self.cells(row).zip(self.cells(next)).any(|(cell, name)| cell == name);
        if self.cells(next).all(|name| Shape::of(name) != Shape::Number)
            && !(next + 1..self.rows()).take(SAMPLE).any(recurs)
        {
            return next;
        }
        let is_row = |row: usize| self.filled(row).count() == width;
        let is_names = |row: usize| self.filled(row).all(|cell| Shape::of(cell) != Shape::Number);
        let rows = (0..next)
            .rev()
            .take_while(|&row| is_row(row) && (row + 1 == next || !is_names(row + 1)));
        next - rows.count()
    }

    /// R writes each row's name first, and gives that column no cell in the header. This gives it an empty one.
    fn name_row_names(&mut self) {
        let [(_, header), rows @ ..] = &self.rows[..] else { return };
        let mut seen = HashSet::new();
        let is_named = |(_, cells): &(usize, Range<usize>)| {
            let name = self.text_of(cells.start);
            let is_fraction = name.contains(['.', ',']) && Shape::of(name) == Shape::Number;
            cells.len() == header.len() + 1 && !is_fraction && seen.insert(name)
        };
        if self.filled(0).all(|name| Shape::of(name) != Shape::Number)
            && rows.iter().any(|(_, cells)| !self.text_of(cells.end - 1).is_empty())
            && rows.iter().all(is_named)
        {
            let names: Vec<_> = self.cells(0).map(str::to_owned).collect();
            self.rows[0].1 = self.ends.len()..self.ends.len() + names.len() + 1;
            for name in [String::new()].into_iter().chain(names) {
                self.text.push_str(&name);
                self.ends.push(self.text.len() as u32);
            }
        }
    }

    /// Text that fills too little of its row to be the header. Before data, it must also be short of cells, since it
    /// could be a row with values missing.
    fn is_title(&self, row: usize, width: usize) -> bool {
        let (filled, is_short) = (self.filled(row).count(), self.rows[row].1.len() < width);
        let last_of_sample = self.rows().min(SAMPLE);
        let usually_filled =
            (row + 1..last_of_sample).map(|row| self.filled(row).count()).max().unwrap_or(0);
        let is_words = |row| self.filled(row).all(|cell| Shape::of(cell) == Shape::Word);
        let header_follows = (row + 1..last_of_sample)
            .any(|row| self.filled(row).count() == usually_filled && is_words(row));
        let starts_with_text =
            self.filled(row).next().is_some_and(|cell| Shape::of(cell) != Shape::Number);
        starts_with_text
            && filled < usually_filled
            && (filled == 1 && (is_short || usually_filled > 2)
                || header_follows && (is_short || 2 * filled <= usually_filled))
    }

    fn find_columns(&mut self) -> Result<(), Error> {
        let Some((first_line, first)) = self.rows.first() else {
            return Err(Error::invalid("the file has no rows"));
        };
        let mut used = vec![false; first.len()];
        let last_name = first.clone().rposition(|at| !self.text_of(at).is_empty()).unwrap_or(0);
        for (line, cells) in &self.rows {
            let extent = cells.clone().rposition(|at| !self.text_of(at).is_empty()).unwrap_or(0);
            if extent >= first.len() || cells.len() <= last_name {
                let (found, separator) = (cells.len(), char::from(self.separator).to_string());
                let cause = format!(
                    "the row has {found} cells separated by {}, but line {first_line} has {}",
                    Quoted(&separator),
                    first.len()
                );
                return Err(Error::invalid(cause).at_line(*line));
            }
            used.iter_mut()
                .zip(cells.clone())
                .for_each(|(used, at)| *used |= !self.text_of(at).is_empty());
        }
        self.places = (0..used.len()).filter(|&place| used[place]).collect();
        Ok(())
    }
}

/// The separator that gives the most regular rows. Blanks also stand within words, so they must part numbers.
fn separator_of(text: &str) -> Result<u8, Error> {
    let mut best = None;
    for candidate in SEPARATORS {
        let (width, rows) = Sheet::split(text, candidate, SAMPLE)?.usual_width();
        if width > 1 && best.is_none_or(|(_, most)| rows >= most) {
            best = Some((candidate, rows));
        }
    }
    if let Some((separator, _)) = best {
        return Ok(separator);
    }
    let sample = Sheet::split(text, BLANK, SAMPLE)?;
    let has_numbers =
        (1..sample.ends.len()).any(|at| Shape::of(sample.text_of(at)) == Shape::Number);
    Ok(if sample.usual_width().0 > 1 && has_numbers { BLANK } else { b'\t' })
}

/// The reader's own count misses CR and the empty lines before a record.
struct LineCounter<'a> {
    text: &'a [u8],
    at: usize,
    line: usize,
}

impl LineCounter<'_> {
    fn line_of_record_at(&mut self, start: usize) -> usize {
        while self.text.get(self.at).is_some_and(|byte| self.at < start || b"\r\n".contains(byte)) {
            let (byte, next) = (self.text[self.at], self.text.get(self.at + 1));
            self.line += usize::from(byte == b'\n' || (byte == b'\r' && next != Some(&b'\n')));
            self.at += 1;
        }
        self.line
    }
}
