//! Which classes a classifier takes for which.

use crate::error::Error;

/// The table is square in the classes, so this bounds its memory.
const MAX_CLASSES: usize = 2000;

/// A count of rows by their true class and their predicted class.
///
/// ```
/// let confusion = svm::Confusion::new(&[1.0, 1.0, -1.0], &[1.0, -1.0, -1.0])?;
/// assert_eq!(confusion.classes, [-1.0, 1.0]);
/// assert_eq!(confusion.counts, [[1, 0], [1, 1]]);
/// # Ok::<(), svm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Confusion {
    /// Every label that is true or predicted of some row, in ascending order.
    pub classes: Vec<f64>,
    /// `counts[i][j]` rows of class i were predicted to be of class j.
    pub counts: Vec<Vec<usize>>,
}

impl Confusion {
    /// Counts the rows.
    ///
    /// # Errors
    /// If there are over 2,000 labels, as when they are quantities.
    pub fn new(truth: &[f64], predicted: &[f64]) -> Result<Self, Error> {
        let mut classes: Vec<_> = truth.iter().chain(predicted).map(|label| label + 0.0).collect();
        classes.sort_by(f64::total_cmp);
        classes.dedup();
        if classes.len() > MAX_CLASSES {
            return Err(Error::TooManyClasses { classes: classes.len(), limit: MAX_CLASSES });
        }
        let position =
            |label: f64| classes.partition_point(|class| class.total_cmp(&(label + 0.0)).is_lt());
        let mut counts = vec![vec![0; classes.len()]; classes.len()];
        truth.iter().zip(predicted).for_each(|(&t, &p)| counts[position(t)][position(p)] += 1);
        Ok(Self { classes, counts })
    }
}
