//! Finds a model's columns in a table that it is to predict.

use text::Quoted;

use super::missing::is_missing_label;
use super::{Layout, Table, name_lines, number};
use crate::io::categories::{Positions, distinct};
use crate::io::options::Label;
use crate::io::{Column, Error, Missing, ModelFile, Role, Schema};
use crate::kernel::Kernel;

impl Table<'_> {
    pub(super) fn match_model(&mut self, file: &ModelFile) -> Result<Layout, Error> {
        let schema = &file.schema;
        let missing = self.options.missing.or(schema.missing);
        if missing == Some(Missing::Mean) && schema.missing != missing {
            return Err(Error::invalid("the model holds no means; train it with --missing mean"));
        }
        let (keep_case, outlier) =
            (schema.keep_case || self.options.keep_case, self.outlier.clone());
        let schema =
            Schema { standardisation: None, missing, keep_case, outlier, ..schema.clone() };
        let mut layout = match schema.columns.is_empty() {
            true => self.match_numbers(file, schema)?,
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
            let mut known = Positions::new(&layout.schema.class_names, keep_case);
            let is_new = |cell: &&str| {
                known.get(cell).is_none() && !(missing.is_some() && is_missing_label(cell))
            };
            let new = distinct(self.sheet.column(column).filter(is_new), keep_case, |_| false).0;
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
            && (!schema.class_names.is_empty()
                || schema.outlier.is_some()
                || number::is_numeric(self.sheet.column(at)))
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
    fn match_numbers(&mut self, file: &ModelFile, mut schema: Schema) -> Result<Layout, Error> {
        let features = file.model.support_vectors().columns();
        let needed = match file.model.kernel() {
            Kernel::Precomputed => {
                format!("the model's kernel is precomputed, and needs {features} kernel values")
            }
            _ => format!("the model has {features} features"),
        };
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
                    "{needed}, but the table has {} columns; say which are not features with --label, --weight or --ignore",
                    count(&roles) + 1
                );
                return Err(Error::invalid(cause));
            }
        }
        if file.check_width(count(&roles)).is_err() {
            return Err(Error::invalid(format!("{needed}, but the table has {}", count(&roles))));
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
        let is_used = |column: &&Column| column.role != Role::Ignored;
        let used = schema.columns.iter().filter(is_used);
        let wanted: Vec<_> =
            used.map(|column| column.name.as_deref().unwrap_or_default()).collect();
        let mut found = self.names.find_each(&wanted)?.into_iter().zip(wanted);
        let source = |column: &Column| match is_used(&column).then(|| found.next()).flatten() {
            Some((None, name)) if column.features() > 0 => {
                Err(self.names.absent(name, "the header"))
            }
            source => Ok(source.and_then(|source| source.0)),
        };
        schema.columns.iter().map(source).collect()
    }

    /// If the table has too many columns, it tries without the `spare` ones, to which the options give other uses.
    fn sources_by_position(
        &self,
        schema: &Schema,
        spare: &[usize],
    ) -> Result<Vec<Option<usize>>, Error> {
        let found = self.sheet.columns();
        let rest: Vec<_> = (0..found).filter(|column| !spare.contains(column)).collect();
        let sources =
            schema.sources_in_order(0..found).or_else(|| schema.sources_in_order(rest.into_iter()));
        sources.ok_or_else(|| {
            Error::invalid(format!("the table has {found} columns, but {}", schema.widths_needed()))
        })
    }

    fn is_blank(&self, column: usize) -> bool {
        self.sheet.column(column).all(|cell| cell.is_empty() || cell == "?")
    }
}
