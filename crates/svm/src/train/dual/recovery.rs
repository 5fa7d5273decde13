//! Reads w, b and α from a solution of the dual.
//!
//! A free βᵢ satisfies (Kβ)ᵢ + qᵢ + λ = 0, where λ is its sum's multiplier, so with one sum b = λ.
//! With two, b is their mean, and half their difference is the margin ρ of a ν-SVC or the tube of a
//! ν-SVR (Chang and Lin, "LIBSVM: a library for support vector machines", 2011, section 4.2).

use qp::Solution;

use super::factor::Frame;
use super::kernel_matrix::KernelMatrix;
use super::statement::{Dual, SNAPPING_DISTANCE};
use crate::data::largest;
use crate::error::Error;
use crate::kernel::Kernel;
use crate::model::{Machine, Penalty};
use crate::train::Formulation;

/// All variables of a sum are put on their bounds if that changes β and f by less than this, relatively.
const VERTEX: f64 = 1e-8;
/// A ν-SVC has no margin if ρ is under this share of the terms of f.
const NO_MARGIN: f64 = 1e-12;
/// A one-class SVM's f vanishes if the origin lies among the rows. Its scale is then taken as this
/// share of its terms.
const LEAST_SCALE: f64 = 1e-6;

pub(super) struct Recovered {
    pub machine: Machine,
    pub penalty: Penalty,
    pub norm: f64,
    pub at_bound: usize,
    /// What the solution was divided by to put the margin at |f| = 1: one, or a ν-SVC's ρ.
    pub divisor: f64,
    /// The total change in the coefficients from putting them on their bounds.
    pub snapped: f64,
}

/// The machine, whose `support` lists rows of the data.
pub(super) fn machine(
    dual: &Dual,
    solution: &Solution,
    frame: &Frame,
    matrix: &KernelMatrix,
) -> Result<Recovered, Error> {
    let beta = snapped(dual, &solution.x, frame.scale);
    let [first, last] = multipliers(dual, &beta, solution);
    let (divisor, c, tube) = match dual.formulation {
        Formulation::CSvc { c } => (1.0, c, 0.0),
        // A solve that was cut short may have no margin yet.
        Formulation::NuSvc { .. } if last <= first => (1.0, 1.0, 0.0),
        Formulation::NuSvc { .. } => (0.5 * (last - first), 1.0, 0.0),
        Formulation::OneClass { .. } => (1.0, 1.0, 0.0),
        Formulation::EpsilonSvr { c, epsilon } => (1.0, c, epsilon),
        Formulation::NuSvr { c, .. } => (1.0, c, 0.5 * (first - last)),
    };
    let count = beta.iter().filter(|&&beta| beta != 0.0).count();
    let (mut rows, mut coefficients, mut at_bound) =
        (Vec::with_capacity(count), Vec::with_capacity(count), 0);
    let step = 1 + usize::from(dual.formulation.kind().is_regression());
    for (variable, beta) in (0..).step_by(step).zip(beta.chunks(step)) {
        let coefficient: f64 = beta.iter().sum();
        if coefficient != 0.0 {
            rows.push(dual.rows[variable]);
            coefficients.push(coefficient / divisor);
            at_bound +=
                usize::from(Penalty::is_reached(coefficient.abs(), dual.bounds[variable].abs()));
        }
    }
    let penalty = Penalty { positive: c / divisor, negative: c / divisor, tube };
    let bias = 0.5 * (first + last) / divisor;
    let mut machine = Machine::new(rows, coefficients, bias).with_penalty(penalty);

    let w: Vec<f64> = solution.w.iter().map(|w| w / divisor).collect();
    machine.bias -= frame.offset(&w);
    let is_linear = matches!(matrix.kernel, Kernel::Linear);
    if is_linear {
        machine.weights = Some(match w.is_empty() {
            true => matrix.combination(&machine.support, &machine.coefficients)?,
            false => frame.weights(&w, matrix.data.features().columns())?,
        });
    }
    let square = match machine.weights().map_or(&w[..], |w| w.values) {
        [] if !is_linear => {
            let linear_part: f64 = dual.linear.iter().zip(&solution.x).map(|(q, x)| q * x).sum();
            2.0 * (solution.objective - linear_part) / (divisor * divisor)
        }
        w => w.iter().map(|w| w * w).sum(),
    };
    let snapped = beta.iter().zip(&solution.x).map(|(a, b)| (a - b).abs()).sum::<f64>() / divisor;
    Ok(Recovered { machine, penalty, norm: square.max(0.0).sqrt(), at_bound, divisor, snapped })
}

/// The size of the differences in f that matter, before any division. The ν-SVC's and the one-class
/// machine's follow ν and the kernel, and are taken as one until there is a solution.
pub(super) fn scale_of_f(dual: &Dual, solution: Option<&Solution>, frame: &Frame) -> f64 {
    match (dual.formulation, solution) {
        (Formulation::NuSvc { .. }, Some(solution)) => {
            let [first, last] = multipliers(dual, &solution.x, solution);
            (0.5 * (last - first)).max(NO_MARGIN * frame.terms_of_f(&solution.x))
        }
        // The multiplier of a row's bound is its |f|. That of a long row is counted at the usual length.
        (Formulation::OneClass { .. }, Some(Solution { x, z, .. })) => {
            let usual = frame.usual_length(x);
            let shortened = |(k, f): (usize, &f64)| f.abs() * (usual / frame.length(k)).min(1.0);
            z.iter().enumerate().map(shortened).fold(LEAST_SCALE * frame.terms_of_f(x), f64::max)
        }
        (Formulation::EpsilonSvr { .. } | Formulation::NuSvr { .. }, _) => {
            let most = dual.linear.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            most - dual.linear.iter().copied().fold(f64::INFINITY, f64::min)
        }
        _ => 1.0,
    }
}

/// Whether this is a ν-SVC whose ρ, plus the remaining violation, is within rounding of zero. If there is
/// a w, each of its entries must also be negligible for its own column's extent, since columns may differ in scale.
pub(super) fn lacks_margin(dual: &Dual, solution: &Solution, frame: &Frame) -> bool {
    if !matches!(dual.formulation, Formulation::NuSvc { .. }) {
        return false;
    }
    let ([first, last], size) = (multipliers(dual, &solution.x, solution), size(&solution.x));
    let rho = 0.5 * (last - first);
    let violation = match solution.criterion {
        qp::Criterion::ScaleFree { .. } | qp::Criterion::Residuals { .. } => 0.0,
        _ => solution.residuals.dual,
    };
    let is_significant =
        |(w, extent): (&f64, &f64)| w.abs() > NO_MARGIN.sqrt() * extent * size && *extent > 0.0;
    rho + violation <= NO_MARGIN * frame.terms_of_f(&solution.x)
        && !(rho > 0.0 && solution.w.iter().zip(&frame.extents()).any(is_significant))
}

/// β, with each variable that is within rounding of a bound put on it.
fn snapped(dual: &Dual, beta: &[f64], kernel_scale: f64) -> Vec<f64> {
    let (bounds, most) = (&dual.bounds, largest(beta));
    let nearest = |k: usize| if beta[k].abs() > 0.5 * bounds[k].abs() { bounds[k] } else { 0.0 };
    let distance = |k: usize| (beta[k] - nearest(k)).abs();
    // The size of f.
    let unit = Some(largest(&dual.linear)).filter(|&unit| unit > 0.0);
    let unit = unit.unwrap_or_else(|| kernel_scale * size(beta));
    // The squared hinge has no bound. A multiplier's size is then the one that makes its slack a unit.
    let size =
        |k: usize| if dual.diagonal[k] > 0.0 { unit / dual.diagonal[k] } else { bounds[k].abs() };
    // Where b alone fits the targets, the largest multiplier is itself rounding.
    let is_noise =
        dual.formulation.kind().is_regression() && most * kernel_scale <= SNAPPING_DISTANCE * unit;
    let (mut change, mut narrowest) = ([0.0; 2], [if is_noise { f64::INFINITY } else { most }; 2]);
    for k in 0..beta.len() {
        change[dual.group(k)] += distance(k);
        narrowest[dual.group(k)] = narrowest[dual.group(k)].min(size(k));
    }
    // A lone variable that is free only by the rounding of its sum would otherwise decide b.
    let at_vertex = [0, 1].map(|group| {
        change[group] <= VERTEX * narrowest[group] && change[group] * kernel_scale <= VERTEX * unit
    });
    let snaps =
        |k: usize| at_vertex[dual.group(k)] || distance(k) <= SNAPPING_DISTANCE * most.min(size(k));
    (0..beta.len()).map(|k| if snaps(k) { nearest(k) } else { beta[k] }).collect()
}

/// The multipliers of the first and the last sum. With no free variable to fix it, one can move
/// until some bound's multiplier changes sign, and the middle of that interval is taken.
fn multipliers(dual: &Dual, beta: &[f64], solution: &Solution) -> [f64; 2] {
    let Some(last) = solution.y.len().checked_sub(1) else { return [0.0; 2] };
    [0, last].map(|group| {
        let (mut least, mut most) = (f64::NEG_INFINITY, f64::INFINITY);
        for k in (0..beta.len()).filter(|&k| dual.group(k) == group) {
            match (beta[k], dual.bounds[k]) {
                (beta, bound) if beta == bound.min(0.0) => least = least.max(solution.z[k]),
                (beta, bound) if beta == bound.max(0.0) => most = most.min(solution.z[k]),
                _ => return solution.y[group],
            }
        }
        let shift = [0.5 * (least + most), least, most].into_iter().find(|shift| shift.is_finite());
        solution.y[group] + shift.unwrap_or(0.0)
    })
}

/// ‖values‖₁.
fn size(values: &[f64]) -> f64 {
    values.iter().map(|value| value.abs()).sum()
}
