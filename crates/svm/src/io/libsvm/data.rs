//! Data: on each line a label, then `index:value` pairs.

use super::words;
use crate::data::Dataset;
use crate::data::rows::{Rows, try_push};
use crate::io::data_file::{Target, refuse_arff};
use crate::io::{DataFile, Error, Input, ReadOptions, Schema};
use crate::kernel::Kernel;

pub(in crate::io) fn read(
    input: Input,
    options: &ReadOptions,
    target: Target,
) -> Result<DataFile, Error> {
    if target.is_some_and(|(_, schema)| schema.has_text_columns() || !schema.class_names.is_empty())
    {
        return Err(Error::invalid(
            "the model was trained on a table with text, so its data must be a table (*.csv or *.tsv)",
        ));
    }
    let precomputed = target
        .map_or(options.precomputed, |(model, _)| matches!(model.kernel(), Kernel::Precomputed));
    let mut read = Lines::read(input, precomputed)?;

    let mut warnings = Vec::new();
    let mut schema = target.map_or_else(Schema::default, |(_, schema)| Schema {
        standardisation: None,
        ..schema.clone()
    });
    schema.zero_based =
        !precomputed && target.map_or(read.first_zero.is_some(), |(_, schema)| schema.zero_based);
    let mut columns =
        read.largest_index.map_or(0, |index| index as usize + 1 - schema.first_index());
    if !precomputed {
        columns = columns.max(target.map_or(0, |(model, _)| model.support_vectors().columns()));
    }
    if !schema.zero_based {
        let spare = u32::try_from(columns).unwrap_or(u32::MAX);
        read.rows.count_from_one(spare);
        if let Some(line) = read.first_zero {
            warnings.push(format!("line {line}: the model's indices start at 1, so index 0 is a feature that it never saw"));
            columns = spare as usize + 1;
        }
    }

    let mut data = Dataset::new(read.rows.finish(columns)?, read.labels)?;
    let column = |serial: f64| {
        (serial.fract() == 0.0 && (1.0..=columns as f64).contains(&serial))
            .then(|| serial as usize - 1)
    };
    match read.serials.iter().position(|&serial| column(serial).is_none()) {
        None if precomputed => {
            data =
                data.with_kernel_columns(read.serials.into_iter().filter_map(column).collect())?
        }
        Some(row) if target.is_none() => {
            let cause = format!(
                "a precomputed kernel's row must start with 0:s, where s is its serial number from 1 to {columns}"
            );
            return Err(Error::invalid(cause).at_line(read.lines[row]));
        }
        // Only training rows have serial numbers.
        _ => {}
    }
    let (skipped, unlabelled, kept) = Default::default();
    Ok(DataFile {
        data,
        labelled: true,
        lines: read.lines,
        skipped,
        unlabelled,
        kept,
        schema,
        warnings,
    })
}

/// A file's rows, with the indices that it gave.
#[derive(Default)]
struct Lines {
    rows: Rows,
    labels: Vec<f64>,
    lines: Vec<usize>,
    /// For a precomputed kernel, each row's value at index 0, which is then not a feature.
    serials: Vec<f64>,
    largest_index: Option<u32>,
    /// The first line with a feature at index 0.
    first_zero: Option<usize>,
}

impl Lines {
    fn read(input: Input, precomputed: bool) -> Result<Self, Error> {
        let (mut read, mut entries) = (Self::default(), Vec::new());
        input.comments(|line| line.contains('#')).for_each_line(|line, text| {
            let mut words = words::split(text);
            let Some(label) = words.next() else { return Ok(()) };
            if read.labels.is_empty() {
                // Such comments start an ARFF file, whose next line will show it.
                if label.starts_with('%') {
                    return Ok(());
                }
                refuse_arff(text)?;
                if is_table_row(text) {
                    return Err(Error::invalid(
                        "expected index:value pairs; a table must be named *.csv or *.tsv, or read with --format table",
                    ));
                }
            }
            if label.contains(':') {
                return Err(Error::invalid(
                    "the line must start with a label; any number will do if it is unknown",
                ));
            }
            try_push(&mut read.labels, words::number(label)?)?;
            try_push(&mut read.lines, line)?;
            words::pairs(words.filter(|&word| !precomputed || word != "0:?"), &mut entries)?;
            let at_zero = entries.first().filter(|entry| entry.0 == 0).map(|entry| entry.1);
            let features = &entries[usize::from(precomputed && at_zero.is_some())..];
            if precomputed {
                try_push(&mut read.serials, at_zero.unwrap_or(0.0))?;
            } else if at_zero.is_some() {
                read.first_zero.get_or_insert(line);
            }
            read.largest_index = read.largest_index.max(features.last().map(|entry| entry.0));
            Ok(read.rows.push(features)?)
        })?;
        if read.labels.is_empty() { Err(Error::invalid("the file has no rows")) } else { Ok(read) }
    }
}

/// Whether a line has several cells and no pair.
fn is_table_row(line: &str) -> bool {
    let cells = words::split(line).flat_map(|word| word.split([',', ';']));
    !line.contains(':') && cells.count() > 1
}
