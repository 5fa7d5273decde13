//! Margins and optimality conditions, recomputed from a model and data.

use super::matching::support_rows;
use crate::data::Dataset;
use crate::error::Error;
use crate::kernel::Kernel;
use crate::kernel::bulk::Gram;
use crate::model::{Kind, Machine, Model, Penalty};

/// A row this far inside the margin shows that C is finite: ten times the usual tolerance.
const CLEARLY_INSIDE: f64 = 1e-2;
/// A multiplier this close to its bound, relatively, is there but for rounding in a file.
const AT_BOUND: f64 = 1e-9;

/// One machine's margins on a data set.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Margins {
    /// ‖w‖, in the kernel's feature space.
    pub norm: f64,
    /// The rows that concern the machine: those of its two classes, or all of them.
    pub rows: Vec<RowMargin>,
    /// The optimality conditions. They hold only on the data that the model was trained on. If
    /// the machine has no [`Penalty`], as in LIBSVM's files, C and ε are inferred from it.
    pub kkt: KktReport,
}

/// Where one row lies.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RowMargin {
    /// The row's number in the data.
    pub row: usize,
    /// y·f(x) for a classifier, f(x) for one class, and ε − |y − f(x)| for a regression.
    pub functional: f64,
    /// The functional margin over ‖w‖: for a classifier, the signed distance to the boundary.
    pub geometric: f64,
    /// The row's multiplier α, which is zero unless it is a support vector.
    pub alpha: f64,
}

/// How well a machine meets the Karush–Kuhn–Tucker conditions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct KktReport {
    /// The most by which a row is on the wrong side of its margin: inside it with α under its
    /// bound, or beyond it with α above zero.
    pub violation: f64,
    /// The most by which a multiplier is outside its bounds.
    pub bound_violation: f64,
    /// |Σ αᵢyᵢ|, which should be zero. One-class machines have no such condition.
    pub imbalance: f64,
    /// ½‖w‖² plus the cost of the rows inside the margin.
    pub primal_objective: f64,
    /// The minimised dual. At the optimum it is minus the primal objective.
    pub dual_objective: f64,
    /// The number of support vectors with α under its bound, which lie on the margin.
    pub free: usize,
    /// The number of support vectors with α at its bound.
    pub at_bound: usize,
    /// The number of support vectors that are not rows of this data.
    pub unmatched: usize,
}

impl Model {
    /// Each machine's margin 1/‖w‖: the distance from its boundary to where |f| = 1. The gap
    /// between two classes is twice as wide.
    ///
    /// It is NaN for a precomputed kernel's model that was built from parts, which holds no kernel
    /// values; [`margins`](Self::margins) gets them from the data.
    pub fn margin(&self) -> Vec<f64> {
        let trained = self.machines().iter().map(|machine| Some(machine.summary?.norm));
        let norms = trained.collect::<Option<_>>().unwrap_or_else(|| self.norms());
        norms.into_iter().map(f64::recip).collect()
    }

    /// Each machine's margins and KKT report on `data`, from nothing but the model and the data.
    ///
    /// # Errors
    /// As for [`decision_values`](Self::decision_values).
    pub fn margins(&self, data: &Dataset) -> Result<Vec<Margins>, Error> {
        let (support_rows, norms) = (support_rows(self, data), self.norms());
        let machines = self.machines().iter().zip(self.observations(data)?).zip(norms);
        let measure = |((machine, mut seen), norm): ((&Machine, Vec<Observation>), f64)| {
            let mut unmatched = 0;
            for (&vector, &coefficient) in machine.support.iter().zip(&machine.coefficients) {
                match support_rows[vector]
                    .and_then(|row| seen.binary_search_by_key(&row, |o| o.row).ok())
                {
                    Some(at) => seen[at].coefficient = coefficient,
                    None => unmatched += 1,
                }
            }
            let from_data =
                || seen.iter().map(|o| o.coefficient * (o.f - machine.bias)).sum::<f64>();
            let norm =
                if norm.is_nan() && unmatched == 0 { from_data().max(0.0).sqrt() } else { norm };
            let mut margins = measure(self.kind(), machine, &seen, norm);
            margins.kkt.unmatched = unmatched;
            margins
        };
        Ok(machines.map(measure).collect())
    }

    /// Each machine's ‖w‖, from w itself or as √(cᵀKc).
    fn norms(&self) -> Vec<f64> {
        let needs_gram = !matches!(self.kernel(), Kernel::Linear | Kernel::Precomputed);
        let gram = needs_gram
            .then(|| Gram::computed(self.kernel(), self.support_vectors()).ok())
            .flatten();
        let norm = |machine: &Machine| match (machine.weights(), &gram) {
            (Some(w), _) => w.dot(w).sqrt(),
            (None, Some(gram)) => {
                let Machine { support, coefficients, .. } = machine;
                let terms =
                    gram.multiply(support, support, coefficients).into_iter().zip(coefficients);
                terms.map(|(sum, c)| sum * c).sum::<f64>().max(0.0).sqrt()
            }
            (None, None) => f64::NAN,
        };
        self.machines().iter().map(norm).collect()
    }

    /// For each machine, the rows that concern it, in order.
    fn observations(&self, data: &Dataset) -> Result<Vec<Vec<Observation>>, Error> {
        // For each class, or for all rows if there are none: its machines, and its side in each.
        let mut roles = vec![Vec::new(); self.classes().len().max(1)];
        for (index, machine) in self.machines().iter().enumerate() {
            let Some([positive, negative]) = machine.classes else {
                roles[0].push((index, 1.0));
                continue;
            };
            roles[positive].push((index, 1.0));
            roles[negative].push((index, -1.0));
        }
        let roles_of =
            |row: usize| match self.classes().iter().position(|&c| c == data.labels()[row]) {
                None if self.kind().is_classification() => &[][..],
                class => &roles[class.unwrap_or(0)],
            };
        let width = roles[0].len().max(1);
        let values = self.map_rows(data.features(), width, |row, values, out| {
            out.iter_mut().zip(roles_of(row)).for_each(|(f, &(index, _))| *f = values[index]);
            Ok(())
        })?;
        let mut seen = vec![Vec::new(); self.machines().len()];
        for (row, values) in values.chunks(width).enumerate() {
            for (&f, &(index, side)) in values.iter().zip(roles_of(row)) {
                let target = if self.kind().is_regression() { data.labels()[row] } else { side };
                seen[index].push(Observation {
                    row,
                    target,
                    weight: data.weight(row),
                    f,
                    coefficient: 0.0,
                });
            }
        }
        Ok(seen)
    }
}

/// One row, as one machine sees it.
#[derive(Clone, Copy)]
struct Observation {
    row: usize,
    /// A regression's label, and otherwise ±1.
    target: f64,
    weight: f64,
    f: f64,
    coefficient: f64,
}

impl Observation {
    /// The row's constraint has the form side·f ≥ level. Of a regression's two, this is the one
    /// that has the multiplier, or else the nearer.
    fn constraint(&self, kind: Kind, tube: f64) -> (f64, f64) {
        match kind {
            Kind::CSvc | Kind::NuSvc => (self.target, 1.0),
            Kind::OneClass => (1.0, 0.0),
            Kind::EpsilonSvr | Kind::NuSvr => {
                let pull =
                    if self.coefficient == 0.0 { self.target - self.f } else { self.coefficient };
                (pull.signum(), pull.signum() * self.target - tube)
            }
        }
    }
}

fn measure(kind: Kind, machine: &Machine, seen: &[Observation], norm: f64) -> Margins {
    let penalty = machine.penalty.unwrap_or_else(|| inferred_penalty(kind, seen));
    let (sum, half_square) = (machine.coefficients.iter().sum::<f64>(), 0.5 * norm * norm);
    let mut kkt = KktReport {
        primal_objective: half_square,
        dual_objective: half_square,
        ..KktReport::default()
    };
    match kind {
        Kind::OneClass => kkt.primal_objective += machine.bias * sum,
        _ => kkt.imbalance = sum.abs(),
    }
    let mut rows = Vec::with_capacity(seen.len());
    for observation @ &Observation { row, target, weight, f, coefficient } in seen {
        let (side, level) = observation.constraint(kind, penalty.tube);
        let (alpha, slack) = (side * coefficient, side * f - level);
        let functional =
            if kind.is_regression() { penalty.tube - (target - f).abs() } else { side * f };
        rows.push(RowMargin { row, functional, geometric: functional / norm, alpha });

        let bound = if weight == 0.0 {
            0.0
        } else {
            weight * if side > 0.0 { penalty.positive } else { penalty.negative }
        };
        let (supports, has_room) = (alpha > 0.0, alpha < bound * (1.0 - AT_BOUND));
        let wrong = [supports.then_some(slack), has_room.then_some(-slack)];
        kkt.violation = wrong.into_iter().flatten().fold(kkt.violation, f64::max);
        kkt.bound_violation = kkt.bound_violation.max(-alpha).max(alpha - bound);
        kkt.primal_objective += if bound.is_finite() { bound * (-slack).max(0.0) } else { 0.0 };
        kkt.dual_objective -= alpha * level;
        kkt.free += usize::from(supports && has_room);
        kkt.at_bound += usize::from(supports && !has_room);
    }
    Margins { norm, rows, kkt }
}

/// The tube passes through the support vector of least error. A side's bound is its largest
/// multiplier, if any support vector on that side is inside the margin.
fn inferred_penalty(kind: Kind, seen: &[Observation]) -> Penalty {
    let support = || seen.iter().filter(|o| o.coefficient != 0.0 && o.weight > 0.0);
    let errors = support().map(|o| (o.target - o.f).abs());
    let tube = errors.reduce(f64::min).filter(|_| kind.is_regression()).unwrap_or(0.0);
    let [positive, negative] = [1.0, -1.0].map(|side| {
        let own = || support().filter(move |o| side * o.coefficient > 0.0);
        let soft = own().any(|o| side * o.f < o.constraint(kind, tube).1 - CLEARLY_INSIDE);
        if soft {
            own().map(|o| o.coefficient.abs() / o.weight).fold(0.0, f64::max)
        } else {
            f64::INFINITY
        }
    });
    Penalty { positive, negative, tube }
}
