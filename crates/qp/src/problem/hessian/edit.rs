//! P with more variables or fewer.

use super::{Hessian, LowRank, Structure};
use crate::error::{Error, check_size};
use crate::linalg::edit::Edit;
use crate::linalg::matrix::Matrix;
use crate::scalar::Scalar;

impl<T: Scalar> Hessian<T> {
    /// P after an `edit` of its variables. New ones have no curvature.
    pub(crate) fn edited(&self, edit: &Edit) -> Result<Self, Error> {
        match &self.0 {
            Structure::Explicit(p) => Ok(Self::new(p.edited([Some(edit); 2], []))),
            Structure::LowRank(LowRank { diagonal, factor, target }) => {
                let mut diagonal = diagonal.clone();
                edit.apply(&mut diagonal, T::zero());
                Ok(Self::with_target(
                    diagonal,
                    factor.edited([Some(edit), None], []),
                    target.clone(),
                ))
            }
            Structure::Operator(_) => Err(Error::InvalidSetting {
                name: "P",
                requirement: "a matrix or low-rank for variables to come and go",
            }),
        }
    }

    /// P with `count` new variables before the one numbered `at`. `part` has their columns of a matrix, down
    /// to their own block or that block alone, or their entries of D and their rows of V.
    pub(crate) fn extended(&self, at: usize, count: usize, mut part: Self) -> Result<Self, Error> {
        let edit = Edit::Insert { at, count };
        match (&self.0, &part.0) {
            (Structure::Explicit(p), Structure::Explicit(columns)) => {
                check_size("the number of new columns of P", count, columns.ncols())?;
                let first = if columns.nrows() == count { at } else { 0 };
                check_size(
                    "the number of rows in the new columns of P",
                    at + count - first,
                    columns.nrows(),
                )?;
                columns.check_finite("P")?;
                let new = columns.entries().map(|(i, j, value)| (first + i, at + j, value));
                let mirrored = new.flat_map(|(i, j, value)| {
                    [Some((i, j, value)), (i < at).then_some((j, i, value))]
                });
                let mut whole = Self::new(p.edited([Some(&edit); 2], mirrored.flatten()));
                whole.validate(p.nrows() + count).map(|()| whole)
            }
            (Structure::LowRank(own), _) if part.is_diagonal() => {
                part.validate(count)?;
                if let Some(v) = part.factor() {
                    check_size("the number of columns of V", self.rank(), v.ncols())?;
                }
                let (mut diagonal, mut entries) = (own.diagonal.clone(), Vec::new());
                part.write_unlifted_diagonal(&mut entries);
                diagonal.splice(at..at, entries);
                let rows = part.factor().into_iter().flat_map(Matrix::entries);
                let factor =
                    own.factor.edited([Some(&edit), None], rows.map(|(j, c, v)| (at + j, c, v)));
                Ok(Self::with_target(diagonal, factor, own.target.clone()))
            }
            _ => Err(Error::InvalidSetting {
                name: "the new part of P",
                requirement: "a matrix if P is one, and otherwise low-rank, with the new rows of V, which in least squares are the new columns of C",
            }),
        }
    }
}
