//! A QP in plain arrays.

use qp::{Hessian, Matrix, Problem, Scalar};

use super::extended::Sum;

pub const INF: f64 = f64::INFINITY;

pub type Rows = Vec<Vec<f64>>;

/// How P and A are handed to the solver.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Dense,
    Sparse,
    LowRank,
}

#[derive(Clone, Debug, Default)]
pub struct Data {
    pub p: Rows,
    /// D, and the columns of V, if P is known to be D + VVᵀ.
    pub factors: Option<(Vec<f64>, Rows)>,
    pub q: Vec<f64>,
    pub a: Rows,
    /// lb, then l.
    pub lower: Vec<f64>,
    /// ub, then u.
    pub upper: Vec<f64>,
}

/// The factors that multiply the objective, each column and each row.
#[derive(Clone, Debug)]
pub struct Units {
    pub cost: f64,
    pub columns: Vec<f64>,
    pub rows: Vec<f64>,
}

impl Units {
    pub fn uniform((n, m): (usize, usize), [cost, column, row]: [f64; 3]) -> Self {
        Self { cost, columns: vec![column; n], rows: vec![row; m] }
    }
}

impl Data {
    pub fn shape(&self) -> (usize, usize) {
        (self.q.len(), self.a.len())
    }

    /// The coefficients of each bound, then of each row.
    pub fn normals(&self) -> Rows {
        let n = self.q.len();
        let unit = |j: usize| (0..n).map(|k| f64::from(j == k)).collect();
        (0..n).map(unit).chain(self.a.iter().cloned()).collect()
    }

    /// How far `x` is outside constraint `k`, which has this `normal`.
    pub fn violation(&self, k: usize, normal: &[f64], x: &[f64]) -> f64 {
        let value = dot(normal, x);
        if value >= self.lower[k] {
            (value - self.upper[k]).max(0.0)
        } else {
            self.lower[k] - value
        }
    }

    pub fn objective(&self, x: &[f64]) -> f64 {
        self.extended_objective(x).value()
    }

    pub fn extended_objective(&self, x: &[f64]) -> Sum {
        self.p.iter().zip(x).fold(Sum::default().plus_dot(&self.q, x), |sum, (row, &entry)| {
            sum.plus_multiple(0.5 * entry, Sum::default().plus_dot(row, x))
        })
    }

    /// n free variables, with no cost and no row.
    pub fn empty(n: usize) -> Self {
        let (lower, upper) = (vec![-INF; n], vec![INF; n]);
        Self { p: vec![vec![0.0; n]; n], q: vec![0.0; n], lower, upper, ..Self::default() }
    }

    /// The data of a problem with an explicit P.
    pub fn of(problem: &Problem) -> Self {
        let (n, (lb, ub), (l, u)) =
            (problem.num_variables(), problem.bounds(), problem.row_limits());
        let rows = |matrix: &Matrix<f64>| {
            let mut rows = vec![vec![0.0; n]; matrix.nrows()];
            matrix.entries().for_each(|(i, j, value)| rows[i][j] = value);
            rows
        };
        let (p, a) = (rows(problem.hessian().as_matrix().unwrap()), rows(problem.rows()));
        let (lower, upper) = ([lb, l].concat(), [ub, u].concat());
        Self { p, factors: None, q: problem.linear_cost().to_vec(), a, lower, upper }
    }

    /// Appends a variable that is in no row, and returns its index.
    pub fn add_variable(&mut self, cost: f64, [lower, upper]: [f64; 2]) -> usize {
        let n = self.q.len();
        self.p.iter_mut().chain(&mut self.a).for_each(|row| row.push(0.0));
        if let Some((diagonal, columns)) = &mut self.factors {
            columns.iter_mut().chain([diagonal]).for_each(|column| column.push(0.0));
        }
        self.p.push(vec![0.0; n + 1]);
        self.q.push(cost);
        self.lower.insert(n, lower);
        self.upper.insert(n, upper);
        n
    }

    pub fn add_row(&mut self, entries: impl IntoIterator<Item = (usize, f64)>, limits: [f64; 2]) {
        let mut row = vec![0.0; self.q.len()];
        entries.into_iter().for_each(|(j, value)| row[j] += value);
        self.a.push(row);
        self.lower.push(limits[0]);
        self.upper.push(limits[1]);
    }

    /// The sum of the magnitudes of the objective's terms.
    pub fn objective_size(&self, x: &[f64]) -> f64 {
        (0..x.len()).map(|j| x[j].abs() * (0.5 * size(&self.p[j], x) + self.q[j].abs())).sum()
    }

    pub fn set_factors(&mut self, diagonal: Vec<f64>, columns: Rows) {
        let n = diagonal.len();
        self.p = vec![vec![0.0; n]; n];
        for (i, row) in self.p.iter_mut().enumerate() {
            row[i] = diagonal[i];
            for column in &columns {
                add_multiple(row, column[i], column);
            }
        }
        self.factors = Some((diagonal, columns));
    }

    pub fn hessian<T: Scalar>(&self, form: Form) -> Hessian<T> {
        let n = self.q.len();
        match (&self.factors, form) {
            (Some((diagonal, columns)), Form::LowRank) => {
                Hessian::low_rank(&cast(diagonal), matrix(columns, n, form).transposed())
            }
            _ => Hessian::new(matrix(&self.p, n, form)),
        }
    }

    pub fn problem<T: Scalar>(&self, form: Form) -> Problem<T> {
        let (n, lower, upper) = (self.q.len(), cast(&self.lower), cast(&self.upper));
        Problem::builder(self.hessian(form), &cast(&self.q))
            .rows(matrix(&self.a, n, form), &lower[n..], &upper[n..])
            .bounds(&lower[..n], &upper[..n])
            .build()
            .expect("the data is valid")
    }

    /// The same problem in the variables x / `columns`.
    pub fn in_units(&self, Units { cost, columns, rows }: &Units) -> Self {
        let scaled = |row: &[f64], factor: f64| -> Vec<f64> {
            row.iter().zip(columns).map(|(value, column)| value * (factor * column)).collect()
        };
        let limits = |limits: &[f64]| {
            let factors = columns.iter().map(|column| 1.0 / column).chain(rows.iter().copied());
            limits.iter().zip(factors).map(|(limit, factor)| limit * factor).collect()
        };
        Self {
            p: self.p.iter().zip(columns).map(|(row, column)| scaled(row, cost * column)).collect(),
            factors: self.factors.as_ref().map(|(diagonal, factor)| {
                let factor = factor.iter().map(|column| scaled(column, cost.sqrt())).collect();
                (scaled(&scaled(diagonal, *cost), 1.0), factor)
            }),
            q: scaled(&self.q, *cost),
            a: self.a.iter().zip(rows).map(|(row, &factor)| scaled(row, factor)).collect(),
            lower: limits(&self.lower),
            upper: limits(&self.upper),
        }
    }

    /// The same problem, whose variable `j` is this one's `variables[j]`, and likewise for rows.
    pub fn permuted(&self, variables: &[usize], rows: &[usize]) -> Self {
        let reordered = |row: &Vec<f64>| variables.iter().map(|&j| row[j]).collect::<Vec<_>>();
        let limits = |limits: &Vec<f64>| {
            let of_rows = rows.iter().map(|&i| limits[variables.len() + i]);
            reordered(limits).into_iter().chain(of_rows).collect()
        };
        Self {
            p: variables.iter().map(|&j| reordered(&self.p[j])).collect(),
            factors: (self.factors.as_ref())
                .map(|(d, columns)| (reordered(d), columns.iter().map(reordered).collect())),
            q: reordered(&self.q),
            a: rows.iter().map(|&i| reordered(&self.a[i])).collect(),
            lower: limits(&self.lower),
            upper: limits(&self.upper),
        }
    }
}

pub fn matrix<T: Scalar>(rows: &Rows, width: usize, form: Form) -> Matrix<T> {
    let dense = Matrix::from_row_major(rows.len(), width, cast(&rows.concat())).unwrap();
    match form {
        Form::Dense => dense,
        _ => Matrix::from_triplets(rows.len(), width, dense.entries()).unwrap(),
    }
}

pub fn cast<T: Scalar, U: Scalar>(values: &[T]) -> Vec<U> {
    values.iter().map(|value| U::of(value.as_f64())).collect()
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    Sum::default().plus_dot(a, b).value()
}

/// The sum of the magnitudes of the terms of a dot product.
pub fn size(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a * b).abs()).sum()
}

pub fn add_multiple(sum: &mut [f64], factor: f64, terms: &[f64]) {
    sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

/// The largest magnitude, or NaN if there is one.
pub fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}

/// The largest difference between two vectors of one length.
pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    largest(a.iter().zip(b).map(|(a, b)| a - b))
}
