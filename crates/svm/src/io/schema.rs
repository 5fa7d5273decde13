use serde::{Deserialize, Serialize};

use super::categories::Positions;
use super::{Label, Missing, Standardisation};

/// How a file's contents become features and labels. The default suits features that are used as they are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Schema {
    /// Whether the first feature has the index 0 in LIBSVM's formats, and not 1.
    pub zero_based: bool,
    /// A table's columns, in order. Empty if the data was not a table.
    pub columns: Vec<Column>,
    /// If labels are text, the name of each class. Its label is its position here.
    pub class_names: Vec<String>,
    /// The standardisation that is applied to the features, if any.
    pub standardisation: Option<Standardisation>,
    /// What is done about a table's missing cells. With none, they are refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<Missing>,
    /// Whether categories and classes that differ only in letter case are distinct.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keep_case: bool,
    /// For a one-class SVM, the label that is read as −1. Any other is then +1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outlier: Option<String>,
}

/// One column of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Column {
    /// Its name in the header, if the table had one.
    pub name: Option<String>,
    /// What it holds.
    #[serde(flatten)]
    pub role: Role,
    /// For a column of numbers and [`Missing::Mean`], what stands in for a missing cell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mean: Option<f64>,
}

/// What a table's column holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Role {
    /// One feature.
    Number,
    /// One feature for each category, which is 1 where the cell names it and 0 elsewhere.
    Text {
        /// The categories, in the order of their features.
        categories: Vec<String>,
    },
    /// The label.
    Label,
    /// The row's weight.
    Weight,
    /// Nothing that is used.
    Ignored,
}

impl Column {
    /// A column with this name and role.
    pub fn new(name: Option<String>, role: Role) -> Self {
        Self { name, role, mean: None }
    }

    /// The number of features that it gives.
    pub fn features(&self) -> usize {
        match &self.role {
            Role::Number => 1,
            Role::Text { categories } => categories.len(),
            Role::Label | Role::Weight | Role::Ignored => 0,
        }
    }
}

impl Schema {
    /// The name of the column at this position, or "column 3" if it has none.
    pub fn column_name(&self, position: usize) -> String {
        let name = self.columns.get(position).and_then(|column| column.name.clone());
        name.unwrap_or_else(|| format!("column {}", position + 1))
    }

    /// A function that names each feature: "width" or "colour=red" from a table, and otherwise its index.
    pub fn feature_names(&self) -> impl Fn(usize) -> String + use<> {
        let mut names = Vec::new();
        for (position, column) in self.columns.iter().enumerate() {
            let name = self.column_name(position);
            match &column.role {
                Role::Number => names.push(name),
                Role::Text { categories } => {
                    names.extend(categories.iter().map(|category| format!("{name}={category}")))
                }
                _ => {}
            }
        }
        let first_index = self.first_index();
        move |feature| {
            names.get(feature).cloned().unwrap_or_else(|| (feature + first_index).to_string())
        }
    }

    /// A label as the file had it: a class's name, or the number.
    pub fn label(&self, label: f64) -> Label<'_> {
        self.class_name(label).map_or(Label::Number(label), Label::Text)
    }

    /// The [label](Self::label), as text.
    pub fn label_name(&self, label: f64) -> String {
        self.label(label).to_string()
    }

    /// The label that [`label_name`](Self::label_name) gives this name.
    pub fn label_named(&self, name: &str) -> Option<f64> {
        if self.class_names.is_empty() {
            return name.parse().ok();
        }
        Positions::new(&self.class_names, self.keep_case).get(name).map(|position| position as f64)
    }

    /// Which of these unnamed columns each of the schema's is. They may be all of the training table's columns, all
    /// but its label, or only its features.
    pub(super) fn sources_in_order(
        &self,
        mut given: impl ExactSizeIterator<Item = usize>,
    ) -> Option<Vec<Option<usize>>> {
        let choices: [fn(&Column) -> bool; 3] =
            [|_| true, |column| column.role != Role::Label, |column| column.features() > 0];
        let wanted = choices.into_iter().find(|wanted| {
            self.columns.iter().filter(|column| wanted(column)).count() == given.len()
        })?;
        Some(self.columns.iter().map(|at| if wanted(at) { given.next() } else { None }).collect())
    }

    /// What a message says when [`sources_in_order`](Self::sources_in_order) finds none.
    pub(super) fn widths_needed(&self) -> String {
        let features = self.columns.iter().filter(|column| column.features() > 0).count();
        let all = self.columns.len();
        format!("the model needs {all} as in training, or its {features} features alone")
    }

    pub(super) fn class_name(&self, label: f64) -> Option<&str> {
        self.class_names
            .get(label as usize)
            .filter(|_| label >= 0.0 && label.fract() == 0.0)
            .map(String::as_str)
    }

    pub(super) fn first_index(&self) -> usize {
        usize::from(!self.zero_based)
    }

    pub(super) fn has_text_columns(&self) -> bool {
        self.columns.iter().any(|column| matches!(column.role, Role::Text { .. }))
    }

    /// For each feature of a table, whether it comes from a column of numbers.
    pub(super) fn numeric_features(&self) -> Vec<bool> {
        self.columns
            .iter()
            .flat_map(|column| std::iter::repeat_n(column.role == Role::Number, column.features()))
            .collect()
    }
}
