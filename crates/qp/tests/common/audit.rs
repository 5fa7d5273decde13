//! Rechecks a verdict from the definitions, for data whose entries are of order one.

use qp::{Scalar, Solution, Status};

use super::data::{Data, Units, cast, dot, largest, size};

/// A verdict and its evidence.
#[derive(Clone, Debug)]
pub struct Claim {
    pub status: Status,
    pub x: Vec<f64>,
    /// z, then y.
    pub multipliers: Vec<f64>,
    pub objective: f64,
}

impl Claim {
    pub fn of<T: Scalar>(solution: &Solution<T>) -> Self {
        Self {
            status: solution.status,
            x: cast(&solution.x),
            multipliers: cast(&[&solution.z[..], &solution.y].concat()),
            objective: solution.objective.as_f64(),
        }
    }

    /// Turns a claim about `data.in_units(units)` into one about `data`.
    pub fn undo(mut self, Units { cost, columns, rows }: &Units) -> Self {
        self.x.iter_mut().zip(columns).for_each(|(x, column)| *x *= column);
        let factors = columns.iter().map(|column| 1.0 / column).chain(rows.iter().copied());
        self.multipliers.iter_mut().zip(factors).for_each(|(y, factor)| *y *= factor / cost);
        self.objective /= cost;
        self
    }

    /// Fails with the reason if the evidence does not prove the verdict to a relative `tolerance`.
    pub fn audit(&self, data: &Data, tolerance: f64) -> Result<(), String> {
        match self.status {
            Status::Optimal => self.audit_optimum(data, tolerance),
            Status::Infeasible => self.audit_conflict(data, tolerance),
            Status::Unbounded => self.audit_ray(data, tolerance),
            status => Err(format!("{status} is no verdict")),
        }
    }

    fn audit_optimum(&self, data: &Data, tolerance: f64) -> Result<(), String> {
        let (x, normals) = (&self.x, data.normals());
        let (mut gap, mut gap_terms) = (0.0, 1.0 + data.objective_size(x));
        for (k, normal) in normals.iter().enumerate() {
            let value = dot(normal, x);
            let violation = (data.lower[k] - value).max(value - data.upper[k]).max(0.0);
            within("a limit's violation", violation, tolerance * (1.0 + size(normal, x)))?;
            if let Some(limit) = self.limit(data, k) {
                gap += (self.multipliers[k] * (limit - value)).abs();
                gap_terms += 1e-6 * self.multipliers[k].abs() * size(normal, x);
            }
        }
        for (j, (force, terms)) in self.forces(&normals).enumerate() {
            let terms = 1.0 + terms + size(&data.p[j], x) + data.q[j].abs();
            within("the dual residual", dot(&data.p[j], x) + data.q[j] + force, tolerance * terms)?;
        }
        within("complementarity", gap, tolerance * gap_terms)?;
        let error = self.objective - data.objective(x);
        within("the reported objective's error", error, tolerance * (1.0 + data.objective_size(x)))
    }

    fn audit_conflict(&self, data: &Data, tolerance: f64) -> Result<(), String> {
        if data.lower.iter().zip(&data.upper).any(|(lower, upper)| lower > upper) {
            return Ok(());
        }
        let terms = self.multipliers.iter().enumerate();
        let gain: f64 = terms.filter_map(|(k, y)| Some(-y * self.limit(data, k)?)).sum();
        let error = largest(self.forces(&data.normals()).map(|(force, _)| force));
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
    fn limit(&self, data: &Data, k: usize) -> Option<f64> {
        let multiplier = self.multipliers[k];
        (multiplier != 0.0).then(|| if multiplier > 0.0 { data.upper[k] } else { data.lower[k] })
    }

    /// Each entry of Aᵀy + z, with the size of its terms.
    fn forces<'a>(&'a self, normals: &'a [Vec<f64>]) -> impl Iterator<Item = (f64, f64)> + 'a {
        (0..self.x.len()).map(move |j| {
            let column: Vec<f64> = normals.iter().map(|normal| normal[j]).collect();
            (dot(&column, &self.multipliers), size(&column, &self.multipliers))
        })
    }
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
