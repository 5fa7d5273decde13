//! LIBSVM's formats for data, models and ranges.

pub(super) mod data;
pub(super) mod model;
pub(super) mod ranges;
mod words;

/// The error's text if new data seems to count its indices differently from the training data, which would move
/// every feature by one. `width_from_zero` is the training data's number of columns, or `None` if it counted from 1.
/// `has_zero` says that the new data has an index 0, and `end` is its largest index plus one.
fn miscount(width_from_zero: Option<usize>, has_zero: bool, end: usize) -> Option<&'static str> {
    match (width_from_zero, has_zero) {
        (None, true) => Some(
            "indices count from 1, not 0; add 1 to every index, as scikit-learn's zero_based=False does, \
             or if they are right remove index 0, which training never saw",
        ),
        // Only the last column of data that counts from 1 would be just past the end.
        (Some(width), false) if end == width + 1 => Some(
            "indices count from 0, but these seem to count from 1; subtract 1 from every index, \
             or if they are right add 0:0 to a line",
        ),
        _ => None,
    }
}
