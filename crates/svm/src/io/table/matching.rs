//! Finds a model's columns in a table that it is to predict.

use std::collections::HashMap;

use text::Quoted;

use super::missing::is_missing_label;
use super::{Layout, Table, categories, name_lines, number};
use crate::io::options::Label;
use crate::io::{Column, Error, Missing, Role, Schema};
use crate::model::Model;

impl Table<'_> {
    pub(super) fn match_model(&mut self, model: &Model, schema: &Schema) -> Result<Layout, Error> {
        let missing = self.options.missing.or(schema.missing);
        if missing == Some(Missing::Mean) && schema.missing != missing {
            return Err(Error::invalid("the model holds no means; train it with --missing mean"));
        }
        let schema = Schema { standardisation: None, missing, ..schema.clone() };
        let mut layout = match schema.columns.is_empty() {
            true => self.match_numbers(model.support_vectors().columns(), schema)?,
            false => self.match_columns(schema)?,
        };
        if !self.sheet.skipped.is_empty() {
            let lines = name_lines(&self.sheet.skipped);
            self.warnings.push(format!("an empty row is skipped: {lines}"));
        }
        if missing == Some(Missing::Drop) {
            let numbers = layout.columns().filter(|(_, column)| column.role == Role::Number);
            self.drop_incomplete(&numbers.map(|(at, _)| at).collect::<Vec<_>>(), None)?;
        }
        // A class that training never saw is still a class of this table.
        let label =
            layout.columns().find(|(_, column)| column.role == Role::Label).map(|(at, _)| at);
        if let Some(column) = label.filter(|_| !layout.schema.class_names.is_empty()) {
            let known = categories::Positions::new(&layout.schema.class_names);
            let is_new = |cell: &&str| {
                known.get(cell).is_none() && !(missing.is_some() && is_missing_label(cell))
            };
            let new = categories::distinct(self.sheet.column(column).filter(is_new)).0;
            if !new.is_empty() && self.sheet.column(column).all(|cell| known.get(cell).is_none()) {
                self.warnings.push(format!(
                    "no label is one of the model's classes: the table has {} where training had the likes of {}",
                    Quoted(&new[0]),
                    Quoted(&layout.schema.class_names[0])
                ));
            }
            layout.schema.class_names.extend(new);
        }
        Ok(layout)
    }

    fn match_columns(&self, mut schema: Schema) -> Result<Layout, Error> {
        let label = match &self.options.label {
            Label::Column(column) => Some(Some(self.resolve(column)?)),
            Label::Absent => Some(None),
            Label::Last => None,
        };
        let ignored = self.resolve_all(&self.options.ignored)?;
        let by_name =
            self.names.exist() && schema.columns.iter().any(|column| column.name.is_some());
        let mut sources = if by_name {
            self.sources_by_name(&schema)?
        } else {
            let kept = self.resolve_all(&self.options.kept)?;
            self.sources_by_position(
                &schema,
                &[&ignored, &kept, label.flatten().as_slice()].concat(),
            )?
        };
        // A model may know of no label column, and still be scored against one.
        if let Some(at) = label.flatten()
            && schema.columns.iter().all(|column| column.role != Role::Label)
            && (!schema.class_names.is_empty() || number::is_numeric(self.sheet.column(at)))
        {
            schema.columns.push(Column::new(self.names.0[at].clone(), Role::Label));
            sources.push(Some(at));
        }
        for (source, column) in sources.iter_mut().zip(&schema.columns) {
            if let Some(at) =
                source.take_if(|at| ignored.contains(at)).filter(|_| column.features() > 0)
            {
                return Err(Error::invalid(format!(
                    "{} cannot be ignored, since the model needs it",
                    self.describe(at)
                )));
            }
            match column.role {
                Role::Label => {
                    *source = label.unwrap_or(*source).filter(|&column| !self.is_blank(column))
                }
                Role::Weight => *source = source.filter(|&column| !self.is_blank(column)),
                _ => {}
            }
        }
        Ok(Layout { schema, sources })
    }

    /// For a model that knows nothing of columns, as one in LIBSVM's format.
    fn match_numbers(&mut self, features: usize, mut schema: Schema) -> Result<Layout, Error> {
        let count = |roles: &[Role]| roles.iter().filter(|&role| *role == Role::Number).count();
        let mut roles = self.roles_from_options()?;
        if let Some(label) = roles
            .iter()
            .position(|role| *role == Role::Label)
            .filter(|_| self.options.label == Label::Last)
        {
            if count(&roles) + 1 == features {
                roles[label] = Role::Number;
            } else if count(&roles) != features {
                let cause = format!(
                    "the model has {features} features, but the table has {} columns; say which are not features with --label, --weight or --ignore",
                    count(&roles) + 1
                );
                return Err(Error::invalid(cause));
            }
        }
        if count(&roles) < features {
            return Err(Error::invalid(format!(
                "the model has {features} features, but the table has {}",
                count(&roles)
            )));
        }
        let source = |(column, role): (usize, &Role)| {
            Some(column).filter(|&column| *role == Role::Number || !self.is_blank(column))
        };
        let sources = roles.iter().enumerate().map(source).collect();
        schema.columns = self
            .names
            .0
            .iter()
            .cloned()
            .zip(roles)
            .map(|(name, role)| Column::new(name, role))
            .collect();
        Ok(Layout { schema, sources })
    }

    fn sources_by_name(&self, schema: &Schema) -> Result<Vec<Option<usize>>, Error> {
        // A search for each name would be slow on the widest tables.
        let mut unique = HashMap::new();
        for (column, name) in self.names.0.iter().enumerate() {
            unique.entry(name.as_deref()).and_modify(|found| *found = None).or_insert(Some(column));
        }
        let source = |column: &Column| {
            let name = column.name.as_deref().unwrap_or_default();
            match unique.get(&Some(name)) {
                _ if column.role == Role::Ignored => Ok(None),
                Some(&Some(source)) => Ok(Some(source)),
                _ => match self.names.find(name)? {
                    None if column.features() > 0 => Err(self.names.absent(name)),
                    found => Ok(found),
                },
            }
        };
        schema.columns.iter().map(source).collect()
    }

    /// The table may have all of the training table's columns, all but its label, or only its features.
    /// Failing that, it may have those beside the `spare` columns, to which the options give other uses.
    fn sources_by_position(
        &self,
        schema: &Schema,
        spare: &[usize],
    ) -> Result<Vec<Option<usize>>, Error> {
        let choices: [fn(&Column) -> bool; 3] =
            [|_| true, |column| column.role != Role::Label, |column| column.features() > 0];
        let count = |wanted: fn(&Column) -> bool| {
            schema.columns.iter().filter(|column| wanted(column)).count()
        };
        let fit = |mut columns: Vec<usize>| {
            let wanted = choices.into_iter().find(|&wanted| count(wanted) == columns.len())?;
            let mut columns = columns.drain(..);
            let source = |column| if wanted(column) { columns.next() } else { None };
            Some(schema.columns.iter().map(source).collect::<Vec<_>>())
        };
        let columns = || 0..self.sheet.columns();
        let rest = || fit(columns().filter(|column| !spare.contains(column)).collect());
        fit(columns().collect()).or_else(rest).ok_or_else(|| {
            let (found, all, features) = (self.sheet.columns(), count(choices[0]), count(choices[2]));
            Error::invalid(format!(
                "the table has {found} columns, but the model needs {all} as in training, or its {features} features alone"
            ))
        })
    }

    fn is_blank(&self, column: usize) -> bool {
        self.sheet.column(column).all(|cell| cell.is_empty() || cell == "?")
    }
}
