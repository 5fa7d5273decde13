//! Fits the map from decision values to probabilities.
//!
//! A pair of classes gets Platt's sigmoid, fitted to decision values on held-out rows (Platt,
//! "Probabilistic outputs for support vector machines", 1999). The machine's own values are never used:
//! a flexible kernel separates its training rows even if their labels are noise. Where the held-out
//! values show nothing, the slope is zero and the probability is the class's share of the rows.

use qp::{Problem, Settings};

use crate::data::{Folds, largest};
use crate::error::Error;
use crate::model::{Calibration, Kind, Machine, falling_logistic};
use crate::train::Worker;
use crate::train::dual::{Fitter, Sample};

pub(super) const FOLDS: usize = 5;
/// Newton's method on two variables needs about ten steps.
const MAX_NEWTON_STEPS: usize = 100;
/// It ends when a step's predicted decrease is under this share of the loss.
const NEGLIGIBLE_GAIN: f64 = 1e-14;
/// The line search gives up at about 1e-12 of a Newton step.
const MAX_HALVINGS: i32 = 40;
/// Added to the curvature, which is singular if all decision values are equal.
const RIDGE: f64 = 1e-12;

/// The calibration of `fit`, which was trained on `sample`. A one-class machine has none unless
/// five rows lie on each side of its boundary.
pub(super) fn fit(
    fitter: &Fitter,
    fit: &Machine,
    sample: &Sample,
    labels: [f64; 2],
    worker: &Worker,
) -> Result<Option<Calibration>, Error> {
    let kind = fitter.trainer.formulation.kind();
    if kind == Kind::OneClass {
        return Ok(density(fitter.decision_values(fit, &sample.rows)?));
    }
    let held_out = held_out_values(fitter, sample, labels, worker)?;
    if kind.is_regression() {
        return Ok(Some(laplace(sample, &held_out)));
    }
    // Class weights shift the boundary on purpose, and must not shift the probabilities too.
    let sample: &Sample =
        &sample.iter().map(|(row, y, _)| (row, y, fitter.data.weight(row))).collect();
    sigmoid(sample, &held_out).map(Some)
}

/// Each row's f by a machine trained without it. It is zero where there is no such machine: if a
/// class has only one row or one group, a fold holds all of a class, or ν leaves a fold no margin.
fn held_out_values(
    fitter: &Fitter,
    sample: &Sample,
    labels: [f64; 2],
    worker: &Worker,
) -> Result<Vec<f64>, Error> {
    let trainer = fitter.trainer;
    let class =
        |side: f64| sample.iter().filter(|entry| entry.1 == side).map(|entry| entry.0).collect();
    let strata: Vec<Vec<usize>> = match trainer.formulation.kind().is_classification() {
        true => vec![class(1.0), class(-1.0)],
        false => vec![sample.rows.clone()],
    };
    let count = strata.iter().map(|rows| fitter.data.count_groups(rows)).fold(FOLDS, usize::min);
    let mut values = vec![0.0; sample.rows.len()];
    if count < 2 {
        return Ok(values);
    }
    let strata: Vec<&[usize]> = strata.iter().map(Vec::as_slice).collect();
    for rows in Folds::stratified(fitter.data, &strata, &[], count, trainer.seed).all() {
        let rest = sample.without(rows);
        if strata.len() > 1 && rest.only_class().is_some() {
            continue;
        }
        let fit = match fitter.fit(trainer.formulation, &rest, labels, None, worker) {
            Err(Error::NoMargin { .. }) => continue,
            outcome => outcome?,
        };
        for (row, f) in rows.iter().zip(fitter.decision_values(&fit, rows)?) {
            values[sample.rows.partition_point(|other| other < row)] = f;
        }
    }
    Ok(values)
}

/// Minimises the cross-entropy over a ≤ 0 and b by Newton's method, with a QP for each step.
fn sigmoid(sample: &Sample, values: &[f64]) -> Result<Calibration, Error> {
    // Platt's targets allow for one unseen row of each class. Weights are relative to their mean.
    let mean_weight = sample.weights.iter().sum::<f64>() / values.len() as f64;
    let [positives, negatives] = sample.class_weights().map(|weight| weight / mean_weight);
    let target = |y: f64| {
        if y > 0.0 { (positives + 1.0) / (positives + 2.0) } else { 1.0 / (negatives + 2.0) }
    };
    // If all values are zero, an infinite unit makes the slope zero.
    let unit = Some(largest(values)).filter(|unit| unit.is_normal()).unwrap_or(f64::INFINITY);
    let rows =
        || sample.iter().zip(values).map(|((_, y, w), f)| (f / unit, target(y), w / mean_weight));
    let loss = |[a, b]: [f64; 2]| -> f64 {
        let softplus = |z: f64| z.max(0.0) + (-z.abs()).exp().ln_1p();
        rows().map(|(f, t, w)| w * (softplus(a * f + b) - (1.0 - t) * (a * f + b))).sum()
    };

    let mut point = [0.0, ((negatives + 1.0) / (positives + 1.0)).ln()];
    for _ in 0..MAX_NEWTON_STEPS {
        let (mut slope, mut curvature) = ([0.0; 2], [[RIDGE, 0.0], [0.0, RIDGE]]);
        for (f, t, w) in rows() {
            let (p, x) = (falling_logistic(point[0] * f + point[1]), [f, 1.0]);
            for i in 0..2 {
                slope[i] += w * (t - p) * x[i];
                (0..2).for_each(|j| curvature[i][j] += w * p * (1.0 - p) * (x[i] * x[j]));
            }
        }
        let newton = Problem::builder(curvature, &slope)
            .upper_bounds(&[-point[0], f64::INFINITY])
            .build()?;
        let (step, before) = (newton.solve(&Settings::default().assume_convex(true))?, loss(point));
        let mut trials = (0..MAX_HALVINGS)
            .map(|halvings| [0, 1].map(|i| point[i] + step.x[i] * 0.5_f64.powi(halvings)));
        match trials.find(|&trial| loss(trial) < before) {
            Some(better) if -step.objective > NEGLIGIBLE_GAIN * before => point = better,
            _ => break,
        }
    }
    Ok(Calibration::Sigmoid { a: point[0].min(0.0) / unit, b: point[1] })
}

/// The mean absolute error, without the errors beyond five standard deviations, as in LIBSVM.
fn laplace(sample: &Sample, values: &[f64]) -> Calibration {
    let mean_within = |limit: f64| {
        let errors = sample
            .iter()
            .zip(values)
            .map(|((_, y, w), f)| ((y - f).abs(), w))
            .filter(|e| e.0 <= limit);
        let (sum, total) =
            errors.fold((0.0, 0.0), |(sum, total), (error, w)| (sum + w * error, total + w));
        sum / total
    };
    Calibration::Laplace {
        scale: mean_within(5.0 * std::f64::consts::SQRT_2 * mean_within(f64::INFINITY)),
    }
}

/// LIBSVM's marks: midway between the quintiles of the negative values, zero, and those of the rest.
fn density(mut values: Vec<f64>) -> Option<Calibration> {
    values.sort_by(f64::total_cmp);
    let (outside, inside) = values.split_at(values.partition_point(|&f| f < 0.0));
    let edge = |i: usize| match i {
        0..5 => outside[i * outside.len() / 5],
        5 => 0.0,
        _ => inside[(i - 5) * inside.len() / 5 - 1],
    };
    let marks = || std::array::from_fn(|i| 0.5 * (edge(i) + edge(i + 1)));
    (outside.len().min(inside.len()) >= 5).then(|| Calibration::Density { marks: marks() })
}
