//! The scaling of `svm-scale`, and its range files.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use text::Exact;

use super::{miscount, words};
use crate::data::statistics::{extents, merged};
use crate::io::{DataFile, Error, Input};

type Interval = [f64; 2];

const LAYOUT: &str =
    "expected \"x\", then the two limits, then lines of an index, a minimum and a maximum";

/// Maps each feature, and the labels if asked, linearly from its range to set limits, as `svm-scale` does.
///
/// ```
/// use svm::io::{DataFile, Input, Ranges, ReadOptions};
///
/// let data = DataFile::read(Input::new("1 1:10\n-1 1:30\n1 1:25\n".as_bytes()), &ReadOptions::default())?;
/// let mut scaled = Vec::new();
/// Ranges::fit(&data, [0.0, 1.0], None)?.write_scaled(&data, &mut scaled)?;
/// assert_eq!(scaled, b"1 \n-1 1:1 \n1 1:0.75 \n");
/// # Ok::<(), svm::io::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Ranges {
    limits: Interval,
    /// The range of each feature that varies, by its index in the file.
    features: BTreeMap<usize, Interval>,
    /// The number of columns, if their indices count from 0.
    width_from_zero: Option<usize>,
    /// The labels' limits and range.
    labels: Option<(Interval, Interval)>,
}

impl Ranges {
    /// Measures the data. An absent entry counts as zero.
    ///
    /// # Errors
    /// Unless each pair of limits is finite and ascends.
    pub fn fit(
        file: &DataFile,
        limits: [f64; 2],
        label_limits: Option<[f64; 2]>,
    ) -> Result<Self, Error> {
        let rows: Vec<_> = (0..file.data.rows()).map(|row| (row, 1.0)).collect();
        let varying = extents(file.data.features(), &rows)
            .into_iter()
            .filter(|extent| extent.min < extent.max);
        let features = varying
            .map(|extent| (extent.feature + file.schema.first_index(), [extent.min, extent.max]));
        let widen = |[min, max]: Interval, &label: &f64| [min.min(label), max.max(label)];
        let range = file.data.labels().iter().fold([f64::INFINITY, f64::NEG_INFINITY], widen);
        let labels = label_limits.map(ascending).transpose()?.map(|limits| (limits, range));
        let width_from_zero = file.schema.zero_based.then(|| file.data.features().columns());
        let (limits, features) = (ascending(limits)?, features.collect());
        Ok(Self { limits, features, width_from_zero, labels })
    }

    /// Reads a range file.
    ///
    /// # Errors
    /// If the file cannot be read, or as for [`read`](Self::read).
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Input::read_file(path.as_ref(), Self::read)
    }

    /// Reads the text of a range file.
    ///
    /// # Errors
    /// If it is malformed or truncated.
    pub fn read(input: Input) -> Result<Self, Error> {
        /// What the next line holds.
        #[derive(Clone, Copy)]
        enum Next {
            Section,
            LabelLimits,
            LabelRange(Interval),
            Limits,
            Feature(Interval),
        }
        let interval = |low: &str, high: &str| -> Result<Interval, Error> {
            Ok([words::number(low)?, words::number(high)?])
        };
        let (mut next, mut labels, mut features) = (Next::Section, None, BTreeMap::new());
        input.for_each_line(|_, text| {
            next = match (next, &words::split(text).take(4).collect::<Vec<_>>()[..]) {
                (_, []) => next,
                (Next::Section, ["y" | "Y"]) if labels.is_none() => Next::LabelLimits,
                (Next::Section, ["x" | "X"]) => Next::Limits,
                (Next::LabelLimits, [low, high]) => {
                    Next::LabelRange(ascending(interval(low, high)?)?)
                }
                (Next::LabelRange(limits), [min, max]) => {
                    labels = Some((limits, interval(min, max)?));
                    Next::Section
                }
                (Next::Limits, [low, high]) => Next::Feature(ascending(interval(low, high)?)?),
                (Next::Feature(_), [index, min, max]) => {
                    let (index, range) =
                        (words::whole::<u32>(index)? as usize, interval(min, max)?);
                    let range = if range[0] == range[1] { range } else { ascending(range)? };
                    if features.insert(index, range).is_some() {
                        return Err(Error::invalid(format!("the index {index} appears twice")));
                    }
                    next
                }
                _ => return Err(Error::invalid(LAYOUT)),
            };
            Ok(())
        })?;
        let width = features.keys().next_back().map(|last| last + 1);
        let width_from_zero = width.filter(|_| features.contains_key(&0));
        features.retain(|_, [min, max]| min != max);
        match next {
            Next::Feature(limits) => Ok(Self { limits, features, width_from_zero, labels }),
            _ => Err(Error::invalid("the range file is truncated: it has no limits for x")),
        }
    }

    /// Replaces a range file. A failure leaves the old one whole.
    ///
    /// # Errors
    /// If writing fails. An existing file is then left as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let both = |[low, high]: Interval| format!("{} {}", Exact(low), Exact(high));
        // The ends show how the indices count, even if they are constant. Readers skip an empty range.
        let mut listed = self.features.clone();
        for index in self.width_from_zero.into_iter().flat_map(|width| [0, width - 1]) {
            listed.entry(index).or_default();
        }
        text::save(path.as_ref(), |out| {
            if let Some((limits, range)) = self.labels {
                writeln!(out, "y\n{}\n{}", both(limits), both(range))?;
            }
            writeln!(out, "x\n{}", both(self.limits))?;
            Ok(listed
                .iter()
                .try_for_each(|(index, &range)| writeln!(out, "{index} {}", both(range)))?)
        })
    }

    /// Takes the labels' scaling from `other` if this has none, as `svm-scale -r` does with `-y`.
    #[must_use]
    pub fn or_labels_of(self, other: &Self) -> Self {
        Self { labels: self.labels.or(other.labels), ..self }
    }

    /// The indices that have a range in `other` but not here. Scaling drops them.
    pub fn missing_from(&self, other: &Self) -> Vec<usize> {
        other.features.keys().copied().filter(|index| !self.features.contains_key(index)).collect()
    }

    /// Writes the scaled data in LIBSVM's format, and returns the number of feature values written. Values outside
    /// their range are not clipped.
    ///
    /// # Errors
    /// If writing fails, a scaled value overflows, or the data seems to count its indices differently.
    pub fn write_scaled(&self, file: &DataFile, mut out: impl Write) -> Result<usize, Error> {
        let (first, width) = (file.schema.first_index(), file.data.features().columns());
        if let Some(cause) = miscount(self.width_from_zero, first == 0, width + first) {
            return Err(Error::invalid(format!("the data does not fit the ranges, whose {cause}")));
        }
        // Only features whose zero moves need a visit in rows that lack them.
        let moved = |(&index, &range): (&usize, &Interval)| {
            Some((index, map(0.0, range, self.limits))).filter(|zero| zero.1 != 0.0)
        };
        let (before, zeros): (Vec<_>, Vec<_>) =
            self.features.iter().filter_map(moved).partition(|zero| zero.0 < first);
        let scale = |(feature, value, _): (usize, f64, Option<()>)| {
            let index = feature + first;
            Some((index, map(value, *self.features.get(&index)?, self.limits)))
        };
        let (mut written, mut entries) = (0, Vec::new());
        for (at, row) in file.data.features().iter().enumerate() {
            let label = file.data.labels()[at];
            let label = self.labels.map_or(label, |(limits, range)| map(label, range, limits));
            let visited = merged(row, zeros.iter().map(|&(index, _)| (index - first, ())));
            entries.clear();
            entries.extend(before.iter().copied().chain(visited.filter_map(scale)));
            entries.retain(|entry| entry.1 != 0.0);
            if !(label.is_finite() && entries.iter().all(|entry| entry.1.is_finite())) {
                let line = file.lines[at];
                return Err(Error::invalid(format!(
                    "line {line} of the data overflows when scaled"
                )));
            }
            write!(out, "{} ", Exact(label))?;
            words::write_pairs(&mut out, entries.iter().copied())?;
            written += entries.len();
        }
        Ok(written)
    }
}

fn map(value: f64, [min, max]: Interval, [lower, upper]: Interval) -> f64 {
    match value {
        _ if value == min || min == max => lower,
        _ if value == max => upper,
        // Halves cannot overflow when subtracted.
        _ => lower + (upper - lower) * ((value / 2.0 - min / 2.0) / (max / 2.0 - min / 2.0)),
    }
}

fn ascending([lower, upper]: Interval) -> Result<Interval, Error> {
    match lower < upper && lower.is_finite() && upper.is_finite() {
        true => Ok([lower, upper]),
        false => Err(Error::invalid(format!(
            "the lower limit {} must be finite and under the upper limit {}",
            Exact(lower),
            Exact(upper)
        ))),
    }
}
