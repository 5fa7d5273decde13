//! Reads an LP file by recursive descent:
//!
//! ```text
//! objective  = [label] terms
//! constraint = [label] [limit relation] terms relation limit
//! bound      = [limit relation] name [relation limit]  |  name "free"
//! term       = sign [number] [name]  |  sign "[" {sign [number] name ("^ 2" | "*" name)} "]" ["/ 2"]
//! ```

use std::collections::{HashMap, HashSet};

use text::Quoted;

use super::CONSTANT_REMARK;
use super::scanner::{Relation, Scanner, Section};
use crate::io::{Error, ProblemFile, Sense, comment, names, push};
use crate::{Hessian, Matrix, Problem};

const INFINITY: f64 = f64::INFINITY;

pub(in crate::io) fn read(text: &str) -> Result<ProblemFile, Error> {
    let mut scanner = Scanner::new(text);
    let Some(Section::Objective(sense)) = scanner.section() else {
        return Err(match scanner.label() {
            _ if text.trim().is_empty() => Error::invalid("the file holds no problem"),
            Some(label) if super::scanner::is_keyword(label) => scanner.fault(
                "this is lp_solve's LP format, not CPLEX's; have lp_solve write MPS (-wfmps)",
            ),
            _ => Scanner::new(text).expected("Minimize or Maximize"),
        });
    };
    let mut reader = Reader { scanner, sense, draft: Draft::default() };
    reader.objective()?;
    loop {
        let heading = reader.scanner;
        match reader.scanner.section().ok_or_else(|| heading.expected("+, - or a heading"))? {
            Section::Constraints => reader.statements(Reader::constraint)?,
            Section::LazyConstraints => {
                // Gurobi's level only says when it enforces the rows.
                reader.scanner.skip_level();
                reader.statements(Reader::constraint)?;
            }
            Section::Bounds => reader.statements(Reader::bound)?,
            Section::End if reader.scanner.is_exhausted() => {
                if let Some(name) = remark(text, &[CONSTANT_REMARK]) {
                    reader.draft.fold_constant(name);
                }
                // CPLEX and Gurobi give the problem's name in these comments.
                let name = remark(text, &["Problem name:", "Model "]);
                return reader.draft.finish(name.unwrap_or_default(), sense);
            }
            Section::End => return Err(reader.scanner.expected("nothing after End")),
            Section::Objective(_) => return Err(heading.fault("there is a second objective")),
            _ if reader.scanner.ends_section() => {}
            Section::Foreign(what) => {
                return Err(heading.fault(format!("this section holds {what}, which a QP cannot")));
            }
            Section::Discrete(kind) => {
                let name = Quoted({ reader.scanner }.name().unwrap_or_default());
                return Err(reader.scanner.fault(format!(
                    "the variable {name} is {kind}, but a QP's variables are continuous"
                )));
            }
        }
    }
}

/// What follows one of `openings` in the comments at the top of the file.
fn remark<'a>(text: &'a str, openings: &[&str]) -> Option<&'a str> {
    let lines = text.split(['\n', '\r']).filter(|line| !line.trim().is_empty());
    let mut comments = lines.map_while(comment);
    comments
        .find_map(|c| openings.iter().find_map(|opening| c.strip_prefix(opening)))
        .map(str::trim)
}

struct Reader<'a> {
    scanner: Scanner<'a>,
    sense: Sense,
    draft: Draft<'a>,
}

/// What has been read so far. The objective is already a minimisation.
#[derive(Default)]
struct Draft<'a> {
    variables: Vec<Variable<'a>>,
    positions: HashMap<&'a str, usize>,
    constant: f64,
    lower_triangle: Vec<(usize, usize, f64)>,
    rows: Vec<(Option<&'a str>, Limits)>,
    entries: Vec<(usize, usize, f64)>,
}

struct Variable<'a> {
    name: &'a str,
    cost: f64,
    bounds: Limits,
    /// The line of its latest bound, or else of its first mention.
    line: usize,
}

impl Variable<'_> {
    fn looks_numeric(&self) -> bool {
        Scanner::new(self.name).number().is_some()
    }

    /// Whether the name may be the start of a sum in parentheses, as in `2 (x + y)`.
    fn looks_grouped(&self) -> bool {
        let unclosed = self.name.contains('(') && !self.name.contains(')');
        unclosed && (self.name.starts_with('(') || self.name.contains(['+', '-']))
    }
}

#[derive(Clone, Copy, Default)]
struct Limits {
    lower: Option<f64>,
    upper: Option<f64>,
}

impl Limits {
    fn impose(&mut self, (relation, limit): (Relation, f64)) {
        if relation != Relation::AtMost {
            self.lower = Some(limit);
        }
        if relation != Relation::AtLeast {
            self.upper = Some(limit);
        }
    }
}

impl<'a> Reader<'a> {
    fn objective(&mut self) -> Result<(), Error> {
        if self.scanner.symbol("multi-objectives") {
            return Err(self.scanner.fault("a QP has only one objective"));
        }
        if !self.scanner.ends_section() {
            self.scanner.label();
        }
        let constant = self.terms(None)?;
        self.draft.constant = self.sense.apply(constant);
        Ok(())
    }

    fn statements(&mut self, statement: fn(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        while !self.scanner.ends_section() {
            statement(self)?;
        }
        Ok(())
    }

    fn constraint(&mut self) -> Result<(), Error> {
        let (label, left) = (self.scanner.label(), self.left_limit());
        let constant = self.terms(Some(self.draft.rows.len()))?;
        let mut limits = Limits::default();
        for (relation, limit) in self.both_limits(left)? {
            limits.impose((relation, limit - constant));
        }
        let mut next = self.scanner;
        if next.symbol("->") {
            return Err(self.scanner.fault("a QP cannot hold an indicator constraint"));
        }
        // If a row without a name could follow on the line, `x >= 2 y` would be misread.
        if !next.starts_line && next.label().is_none() {
            return Err(self.scanner.expected("the end of the line"));
        }
        push(&mut self.draft.rows, (label, limits))
    }

    fn bound(&mut self) -> Result<(), Error> {
        let (line, left) = (self.scanner.line, self.left_limit());
        let j = self.variable()?;
        self.draft.variables[j].line = line;
        if left.is_none() && self.scanner.word("free") {
            self.draft.variables[j].bounds =
                Limits { lower: Some(-INFINITY), upper: Some(INFINITY) };
        } else {
            self.both_limits(left)?.for_each(|limit| self.draft.variables[j].bounds.impose(limit));
        }
        // Bounds may share a line, as in QPLIB, but `0 <= 2 x <= 4` is not two of them.
        if !self.scanner.starts_line && self.draft.variables[j].looks_numeric() {
            return Err(self.scanner.expected("the end of the line"));
        }
        Ok(())
    }

    /// The `1 <=` of `1 <= x`.
    fn left_limit(&mut self) -> Option<(Relation, f64)> {
        let mut after = self.scanner;
        let (limit, relation) = (after.limit()?, after.relation()?);
        // In `0 <= 5` the zero is a row with no terms, or the name of a variable.
        let mut beyond = after;
        if beyond.limit().is_some() && beyond.starts_line {
            return None;
        }
        self.scanner = after;
        Some((relation.reversed(), limit))
    }

    /// The limit on the left and the one that comes next, of which there must be at least one.
    fn both_limits(
        &mut self,
        left: Option<(Relation, f64)>,
    ) -> Result<impl Iterator<Item = (Relation, f64)> + use<>, Error> {
        let start = self.scanner;
        let right = match (self.scanner.relation(), left) {
            (None, None) => return Err(start.expected("+, -, <=, >= or =")),
            (None, Some(_)) => None,
            (Some(right), Some((left, _))) if right == left || right.reversed() != left => {
                return Err(start.fault("two limits must both use <=, or both >="));
            }
            (Some(relation), _) => {
                let limit = self.scanner.limit();
                Some((relation, limit.ok_or_else(|| self.scanner.expected("a number"))?))
            }
        };
        Ok(left.into_iter().chain(right))
    }

    /// Reads the terms of a row, or else of the objective, and returns the sum of the constants.
    fn terms(&mut self, row: Option<usize>) -> Result<f64, Error> {
        let (mut constant, mut first) = (0.0, true);
        loop {
            let sign = self.scanner.sign();
            let is_over = self.scanner.ends_section() || { self.scanner }.relation().is_some();
            if sign.is_none() && (!first || is_over) {
                return Ok(constant);
            }
            first = false;
            let (start, sign) = (self.scanner, sign.unwrap_or(1.0));
            if self.scanner.symbol("[") {
                if row.is_some() {
                    return Err(start.fault("a QP cannot hold a quadratic constraint"));
                }
                self.quadratic_terms(sign)?;
                continue;
            }
            let number = self.coefficient()?;
            let value = sign * number.unwrap_or(1.0);
            if number.is_some() && { self.scanner }.name().is_none() {
                constant += value;
                continue;
            }
            let j = self.variable()?;
            match row {
                Some(i) => push(&mut self.draft.entries, (i, j, value))?,
                None => self.draft.variables[j].cost += self.sense.apply(value),
            }
        }
    }

    /// What follows a `[`. Halved, the terms are those of ½xᵀPx.
    fn quadratic_terms(&mut self, outer_sign: f64) -> Result<(), Error> {
        let first = self.draft.lower_triangle.len();
        while !self.scanner.symbol("]") {
            let sign = self.scanner.sign();
            if sign.is_none() && self.draft.lower_triangle.len() > first {
                return Err(self.scanner.expected("+, - or ]"));
            }
            let value = outer_sign * sign.unwrap_or(1.0) * self.coefficient()?.unwrap_or(1.0);
            let (i, operator) = (self.variable()?, self.scanner);
            let j = if self.scanner.symbol("*") {
                self.variable()?
            } else if self.scanner.symbol("^") && self.scanner.number() == Some(2.0) {
                i
            } else {
                return Err(operator.expected("^ 2, or * and a variable"));
            };
            let value = self.sense.apply(if i == j { value } else { value / 2.0 });
            push(&mut self.draft.lower_triangle, (i.max(j), i.min(j), value))?;
        }
        let divisor = self.scanner;
        if !self.scanner.symbol("/") {
            self.draft.lower_triangle[first..].iter_mut().for_each(|entry| entry.2 *= 2.0);
        } else if self.scanner.number() != Some(2.0) {
            return Err(divisor.expected("/ 2"));
        }
        Ok(())
    }

    fn coefficient(&mut self) -> Result<Option<f64>, Error> {
        let start = self.scanner;
        match self.scanner.number() {
            Some(INFINITY) => Err(start.expected("a finite number")),
            number => Ok(number),
        }
    }

    /// The position of the variable that is named next. Its first mention declares it.
    fn variable(&mut self) -> Result<usize, Error> {
        let start = self.scanner;
        // A comma or a semicolon is a sign of decimal commas, or of another language's statements.
        let name = self.scanner.name().filter(|name| !name.starts_with([',', ';', '/']));
        let name = name.ok_or_else(|| start.expected("a variable"))?;
        let Draft { variables, positions, .. } = &mut self.draft;
        variables.try_reserve(1)?;
        Ok(*positions.entry(name).or_insert_with(|| {
            variables.push(Variable {
                name,
                cost: 0.0,
                bounds: Limits::default(),
                line: start.line,
            });
            variables.len() - 1
        }))
    }
}

impl Draft<'_> {
    /// Turns the variable that the writer added back into a constant, unless the file has since
    /// been edited to use it.
    fn fold_constant(&mut self, name: &str) {
        let Some(last) = self.variables.last() else { return };
        let j = self.variables.len() - 1;
        if last.name == name
            && (last.bounds.lower, last.bounds.upper) == (Some(1.0), Some(1.0))
            && self.entries.iter().all(|entry| entry.1 != j)
            && self.lower_triangle.iter().all(|entry| entry.0 != j)
        {
            self.constant += last.cost;
            self.variables.pop();
        }
    }

    fn finish(self, name: &str, sense: Sense) -> Result<ProblemFile, Error> {
        let Self { variables, positions, constant, lower_triangle, rows, entries } = self;
        let (n, m) = (variables.len(), rows.len());
        let grouped = variables.iter().position(Variable::looks_grouped);
        let is_variable_in_parentheses = |Variable { name, .. }: &Variable| {
            let bare = name.trim_matches(['(', ')']);
            name.len() == bare.len() + 1 && positions.contains_key(bare)
        };
        if let Some(j) = grouped.filter(|_| variables.iter().any(is_variable_in_parentheses)) {
            let cause = "parentheses do not group terms in an LP file; multiply them out";
            return Err(Error::invalid(cause).at_line(variables[j].line));
        }
        let q: Vec<_> = variables.iter().map(|variable| variable.cost).collect();
        let filled = |limits: Limits, lower| {
            (limits.lower.unwrap_or(lower), limits.upper.unwrap_or(INFINITY))
        };
        let (lb, ub): (Vec<_>, Vec<_>) = variables.iter().map(|v| filled(v.bounds, 0.0)).unzip();
        let (l, u): (Vec<_>, Vec<_>) = rows.iter().map(|row| filled(row.1, -INFINITY)).unzip();
        let hessian = Hessian::from_lower(Matrix::from_triplets(n, n, lower_triangle)?)?;
        let problem = Problem::builder(hessian, &q)
            .constant(constant)
            .rows(Matrix::from_triplets(m, n, entries)?, &l, &u)
            .bounds(&lb, &ub)
            .build()?;

        let crossed = (0..n).find(|&j| variables[j].bounds.lower.is_none() && ub[j] < 0.0);
        let numeric = variables.iter().position(Variable::looks_numeric);
        let doubts = [
            (crossed, "has a negative upper bound, and its lower bound is still 0"),
            (numeric, "starts like a number, and is taken as the name of a variable"),
            (grouped, "is taken as the name of a variable, since parentheses do not group terms"),
        ];
        let warnings = doubts.into_iter().filter_map(|(j, doubt)| {
            let Variable { line, name, .. } = variables[j?];
            Some(format!("line {line}: {} {doubt}", Quoted(name)))
        });
        let mut taken: HashSet<_> = rows.iter().filter_map(|row| Some(row.0?.to_owned())).collect();
        let rows = rows.iter().enumerate().map(|(i, (label, _))| {
            label.map_or_else(|| names::unused(&format!("c{}", i + 1), &mut taken), str::to_owned)
        });
        Ok(ProblemFile {
            problem,
            name: name.to_owned(),
            sense,
            variables: variables.iter().map(|variable| variable.name.to_owned()).collect(),
            rows: rows.collect(),
            warnings: warnings.collect(),
        })
    }
}
