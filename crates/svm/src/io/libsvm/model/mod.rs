//! Models: a header of keywords, then a line for each support vector.
//!
//! With k classes, vectors are grouped by class and each has k − 1 coefficients, one against each other class. The
//! class listed earlier is a pair's positive side, and `rho` is −b.

mod read;
mod write;

pub(in crate::io) use read::read;
pub(in crate::io) use write::write;

use crate::model::Kind;

const KINDS: [(&str, Kind); 5] = [
    ("c_svc", Kind::CSvc),
    ("nu_svc", Kind::NuSvc),
    ("one_class", Kind::OneClass),
    ("epsilon_svr", Kind::EpsilonSvr),
    ("nu_svr", Kind::NuSvr),
];

/// The machine that the coefficient in `column` belongs to, for a vector of `class`.
fn machine_of(classes: usize, class: usize, column: usize) -> usize {
    let (first, second) = if column < class { (column, class) } else { (class, column + 1) };
    first * classes - first * (first + 1) / 2 + (second - first - 1)
}
