//! How problems, settings and solutions appear to serde.
//!
//! Saved data must stay readable, so the records here stand apart from the types that the solver
//! works on, and whatever is read passes the same checks as data that is built in code. They suit
//! any format, self-describing or not, and are the same for `f32` and `f64`.

mod settings;

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::api::{
    Activity, Algorithm, Arithmetic, Attempt, Backend, Conflict, Criterion, Ending, KktForm,
    Purpose, Residuals, Solution, Status,
};
use crate::error::{Error, check_size};
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;

/// JSON has no infinity or NaN, so formats for people get `"inf"`, `"-inf"` and `"NaN"`.
#[derive(Clone, Copy)]
struct Number(f64);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_finite() || !serializer.is_human_readable() {
            serializer.serialize_f64(self.0)
        } else {
            serializer.collect_str(&self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(NumberVisitor).map(Self)
        } else {
            f64::deserialize(deserializer).map(Self)
        }
    }
}

struct NumberVisitor;

impl de::Visitor<'_> for NumberVisitor {
    type Value = f64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a number, "inf" or "-inf""#)
    }

    fn visit_f64<E>(self, value: f64) -> Result<f64, E> {
        Ok(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<f64, E> {
        Ok(value as f64)
    }

    fn visit_u64<E>(self, value: u64) -> Result<f64, E> {
        Ok(value as f64)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<f64, E> {
        text.parse().map_err(|_| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}

fn numbers<T: Scalar>(values: &[T]) -> Vec<Number> {
    values.iter().map(|value| Number(value.as_f64())).collect()
}

fn scalars<T: Scalar>(numbers: &[Number]) -> Vec<T> {
    numbers.iter().map(|number| T::of(number.0)).collect()
}

fn duration(name: &'static str, Number(seconds): Number) -> Result<Duration, Error> {
    if !(seconds >= 0.0) {
        return Err(Error::InvalidSetting { name, requirement: "zero or more seconds" });
    }
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

/// Both forms go row by row.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Matrix", rename_all = "kebab-case", deny_unknown_fields)]
enum MatrixRecord {
    Dense { shape: [usize; 2], values: Vec<Number> },
    Sparse { shape: [usize; 2], starts: Vec<usize>, columns: Vec<usize>, values: Vec<Number> },
}

impl MatrixRecord {
    fn of<T: Scalar>(matrix: &Matrix<T>) -> Self {
        let (shape, values) = ([matrix.nrows(), matrix.ncols()], numbers(matrix.values()));
        match matrix.as_compressed() {
            None => Self::Dense { shape, values },
            Some((starts, columns)) => {
                let columns = columns.iter().map(|&j| j as usize).collect();
                Self::Sparse { shape, starts: starts.to_vec(), columns, values }
            }
        }
    }

    fn build<T: Scalar>(&self) -> Result<Matrix<T>, Error> {
        match self {
            Self::Dense { shape: [m, n], values } => {
                Matrix::from_row_major(*m, *n, scalars::<T>(values))
            }
            Self::Sparse { shape: [m, n], starts, columns, values } => {
                Matrix::from_compressed_rows(*m, *n, starts, columns, &scalars(values))
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Hessian", rename_all = "kebab-case", deny_unknown_fields)]
enum HessianRecord {
    Matrix(MatrixRecord),
    LowRank { diagonal: Vec<Number>, factor: MatrixRecord, target: Vec<Number> },
}

// An unknown field may be a constraint, and to skip it would be to solve another problem.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Problem", deny_unknown_fields)]
struct ProblemRecord {
    #[serde(rename = "P")]
    p: HessianRecord,
    q: Vec<Number>,
    c: Number,
    #[serde(rename = "A")]
    a: MatrixRecord,
    l: Vec<Number>,
    u: Vec<Number>,
    lb: Vec<Number>,
    ub: Vec<Number>,
    #[serde(default)]
    slacks: usize,
}

impl ProblemRecord {
    fn build<T: Scalar>(&self) -> Result<Problem<T>, Error> {
        let hessian = match &self.p {
            HessianRecord::Matrix(p) => Hessian::new(p.build::<T>()?),
            HessianRecord::LowRank { diagonal, factor, target } => {
                Hessian::with_target(scalars(diagonal), factor.build()?, scalars(target))
            }
        };
        if self.slacks > self.q.len() {
            let requirement = "at most the number of variables";
            return Err(Error::InvalidSetting { name: "slacks", requirement });
        }
        let problem = Problem::builder(hessian, &scalars::<T>(&self.q))
            .constant(T::of(self.c.0))
            .rows(self.a.build::<T>()?, &scalars(&self.l), &scalars(&self.u))
            .bounds(&scalars(&self.lb), &scalars(&self.ub))
            .build()?;
        Ok(Problem { slacks: self.slacks, ..problem })
    }
}

/// Fails if P is an operator.
impl<T: Scalar> Serialize for Problem<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let p = match (self.hessian.as_matrix(), self.hessian.as_low_rank()) {
            (Some(p), _) => HessianRecord::Matrix(MatrixRecord::of(p)),
            (_, Some((diagonal, factor))) => HessianRecord::LowRank {
                diagonal: numbers(diagonal),
                factor: MatrixRecord::of(factor),
                target: numbers(self.target()),
            },
            _ => {
                return Err(ser::Error::custom("a P that is an operator cannot be serialised"));
            }
        };
        let ((l, u), (lb, ub)) = (self.row_limits(), self.bounds());
        let [q, l, u, lb, ub] = [&self.q, l, u, lb, ub].map(numbers);
        let (c, a) = (Number(self.constant.as_f64()), MatrixRecord::of(&self.a));
        ProblemRecord { p, q, c, a, l, u, lb, ub, slacks: self.slacks }.serialize(serializer)
    }
}

/// Makes the checks of [`ProblemBuilder::build`](crate::ProblemBuilder::build).
impl<'de, T: Scalar> Deserialize<'de> for Problem<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ProblemRecord::deserialize(deserializer)?.build().map_err(de::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Residuals")]
struct ResidualsRecord {
    primal: Number,
    dual: Number,
    gap: Number,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Conflict")]
struct ConflictRecord {
    size: Number,
    share: Number,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Attempt")]
struct AttemptRecord {
    purpose: Purpose,
    backend: Backend,
    algorithm: Algorithm,
    form: Option<KktForm>,
    precision: Arithmetic,
    iterations: usize,
    seconds: Number,
    ending: Ending,
}

/// The fields keep their names, except that `time` becomes `seconds`.
impl Serialize for Attempt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { purpose, backend, algorithm, form, precision, iterations, time, ending } = *self;
        let seconds = Number(time.as_secs_f64());
        AttemptRecord { purpose, backend, algorithm, form, precision, iterations, seconds, ending }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Attempt {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let AttemptRecord {
            purpose,
            backend,
            algorithm,
            form,
            precision,
            iterations,
            seconds,
            ending,
        } = AttemptRecord::deserialize(deserializer)?;
        let time = duration("seconds", seconds).map_err(de::Error::custom)?;
        Ok(Self { purpose, backend, algorithm, form, precision, iterations, time, ending })
    }
}

/// The last three fields are newer than the first saved solutions. A binary format cannot tell that a
/// field is missing, so there their types are `()`, which takes no bytes.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Solution")]
struct SolutionRecord<A: Default, B: Default, C: Default> {
    status: Status,
    x: Vec<Number>,
    y: Vec<Number>,
    z: Vec<Number>,
    w: Vec<Number>,
    objective: Number,
    residuals: ResidualsRecord,
    active_rows: Vec<Activity>,
    active_bounds: Vec<Activity>,
    criterion: Criterion,
    convexity_checked: bool,
    backend: Backend,
    iterations: usize,
    seconds: Number,
    #[serde(default)]
    accuracy: A,
    #[serde(default)]
    attempts: B,
    #[serde(default)]
    conflict: C,
}

impl<A: Default, B: Default, C: Default> SolutionRecord<A, B, C> {
    fn of<T: Scalar>(solution: &Solution<T>, accuracy: A, attempts: B, conflict: C) -> Self {
        let [primal, dual, gap] = solution.residuals.as_array().map(|r| Number(r.as_f64()));
        Self {
            status: solution.status,
            x: numbers(&solution.x),
            y: numbers(&solution.y),
            z: numbers(&solution.z),
            w: numbers(&solution.w),
            objective: Number(solution.objective.as_f64()),
            residuals: ResidualsRecord { primal, dual, gap },
            active_rows: solution.active_rows.clone(),
            active_bounds: solution.active_bounds.clone(),
            criterion: solution.criterion,
            convexity_checked: solution.convexity_checked,
            backend: solution.backend,
            iterations: solution.iterations,
            seconds: Number(solution.time.as_secs_f64()),
            accuracy,
            attempts,
            conflict,
        }
    }

    fn build<T: Scalar>(
        self,
        accuracy: fn(A) -> Option<Number>,
        attempts: fn(B) -> Vec<Attempt>,
        conflict: fn(C) -> Option<ConflictRecord>,
    ) -> Result<Solution<T>, Error> {
        check_size("the length of z", self.x.len(), self.z.len())?;
        check_size("the number of bound activities", self.x.len(), self.active_bounds.len())?;
        check_size("the number of row activities", self.y.len(), self.active_rows.len())?;
        let ResidualsRecord { primal, dual, gap } = self.residuals;
        let [objective, primal, dual, gap] =
            [self.objective, primal, dual, gap].map(|n| T::of(n.0));
        Ok(Solution {
            status: self.status,
            x: scalars(&self.x),
            y: scalars(&self.y),
            z: scalars(&self.z),
            w: scalars(&self.w),
            objective,
            residuals: Residuals { primal, dual, gap },
            // No scale is under one, so the largest residual bounds an accuracy that was not stored.
            accuracy: accuracy(self.accuracy).map_or(primal.max(dual).max(gap), |n| T::of(n.0)),
            active_rows: self.active_rows,
            active_bounds: self.active_bounds,
            criterion: self.criterion,
            convexity_checked: self.convexity_checked,
            backend: self.backend,
            iterations: self.iterations,
            time: duration("seconds", self.seconds)?,
            attempts: attempts(self.attempts),
            conflict: conflict(self.conflict)
                .map(|c| Conflict { size: T::of(c.size.0), share: T::of(c.share.0) }),
        })
    }
}

/// The fields keep their names, except that `time` becomes `seconds`. A binary format leaves out
/// `attempts`, `conflict`, and `accuracy`, which is read back as the largest residual.
impl<T: Scalar> Serialize for Solution<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            let number = |value: T| Number(value.as_f64());
            let conflict = self
                .conflict
                .map(|c| ConflictRecord { size: number(c.size), share: number(c.share) });
            let accuracy = Some(number(self.accuracy));
            SolutionRecord::of(self, accuracy, self.attempts.clone(), conflict)
                .serialize(serializer)
        } else {
            SolutionRecord::of(self, (), (), ()).serialize(serializer)
        }
    }
}

/// Checks that the lengths agree. [`Problem::verify`] checks the verdict.
impl<'de, T: Scalar> Deserialize<'de> for Solution<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let built = if deserializer.is_human_readable() {
            SolutionRecord::deserialize(deserializer)?.build(
                |accuracy| accuracy,
                |attempts| attempts,
                |conflict| conflict,
            )
        } else {
            SolutionRecord::deserialize(deserializer)?.build(|()| None, |()| Vec::new(), |()| None)
        };
        built.map_err(de::Error::custom)
    }
}
