//! Reads the caller's matrices, in any storage order.

use qp::Matrix;

use crate::error::{Fault, KARUSH_ERROR_DATA, Result, check_size, size};
use crate::pointers::{karush_int_vector, karush_vector};

/// How a matrix is stored: KARUSH_ZERO, KARUSH_ROW_MAJOR, KARUSH_COLUMN_MAJOR, KARUSH_CSR or
/// KARUSH_CSC.
pub type karush_format = i32;

/// A matrix of zeros, in whatever shape the call needs. Its other fields must be empty.
pub const KARUSH_ZERO: karush_format = 0;
/// Dense: entry (i, j) is values[i * stride + j].
pub const KARUSH_ROW_MAJOR: karush_format = 1;
/// Dense: entry (i, j) is values[j * stride + i].
pub const KARUSH_COLUMN_MAJOR: karush_format = 2;
/// Compressed rows: entry (i, indices[k]) is values[k], for starts[i] <= k < starts[i + 1].
pub const KARUSH_CSR: karush_format = 3;
/// Compressed columns: entry (indices[k], j) is values[k], for starts[j] <= k < starts[j + 1].
pub const KARUSH_CSC: karush_format = 4;

/// Which entries of a matrix are read: KARUSH_WHOLE, KARUSH_UPPER or KARUSH_LOWER.
pub type karush_triangle = i32;

/// Every entry is read. P must then be symmetric up to rounding.
pub const KARUSH_WHOLE: karush_triangle = 0;
/// The matrix is symmetric. Entries with i <= j are read, and the rest are ignored.
pub const KARUSH_UPPER: karush_triangle = 1;
/// The matrix is symmetric. Entries with i >= j are read, and the rest are ignored.
pub const KARUSH_LOWER: karush_triangle = 2;

/// A dense or sparse matrix in the caller's memory. Leave the fields that do not apply as zeros.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct karush_matrix<'a> {
    /// The storage.
    pub format: karush_format,
    /// The entries to read.
    pub triangle: karush_triangle,
    /// The number of rows.
    pub rows: i64,
    /// The number of columns.
    pub columns: i64,
    /// The entries. Zeros that a sparse matrix stores are part of its pattern.
    pub values: karush_vector<'a>,
    /// Dense: the distance between consecutive rows or columns, or zero if they lie end to end. The
    /// last one needs no padding.
    pub stride: i64,
    /// Sparse: where each row or column begins, from 0, and then the number of values.
    pub starts: karush_int_vector<'a>,
    /// Sparse: the column or row of each value, from 0, in any order. Repeated entries add up.
    pub indices: karush_int_vector<'a>,
}

/// A matrix whose arrays agree with each other. A line is a row or a column, whichever is stored
/// contiguously.
pub(crate) struct View<'a> {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    by_rows: bool,
    triangle: karush_triangle,
    values: &'a [f64],
    storage: Storage<'a>,
}

enum Storage<'a> {
    Dense { stride: usize },
    Sparse { starts: &'a [i32], indices: &'a [i32] },
}

impl<'a> karush_matrix<'a> {
    /// Checks that the matrix has this shape, before any memory is claimed for it.
    pub(crate) fn view_as(&self, name: &str, rows: usize, columns: usize) -> Result<View<'a>> {
        let view = self.view(name)?;
        if self.format == KARUSH_ZERO {
            return Ok(View { rows, columns, ..view });
        }
        check_size("number of rows", name, rows, view.rows)?;
        check_size("number of columns", name, columns, view.columns)?;
        Ok(view)
    }

    pub(crate) fn view(&self, name: &str) -> Result<View<'a>> {
        let malformed = |fault: &str| Err(Fault::new(KARUSH_ERROR_DATA, format!("{name} {fault}")));
        let rows = size("number of rows", name, self.rows, i32::MAX as usize)?;
        let columns = size("number of columns", name, self.columns, i32::MAX as usize)?;
        match self.triangle {
            KARUSH_WHOLE => {}
            KARUSH_UPPER | KARUSH_LOWER if rows == columns => {}
            KARUSH_UPPER | KARUSH_LOWER => return malformed("names a triangle, but is not square"),
            _ => return malformed("names an unknown triangle"),
        }
        let by_rows = matches!(self.format, KARUSH_ROW_MAJOR | KARUSH_CSR);
        let (lines, width) = if by_rows { (rows, columns) } else { (columns, rows) };
        let values = self.values.read(name)?;
        let (starts, indices) = (self.starts.read("starts")?, self.indices.read("indices")?);

        let storage = match self.format {
            KARUSH_ZERO if (rows, columns, values.len()) == (0, 0, 0) => {
                Storage::Sparse { starts: &[], indices: &[] }
            }
            KARUSH_ZERO => return malformed("has a shape or values, but no format"),
            KARUSH_ROW_MAJOR | KARUSH_COLUMN_MAJOR => {
                let given = size("stride", name, self.stride, isize::MAX as usize)?;
                let stride = if given == 0 { width } else { given };
                if stride < width {
                    return malformed("has a stride so short that its entries overlap");
                }
                let padded = lines.saturating_mul(stride);
                let least = if width == 0 { 0 } else { padded.saturating_sub(stride - width) };
                let nearest = values.len().clamp(least, padded);
                check_size("number of values", name, nearest, values.len())?;
                Storage::Dense { stride }
            }
            KARUSH_CSR | KARUSH_CSC => {
                check_size("number of starts", name, lines + 1, starts.len())?;
                check_size("number of indices", name, values.len(), indices.len())?;
                if starts[0] != 0 || !starts.is_sorted() || starts[lines] as usize != values.len() {
                    return malformed("needs starts that rise from 0 to the number of values");
                }
                if let Some(index) = indices.iter().find(|&&k| !(0..width as i32).contains(&k)) {
                    let kind = if by_rows { "columns" } else { "rows" };
                    return malformed(&format!("has the index {index}, but only {width} {kind}"));
                }
                Storage::Sparse { starts, indices }
            }
            _ => return malformed("has an unknown format"),
        };
        Ok(View { rows, columns, by_rows, triangle: self.triangle, values, storage })
    }
}

impl View<'_> {
    pub(crate) fn is_dense(&self) -> bool {
        matches!(self.storage, Storage::Dense { .. })
    }

    /// Visits each stored entry as (row, column, value), and a triangle's mirror images too.
    fn for_each(&self, mut visit: impl FnMut(usize, usize, f64)) {
        let mut entry = |line: usize, index: usize, value: f64| {
            let (i, j) = if self.by_rows { (line, index) } else { (index, line) };
            if self.triangle == KARUSH_WHOLE || i == j {
                visit(i, j, value);
            } else if (i < j) == (self.triangle == KARUSH_UPPER) {
                visit(i, j, value);
                visit(j, i, value);
            }
        };
        match self.storage {
            Storage::Dense { stride } => {
                let width = if self.by_rows { self.columns } else { self.rows };
                for (line, values) in self.values.chunks(stride.max(1)).enumerate() {
                    values[..width].iter().enumerate().for_each(|(k, &a)| entry(line, k, a));
                }
            }
            Storage::Sparse { starts, indices } => {
                for (line, span) in starts.windows(2).enumerate() {
                    for k in span[0] as usize..span[1] as usize {
                        entry(line, indices[k] as usize, self.values[k]);
                    }
                }
            }
        }
    }

    pub(crate) fn to_matrix(&self) -> Result<Matrix> {
        if self.is_dense() {
            let mut values = vec![0.0; self.rows * self.columns];
            self.for_each(|i, j, value| values[i * self.columns + j] = value);
            return Ok(Matrix::from_row_major(self.rows, self.columns, values)?);
        }
        let mut entries = Vec::with_capacity(self.values.len());
        self.for_each(|i, j, value| entries.push((i, j, value)));
        Ok(Matrix::from_triplets(self.rows, self.columns, entries)?)
    }

    /// Writes the entries in the order of `stored`'s values, and says whether its pattern holds them.
    pub(crate) fn scatter(&self, stored: &Matrix, values: &mut Vec<f64>) -> bool {
        values.clear();
        values.resize(stored.values().len(), 0.0);
        let mut fits = true;
        self.for_each(|i, j, value| match stored.place(i, j) {
            Some(place) => values[place] += value,
            None => fits &= value == 0.0 && self.is_dense(),
        });
        fits
    }
}
