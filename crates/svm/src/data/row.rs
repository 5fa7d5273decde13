//! One feature vector.

/// One feature vector, borrowed from [`Features`](super::Features) or made from a slice.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub(crate) indices: Option<&'a [u32]>,
    pub(crate) values: &'a [f64],
}

impl<'a> From<&'a [f64]> for Row<'a> {
    fn from(values: &'a [f64]) -> Self {
        Self { indices: None, values }
    }
}

impl<'a> Row<'a> {
    /// The column and value of each nonzero, in ascending order of column.
    pub fn nonzeros(self) -> impl Iterator<Item = (usize, f64)> + Clone + 'a {
        let column = move |at: usize| self.indices.map_or(at, |indices| indices[at] as usize);
        self.values
            .iter()
            .enumerate()
            .filter(|(_, value)| **value != 0.0)
            .map(move |(at, &value)| (column(at), value))
    }

    /// Visits each stored column and value. Unlike [`Self::nonzeros`], its loops have no branch.
    #[inline(always)]
    pub(crate) fn for_each(self, mut visit: impl FnMut(usize, f64)) {
        match self.indices {
            Some(indices) => {
                indices.iter().zip(self.values).for_each(|(&i, &x)| visit(i as usize, x))
            }
            None => self.values.iter().enumerate().for_each(|(i, &x)| visit(i, x)),
        }
    }

    /// The part in the columns before `end`.
    #[inline(always)]
    pub(crate) fn before(self, end: usize) -> Self {
        let len = match self.indices {
            Some(indices @ [.., last]) if *last as usize >= end => {
                indices.partition_point(|&i| (i as usize) < end)
            }
            Some(indices) => indices.len(),
            None => self.values.len().min(end),
        };
        Self { indices: self.indices.map(|indices| &indices[..len]), values: &self.values[..len] }
    }

    /// The value in a column.
    #[inline]
    pub fn get(self, column: usize) -> f64 {
        let at = match self.indices {
            // A full row, such as one of a precomputed kernel, needs no search.
            Some(indices) if indices.get(column).is_some_and(|&i| i as usize == column) => {
                Some(column)
            }
            Some(indices) => indices.binary_search_by_key(&column, |&index| index as usize).ok(),
            None => Some(column),
        };
        at.and_then(|at| self.values.get(at)).copied().unwrap_or(0.0)
    }

    /// The first `columns` values.
    pub fn to_dense(self, columns: usize) -> Vec<f64> {
        (0..columns).map(|column| self.get(column)).collect()
    }

    /// The values of both rows in each column where either is nonzero.
    pub fn zip(self, other: Row<'a>) -> impl Iterator<Item = (f64, f64)> + 'a {
        let (mut left, mut right) = (self.nonzeros().peekable(), other.nonzeros().peekable());
        std::iter::from_fn(move || {
            let column = left.peek().into_iter().chain(right.peek()).map(|entry| entry.0).min()?;
            let here = |entry: &(usize, f64)| entry.0 == column;
            Some((
                left.next_if(here).map_or(0.0, |entry| entry.1),
                right.next_if(here).map_or(0.0, |entry| entry.1),
            ))
        })
    }

    /// The dot product u·v.
    pub fn dot(self, other: Row<'_>) -> f64 {
        self.zip(other).fold(0.0, |sum, (u, v)| sum + u * v)
    }

    /// The squared distance ‖u − v‖².
    pub fn squared_distance(self, other: Row<'_>) -> f64 {
        self.zip(other).fold(0.0, |sum, (u, v)| sum + (u - v) * (u - v))
    }
}
