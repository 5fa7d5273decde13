//! Rows that may be violated at a price.

use crate::error::Error;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::scalar::Scalar;

/// The price of violating a soft row by s: `linear`·s + ½·`quadratic`·s².
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Penalty<T = f64> {
    pub(crate) linear: T,
    pub(crate) quadratic: T,
}

impl<T: Scalar> Penalty<T> {
    /// A price with both terms. If `linear` exceeds the magnitude of the hard row's multiplier,
    /// the row is violated only when it cannot be met. A positive `quadratic` shares a violation
    /// out among rows, and keeps a definite P definite, which makes solves faster.
    pub fn new(linear: T, quadratic: T) -> Self {
        Self { linear, quadratic }
    }

    pub(crate) fn check(self) -> Result<(), Error> {
        if [self.linear, self.quadratic].iter().all(|p| p.is_finite() && *p >= T::zero()) {
            return Ok(());
        }
        Err(Error::InvalidSetting { name: "a penalty", requirement: "finite and not negative" })
    }
}

impl<T: Scalar> Problem<T> {
    /// Lets the given rows be violated at a price, so that a controller always has an action.
    ///
    /// Two slack variables are appended to x for each row in turn: how far it falls below its lower
    /// limit, and how far it rises above its upper one. The rows keep their numbers.
    ///
    /// ```
    /// use qp::{Penalty, Problem};
    ///
    /// // x ≥ 3 cannot hold together with x ≤ 1.
    /// let hard = Problem::builder([[1.0_f64]], &[0.0]).at_least([[1.0]], &[3.0]).upper_bounds(&[1.0]);
    /// let soft = hard.build()?.soften([0], Penalty::new(100.0, 1.0))?;
    /// let x = soft.solve(&Default::default())?.x;
    /// assert!(x[0] == 1.0 && (x[1] - 2.0).abs() < 1e-12 && x[2] == 0.0);
    /// # Ok::<(), qp::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a row does not exist, the penalty is negative or not finite, or P is an operator.
    pub fn soften(
        self,
        rows: impl IntoIterator<Item = usize>,
        penalty: Penalty<T>,
    ) -> Result<Self, Error> {
        penalty.check()?;
        self.soften_each(rows.into_iter().map(|i| (i, penalty)))
    }

    /// Like [`soften`](Self::soften), with a price of its own for each row.
    ///
    /// ```
    /// use qp::{Hessian, Penalty, Problem};
    ///
    /// // Two loads of 1 share a supply of 1.5, and the second is the cheaper to shed.
    /// let hard = Problem::builder(Hessian::zero(2), &[0.0_f64; 2])
    ///     .at_least([[1.0, 0.0], [0.0, 1.0]], &[1.0; 2])
    ///     .at_most([[1.0, 1.0]], &[1.5]);
    /// let soft = hard.build()?.soften_each([(0, Penalty::new(100.0, 0.0)), (1, Penalty::new(1.0, 0.0))])?;
    /// assert!((soft.solve(&Default::default())?.x[1] - 0.5).abs() < 1e-12);
    /// # Ok::<(), qp::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`soften`](Self::soften).
    pub fn soften_each(
        mut self,
        rows: impl IntoIterator<Item = (usize, Penalty<T>)>,
    ) -> Result<Self, Error> {
        let (mut slacks, mut curvatures) = (Vec::new(), Vec::new());
        for (i, penalty) in rows {
            penalty.check()?;
            curvatures.extend([penalty.quadratic; 2]);
            if i >= self.num_rows() {
                let requirement = "one of the problem's rows";
                return Err(Error::InvalidSetting { name: "a soft row", requirement });
            }
            slacks.extend([(i, T::one(), penalty.linear), (i, -T::one(), penalty.linear)]);
        }
        self.hessian = self.hessian.with_slacks(&curvatures)?;
        self.append_slacks(&slacks);
        Ok(self)
    }

    /// Appends a variable s ≥ 0 for each `(row, coefficient, cost)`. The caller extends P.
    pub(crate) fn append_slacks(&mut self, slacks: &[(usize, T, T)]) {
        let (n, m) = self.shape();
        let columns =
            slacks.iter().enumerate().map(|(s, &(i, coefficient, _))| (i, n + s, coefficient));
        self.a =
            Matrix::from_entries(m, n + slacks.len(), self.a.pattern().chain(columns).collect());
        self.q.extend(slacks.iter().map(|slack| slack.2));
        self.lower.splice(n..n, slacks.iter().map(|_| T::zero()));
        self.upper.splice(n..n, slacks.iter().map(|_| T::infinity()));
        self.slacks += slacks.len();
    }
}
