use std::io::{self, Write};

use text::Exact;

use super::{KINDS, machine_of};
use crate::io::libsvm::words;
use crate::io::model_file::custom_kernel;
use crate::io::{Error, ModelFile};
use crate::kernel::Kernel;
use crate::model::{Calibration, Machine, Model, Multiclass};

pub(in crate::io) fn write(
    ModelFile { model, schema }: &ModelFile,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let only_w = |machine: &Machine| {
        machine.support().is_empty()
            && machine.weights().is_some_and(|w| w.nonzeros().next().is_some())
    };
    if model.multiclass() != Multiclass::OneAgainstOne || model.machines().iter().any(only_w) {
        return Err(Error::invalid(
            "LIBSVM's model format holds neither weights alone nor one class against the rest; name the model *.json",
        ));
    }
    let earlier_class_positive = |machine: &Machine| match machine.classes() {
        Some([positive, negative]) if positive > negative => machine.clone().reversed(),
        _ => machine.clone(),
    };
    let machines: Vec<_> = model.machines().iter().map(earlier_class_positive).collect();
    let vectors = model.support_vectors();
    if !model.machines().iter().all(|machine| survives_without_weights(model, machine)) {
        return Err(Error::invalid(
            "LIBSVM's model format omits w, and on such unscaled data the support vectors do not give it back; name the model *.json",
        ));
    }
    let class_of = model.support_classes().unwrap_or_else(|| vec![0; vectors.rows()]);
    write_header(model, &machines, &class_of, out)?;

    let classes = class_count(model);
    let mut order: Vec<_> = (0..vectors.rows()).collect();
    order.sort_by_key(|&vector| class_of[vector]);
    let mut unwritten: usize =
        machines.iter().map(|m| m.coefficients().iter().filter(|&&c| c != 0.0).count()).sum();
    for (place, &vector) in order.iter().enumerate() {
        for column in 0..classes - 1 {
            let machine = &machines[machine_of(classes, class_of[vector], column)];
            let coefficient = machine
                .support()
                .binary_search(&vector)
                .map_or(0.0, |at| machine.coefficients()[at]);
            unwritten -= usize::from(coefficient != 0.0);
            write!(out, "{} ", Exact(coefficient))?;
        }
        let row = vectors.row(vector);
        if matches!(model.kernel(), Kernel::Precomputed) {
            words::write_pairs(out, row.nonzeros().map(|(column, _)| (0, column as f64 + 1.0)))?;
        } else {
            // The format does not say where indices start or end, so the first vector spells that out if it matters.
            let absent = |end: Option<usize>| {
                end.filter(|&end| place == 0 && row.get(end) == 0.0).map(|end| (end, 0.0))
            };
            let last = vectors.columns().checked_sub(1);
            let first = last.filter(|&last| schema.zero_based && last > 0).map(|_| 0);
            let last = last.filter(|_| schema.zero_based || !schema.columns.is_empty());
            let entries = absent(first).into_iter().chain(row.nonzeros()).chain(absent(last));
            words::write_pairs(
                out,
                entries.map(|(column, value)| (column + schema.first_index(), value)),
            )?;
        }
    }
    match unwritten {
        0 => Ok(()),
        _ => Err(Error::invalid(
            "LIBSVM's model format cannot hold a support vector of several classes; name the model *.json",
        )),
    }
}

/// Whether a linear machine predicts nearly the same with Σαyx, which can cancel, as with its own w.
fn survives_without_weights(model: &Model, machine: &Machine) -> bool {
    /// The support vectors on which the two are compared.
    const SAMPLE: usize = 16;
    /// The largest difference allowed, as a share of the scale of f.
    const MOST_DRIFT: f64 = 0.1;
    let (vectors, Some(w)) = (model.support_vectors(), machine.weights()) else { return true };
    let Ok(rebuilt) = vectors.exact_combination(machine.support(), machine.coefficients()) else {
        return false;
    };
    let step = machine.support().len().div_ceil(SAMPLE).max(1);
    let sample = machine.support().iter().step_by(step).map(|&vector| vectors.row(vector));
    let (mut drift, mut size) = (0.0_f64, 1.0_f64);
    // Other readers sum without compensation, and round each term αxᵢ·x.
    let square = |x: crate::Row| x.values.iter().map(|x| x * x).sum::<f64>();
    let terms: f64 = machine.terms().map(|(vector, c)| c * c * square(vectors.row(vector))).sum();
    for x in sample {
        let (own, rounding) = (x.dot(w), 0.5 * f64::EPSILON * (terms * square(x)).sqrt());
        drift = drift.max((own - x.dot(rebuilt.row(0))).abs() + rounding);
        size =
            size.max(if model.kind().is_regression() { own + machine.bias() } else { own }.abs());
    }
    // A classifier's f is 1 on its margin.
    drift <= MOST_DRIFT * if model.kind().is_classification() { 1.0 } else { size }
}

/// The format counts two classes for a model that has none.
fn class_count(model: &Model) -> usize {
    if model.kind().is_classification() { model.classes().len() } else { 2 }
}

fn write_header(
    model: &Model,
    machines: &[Machine],
    class_of: &[usize],
    out: &mut dyn Write,
) -> Result<(), Error> {
    let (kernel, degree, coef0) = match *model.kernel() {
        Kernel::Linear => ("linear", None, None),
        Kernel::Polynomial { degree, coef0, .. } => {
            ("polynomial", Some(f64::from(degree)), Some(coef0))
        }
        Kernel::Gaussian { .. } => ("rbf", None, None),
        Kernel::Sigmoid { coef0, .. } => ("sigmoid", None, Some(coef0)),
        Kernel::Precomputed => ("precomputed", None, None),
        Kernel::Custom(_) => return Err(custom_kernel()),
        ref other => {
            return Err(Error::invalid(format!(
                "LIBSVM's model format cannot hold the {} kernel; name the model *.json",
                other.name()
            )));
        }
    };
    for (name, _) in KINDS.iter().filter(|kind| kind.1 == model.kind()) {
        writeln!(out, "svm_type {name}")?;
    }
    writeln!(out, "kernel_type {kernel}")?;
    list(out, "degree", degree)?;
    list(out, "gamma", model.kernel().gamma())?;
    list(out, "coef0", coef0)?;
    write!(out, "nr_class {}\ntotal_sv {}\nrho", class_count(model), class_of.len())?;
    machines.iter().try_for_each(|machine| write!(out, " {}", Exact(-machine.bias())))?;
    writeln!(out)?;
    list(out, "label", model.classes().iter().copied())?;

    let (mut slopes, mut offsets, mut density) = (Vec::new(), Vec::new(), Vec::new());
    for calibration in
        machines.iter().filter_map(Machine::calibration).filter(|_| model.is_calibrated())
    {
        match calibration {
            Calibration::Sigmoid { a, b } => {
                slopes.push(a);
                offsets.push(b);
            }
            Calibration::Laplace { scale } => slopes.push(scale),
            Calibration::Density { marks } => density.extend(marks),
        }
    }
    list(out, "probA", slopes)?;
    list(out, "probB", offsets)?;
    list(out, "prob_density_marks", density)?;
    let size = |class: usize| class_of.iter().filter(|&&of| of == class).count() as f64;
    list(out, "nr_sv", (0..model.classes().len()).map(size))?;
    Ok(writeln!(out, "SV")?)
}

/// Writes a keyword's line, unless it has no values.
fn list(
    out: &mut dyn Write,
    keyword: &str,
    values: impl IntoIterator<Item = f64>,
) -> io::Result<()> {
    let values: Vec<_> = values.into_iter().map(|value| Exact(value).to_string()).collect();
    if values.is_empty() { Ok(()) } else { writeln!(out, "{keyword} {}", values.join(" ")) }
}
