//! A Hessian that computes its entries on demand.

/// A symmetric positive semidefinite matrix that is too large to store.
pub trait Operator<T>: Send + Sync {
    /// The number of rows, and of columns.
    fn dim(&self) -> usize;

    /// Writes the entries in `rows` and `columns` to `block`, row after row.
    fn block(&self, rows: &[usize], columns: &[usize], block: &mut [T]);
}
