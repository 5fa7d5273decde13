//! Judges an outcome from the textbook's conditions. It uses none of the library's arithmetic.

use svm::{Error, Formulation, Kernel, Loss, Model, Overlap};

use super::cases::Case;
use super::extended::Extended;

/// The default tolerance, and a twentieth more for the rounding in the library's own f.
const TOLERANCE: f64 = 1.05e-3;
/// The relative error allowed in a sum of multipliers, and in w = Σ cᵢxᵢ.
const SUM_ERROR: f64 = 1e-7;

#[derive(Debug, PartialEq)]
pub enum Judgement {
    /// A model that meets its conditions, or a valid proof that no hard margin exists.
    Right,
    /// ν is infeasible, or too small to leave a margin. No proof comes with that.
    UnsuitableNu,
    /// Any other error, which claims nothing which could be checked.
    Refused(String),
    False(String),
}

pub fn judge(case: &Case, outcome: &Result<Model, Error>) -> Judgement {
    let verdict = match outcome {
        Ok(model) => check_model(case, model),
        Err(Error::NotSeparable(overlap)) => check_overlap(case, overlap),
        Err(Error::NoMargin { .. } | Error::InfeasibleNu { .. }) => return Judgement::UnsuitableNu,
        Err(error) => return Judgement::Refused(error.to_string()),
    };
    verdict.map_or_else(Judgement::False, |()| Judgement::Right)
}

fn at_most(what: &str, found: f64, allowed: f64) -> Result<(), String> {
    if found <= allowed { Ok(()) } else { Err(format!("{what} is {found:e}, over {allowed:e}")) }
}

fn dot(u: &[f64], v: &[f64]) -> Extended {
    u.iter().zip(v).filter(|pair| *pair.0 != 0.0).map(|(&u, &v)| Extended::from(u) * v).sum()
}

fn kernel(case: &Case, i: usize, j: usize) -> Extended {
    let (u, v) = (&case.rows[i], &case.rows[j]);
    match case.kernel {
        Kernel::Polynomial { gamma, coef0, degree } => {
            let base = dot(u, v) * gamma + coef0;
            (1..degree).fold(base, |power, _| power * base)
        }
        Kernel::Gaussian { gamma } => {
            let differences = u.iter().zip(v).map(|(&u, &v)| Extended::from(u) - v);
            (differences.map(|d| d * d).sum::<Extended>() * -gamma).exp()
        }
        _ => dot(u, v),
    }
}

fn largest_kernel_value(case: &Case) -> f64 {
    (0..case.rows.len()).map(|i| kernel(case, i, i).rounded()).fold(0.0, f64::max)
}

fn check_overlap(case: &Case, overlap: &Overlap) -> Result<(), String> {
    let terms = || overlap.rows.iter().zip(&overlap.weights).map(|(&i, w)| (i, w * case.labels[i]));
    for side in [1.0, -1.0] {
        let total: f64 = terms().map(|(_, c)| (side * c).max(0.0)).sum();
        at_most("the error in a class's total weight", (total - 1.0).abs(), SUM_ERROR)?;
    }
    if matches!(case.kernel, Kernel::Linear) {
        // Each feature is judged by its own extent, so that a huge one excuses no other.
        return (0..case.rows[0].len()).try_for_each(|k| {
            let distance: Extended =
                terms().map(|(i, c)| Extended::from(c) * case.rows[i][k]).sum();
            let extent = case.rows.iter().map(|row| row[k].abs()).fold(0.0, f64::max);
            at_most("the distance between the hulls", distance.rounded().abs(), SUM_ERROR * extent)
        });
    }
    let pairs = terms().flat_map(|(i, a)| terms().map(move |(j, b)| kernel(case, i, j) * a * b));
    let square = pairs.sum::<Extended>().rounded();
    at_most("the hulls' squared distance", square, 1e-8 * largest_kernel_value(case))
}

fn check_model(case: &Case, model: &Model) -> Result<(), String> {
    let (machine, n) = (&model.machines()[0], case.rows.len());
    let rows = model.support_rows().ok_or("it lists no rows")?;
    let terms =
        || machine.support().iter().zip(machine.coefficients()).map(|(&v, &c)| (rows[v], c));
    let mut coefficients = vec![0.0; n];
    terms().for_each(|(i, c)| coefficients[i] = c);
    let size: f64 = coefficients.iter().map(|c| c.abs()).sum();

    let w = machine.weights().map(|w| w.to_dense(case.rows[0].len()));
    for (k, &w) in w.iter().flatten().enumerate() {
        let sum: Extended = terms().map(|(i, c)| Extended::from(c) * case.rows[i][k]).sum();
        let extent = case.rows.iter().map(|row| row[k].abs()).fold(0.0, f64::max);
        let allowed = SUM_ERROR * size * extent + f64::MIN_POSITIVE;
        at_most("the error in w", (sum - w).rounded().abs(), allowed)?;
    }
    let sum = |i: usize| match &w {
        Some(w) => dot(&case.rows[i], w),
        None => terms().map(|(j, c)| kernel(case, i, j) * c).sum(),
    };
    let f: Vec<f64> = (0..n).map(|i| (sum(i) + machine.bias()).rounded()).collect();

    // The ν forms find C or ε for themselves, and the sums below tie them to ν.
    let (penalty, total) =
        (machine.penalty().ok_or("it has no penalty")?, case.weights.iter().sum::<f64>());
    let (c, tube, wanted_size) = match case.formulation {
        Formulation::CSvc { c } => (c, 0.0, size),
        Formulation::NuSvc { nu } => (penalty.positive, 0.0, nu * total * penalty.positive),
        Formulation::OneClass { nu } => (1.0, 0.0, nu * total),
        Formulation::EpsilonSvr { c, epsilon } => (c, epsilon, size),
        Formulation::NuSvr { c, nu } => (c, penalty.tube, c * nu * total),
        other => return Err(format!("{other:?} is not known")),
    };
    let span = |values: &[f64]| {
        values.iter().copied().fold(f64::MIN, f64::max)
            - values.iter().copied().fold(f64::MAX, f64::min)
    };
    let one_class = matches!(case.formulation, Formulation::OneClass { .. });
    let scale = match case.formulation {
        Formulation::EpsilonSvr { epsilon, .. } => span(&case.labels) + 2.0 * epsilon,
        Formulation::NuSvr { .. } => span(&case.labels),
        _ if one_class => span(&f).max(1e-6 * size * largest_kernel_value(case)),
        _ => 1.0,
    };
    let allowed = TOLERANCE * scale / scale.clamp(1.0, 1e6);
    // A tube of no width leaves some of a ν-SVR's multipliers to cancel each other.
    let cancels = case.formulation.kind().is_regression() && tube <= allowed;
    let excess = if cancels { size - wanted_size } else { (size - wanted_size).abs() };
    at_most("the error in Σα", excess, SUM_ERROR * wanted_size)?;
    at_most("the tube's negative width", -tube, allowed)?;
    if !one_class {
        at_most("Σαy", coefficients.iter().sum::<f64>().abs(), SUM_ERROR * size)?;
    }

    for i in 0..n {
        // Each constraint is side·f ≥ level.
        let (y, cost) = (case.labels[i], c * case.weights[i]);
        let constraints = match case.formulation.kind().is_regression() {
            true => vec![(1.0, y - tube), (-1.0, -y - tube)],
            false if one_class => vec![(1.0, 0.0)],
            false => vec![(y, 1.0)],
        };
        if constraints.iter().all(|(side, _)| side * coefficients[i] < 0.0) {
            return Err(format!("the multiplier of row {i} is negative"));
        }
        for (side, level) in constraints {
            let (alpha, slack) = ((side * coefficients[i]).max(0.0), side * f[i] - level);
            let (bound, slack) = match case.loss {
                Loss::SquaredHinge => (f64::INFINITY, slack + alpha / (2.0 * cost)),
                _ => (cost, slack),
            };
            at_most("a multiplier", alpha, bound * (1.0 + 1e-12))?;
            if alpha > 0.0 {
                at_most("a support vector's distance beyond the margin", slack, allowed)?;
            }
            if alpha < bound * (1.0 - 1e-9) {
                at_most("an unbounded row's distance inside the margin", -slack, allowed)?;
            }
        }
    }
    Ok(())
}
