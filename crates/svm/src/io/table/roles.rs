//! What each column of a table is for: inferred for training, or matched to a model's schema.

use std::collections::{HashMap, HashSet};

use text::Quoted;

use super::{Table, categories, number};
use crate::io::options::Label;
use crate::io::{Column, Error, ReadOptions, Role, Schema};
use crate::model::Model;

/// A schema, and where the table has each of its columns.
pub(super) struct Plan {
    pub schema: Schema,
    pub sources: Vec<Option<usize>>,
}

impl Table {
    pub fn infer(&mut self, options: &ReadOptions) -> Result<Plan, Error> {
        let roles = self.roles_from(options)?;
        let as_text = options
            .text
            .iter()
            .map(|column| self.resolve(column))
            .collect::<Result<Vec<_>, _>>()?;
        let mut schema = Schema::default();
        let mut names = HashSet::new();
        for (column, mut role) in roles.into_iter().enumerate() {
            let is_text =
                || as_text.contains(&column) || !number::is_numeric(self.grid.column(column));
            match role {
                Role::Number if is_text() => {
                    let categories = self.categories(column);
                    if !as_text.contains(&column) {
                        self.doubt_categories(column, &categories);
                    }
                    role = Role::Text { categories };
                }
                Role::Label if is_text() => schema.class_names = self.classes(column),
                _ => {}
            }
            let name = self.names.0[column].clone();
            if let Some(name) =
                name.as_ref().filter(|&name| role != Role::Ignored && !names.insert(name.clone()))
            {
                return Err(Error::invalid(format!("two columns are named {}", Quoted(name))));
            }
            schema.columns.push(Column::new(name, role));
        }
        if schema.columns.iter().all(|column| column.features() == 0) {
            return Err(Error::invalid(
                "the table has no column of features; cells must be separated by commas, semicolons or tabs",
            ));
        }
        self.doubt_last_row();
        Ok(Plan { sources: (0..schema.columns.len()).map(Some).collect(), schema })
    }

    pub fn match_model(
        &mut self,
        options: &ReadOptions,
        model: &Model,
        schema: &Schema,
    ) -> Result<Plan, Error> {
        let mut schema = Schema { standardisation: None, ..schema.clone() };
        if schema.columns.is_empty() {
            return self.match_numbers(options, model.support_vectors().columns(), schema);
        }
        let by_name =
            self.names.exist() && schema.columns.iter().any(|column| column.name.is_some());
        let mut sources = if by_name {
            self.sources_by_name(&schema)?
        } else {
            self.sources_by_position(&schema)?
        };
        let label = match &options.label {
            Label::Column(column) => Some(Some(self.resolve(column)?)),
            Label::Absent => Some(None),
            Label::Last => None,
        };
        let ignored = options.ignored.iter().map(|column| self.resolve(column));
        let ignored = ignored.collect::<Result<Vec<_>, _>>()?;
        for (source, column) in sources.iter_mut().zip(&schema.columns) {
            if let Some(at) =
                source.take_if(|at| ignored.contains(at)).filter(|_| column.features() > 0)
            {
                let name = self.names.describe(&self.grid, at);
                return Err(Error::invalid(format!(
                    "{name} cannot be ignored, since the model needs it"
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
        // A class that training never saw is still a class of this table.
        let label =
            sources.iter().zip(&schema.columns).find(|(_, column)| column.role == Role::Label);
        if let Some((&Some(column), _)) = label.filter(|_| !schema.class_names.is_empty()) {
            let known = categories::Positions::new(&schema.class_names);
            schema.class_names.extend(
                categories::distinct(
                    self.grid.column(column).filter(|cell| known.get(cell).is_none()),
                )
                .0,
            );
        }
        Ok(Plan { schema, sources })
    }

    /// For a model that knows nothing of columns, as one in LIBSVM's format.
    fn match_numbers(
        &mut self,
        options: &ReadOptions,
        features: usize,
        mut schema: Schema,
    ) -> Result<Plan, Error> {
        let count = |roles: &[Role]| roles.iter().filter(|&role| *role == Role::Number).count();
        let mut roles = self.roles_from(options)?;
        if let Some(label) = roles
            .iter()
            .position(|role| *role == Role::Label)
            .filter(|_| options.label == Label::Last)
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
        Ok(Plan { schema, sources })
    }

    /// The roles that the options give, with every feature as a number.
    fn roles_from(&mut self, options: &ReadOptions) -> Result<Vec<Role>, Error> {
        let mut roles = vec![Role::Number; self.grid.columns()];
        let label = if let Label::Column(column) = &options.label { Some(column) } else { None };
        let ignored = options.ignored.iter().map(|column| (column, Role::Ignored));
        for (column, role) in ignored
            .chain(options.weight.iter().map(|column| (column, Role::Weight)))
            .chain(label.map(|column| (column, Role::Label)))
        {
            let earlier = std::mem::replace(&mut roles[self.resolve(column)?], role.clone());
            if earlier != Role::Number && earlier != role {
                return Err(Error::invalid(format!(
                    "the column {} is given two uses",
                    Quoted(column)
                )));
            }
        }
        // Data frames save their row numbers this way.
        for column in 0..roles.len() {
            if roles[column] == Role::Number && self.names.0[column].as_deref() == Some("") {
                if column > 0 {
                    return Err(Error::invalid(format!(
                        "column {} has no name; name it, or leave it out with --ignore",
                        self.grid.places[column] + 1
                    )));
                }
                self.warnings.push(
                    "the first column has no name, so it is taken for row numbers and left out"
                        .into(),
                );
                roles[column] = Role::Ignored;
            }
        }
        if let Some(last) = roles
            .iter_mut()
            .rfind(|role| **role == Role::Number)
            .filter(|_| options.label == Label::Last)
        {
            *last = Role::Label;
        }
        Ok(roles)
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
    fn sources_by_position(&self, schema: &Schema) -> Result<Vec<Option<usize>>, Error> {
        let choices: [fn(&Column) -> bool; 3] =
            [|_| true, |column| column.role != Role::Label, |column| column.features() > 0];
        let count = |kept: &fn(&Column) -> bool| {
            schema.columns.iter().filter(|column| kept(column)).count()
        };
        let Some(kept) = choices.iter().find(|kept| count(kept) == self.grid.columns()) else {
            let (found, all, features) =
                (self.grid.columns(), count(&choices[0]), count(&choices[2]));
            return Err(Error::invalid(format!(
                "the table has {found} columns, but the model needs {all} as in training, or its {features} features alone"
            )));
        };
        let mut next = 0..;
        Ok(schema
            .columns
            .iter()
            .map(|column| if kept(column) { next.next() } else { None })
            .collect())
    }

    fn categories(&mut self, column: usize) -> Vec<String> {
        let (categories, merged) = categories::distinct(self.grid.column(column));
        let name = self.names.describe(&self.grid, column);
        if merged {
            self.warnings.push(format!(
                "in {name}, values that differ only in letter case or encoding are taken as one"
            ));
        }
        categories
    }

    fn classes(&mut self, column: usize) -> Vec<String> {
        let classes = self.categories(column);
        self.doubt_classes(column, &classes);
        classes
    }

    fn resolve(&self, column: &str) -> Result<usize, Error> {
        self.names.resolve(&self.grid, column)
    }

    fn is_blank(&self, column: usize) -> bool {
        self.grid.column(column).all(|cell| cell.is_empty() || cell == "?")
    }
}
