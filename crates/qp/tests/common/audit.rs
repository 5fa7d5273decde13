//! Rechecks a verdict from the definitions, in units in which an error of one is large.
//!
//! The allowances for an optimum come from the data and the known answer, and never from the claim.

use qp::{Scalar, Solution, Status};

use super::data::{Data, Units, cast, dot, largest, size};

/// An optimum, and the largest multiplier of a row there.
pub type Known<'a> = (&'a [f64], f64);

/// A verdict and its evidence.
#[derive(Clone, Debug)]
pub struct Claim {
    pub status: Status,
    pub x: Vec<f64>,
    /// z, then y.
    pub multipliers: Vec<f64>,
    pub objective: f64,
    /// The relative error that rounding may leave in a sum, in the precision of the solve.
    pub rounding: f64,
}

impl Claim {
    pub fn of<T: Scalar>(solution: &Solution<T>) -> Self {
        Self {
            status: solution.status,
            x: cast(&solution.x),
            multipliers: cast(&[&solution.z[..], &solution.y].concat()),
            objective: solution.objective.as_f64(),
            rounding: rounding::<T>(),
        }
    }

    /// A status and a point, with no evidence.
    pub fn bare(status: Status, x: Vec<f64>) -> Self {
        let (multipliers, objective) = (Vec::new(), f64::NAN);
        Self { status, x, multipliers, objective, rounding: rounding::<f64>() }
    }

    /// Turns a claim about `data.in_units(units)` into one about `data`.
    pub fn undo(mut self, Units { cost, columns, rows }: &Units) -> Self {
        self.x.iter_mut().zip(columns).for_each(|(x, column)| *x *= column);
        let factors = columns.iter().map(|column| 1.0 / column).chain(rows.iter().copied());
        self.multipliers.iter_mut().zip(factors).for_each(|(y, factor)| *y *= factor / cost);
        self.objective /= cost;
        self
    }

    /// As [`audit_near`](Self::audit_near), for an optimum whose entries are of order one.
    pub fn audit(&self, data: &Data, tolerance: f64) -> Result<(), String> {
        self.audit_near(data, &vec![1.0; data.q.len()], tolerance)
    }

    /// As [`audit_priced`](Self::audit_priced), for multipliers no larger than the gradient.
    pub fn audit_near(&self, data: &Data, known: &[f64], tolerance: f64) -> Result<(), String> {
        self.audit_priced(data, (known, 0.0), tolerance)
    }

    /// Fails with the reason if the evidence does not prove the verdict. The terms of an optimum
    /// are measured at the `known` one.
    pub fn audit_priced(&self, data: &Data, known: Known, tolerance: f64) -> Result<(), String> {
        match self.status {
            Status::Optimal => self.audit_optimum(data, known, tolerance),
            Status::Infeasible => self.audit_conflict(data, tolerance),
            Status::Unbounded => self.audit_ray(data, tolerance),
            status => Err(format!("{status} is no verdict")),
        }
    }

    fn audit_optimum(
        &self,
        data: &Data,
        (known, price): Known,
        tolerance: f64,
    ) -> Result<(), String> {
        // Terms beyond 100 add only their rounding, so that a far origin excuses no error.
        let share = |terms: f64| tolerance * (1.0 + terms.min(100.0));
        let allowed = |terms: f64| share(terms) + self.rounding * terms;
        let known: Vec<f64> = known.iter().map(|x| x.abs().max(1.0)).collect();
        let (x, normals, mut gap) = (&self.x, data.normals(), 0.0);
        for (k, normal) in normals.iter().enumerate() {
            let terms = size(normal, &known);
            within("a limit's violation", data.violation(k, normal, x), allowed(terms))?;
            if let Some(limit) = self.limit(data, k) {
                let slack = (limit - dot(normal, x)).abs() - self.rounding * terms;
                gap += self.multipliers[k].abs() * slack.max(0.0);
            }
        }
        let gradient = |j: usize| size(&data.p[j], &known) + data.q[j].abs();
        let column = |j: usize| data.a.iter().map(|row| row[j].abs()).sum::<f64>();
        // A row's multiplier may also be as large as the gradient of any variable that is in a row.
        let price = largest((0..x.len()).filter(|&j| column(j) > 0.0).map(gradient)).max(price);
        for (j, force) in self.forces(&normals).enumerate() {
            let residual = dot(&data.p[j], x) + data.q[j] + force;
            let allowed = allowed(gradient(j) + column(j)) + self.rounding * price * column(j);
            within("the dual residual", residual, allowed)?;
        }
        let terms = data.objective_size(&known);
        within("complementarity", gap, share(terms))?;
        within("the reported objective's error", self.objective - data.objective(x), allowed(terms))
    }

    fn audit_conflict(&self, data: &Data, tolerance: f64) -> Result<(), String> {
        if data.lower.iter().zip(&data.upper).any(|(lower, upper)| lower > upper) {
            return Ok(());
        }
        let terms = self.multipliers.iter().enumerate();
        let gain: f64 = terms.filter_map(|(k, y)| Some(-y * self.limit(data, k)?)).sum();
        let error = largest(self.forces(&data.normals()));
        within("Aᵀy + z", error, tolerance * largest(self.multipliers.iter().copied()))?;
        beats(gain, error)
    }

    fn audit_ray(&self, data: &Data, tolerance: f64) -> Result<(), String> {
        let (d, normals) = (&self.x, data.normals());
        let forbidden = normals.iter().enumerate().map(|(k, normal)| {
            let change = dot(normal, d);
            let limit = if change > 0.0 { data.upper[k] } else { data.lower[k] };
            if limit.is_finite() { change } else { 0.0 }
        });
        let error = largest(forbidden.chain(data.p.iter().map(|row| dot(row, d))));
        within("Pd, or a move towards a limit,", error, tolerance * largest(d.iter().copied()))?;
        beats(-dot(&data.q, d), error)
    }

    /// The limit that constraint `k`'s multiplier points at.
    pub fn limit(&self, data: &Data, k: usize) -> Option<f64> {
        let multiplier = self.multipliers[k];
        (multiplier != 0.0).then(|| if multiplier > 0.0 { data.upper[k] } else { data.lower[k] })
    }

    /// Each entry of Aᵀy + z.
    fn forces<'a>(&'a self, normals: &'a [Vec<f64>]) -> impl Iterator<Item = f64> + 'a {
        (0..self.x.len()).map(move |j| {
            let column: Vec<f64> = normals.iter().map(|normal| normal[j]).collect();
            dot(&column, &self.multipliers)
        })
    }
}

pub fn rounding<T: Scalar>() -> f64 {
    16.0 * T::epsilon().as_f64()
}

pub fn within(what: &str, error: f64, allowed: f64) -> Result<(), String> {
    if error.abs() <= allowed {
        Ok(())
    } else {
        Err(format!("{what} is {error:.2e}, and {allowed:.2e} is allowed"))
    }
}

/// A certificate must gain far more than its own error could explain.
fn beats(gain: f64, error: f64) -> Result<(), String> {
    if gain > 100.0 * error {
        Ok(())
    } else {
        Err(format!("the certificate gains {gain:.2e} with an error of {error:.2e}"))
    }
}
