//! How a problem's vectors move along a path.

use super::Problem;
use crate::error::{Error, check_entries, check_size};
use crate::linalg::simd;
use crate::tolerance::noise;

/// The change of a problem's vectors for each unit of t, in a [`Path`](crate::Path). Whatever is not given
/// stays as it is, and so does an infinite limit. The slacks of soft rows may be left out.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Direction {
    q: Option<Vec<f64>>,
    bounds: [Option<Vec<f64>>; 2],
    rows: [Option<Vec<f64>>; 2],
    target: Option<Vec<f64>>,
}

impl Direction {
    /// Sets the change of q.
    pub fn linear_cost(self, q: &[f64]) -> Self {
        Self { q: Some(q.to_vec()), ..self }
    }

    /// Sets the changes of lb and ub.
    pub fn bounds(self, lb: &[f64], ub: &[f64]) -> Self {
        Self { bounds: [lb, ub].map(|change| Some(change.to_vec())), ..self }
    }

    /// Sets the changes of l and u. An equality stays one if the two agree.
    pub fn row_limits(self, l: &[f64], u: &[f64]) -> Self {
        Self { rows: [l, u].map(|change| Some(change.to_vec())), ..self }
    }

    /// Sets the change of d in a [least-squares](Problem::least_squares) objective.
    pub fn target(self, d: &[f64]) -> Self {
        Self { target: Some(d.to_vec()), ..self }
    }

    /// The changes times `sign`, for every entry of `problem`.
    pub(crate) fn rates(&self, problem: &Problem, sign: f64) -> Result<Vectors, Error> {
        let (n, m) = problem.shape();
        let full = |[length, name]: [_; 2], given: &Option<Vec<f64>>, len: usize, slacks: usize| {
            let mut change = given.clone().unwrap_or_default();
            if given.is_some() && change.len() != len {
                check_size(length, len - slacks, change.len())?;
            }
            check_entries(name, &change, f64::is_finite)?;
            change.iter_mut().for_each(|change| *change *= sign);
            change.resize(len, 0.0);
            Ok::<_, Error>(change)
        };
        let ([lb, ub], [l, u], slacks) = (&self.bounds, &self.rows, problem.slacks);
        let rank = problem.target().len();
        let mut rates = Vectors {
            q: full(["the length of q's change", "q's change"], &self.q, n, slacks)?,
            lower: full(["the length of lb's change", "lb's change"], lb, n, slacks)?,
            upper: full(["the length of ub's change", "ub's change"], ub, n, slacks)?,
            target: full(["the length of d's change", "d's change"], &self.target, rank, 0)?,
        };
        rates.lower.extend(full(["the length of l's change", "l's change"], l, m, 0)?);
        rates.upper.extend(full(["the length of u's change", "u's change"], u, m, 0)?);
        for (rates, limits) in
            [(&mut rates.lower, &problem.lower), (&mut rates.upper, &problem.upper)]
        {
            rates
                .iter_mut()
                .zip(limits)
                .filter(|(_, limit)| limit.is_infinite())
                .for_each(|(rate, _)| *rate = 0.0);
        }
        Ok(rates)
    }
}

/// A problem's vectors, or their rates of change.
#[derive(Clone, Debug, Default)]
pub(crate) struct Vectors<T = f64> {
    pub q: Vec<T>,
    pub lower: Vec<T>,
    pub upper: Vec<T>,
    pub target: Vec<T>,
}

/// The problems along a line. Its parameter s is t or −t, whichever grows.
#[derive(Clone, Debug)]
pub(crate) struct Family {
    /// The vectors at s = 0.
    origin: Vectors,
    pub rates: Vectors,
    /// The s beyond which some lower limit exceeds its upper one.
    pub crossing: f64,
}

impl Family {
    pub fn new(problem: &Problem, rates: Vectors) -> Self {
        let (q, lower, upper) = (problem.q.clone(), problem.lower.clone(), problem.upper.clone());
        let closing = (0..lower.len()).filter(|&k| rates.lower[k] > rates.upper[k]);
        let crossings = closing.map(|k| (upper[k] - lower[k]) / (rates.lower[k] - rates.upper[k]));
        let crossing = crossings.fold(f64::INFINITY, f64::min);
        Self {
            origin: Vectors { q, lower, upper, target: problem.target().to_vec() },
            rates,
            crossing,
        }
    }

    /// Gives `problem` its vectors at `s`. At infinity they are the rates, and the optimum is the
    /// slope of a path that never ends.
    pub fn write(&self, s: f64, problem: &mut Problem) {
        let Self { origin, rates, .. } = self;
        let vectors = [
            (&mut problem.q[..], &origin.q, &rates.q),
            (&mut problem.lower[..], &origin.lower, &rates.lower),
            (&mut problem.upper[..], &origin.upper, &rates.upper),
            (problem.hessian.target_mut(), &origin.target, &rates.target),
        ];
        for (vector, origin, rates) in vectors {
            let pairs = origin.iter().zip(rates);
            if s.is_finite() {
                // Round to zero what cancels, since the s of an exact zero is seldom a floating-point number.
                simd!(for (entry, (&origin, &rate)) in vector.iter_mut().zip(pairs) {
                    let moved = s.mul_add(rate, origin);
                    *entry = if moved.abs() < noise::<f64>() * origin.abs() { 0.0 } else { moved };
                });
            } else {
                vector.iter_mut().zip(pairs).for_each(|(entry, (&origin, &rate))| {
                    *entry = if origin.is_finite() { rate } else { origin }
                });
            }
        }
        // Rounding must not cross the limits that only meet.
        if s <= self.crossing && self.crossing.is_finite() {
            for k in (0..rates.lower.len()).filter(|&k| rates.lower[k] > rates.upper[k]) {
                problem.lower[k] = problem.lower[k].min(problem.upper[k]);
            }
        }
    }
}
