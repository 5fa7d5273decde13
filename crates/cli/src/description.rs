//! A model as `train`, `tune` and `inspect` describe it.

use std::fmt;

use serde::Serialize;
use svm::io::{Missing, ModelFile, Role, Schema};
use svm::{Backend, Kernel, Loss, Machine, Multiclass};
use text::count;

use crate::layout::{LISTED, Table, list, number};

/// A label, serialised as the number or the text that the data had.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Label {
    Number(f64),
    Text(String),
}

impl Label {
    /// NaN stands for all other classes.
    pub fn new(label: f64, schema: &Schema) -> Self {
        if label.is_nan() {
            Self::Text("the rest".into())
        } else if schema.class_names.is_empty() {
            Self::Number(label)
        } else {
            Self::Text(schema.label_name(label))
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(label) => text::Exact(label + 0.0).fmt(f),
            Self::Text(name) => name.fmt(f),
        }
    }
}

#[derive(Serialize)]
pub struct Description {
    kind: &'static str,
    kernel: KernelFacts,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    squared_hinge: bool,
    #[serde(flatten)]
    tube: Option<Tube>,
    features: usize,
    standardised: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    missing: Option<Missing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label_column: Option<String>,
    text_columns: Vec<TextColumn>,
    classes: Vec<Label>,
    support_vectors: usize,
    probabilities: bool,
    pub machines: Vec<MachineFacts>,
}

/// A regression's C and ε, which the user need not have chosen.
#[derive(Serialize)]
struct Tube {
    c: f64,
    epsilon: f64,
}

#[derive(Serialize)]
struct KernelFacts {
    r#type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    gamma: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    coef0: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    degree: Option<u32>,
}

#[derive(Serialize)]
struct TextColumn {
    name: String,
    categories: usize,
}

#[derive(Serialize)]
pub struct MachineFacts {
    /// The classes of a positive and of a negative decision value.
    #[serde(skip_serializing_if = "Option::is_none")]
    classes: Option<[Label; 2]>,
    b: f64,
    margin: f64,
    support_vectors: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    w: Option<Vec<Weight>>,
    #[serde(flatten)]
    pub training: Option<TrainingFacts>,
}

#[derive(Serialize)]
struct Weight {
    feature: String,
    weight: f64,
}

#[derive(Serialize)]
pub struct TrainingFacts {
    pub backend: Backend,
    pub iterations: usize,
    pub objective: f64,
    pub violation: f64,
    at_bound: usize,
    pub convex: bool,
}

impl Description {
    /// With `all_weights` false, w is given only for a model of one machine.
    pub fn new(file: &ModelFile, all_weights: bool) -> Self {
        let ModelFile { model, schema, .. } = file;
        let feature_name = schema.feature_names();
        let facts = |(at, (machine, margin)): (usize, (&Machine, f64))| {
            let weight = |(feature, weight)| Weight { feature: feature_name(feature), weight };
            let w = machine.weights().filter(|_| all_weights || model.machines().len() == 1);
            MachineFacts {
                classes: sides(file, at),
                b: machine.bias(),
                margin,
                support_vectors: machine.support().len(),
                w: w.map(|w| w.nonzeros().map(weight).collect()),
                training: machine.summary().map(|summary| {
                    let &svm::Summary {
                        backend,
                        iterations,
                        objective,
                        violation,
                        at_bound,
                        convex,
                        ..
                    } = summary;
                    TrainingFacts { backend, iterations, objective, violation, at_bound, convex }
                }),
            }
        };
        let text_column = |(at, column): (usize, &svm::io::Column)| {
            matches!(column.role, Role::Text { .. })
                .then(|| TextColumn { name: schema.column_name(at), categories: column.features() })
        };
        let penalty = model.machines().first().and_then(Machine::penalty);
        Self {
            tube: penalty
                .filter(|_| model.kind().is_regression())
                .map(|penalty| Tube { c: penalty.positive, epsilon: penalty.tube }),
            kind: model.kind().name(),
            kernel: KernelFacts::new(model.kernel()),
            squared_hinge: model.loss() == Loss::SquaredHinge,
            features: model.support_vectors().columns(),
            standardised: schema.standardisation.is_some(),
            missing: schema.missing,
            label_column: schema
                .columns
                .iter()
                .position(|column| column.role == Role::Label)
                .map(|at| schema.column_name(at)),
            text_columns: schema.columns.iter().enumerate().filter_map(text_column).collect(),
            classes: model.classes().iter().map(|&label| Label::new(label, schema)).collect(),
            support_vectors: model.support_vectors().rows(),
            probabilities: model.is_calibrated(),
            machines: model.machines().iter().zip(model.margin()).enumerate().map(facts).collect(),
        }
    }

    /// The facts about the whole model, to which a command adds its own.
    pub fn overview(&self) -> Table {
        let mut facts = Table::default();
        let probabilities = if self.probabilities { ", with probabilities" } else { "" };
        let loss = if self.squared_hinge { ", squared hinge" } else { "" };
        facts.pair("machine", format!("{}, {}{loss}{probabilities}", self.kind, self.kernel));
        if let Some(Tube { c, epsilon }) = self.tube {
            facts.pair("tube", format!("epsilon {}, C {}", number(epsilon), number(c)));
        }
        facts.pair(
            "features",
            format!("{}{}", self.features, if self.standardised { ", standardised" } else { "" }),
        );
        if !self.text_columns.is_empty() {
            let indicators = self.text_columns.iter().map(|column| column.categories).sum();
            let names = list(self.text_columns.iter().map(|column| &column.name));
            facts.pair(
                "text columns",
                format!("{names}: as {}", count(indicators, "indicator feature")),
            );
        }
        if let Some(rule) = self.missing {
            let drops = rule == Missing::Drop;
            facts.pair("missing cells", if drops { "drop their rows" } else { "take the mean" });
        }
        if let Some(column) = &self.label_column {
            facts.pair("labels", column);
        }
        if !self.classes.is_empty() {
            facts.pair("classes", list(&self.classes));
        }
        facts.pair("support vectors", self.support_vectors);
        facts
    }

    /// A row for each machine, and then w.
    pub fn write_machines(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let trained = self.machines.iter().all(|machine| machine.training.is_some());
        let header = [
            "f > 0",
            "f < 0",
            "margin",
            "b",
            "support vectors",
            "at bound",
            "objective",
            "KKT violation",
        ];
        let header =
            &header[if self.classes.is_empty() { 2 } else { 0 }..if trained { 8 } else { 5 }];
        write!(
            f,
            "\n{}",
            Table::default().row(header).some_rows(self.machines.iter().map(MachineFacts::cells))
        )?;

        for machine in self.machines.iter().take(LISTED) {
            let Some(w) = &machine.w else { continue };
            let mut w: Vec<_> = w.iter().collect();
            if w.len() > LISTED {
                w.sort_by(|a, b| b.weight.abs().total_cmp(&a.weight.abs()));
            }
            let title =
                if self.machines.len() > 1 { format!("w, {}", machine.name()) } else { "w".into() };
            let weights = w.iter().map(|weight| [weight.feature.clone(), number(weight.weight)]);
            write!(f, "\n{}", Table::default().pair("feature", title).some_rows(weights))?;
        }
        Ok(())
    }
}

impl MachineFacts {
    pub fn name(&self) -> String {
        machine_name(self.classes.as_ref())
    }

    fn cells(&self) -> Vec<String> {
        let mut cells: Vec<_> = self.classes.iter().flatten().map(Label::to_string).collect();
        cells.extend([number(self.margin), number(self.b), self.support_vectors.to_string()]);
        if let Some(TrainingFacts { at_bound, objective, violation, .. }) = self.training {
            cells.extend([
                at_bound.to_string(),
                crate::layout::significant(objective, 9),
                format!("{violation:.1e}"),
            ]);
        }
        cells
    }
}

/// The classes of a machine's positive and negative decision values.
pub fn sides(ModelFile { model, schema, .. }: &ModelFile, machine: usize) -> Option<[Label; 2]> {
    let labels = match model.multiclass() {
        Multiclass::OneAgainstRest => [model.classes()[machine], f64::NAN],
        _ => model.machines()[machine].classes()?.map(|class| model.classes()[class]),
    };
    Some(labels.map(|label| Label::new(label, schema)))
}

pub fn machine_name(sides: Option<&[Label; 2]>) -> String {
    sides.map_or("f".into(), |[positive, negative]| format!("{positive} against {negative}"))
}

impl KernelFacts {
    fn new(kernel: &Kernel) -> Self {
        let (coef0, degree) = match *kernel {
            Kernel::Polynomial { coef0, degree, .. } => (Some(coef0), Some(degree)),
            Kernel::Sigmoid { coef0, .. } => (Some(coef0), None),
            _ => (None, None),
        };
        Self { r#type: kernel.name(), gamma: kernel.gamma(), coef0, degree }
    }
}

impl fmt::Display for KernelFacts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} kernel", self.r#type)?;
        for (name, value) in
            [("degree", self.degree.map(f64::from)), ("gamma", self.gamma), ("coef0", self.coef0)]
        {
            value.map_or(Ok(()), |value| write!(f, ", {name} {}", number(value)))?;
        }
        Ok(())
    }
}
