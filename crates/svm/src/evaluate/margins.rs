//! Margins and optimality conditions, recomputed from a model and data.

use crate::data::Dataset;
use crate::error::Error;
use crate::kernel::Kernel;
use crate::kernel::bulk::Gram;
use crate::model::matching::support_rows;
use crate::model::{Kind, KktReport, Machine, Model, Observation, Penalty, kkt_report};

/// A row this far inside the margin shows that C is finite: ten times the usual tolerance.
const CLEARLY_INSIDE: f64 = 1e-2;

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
            for (vector, coefficient) in machine.terms() {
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
            let mut margins = measure(self, machine, &seen, norm);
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
                // One class against the rest, or a model without classes.
                for (class, roles) in roles.iter_mut().enumerate() {
                    roles.push((index, if class == index { 1.0 } else { -1.0 }));
                }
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

fn measure(model: &Model, machine: &Machine, seen: &[Observation], norm: f64) -> Margins {
    let kind = model.kind();
    let penalty = machine.penalty.unwrap_or_else(|| inferred_penalty(kind, seen));
    let row = |observation @ &Observation { row, target, f, coefficient, .. }: &Observation| {
        let side = observation.constraint(kind, penalty.tube).0;
        let functional =
            if kind.is_regression() { penalty.tube - (target - f).abs() } else { side * f };
        RowMargin { row, functional, geometric: functional / norm, alpha: side * coefficient }
    };
    let kkt = kkt_report((kind, model.loss()), machine, penalty, norm, seen.iter().copied());
    Margins { norm, rows: seen.iter().map(row).collect(), kkt }
}

/// The tube passes through the support vector of least error. A side's bound is its largest
/// multiplier, if any support vector on that side is inside the margin. A one-class machine's
/// is always one.
fn inferred_penalty(kind: Kind, seen: &[Observation]) -> Penalty {
    if kind == Kind::OneClass {
        return Penalty { positive: 1.0, negative: 1.0, tube: 0.0 };
    }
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
