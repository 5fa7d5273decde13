//! Quadratic programs in the form that qpsolvers uses: Gx ≤ h, Ax = b and lb ≤ x ≤ ub.
//!
//! The library has one matrix of rows. Here it holds the rows of G, then those of A.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use qp::{Error, Matrix, Problem, ProblemBuilder};

use super::input::{self, Given};
use crate::error::{Result, invalid};

/// P, q, G, h, A, b, lb and ub.
pub type Arguments<'py> = [Bound<'py, PyAny>; 8];

#[pyfunction]
pub fn solve_qp<'py>(
    problem: Arguments,
    settings: &Bound<'py, PyDict>,
) -> Result<Bound<'py, PyAny>> {
    super::problem::solve(&read(&problem)?.0, settings)
}

/// The problem, and how many of its rows are G's.
pub fn read([p, q, g, h, a, b, lb, ub]: &Arguments) -> Result<(Problem, usize)> {
    let q = input::vector("q", q)?;
    let n = q.len();
    let block =
        |names: [&str; 2], rows: Given, limits: Given| match (rows.is_none(), limits.is_none()) {
            (true, true) => Ok((None, Vec::new())),
            (false, false) => Ok((input::rows(names[0], rows)?, input::vector(names[1], limits)?)),
            _ => Err(invalid(format!("{} and {} must be given together", names[0], names[1]))),
        };
    let ((g, h), (a, b)) = (block(["G", "h"], g, h)?, block(["A", "b"], a, b)?);
    let mut builder = Problem::builder(input::hessian(p, n)?, &q);
    if !lb.is_none() {
        builder = builder.lower_bounds(&input::limits("lb", lb, n, f64::NEG_INFINITY)?);
    }
    if !ub.is_none() {
        builder = builder.upper_bounds(&input::limits("ub", ub, n, f64::INFINITY)?);
    }
    Ok((with_rows(builder, n, (g, &h), (a, &b))?, h.len()))
}

type Block<'a> = (Option<Matrix>, &'a [f64]);

pub fn with_rows(
    mut builder: ProblemBuilder,
    n: usize,
    (g, h): Block,
    (a, b): Block,
) -> Result<Problem> {
    let shape =
        |matrix: &Option<Matrix>| matrix.as_ref().map_or((0, n), |m| (m.nrows(), m.ncols()));
    check_size("the number of rows of G, one for each entry of h,", h.len(), shape(&g).0)?;
    check_size("the number of rows of A, one for each entry of b,", b.len(), shape(&a).0)?;
    check_size("the number of columns of G", n, shape(&g).1)?;
    if let Some(g) = g {
        builder = builder.at_most(g, h);
    }
    if let Some(a) = a {
        builder = builder.equalities(a, b);
    }
    Ok(builder.build().map_err(|error| in_blocks(error, h.len()))?)
}

pub fn check_size(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::WrongSize { what, expected, found }.into()) }
}

/// Restates a fault in the stacked rows as one in G, h, A or b.
pub fn in_blocks(mut error: Error, inequalities: usize) -> Error {
    if let Error::InvalidEntry { what: what @ ("A" | "l" | "u"), index, .. } = &mut error {
        let names = if *what == "A" { ["G", "A"] } else { ["h", "b"] };
        let equality = index[0] >= inequalities;
        *what = names[usize::from(equality)];
        index[0] -= if equality { inequalities } else { 0 };
    }
    error
}
