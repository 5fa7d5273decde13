//! What a file says, and the problem that it means.

use text::Quoted;

use crate::io::{Error, ProblemFile, Sense};
use crate::{Hessian, Matrix, Problem};

const INFINITY: f64 = f64::INFINITY;

#[derive(Default)]
pub(super) struct Draft<'a> {
    pub name: &'a str,
    pub sense: Sense,
    pub rows: Vec<Row<'a>>,
    pub columns: Vec<Column<'a>>,
    /// Which of `rows` is the objective.
    pub objective: Option<usize>,
    /// Entries of the objective and the constraints.
    pub linear: Vec<Entry>,
    /// Entries of the Hessian that stand for their mirror image too.
    pub triangle: Vec<Entry>,
    /// Entries of the Hessian whose mirror image is listed.
    pub square: Vec<Entry>,
    warnings: Vec<(usize, &'static str)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RowKind {
    Free,
    Equal,
    AtMost,
    AtLeast,
}

pub(super) struct Row<'a> {
    pub name: &'a str,
    pub kind: RowKind,
    pub rhs: Option<f64>,
    pub range: Option<f64>,
}

pub(super) struct Column<'a> {
    pub name: &'a str,
    pub lower: Option<f64>,
    pub upper: Option<f64>,
    /// The line of its latest bound.
    pub line: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub row: usize,
    pub column: usize,
    pub value: f64,
    pub line: usize,
}

impl Row<'_> {
    fn limits(&self) -> (f64, f64) {
        let rhs = self.rhs.unwrap_or(0.0);
        match (self.kind, self.range) {
            (RowKind::Free, _) => (-INFINITY, INFINITY),
            (RowKind::Equal, None) => (rhs, rhs),
            (RowKind::Equal, Some(range)) => (rhs + range.min(0.0), rhs + range.max(0.0)),
            (RowKind::AtMost, range) => (range.map_or(-INFINITY, |range| rhs - range.abs()), rhs),
            (RowKind::AtLeast, range) => (rhs, range.map_or(INFINITY, |range| rhs + range.abs())),
        }
    }
}

impl Entry {
    fn position(&self) -> (usize, usize) {
        (self.column, self.row)
    }

    fn in_lower_triangle(self) -> Self {
        Self { row: self.row.max(self.column), column: self.row.min(self.column), ..self }
    }
}

impl Draft<'_> {
    /// Notes a point on which readers differ, at the first line where it arises.
    pub fn warn(&mut self, line: usize, warning: &'static str) {
        if self.warnings.iter().all(|&(_, earlier)| earlier != warning) {
            self.warnings.push((line, warning));
        }
    }

    pub fn finish(mut self) -> Result<ProblemFile, Error> {
        self.check_linear_entries()?;
        let sense = self.sense;
        let n = self.columns.len();
        let triplets = self
            .lower_triangle()?
            .into_iter()
            .map(|entry| (entry.row, entry.column, sense.apply(entry.value)));
        let hessian = Hessian::from_lower(Matrix::from_triplets(n, n, triplets)?)?;
        let (lb, ub) = self.bounds();

        let mut constraints = Vec::new();
        let mut places = vec![None; self.rows.len()];
        for (place, row) in
            places.iter_mut().zip(&self.rows).filter(|(_, row)| row.kind != RowKind::Free)
        {
            *place = Some(constraints.len());
            constraints.push(row);
        }
        let (mut q, mut triplets) = (vec![0.0; n], Vec::new());
        for entry in &self.linear {
            match places[entry.row] {
                Some(row) => triplets.push((row, entry.column, entry.value)),
                None if Some(entry.row) == self.objective => {
                    q[entry.column] = sense.apply(entry.value)
                }
                None => {}
            }
        }
        let (l, u): (Vec<_>, Vec<_>) = constraints.iter().map(|row| row.limits()).unzip();
        let constant =
            self.objective.and_then(|row| self.rows[row].rhs).map_or(0.0, |rhs| sense.apply(-rhs));
        let matrix = Matrix::from_triplets(constraints.len(), n, triplets)?;

        Ok(ProblemFile {
            problem: Problem::builder(hessian, &q)
                .constant(constant)
                .rows(matrix, &l, &u)
                .bounds(&lb, &ub)
                .build()?,
            name: self.name.to_owned(),
            sense,
            variables: self.columns.iter().map(|column| column.name.to_owned()).collect(),
            rows: constraints.iter().map(|row| row.name.to_owned()).collect(),
            warnings: self
                .warnings
                .iter()
                .map(|(line, warning)| format!("line {line}: {warning}"))
                .collect(),
        })
    }

    /// Some readers add repeated entries and some keep the first, so neither can be assumed.
    fn check_linear_entries(&mut self) -> Result<(), Error> {
        self.linear.sort_by_key(Entry::position);
        let Some([first, again]) =
            self.linear.windows(2).find(|pair| pair[0].position() == pair[1].position())
        else {
            return Ok(());
        };
        let (column, row) =
            (Quoted(self.columns[first.column].name), Quoted(self.rows[first.row].name));
        let cause = format!(
            "the column {column} already has an entry in the row {row}, on line {}",
            first.line
        );
        Err(Error::invalid(cause).at_line(again.line))
    }

    fn lower_triangle(&mut self) -> Result<Vec<Entry>, Error> {
        let (mut triangle, mut square) =
            (std::mem::take(&mut self.triangle), std::mem::take(&mut self.square));
        let position = |entry: &Entry| entry.in_lower_triangle().position();
        let fault = |entry: &Entry, cause: &str| {
            let (first, second) =
                (Quoted(self.columns[entry.column].name), Quoted(self.columns[entry.row].name));
            Err(Error::invalid(format!("the entry {first}, {second} {cause}")).at_line(entry.line))
        };

        triangle.sort_by_key(position);
        if let Some(pair) = triangle.windows(2).find(|pair| {
            pair[0].position() == (pair[1].row, pair[1].column) && pair[0].row != pair[0].column
        }) {
            return fault(
                &pair[1],
                "is in both triangles; if the section lists the whole matrix, call it QMATRIX",
            );
        }
        square.sort_by_key(position);
        for mirrored in square.chunk_by(|a, b| position(a) == position(b)) {
            let side = |order| {
                mirrored
                    .iter()
                    .filter(|e| e.row.cmp(&e.column) == order)
                    .map(|e| e.value)
                    .sum::<f64>()
            };
            let (below, above) =
                (side(std::cmp::Ordering::Greater), side(std::cmp::Ordering::Less));
            if (below - above).abs() > 1e-12 * below.abs() {
                return fault(
                    &mirrored[0],
                    "differs from its mirror image; if the section lists one triangle, call it QUADOBJ",
                );
            }
        }

        triangle.extend(square.into_iter().filter(|entry| entry.row >= entry.column));
        triangle.iter_mut().for_each(|entry| *entry = entry.in_lower_triangle());
        triangle.sort_by_key(Entry::position);
        if let Some(pair) =
            triangle.windows(2).find(|pair| pair[0].position() == pair[1].position())
        {
            self.warn(
                pair[1].line,
                "repeated entries of the quadratic objective are added together",
            );
        }
        Ok(triangle)
    }

    fn bounds(&mut self) -> (Vec<f64>, Vec<f64>) {
        let opens_below = |column: &Column| {
            column.lower.is_none() && column.upper.is_some_and(|upper| upper < 0.0)
        };
        if let Some(line) =
            self.columns.iter().find(|column| opens_below(column)).map(|column| column.line)
        {
            self.warn(
                line,
                "a negative upper bound with no lower bound makes the lower bound -infinity, not 0",
            );
        }
        let lower = |column: &Column| {
            column.lower.unwrap_or(if opens_below(column) { -INFINITY } else { 0.0 })
        };
        self.columns.iter().map(|column| (lower(column), column.upper.unwrap_or(INFINITY))).unzip()
    }
}
