//! Problems as JSON objects, in which `null` is an absent bound.

use std::fmt;
use std::io::Write;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use text::Exact;

use super::{Error, ProblemFile, Sense};
use crate::{Matrix, Problem};

type Triplets = Vec<(usize, usize, f64)>;
type Limits = Option<Vec<Option<f64>>>;

// An unknown field is refused because it is most likely a misspelt constraint.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with the fields P, q, A, l, u, lb and ub")]
struct Document {
    name: Option<String>,
    #[serde(default)]
    sense: Sense,
    #[serde(rename = "P")]
    hessian: Option<Table>,
    q: Vec<f64>,
    #[serde(default)]
    c: f64,
    #[serde(rename = "A")]
    constraints: Option<Table>,
    l: Limits,
    u: Limits,
    lb: Limits,
    ub: Limits,
    variables: Option<Vec<String>>,
    rows: Option<Vec<String>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Table {
    Dense(Vec<Vec<f64>>),
    Sparse(Sparse),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Sparse {
    #[serde(deserialize_with = "whole_positions")]
    entries: Triplets,
}

/// An array of triplets has one type, so NumPy writes its positions as `2.0`.
fn whole_positions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Triplets, D::Error> {
    let whole = |position: f64| match position as usize {
        whole if whole as f64 == position => Ok(whole),
        _ => {
            Err(de::Error::custom(format!("{} is not a position counted from 0", Exact(position))))
        }
    };
    let entries = Vec::<(f64, f64, f64)>::deserialize(deserializer)?;
    entries.into_iter().map(|(i, j, value)| Ok((whole(i)?, whole(j)?, value))).collect()
}

pub(super) fn read(text: &str) -> Result<ProblemFile, Error> {
    if text.trim().is_empty() {
        return Err(Error::invalid("the file holds no problem"));
    }
    let Document { name, sense, hessian, q, c, constraints, l, u, lb, ub, variables, rows } =
        serde_json::from_str(text).map_err(|error| explain(error, text))?;
    let n = q.len();
    let m = match &constraints {
        Some(Table::Dense(rows)) => rows.len(),
        Some(Table::Sparse(_)) => l.as_ref().or(u.as_ref()).map_or(0, Vec::len),
        None => 0,
    };
    let mut hessian = triplets("P", hessian, n, n)?;
    hessian.iter_mut().for_each(|(_, _, value)| *value = sense.apply(*value));
    let q: Vec<_> = q.iter().map(|&value| sense.apply(value)).collect();
    let constraints = Matrix::from_triplets(m, n, triplets("A", constraints, m, n)?)?;
    let problem = Problem::builder(Matrix::from_triplets(n, n, hessian)?, &q)
        .constant(sense.apply(c))
        .rows(
            constraints,
            &limits("l", l, m, f64::NEG_INFINITY)?,
            &limits("u", u, m, f64::INFINITY)?,
        )
        .bounds(&limits("lb", lb, n, f64::NEG_INFINITY)?, &limits("ub", ub, n, f64::INFINITY)?)
        .build()?;

    let mut file =
        ProblemFile { name: name.unwrap_or_default(), sense, ..ProblemFile::new(problem) };
    file.variables = variables.unwrap_or(file.variables);
    file.rows = rows.unwrap_or(file.rows);
    file.check_name_counts()?;
    Ok(file)
}

/// Python writes infinity as a word that JSON does not have.
fn explain(error: serde_json::Error, text: &str) -> Error {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    match line.get(error.column().saturating_sub(1)..) {
        Some(rest) if rest.starts_with("Infinity") || rest.starts_with("NaN") => {
            Error::invalid("JSON has no Infinity or NaN; write null for an absent bound")
                .at_line(error.line())
        }
        _ => error.into(),
    }
}

pub(super) fn write(file: &ProblemFile, out: &mut dyn Write) -> Result<(), Error> {
    let problem = &file.problem;
    let (m, n, sense) = (file.rows.len(), file.variables.len(), file.sense);
    let hessian =
        file.stored_hessian()?.entries().map(|(i, j, value)| (i, j, sense.apply(value))).collect();
    let limits = |limits: &[f64]| {
        Some(limits.iter().map(|&limit| Some(limit).filter(|limit| limit.is_finite())).collect())
    };
    let document = Document {
        name: Some(file.name.clone()),
        sense,
        hessian: Some(Table::new(n, n, hessian)),
        q: problem.linear_cost().iter().map(|&value| sense.apply(value)).collect(),
        c: sense.apply(problem.constant()),
        constraints: Some(Table::new(m, n, problem.rows().entries().collect())),
        l: limits(problem.row_limits().0),
        u: limits(problem.row_limits().1),
        lb: limits(problem.bounds().0),
        ub: limits(problem.bounds().1),
        variables: Some(file.variables.clone()),
        rows: Some(file.rows.clone()),
    };
    serde_json::to_writer(&mut *out, &document)?;
    Ok(writeln!(out)?)
}

fn triplets(field: &str, table: Option<Table>, m: usize, n: usize) -> Result<Triplets, Error> {
    let mut entries = Vec::new();
    match table {
        Some(Table::Dense(rows)) if !rows.is_empty() => {
            check_length(field, rows.len(), m)?;
            for (i, row) in rows.iter().enumerate() {
                check_length(format_args!("{field}[{i}]"), row.len(), n)?;
                entries.extend(
                    row.iter()
                        .enumerate()
                        .filter(|(_, value)| **value != 0.0)
                        .map(|(j, &value)| (i, j, value)),
                );
            }
        }
        Some(Table::Sparse(sparse)) => entries = sparse.entries,
        _ => {}
    }
    match entries.iter().find(|&&(i, j, _)| i >= m || j >= n) {
        Some((i, j, _)) => {
            Err(Error::invalid(format!("{field} is {m} by {n}, so it has no entry [{i}, {j}]")))
        }
        None => Ok(entries),
    }
}

fn limits(field: &str, given: Limits, length: usize, absent: f64) -> Result<Vec<f64>, Error> {
    let Some(given) = given else { return Ok(vec![absent; length]) };
    check_length(field, given.len(), length)?;
    Ok(given.iter().map(|limit| limit.unwrap_or(absent)).collect())
}

fn check_length(field: impl fmt::Display, found: usize, expected: usize) -> Result<(), Error> {
    if found == expected {
        Ok(())
    } else {
        Err(Error::invalid(format!("{field} has length {found}, not {expected}")))
    }
}

impl Table {
    /// Takes whichever form is shorter.
    fn new(m: usize, n: usize, entries: Triplets) -> Self {
        if entries.len() * 3 < m.saturating_mul(n) {
            return Self::Sparse(Sparse { entries });
        }
        let mut rows = vec![vec![0.0; n]; m];
        entries.into_iter().for_each(|(i, j, value)| rows[i][j] = value);
        Self::Dense(rows)
    }
}

// Deriving this as untagged would lose the line and the cause of any fault inside a matrix.
impl<'de> Deserialize<'de> for Table {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EitherForm;

        impl<'de> Visitor<'de> for EitherForm {
            type Value = Table;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(r#"a list of rows, or {"entries": [[row, column, value], ...]}"#)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, rows: A) -> Result<Table, A::Error> {
                Deserialize::deserialize(SeqAccessDeserializer::new(rows)).map(Table::Dense)
            }

            fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Table, A::Error> {
                Deserialize::deserialize(MapAccessDeserializer::new(fields)).map(Table::Sparse)
            }
        }

        deserializer.deserialize_any(EitherForm)
    }
}
