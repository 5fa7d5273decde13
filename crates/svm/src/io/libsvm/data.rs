//! Data: on each line a label, then `index:value` pairs.

use text::Quoted;

use super::{miscount, words};
use crate::data::Dataset;
use crate::data::rows::{Rows, try_push};
use crate::io::data_file::{Target, refuse_arff};
use crate::io::{DataFile, Error, Input, ModelFile, ReadOptions, Schema};
use crate::kernel::Kernel;

pub(in crate::io) fn read(
    input: Input,
    options: &ReadOptions,
    target: Target,
    outlier: Option<String>,
) -> Result<DataFile, Error> {
    if target
        .is_some_and(|file| file.schema.has_text_columns() || !file.schema.class_names.is_empty())
    {
        return Err(Error::invalid(
            "the model was trained on a table with text, so its data must be a table (*.csv or *.tsv)",
        ));
    }
    let precomputed = target
        .map_or(options.precomputed, |file| matches!(file.model.kernel(), Kernel::Precomputed));
    let mut read = Lines::read(input, precomputed)?;
    target.map_or(Ok(()), |file| read.check_for(file, precomputed))?;

    let mut schema = target.map_or_else(Schema::default, |file| Schema {
        standardisation: None,
        ..file.schema.clone()
    });
    if let Some(outlier) = outlier.as_ref().and_then(|label| label.parse::<f64>().ok()) {
        read.labels
            .iter_mut()
            .for_each(|label| *label = if *label == outlier { -1.0 } else { 1.0 });
    } else if let Some(label) = &options.outlier {
        return Err(Error::invalid(format!(
            "the outliers' label {} is not a number",
            Quoted(label)
        )));
    }
    schema.outlier = outlier;
    schema.zero_based =
        !precomputed && target.map_or(read.first_zero.is_some(), |file| file.schema.zero_based);
    let mut columns =
        read.largest_index.map_or(0, |index| index as usize + 1 - schema.first_index());
    if !precomputed {
        columns = columns.max(target.map_or(0, |file| file.model.support_vectors().columns()));
    }
    if !schema.zero_based {
        read.rows.count_from_one();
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
    let (skipped, unlabelled, kept, warnings) = Default::default();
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
    /// The first line with the largest index.
    widest: usize,
    /// The first line of a precomputed kernel with nothing at index 0.
    first_without_serial: Option<usize>,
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
            try_push(&mut read.labels, label_of(label)?)?;
            try_push(&mut read.lines, line)?;
            let words = words.map(|word| if precomputed && word == "0:?" { "0:0" } else { word });
            words::pairs(words, &mut entries)?;
            let at_zero = entries.first().filter(|entry| entry.0 == 0).map(|entry| entry.1);
            let features = &entries[usize::from(precomputed && at_zero.is_some())..];
            if precomputed {
                try_push(&mut read.serials, at_zero.unwrap_or(0.0))?;
                read.first_without_serial = read.first_without_serial.or(at_zero.is_none().then_some(line));
            } else if at_zero.is_some() {
                read.first_zero.get_or_insert(line);
            }
            let last = features.last().map(|entry| entry.0);
            if last > read.largest_index {
                (read.largest_index, read.widest) = (last, line);
            }
            Ok(read.rows.push(features)?)
        })?;
        if read.labels.is_empty() { Err(Error::invalid("the file has no rows")) } else { Ok(read) }
    }

    /// Refuses rows that cannot be what the model was trained on.
    fn check_for(&self, file: &ModelFile, precomputed: bool) -> Result<(), Error> {
        let (width, first) = (file.model.support_vectors().columns(), file.schema.first_index());
        let beyond =
            self.largest_index.filter(|&index| index as usize >= width.saturating_add(first));
        let kernel =
            "the model's kernel is precomputed, so a row must hold kernel values and not features";
        let end = self.largest_index.map_or(0, |index| index as usize + 1);
        let miscounted = miscount((first == 0).then_some(width), self.first_zero.is_some(), end);
        let (line, cause) = match (self.first_without_serial, miscounted, beyond) {
            (Some(line), ..) => (line, format!("{kernel}: 0:? and then one for each training row")),
            (_, Some(cause), _) => {
                (self.first_zero.unwrap_or(self.widest), format!("the model's {cause}"))
            }
            _ if !file.refuses_new_columns() => return Ok(()),
            (.., Some(index)) if precomputed => (
                self.widest,
                format!("{kernel}: the index {index} is past its {width} training rows"),
            ),
            (.., Some(index)) => {
                (self.widest, format!("the index {index} is past the model's {width} columns"))
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(cause).at_line(line))
    }
}

fn label_of(word: &str) -> Result<f64, Error> {
    words::number(word).map_err(|error| {
        let mut parts = word.trim_end_matches(',').split(',');
        if !word.contains(',') || !parts.all(|part| part.parse::<i64>().is_ok()) {
            return error;
        }
        Error::invalid(format!(
            "{} is a list of labels, or has a decimal comma; a row takes one label, so train a model for each, or write a decimal point",
            Quoted(word)
        ))
    })
}

/// Whether a line has several cells and no pair.
fn is_table_row(line: &str) -> bool {
    let cells = words::split(line).flat_map(|word| word.split([',', ';']));
    !line.contains(':') && cells.count() > 1
}
