//! An operator, or a part of one, as a stored P for the methods that factor.

use super::{Factor, Hessian};
use crate::error::Error;
use crate::linalg::matrix::Matrix;
use crate::scalar::Scalar;

pub(crate) fn misfit() -> Error {
    Error::InvalidMatrix("the operator's factor does not fit it, or holds NaN".into())
}

impl<T: Scalar> Hessian<T> {
    /// A stored P on the sorted variables in `set`, for a step from a point with this `w`.
    pub(crate) fn part_around(&self, set: &[usize], w: &[T]) -> Hessian {
        let rows = set.iter().copied();
        match (self.as_matrix(), self.as_low_rank()) {
            (Some(p), _) => Hessian::new(p.part(rows, Some(set))),
            (_, Some((diagonal, v))) => Hessian::with_target(
                set.iter().map(|&j| diagonal[j].as_f64()).collect(),
                v.part(rows, None),
                w.iter().map(|w| -w.as_f64()).collect(),
            ),
            _ => Hessian::zero(set.len()),
        }
    }

    /// The same P in low-rank form if it has a factor, and otherwise as a matrix. The list gives the
    /// column of that factor for each entry of the new w.
    pub(crate) fn in_storage(&self) -> Result<(Self, Vec<usize>), Error> {
        let n = self.dim();
        let (mut hessian, columns) = match self.as_operator().factor() {
            Some(factor) if factor.rows.len() != n || factor.diagonal.len() != n => {
                return Err(misfit());
            }
            Some(factor) => factor.part(&Vec::from_iter(0..n), |_| 1.0)?,
            None => {
                let mut values = vec![T::zero(); n * n];
                self.write_dense(&mut values, faer::Par::Seq);
                (Self::new(Matrix::dense(n, n, values)), Vec::new())
            }
        };
        hessian.validate(n)?;
        Ok((hessian, columns))
    }
}

impl<T: Scalar> Factor<'_, T> {
    /// Whether row `i` is full, or else has a column for each value, and they ascend within the width.
    #[inline(always)]
    pub(crate) fn fits(&self, i: usize) -> bool {
        let (columns, values) = self.rows[i];
        values.len() == self.width
            || (columns.len() == values.len()
                && columns.windows(2).fold(true, |ascends, pair| ascends & (pair[0] < pair[1]))
                && columns.last().is_none_or(|&last| (last as usize) < self.width))
    }

    /// Adds row `i` times `factor` to the first vector, and its magnitudes to the second. The row must fit.
    #[inline(always)]
    pub(crate) fn add_with_magnitudes(
        &self,
        i: usize,
        factor: f64,
        [sums, terms]: [&mut [f64]; 2],
    ) {
        let (columns, values) = self.rows[i];
        if values.len() == self.width {
            for ((sum, size), v) in sums.iter_mut().zip(terms).zip(values) {
                (*sum, *size) = (*sum + factor * v.as_f64(), *size + (factor * v.as_f64()).abs());
            }
        } else {
            for (&j, v) in columns.iter().zip(values) {
                sums[j as usize] += factor * v.as_f64();
                terms[j as usize] += (factor * v.as_f64()).abs();
            }
        }
    }

    /// The low-rank P of the variables in `set`, each with its row times its `scale`, and the columns
    /// of V that they use. A variable beyond the last has no curvature.
    pub(crate) fn part<S: Scalar>(
        &self,
        set: &[usize],
        scale: impl Fn(usize) -> f64,
    ) -> Result<(Hessian<S>, Vec<usize>), Error> {
        if !set.iter().all(|&i| i >= self.rows.len() || self.fits(i)) {
            return Err(misfit());
        }
        let entries = |i: usize| {
            let (columns, values) = self.rows.get(i).copied().unwrap_or_default();
            let column =
                move |at: usize| if values.len() == self.width { at } else { columns[at] as usize };
            values
                .iter()
                .enumerate()
                .filter(|entry| *entry.1 != T::zero())
                .map(move |(at, v)| (column(at), v.as_f64()))
        };
        let mut places = vec![usize::MAX; self.width];
        set.iter().flat_map(|&i| entries(i)).for_each(|(column, _)| places[column] = 0);
        let used = Vec::from_iter((0..self.width).filter(|&column| places[column] == 0));
        used.iter().enumerate().for_each(|(place, &column)| places[column] = place);

        let places = &places;
        let row = |&i: &usize| {
            let scale = scale(i);
            entries(i).map(move |(column, v)| (places[column], S::of(scale * v)))
        };
        let own =
            |&i: &usize| S::of(self.diagonal.get(i).map_or(0.0, |d| d.as_f64() * scale(i).powi(2)));
        let factor = Matrix::of_rows(used.len(), set.iter().map(row)).in_best_storage();
        Ok((Hessian::low_rank(&Vec::from_iter(set.iter().map(own)), factor), used))
    }
}
