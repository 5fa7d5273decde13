use std::fmt;

use serde::Serialize;
use svm::io::ReadOptions;

use super::With;

/// How to divide rows into folds.
#[derive(clap::Args)]
#[command(next_help_heading = "Folds (by default, rows are shuffled)")]
#[group(multiple = false)]
pub struct Folding {
    /// Keep the rows that share this column's value in one fold. The column is not a feature
    #[arg(long, value_name = "COLUMN")]
    group: Option<String>,
    /// Predict each fold only from earlier rows, by this column of numbers or dates. The column is not a feature
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// Predict each fold only from the rows before it in the file
    #[arg(long)]
    pub in_order: bool,
}

impl Folding {
    pub fn add_to(&self, options: ReadOptions) -> ReadOptions {
        options
            .with(self.group.as_ref(), ReadOptions::group)
            .with(self.time.as_ref(), ReadOptions::time)
    }

    pub fn describe(&self, folds: &[Vec<usize>]) -> Folds {
        let split = match self.group {
            Some(_) => Split::Groups,
            None if self.time.is_some() || self.in_order => Split::Time,
            None => Split::Shuffled,
        };
        Folds {
            folds: folds.len(),
            split,
            split_column: self.group.clone().or(self.time.clone()),
            fold_sizes: folds.iter().map(Vec::len).collect(),
        }
    }
}

/// The folds that were used, as part of a report.
#[derive(Serialize)]
pub struct Folds {
    folds: usize,
    pub split: Split,
    #[serde(skip_serializing_if = "Option::is_none")]
    split_column: Option<String>,
    fold_sizes: Vec<usize>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Split {
    Shuffled,
    Groups,
    Time,
}

impl Folds {
    /// A warning if the data allowed fewer folds than were `asked` for. Leave-one-out needs none.
    pub fn shortfall(&self, asked: usize) -> Option<String> {
        let cause = match self.split {
            Split::Shuffled => return None,
            Split::Groups => "groups, so each is a fold of its own",
            Split::Time => "distinct times, so each but the first is a fold of its own",
        };
        let found = self.folds + usize::from(self.split == Split::Time);
        (self.folds < asked).then(|| format!("{asked} folds are too many for {found} {cause}"))
    }
}

impl fmt::Display for Folds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::count(self.folds, "fold"))?;
        match self.split {
            Split::Shuffled => Ok(()),
            Split::Groups => f.write_str(" of whole groups"),
            Split::Time => {
                let rows = text::count(self.fold_sizes.iter().sum(), "row");
                write!(f, " in time order, which predict the last {rows}")
            }
        }
    }
}
