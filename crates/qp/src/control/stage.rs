//! The data of one stage, which each setter validates.

use crate::error::{check_entries, check_size};
use crate::problem::check_limits;
use crate::{Error, Matrix, Penalty, Scalar};

/// The dynamics, cost and limits of one stage, whose state is x and whose input is u.
///
/// ```text
/// next state   Ax + Bu + c
/// cost         ½x̃ᵀQx̃ + ũᵀSx̃ + ½ũᵀRũ + qᵀx + rᵀu + ½ΔuᵀWΔu
/// limits       on x, on u, on Δu, and on the rows Cx + Du
/// ```
///
/// Here x̃ and ũ are the distances from the references, and Δu is u less the input before it.
/// Everything starts as zero or without a limit. Only the symmetric parts of Q, R and W count. The
/// last stage has no inputs, and its dynamics are not used.
///
/// Each setter returns the stage, or an error if a size is wrong or an entry is NaN or wrongly
/// infinite, and then changes nothing. Those that take only slices do not allocate memory.
#[derive(Clone, Debug)]
pub struct Stage<T = f64> {
    pub(super) a: Matrix<T>,
    pub(super) b: Matrix<T>,
    pub(super) offset: Vec<T>,
    pub(super) state: Part<T>,
    pub(super) input: Part<T>,
    pub(super) cross_cost: Matrix<T>,
    pub(super) change_cost: Matrix<T>,
    pub(super) change_limits: Limits<T>,
    /// Whether Δu has rows in the QP, as it does from the first call that limits it.
    pub(super) limits_change: bool,
    pub(super) c: Matrix<T>,
    pub(super) d: Matrix<T>,
    pub(super) row_limits: Limits<T>,
    /// The price of each row that is soft.
    pub(super) penalties: Vec<Option<Penalty<T>>>,
}

/// The cost and bounds of the state, or of the input.
#[derive(Clone, Debug)]
pub(super) struct Part<T> {
    pub weight: Matrix<T>,
    pub reference: Vec<T>,
    pub linear_cost: Vec<T>,
    pub bounds: Limits<T>,
}

#[derive(Clone, Debug)]
pub(super) struct Limits<T> {
    pub lower: Vec<T>,
    pub upper: Vec<T>,
}

/// The names of a matrix, of its number of rows and of its number of columns, for errors.
macro_rules! names {
    ($name:literal) => {
        [
            $name,
            concat!("the number of rows of ", $name),
            concat!("the number of columns of ", $name),
        ]
    };
}

impl<T: Scalar> Stage<T> {
    /// A stage with this many states and inputs.
    pub fn new(states: usize, inputs: usize) -> Self {
        let part = |size| Part {
            weight: Matrix::zeros(size, size),
            reference: vec![T::zero(); size],
            linear_cost: vec![T::zero(); size],
            bounds: Limits::none(size),
        };
        Self {
            a: Matrix::zeros(states, states),
            b: Matrix::zeros(states, inputs),
            offset: vec![T::zero(); states],
            state: part(states),
            input: part(inputs),
            cross_cost: Matrix::zeros(inputs, states),
            change_cost: Matrix::zeros(inputs, inputs),
            change_limits: Limits::none(inputs),
            limits_change: false,
            c: Matrix::zeros(0, states),
            d: Matrix::zeros(0, inputs),
            row_limits: Limits::none(0),
            penalties: Vec::new(),
        }
    }

    /// Sets A and B. Every entry of a dense one keeps its place in the QP's sparse pattern, even
    /// if it is zero.
    pub fn set_dynamics(
        &mut self,
        a: impl Into<Matrix<T>>,
        b: impl Into<Matrix<T>>,
    ) -> Result<&mut Self, Error> {
        (self.a, self.b) = (like(&self.a, names!("A"), a)?, like(&self.b, names!("B"), b)?);
        Ok(self)
    }

    /// Sets A and B from their rows, laid end to end. If they were dense, this does not allocate.
    pub fn set_dense_dynamics(&mut self, a: &[T], b: &[T]) -> Result<&mut Self, Error> {
        let (states, inputs) = self.shape();
        check_vector(["A", "the number of entries of A"], states * states, a)?;
        check_vector(["B", "the number of entries of B"], states * inputs, b)?;
        for (matrix, values) in [(&mut self.a, a), (&mut self.b, b)] {
            match matrix.as_dense() {
                Some(_) => matrix.values_mut().copy_from_slice(values),
                None => *matrix = Matrix::dense(states, matrix.ncols(), values.to_vec()),
            }
        }
        Ok(self)
    }

    /// Sets c, the constant term of the dynamics.
    pub fn set_offset(&mut self, c: &[T]) -> Result<&mut Self, Error> {
        assign(&mut self.offset, ["c", "the length of c"], c).map(|()| self)
    }

    /// Sets Q.
    pub fn set_state_cost(&mut self, q: impl Into<Matrix<T>>) -> Result<&mut Self, Error> {
        self.state.weight = like(&self.state.weight, names!("Q"), q)?;
        Ok(self)
    }

    /// Sets R.
    pub fn set_input_cost(&mut self, r: impl Into<Matrix<T>>) -> Result<&mut Self, Error> {
        self.input.weight = like(&self.input.weight, names!("R"), r)?;
        Ok(self)
    }

    /// Sets S, which has a row for each input.
    pub fn set_cross_cost(&mut self, s: impl Into<Matrix<T>>) -> Result<&mut Self, Error> {
        self.cross_cost = like(&self.cross_cost, names!("S"), s)?;
        Ok(self)
    }

    /// Sets W, the weight on the change of the input.
    pub fn set_change_cost(&mut self, w: impl Into<Matrix<T>>) -> Result<&mut Self, Error> {
        self.change_cost = like(&self.change_cost, names!("W"), w)?;
        Ok(self)
    }

    /// Sets q.
    pub fn set_linear_state_cost(&mut self, q: &[T]) -> Result<&mut Self, Error> {
        assign(&mut self.state.linear_cost, ["q", "the length of q"], q).map(|()| self)
    }

    /// Sets r.
    pub fn set_linear_input_cost(&mut self, r: &[T]) -> Result<&mut Self, Error> {
        assign(&mut self.input.linear_cost, ["r", "the length of r"], r).map(|()| self)
    }

    /// Sets the state that Q draws x to.
    pub fn set_state_reference(&mut self, x: &[T]) -> Result<&mut Self, Error> {
        let names = ["the state's reference", "the length of the state's reference"];
        assign(&mut self.state.reference, names, x).map(|()| self)
    }

    /// Sets the input that R draws u to.
    pub fn set_input_reference(&mut self, u: &[T]) -> Result<&mut Self, Error> {
        let names = ["the input's reference", "the length of the input's reference"];
        assign(&mut self.input.reference, names, u).map(|()| self)
    }

    /// Bounds x. The first stage's state is given, so its bounds are not applied.
    pub fn set_state_bounds(&mut self, lower: &[T], upper: &[T]) -> Result<&mut Self, Error> {
        self.state.bounds.assign("the number of bounds on the state", lower, upper).map(|()| self)
    }

    /// Bounds u.
    pub fn set_input_bounds(&mut self, lower: &[T], upper: &[T]) -> Result<&mut Self, Error> {
        self.input.bounds.assign("the number of bounds on the input", lower, upper).map(|()| self)
    }

    /// Bounds Δu.
    pub fn set_change_bounds(&mut self, lower: &[T], upper: &[T]) -> Result<&mut Self, Error> {
        self.change_limits.assign("the number of bounds on the change", lower, upper)?;
        self.limits_change = true;
        Ok(self)
    }

    /// Sets the rows Cx + Du. Each keeps the limits and the penalty of the row that it replaces,
    /// and a new one has none. In the first stage, a hard row with no input in it is not applied.
    pub fn set_rows(
        &mut self,
        c: impl Into<Matrix<T>>,
        d: impl Into<Matrix<T>>,
    ) -> Result<&mut Self, Error> {
        let (c, (states, inputs)) = (c.into(), self.shape());
        let rows = c.nrows();
        (self.c, self.d) = (
            shaped((rows, states), names!("C"), c)?,
            shaped((rows, inputs), names!("D"), d.into())?,
        );
        self.row_limits.lower.resize(rows, T::neg_infinity());
        self.row_limits.upper.resize(rows, T::infinity());
        self.penalties.resize(rows, None);
        Ok(self)
    }

    /// Sets lower ≤ Cx + Du ≤ upper. Infinite limits switch a row off.
    pub fn set_row_limits(&mut self, lower: &[T], upper: &[T]) -> Result<&mut Self, Error> {
        self.row_limits.assign("the number of row limits", lower, upper).map(|()| self)
    }

    /// Lets these rows be violated at a price.
    pub fn soften(
        &mut self,
        rows: impl IntoIterator<Item = usize>,
        penalty: Penalty<T>,
    ) -> Result<&mut Self, Error> {
        penalty.check()?;
        let mut penalties = self.penalties.clone();
        for i in rows {
            let missing = Error::InvalidSetting {
                name: "a soft row",
                requirement: "one of the stage's rows",
            };
            *penalties.get_mut(i).ok_or(missing)? = Some(penalty);
        }
        self.penalties = penalties;
        Ok(self)
    }

    /// The numbers of states and of inputs.
    pub(super) fn shape(&self) -> (usize, usize) {
        (self.b.nrows(), self.b.ncols())
    }

    pub(super) fn soft_rows(&self) -> impl Iterator<Item = (usize, Penalty<T>)> {
        self.penalties.iter().enumerate().filter_map(|(i, penalty)| Some((i, (*penalty)?)))
    }
}

impl<T: Scalar> Limits<T> {
    pub fn none(len: usize) -> Self {
        Self { lower: vec![T::neg_infinity(); len], upper: vec![T::infinity(); len] }
    }

    fn assign(&mut self, size: &'static str, lower: &[T], upper: &[T]) -> Result<(), Error> {
        check_size(size, self.lower.len(), lower.len())?;
        check_size(size, self.upper.len(), upper.len())?;
        check_limits(["lower", "upper"], lower, upper)?;
        self.write(0, lower, upper);
        Ok(())
    }

    /// Overwrites the limits from position `first` on.
    pub fn write(&mut self, first: usize, lower: &[T], upper: &[T]) {
        self.lower[first..][..lower.len()].copy_from_slice(lower);
        self.upper[first..][..upper.len()].copy_from_slice(upper);
    }
}

fn like<T: Scalar>(
    old: &Matrix<T>,
    names: [&'static str; 3],
    new: impl Into<Matrix<T>>,
) -> Result<Matrix<T>, Error> {
    shaped((old.nrows(), old.ncols()), names, new.into())
}

fn shaped<T: Scalar>(
    (nrows, ncols): (usize, usize),
    [name, rows, columns]: [&'static str; 3],
    matrix: Matrix<T>,
) -> Result<Matrix<T>, Error> {
    matrix.check_finite(name)?;
    check_size(rows, nrows, matrix.nrows())?;
    check_size(columns, ncols, matrix.ncols())?;
    Ok(matrix)
}

fn check_vector<T: Scalar>(
    [name, length]: [&'static str; 2],
    expected: usize,
    values: &[T],
) -> Result<(), Error> {
    check_size(length, expected, values.len())?;
    check_entries(name, values, T::is_finite)
}

/// Overwrites `old`, if `new` is finite and as long.
pub(super) fn assign<T: Scalar>(
    old: &mut [T],
    names: [&'static str; 2],
    new: &[T],
) -> Result<(), Error> {
    check_vector(names, old.len(), new).map(|()| old.copy_from_slice(new))
}
