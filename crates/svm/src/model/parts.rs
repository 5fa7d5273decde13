//! A trained model, and its construction from parts.

use std::sync::Arc;

use super::expansion::Prepared;
use crate::data::{Features, Row};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::model::{Calibration, Kind, Loss, Machine, Multiclass, Penalty, Regulariser};

/// A trained SVM: support vectors, and the [machines](Machine) that share them.
///
/// A classifier of k classes has a machine for each pair of positions in [`classes`](Self::classes),
/// in the order (0, 1), (0, 2), …, (1, 2), …. With two classes a positive f means the larger label,
/// and with more it means the class listed earlier. Trained [one against the rest](Multiclass), it has
/// a machine for each class instead.
#[derive(Clone, Debug)]
pub struct Model {
    kind: Kind,
    kernel: Kernel,
    support_vectors: Features,
    support_rows: Option<Vec<usize>>,
    classes: Vec<f64>,
    machines: Vec<Machine>,
    loss: Loss,
    regulariser: Regulariser,
    multiclass: Multiclass,
    pub(super) prepared: Arc<Prepared>,
}

impl Model {
    /// Starts a model from parts, as a file reader does.
    ///
    /// ```
    /// use svm::{Features, Kernel, Kind, Machine, Model};
    ///
    /// let support_vectors = Features::from_rows(&[[3.0, 3.0], [1.0, 1.0]])?;
    /// let model = Model::builder(Kind::CSvc, Kernel::Linear, support_vectors)
    ///     .classes(vec![1.0, -1.0])
    ///     .machine(Machine::new(vec![0, 1], vec![0.25, -0.25], -2.0).with_classes(0, 1))
    ///     .build()?;
    /// assert_eq!(model.decision_values(&Features::from_rows(&[[4.0, 3.0]])?)?, [1.5]);
    /// # Ok::<(), svm::Error>(())
    /// ```
    pub fn builder(kind: Kind, kernel: Kernel, support_vectors: Features) -> ModelBuilder {
        ModelBuilder(Self {
            kind,
            kernel,
            support_vectors,
            support_rows: None,
            classes: vec![],
            machines: vec![],
            loss: Loss::Hinge,
            regulariser: Regulariser::L2,
            multiclass: Multiclass::OneAgainstOne,
            prepared: Arc::default(),
        })
    }

    /// The kind of machine.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The kernel.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The loss that it was trained with.
    pub fn loss(&self) -> Loss {
        self.loss
    }

    /// The penalty on w that it was trained with.
    pub fn regulariser(&self) -> Regulariser {
        self.regulariser
    }

    /// How its classes are divided among its machines. Two classes always make one pair.
    pub fn multiclass(&self) -> Multiclass {
        self.multiclass
    }

    /// A classifier's labels, and nothing for other kinds. A tied vote goes to the earliest.
    pub fn classes(&self) -> &[f64] {
        &self.classes
    }

    /// The decision functions.
    pub fn machines(&self) -> &[Machine] {
        &self.machines
    }

    /// The support vectors of all machines, each once. Training groups them by class, in the
    /// order of [`classes`](Self::classes), and keeps the data's order within a class.
    pub fn support_vectors(&self) -> &Features {
        &self.support_vectors
    }

    /// The training row of each support vector, if that is known.
    pub fn support_rows(&self) -> Option<&[usize]> {
        self.support_rows.as_deref()
    }

    /// For a classifier of pairs, the position in [`classes`](Self::classes) of each support vector's class.
    /// A vector that no machine uses counts with the one before it.
    pub fn support_classes(&self) -> Option<Vec<usize>> {
        let mut known = vec![None; self.support_vectors.rows()];
        for machine in &self.machines {
            let classes = machine.classes?;
            for (vector, c) in machine.terms().filter(|term| term.1 != 0.0) {
                known[vector] = Some(classes[usize::from(c < 0.0)]);
            }
        }
        let carry = |last: &mut usize, class: Option<usize>| {
            *last = class.unwrap_or(*last);
            Some(*last)
        };
        self.kind.is_classification().then(|| known.into_iter().scan(0, carry).collect())
    }

    /// Whether every machine has a [`Calibration`].
    pub fn is_calibrated(&self) -> bool {
        self.machines.iter().all(|machine| machine.calibration.is_some())
    }

    /// This linear model with another w and b for each machine. It has no support vectors, probabilities or
    /// summaries, since those belong to the old ones.
    ///
    /// ```
    /// # use svm::{Dataset, Features, Formulation, Kernel, Trainer};
    /// # let data = Dataset::new(Features::from_rows(&[[3.0], [1.0]])?, vec![1.0, -1.0])?;
    /// let model = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).train(&data)?;
    /// let moved = model.with_weights(&Features::from_rows(&[[1.0]])?, &[-10.0])?;
    /// assert_eq!(moved.decision_values(data.features())?, [-7.0, -9.0]);
    /// # Ok::<(), svm::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless the kernel is linear, and each machine has a row of the model's width and a finite bias.
    pub fn with_weights(&self, weights: &Features, biases: &[f64]) -> Result<Self, Error> {
        let (machines, columns) = (self.machines.len(), self.support_vectors.columns());
        if (weights.rows(), weights.columns(), biases.len()) != (machines, columns, machines) {
            return Err(Error::Shape(format!(
                "the model needs {machines} by {columns} weights, and a bias for each row"
            )));
        }
        let machine = |((old, w), &bias): ((&Machine, Row), &f64)| {
            let new = Machine { classes: old.classes, ..Machine::new(vec![], vec![], bias) };
            Ok(new.with_weights(Features::single_row(columns, w.nonzeros())?))
        };
        let machines = self.machines.iter().zip(weights.iter()).zip(biases).map(machine);
        ModelBuilder(Self {
            support_vectors: self.support_vectors.select(&[]),
            support_rows: self.support_rows.as_ref().map(|_| Vec::new()),
            machines: machines.collect::<Result<_, Error>>()?,
            ..self.clone()
        })
        .build()
    }

    /// The labels of a machine's positive and negative side. The rest have NaN.
    pub(crate) fn pair_labels(&self, machine: usize) -> [f64; 2] {
        match self.machines[machine].classes {
            Some(sides) => sides.map(|class| self.classes[class]),
            None => [self.classes.get(machine).copied().unwrap_or(1.0), f64::NAN],
        }
    }

    /// Whether the support vectors are as wide as the training data. Training records their rows. LIBSVM's format
    /// does not, and its vectors end at their last nonzero.
    pub(crate) fn has_exact_width(&self) -> bool {
        self.support_rows.is_some()
    }

    /// Refuses a dense row that is too short, or too long for a width that is `exact`.
    pub(crate) fn check_width(&self, given: usize, exact: bool) -> Result<(), Error> {
        let width = self.support_vectors.columns();
        if given == width || given > width && !exact {
            return Ok(());
        }
        let what = match self.kernel {
            Kernel::Precomputed => "kernel values, one for each training row",
            _ => "features",
        };
        let least = if exact { "" } else { "at least " };
        Err(Error::Shape(format!("the model takes {least}{width} {what}, not {given}")))
    }
}

/// The parts of a [`Model`], not yet checked.
#[derive(Clone, Debug)]
pub struct ModelBuilder(Model);

impl ModelBuilder {
    /// Sets a classifier's labels.
    pub fn classes(mut self, labels: Vec<f64>) -> Self {
        self.0.classes = labels;
        self
    }

    /// Sets the loss.
    pub fn loss(mut self, loss: Loss) -> Self {
        self.0.loss = loss;
        self
    }

    /// Sets the penalty on w.
    pub fn regulariser(mut self, regulariser: Regulariser) -> Self {
        self.0.regulariser = regulariser;
        self
    }

    /// Sets how the classes are divided among machines. Those of one class against the rest come
    /// in the order of the classes, of which there must be more than two, and name none.
    pub fn multiclass(mut self, multiclass: Multiclass) -> Self {
        self.0.multiclass = multiclass;
        self
    }

    /// Sets the training row of each support vector.
    pub fn support_rows(mut self, rows: Vec<usize>) -> Self {
        self.0.support_rows = Some(rows);
        self
    }

    /// Adds the next machine. A classifier's come in the order of their pairs; either class of a
    /// pair may be the positive one, and the machine is reversed if the model's rule differs.
    pub fn machine(mut self, machine: Machine) -> Self {
        self.0.machines.push(machine);
        self
    }

    /// Builds the model with these machines and training rows, as a file gives them.
    #[cfg(feature = "serde")]
    pub(crate) fn build_with(
        self,
        machines: Vec<Machine>,
        support_rows: Option<Vec<usize>>,
    ) -> Result<Model, Error> {
        Self(Model { machines, support_rows, ..self.0 }).build()
    }

    /// Checks the parts against each other.
    ///
    /// # Errors
    /// If counts or positions disagree, a number is not finite, or a part does not suit the kind.
    pub fn build(self) -> Result<Model, Error> {
        // A clone of this builder must not share what prediction derives from these parts.
        let mut model = Model { prepared: Arc::default(), ..self.0 };
        model.kernel.check()?;
        model.support_vectors = model.support_vectors.owned()?;
        let domain = model.kernel.check_domain(&model.support_vectors);
        domain
            .map_err(|error| Error::InvalidModel(format!("among its support vectors, {error}")))?;
        check_counts(&model).map_err(Error::InvalidModel)?;
        let paired = model.multiclass == Multiclass::OneAgainstOne;
        let mut pairs = pairs(if paired { model.classes.len() } else { 0 });
        for (index, mut machine) in std::mem::take(&mut model.machines).into_iter().enumerate() {
            let sides = pairs.next().map(|pair| sides(&model.classes, pair));
            machine.weights = machine.weights.map(Features::owned).transpose()?;
            if machine.classes != sides {
                machine = machine.reversed();
            }
            let named = |cause| Error::InvalidModel(format!("machine {index} {cause}"));
            check_machine(&model, &machine, sides).map_err(named)?;
            if matches!(model.kernel, Kernel::Linear) && machine.weights.is_none() {
                // A model without training rows, as from LIBSVM's format, never had a w to reproduce.
                let combine = match model.support_rows {
                    Some(_) => Features::combination,
                    None => Features::exact_combination,
                };
                let weights =
                    combine(&model.support_vectors, &machine.support, &machine.coefficients);
                machine.weights = Some(weights.map_err(|_| named("has weights that overflow"))?);
            }
            model.machines.push(machine);
        }
        Ok(model)
    }
}

/// The pairs of `classes` positions, in the order of a model's machines.
pub(crate) fn pairs(classes: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..classes).flat_map(move |first| (first + 1..classes).map(move |second| [first, second]))
}

/// The positive and the negative class of a pair's machine.
pub(crate) fn sides(labels: &[f64], [first, second]: [usize; 2]) -> [usize; 2] {
    if labels.len() == 2 && labels[second] > labels[first] {
        [second, first]
    } else {
        [first, second]
    }
}

fn check_counts(model: &Model) -> Result<(), String> {
    let (classes, vectors) = (model.classes.len(), model.support_vectors.rows());
    if model.kind.is_classification() == (classes == 0) {
        return Err(format!("{classes} classes do not suit a model of kind {:?}", model.kind));
    }
    if model.regulariser == Regulariser::L1 && model.loss != Loss::SquaredHinge {
        return Err("the L1 penalty needs the squared hinge".into());
    }
    let mut labels = model.classes.clone();
    labels.sort_by(f64::total_cmp);
    if !labels.iter().all(|label| label.is_finite()) || !labels.is_sorted_by(|a, b| a < b) {
        return Err("the class labels are not finite and distinct".into());
    }
    let needed = match (model.multiclass, classes) {
        (Multiclass::OneAgainstOne, 0) => 1,
        (Multiclass::OneAgainstOne, _) => classes.saturating_mul(classes - 1) / 2,
        (Multiclass::OneAgainstRest, 3..) => classes,
        (Multiclass::OneAgainstRest, _) => {
            return Err("one against the rest needs more than two classes".into());
        }
    };
    if model.machines.len() != needed {
        return Err(format!("it has {} machines and needs {needed}", model.machines.len()));
    }
    if let Some(rows) = model.support_rows.as_ref().filter(|rows| rows.len() != vectors) {
        return Err(format!("it has {} training rows for {vectors} support vectors", rows.len()));
    }
    let picks_a_column = |row: Row| row.nonzeros().map(|entry| entry.1).eq([1.0]);
    if matches!(model.kernel, Kernel::Precomputed)
        && !model.support_vectors.iter().all(picks_a_column)
    {
        return Err(
            "each support vector of a precomputed kernel must be a single 1, in its column".into(),
        );
    }
    Ok(())
}

fn check_machine(
    model: &Model,
    machine: &Machine,
    sides: Option<[usize; 2]>,
) -> Result<(), &'static str> {
    let Machine { support, coefficients, bias, .. } = machine;
    let in_range = support.last().is_none_or(|&last| last < model.support_vectors.rows());
    let weights_fit =
        |weights: &Features| weights.rows() == 1 && matches!(model.kernel, Kernel::Linear);
    let penalty_fits = |p: Penalty| p.positive >= 0.0 && p.negative >= 0.0 && p.tube.is_finite();
    let calibration_fits = |calibration| match calibration {
        Calibration::Sigmoid { a, b } => {
            model.kind.is_classification() && a.is_finite() && b.is_finite()
        }
        Calibration::Laplace { scale } => {
            model.kind.is_regression() && scale.is_finite() && scale >= 0.0
        }
        Calibration::Density { marks } => {
            model.kind == Kind::OneClass
                && marks.is_sorted()
                && marks.iter().all(|mark| mark.is_finite())
        }
    };
    let checks = [
        (machine.classes == sides, "does not name the classes of its place in the order of pairs"),
        (
            support.len() == coefficients.len(),
            "does not have one coefficient for each support vector",
        ),
        (
            in_range && support.is_sorted_by(|a, b| a < b),
            "lists support vectors that are absent or out of order",
        ),
        (
            bias.is_finite() && coefficients.iter().all(|c| c.is_finite()),
            "has a number that is not finite",
        ),
        (
            machine.weights.as_ref().is_none_or(weights_fit),
            "has weights, which must be one row of a linear model",
        ),
        (
            machine.penalty.is_none_or(penalty_fits),
            "has a penalty that is negative or not a number",
        ),
        (
            machine.calibration.is_none_or(calibration_fits),
            "has a calibration that does not suit it",
        ),
    ];
    checks.into_iter().find(|check| !check.0).map_or(Ok(()), |check| Err(check.1))
}
