//! Class probabilities from calibrated decision values.
//!
//! Pairs of classes are coupled by the second method of Wu, Lin and Weng (2004), a quadratic program.
//! Machines of one class against the rest are only normalised.

use qp::{Matrix, Problem, Settings};

use crate::error::Error;
use crate::model::{Calibration, Machine, Model, Multiclass};

/// As in LIBSVM, no pair is more certain than this, which keeps the coupling well posed.
const LEAST_PROBABILITY: f64 = 1e-7;

pub(crate) fn falling_logistic(z: f64) -> f64 {
    1.0 / (1.0 + z.exp())
}

/// Writes each class's probability, from one row's decision values.
pub(super) fn probabilities(model: &Model, values: &[f64], out: &mut [f64]) -> Result<(), Error> {
    let first_side = |(machine, &f): (&Machine, &f64)| {
        let p = match machine.calibration {
            Some(Calibration::Sigmoid { a, b }) => falling_logistic(a * f + b),
            Some(Calibration::Density { marks }) if f < marks[0] => 0.001,
            Some(Calibration::Density { marks }) => {
                (1..10).find(|&i| f < marks[i]).map_or(0.999, |i| i as f64 / 10.0)
            }
            _ => 0.5,
        };
        (machine.classes.unwrap_or([0, 1]), p.clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY))
    };
    let (pairs, k) = (model.machines().iter().zip(values).map(first_side), out.len());
    if model.multiclass() == Multiclass::OneAgainstRest {
        out.iter_mut().zip(pairs).for_each(|(out, (_, p))| *out = p);
        let total: f64 = out.iter().sum();
        out.iter_mut().for_each(|p| *p /= total);
        return Ok(());
    }
    if k <= 2 {
        out.fill(1.0);
        pairs.for_each(|([i, j], r)| (out[i], out[j]) = (r, 1.0 - r));
        return Ok(());
    }
    // If r = P(i | i or j) exactly, then (1 − r)pᵢ = r·pⱼ. Minimise the squared misfits, with Σp = 1.
    let mut misfit = vec![0.0; k * k];
    for ([i, j], r) in pairs {
        misfit[i * k + i] += (1.0 - r) * (1.0 - r);
        misfit[j * k + j] += r * r;
        (misfit[i * k + j], misfit[j * k + i]) = (-r * (1.0 - r), -r * (1.0 - r));
    }
    // Adding (Σp)², which is constant, makes the matrix positive definite.
    misfit.iter_mut().for_each(|entry| *entry += 1.0);
    let problem = Problem::builder(Matrix::from_row_major(k, k, misfit)?, &vec![0.0; k])
        .equalities(Matrix::from_row_major(1, k, vec![1.0; k])?, &[1.0])
        .lower_bounds(&vec![0.0; k])
        .build()?;
    let solution = problem.solve(&Settings::default().assume_convex(true).threads(1))?;
    if solution.status != qp::Status::Optimal {
        return Err(Error::Stopped { status: solution.status, violation: solution.residuals.dual });
    }
    out.copy_from_slice(&solution.x);
    Ok(())
}
