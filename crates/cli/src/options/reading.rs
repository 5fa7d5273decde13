use clap::ValueEnum;
use svm::io::{DataFormat, DecimalMark, Missing, ReadOptions};

use super::With;

/// How to read data.
#[derive(clap::Args)]
#[command(next_help_heading = "Data (a COLUMN is a name, or a number counted from 1)")]
pub struct Reading {
    /// The column of labels [default: the last]
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// The table has no labels
    #[arg(long, conflicts_with = "label")]
    no_label: bool,
    /// A column of weights for the rows
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    /// Columns to leave out, separated by commas
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Columns to read as categories even though they hold numbers
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    text: Vec<String>,
    /// Leave out the rows that lack a number, or fill in the column's mean [default: as the model was trained;
    /// otherwise refuse]
    #[arg(long, value_name = "RULE", ignore_case = true)]
    missing: Option<Rule>,
    /// Keep apart categories and labels that differ only in letter case
    #[arg(long)]
    keep_case: bool,
    /// For a one-class SVM, the label that marks outliers [default: as the model was trained; otherwise -1]
    #[arg(long, value_name = "LABEL", allow_negative_numbers = true, conflicts_with = "no_label")]
    outlier: Option<String>,
    /// The first row names the columns [default: as the cells show]
    #[arg(long)]
    header: bool,
    /// The first row is data
    #[arg(long, conflicts_with = "header")]
    no_header: bool,
    /// The decimal mark [default: as the numbers show]
    #[arg(long, value_name = "MARK", ignore_case = true)]
    decimal: Option<Mark>,
    /// The text's encoding, such as windows-1252 or shift_jis [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The data's format [default: table for *.csv and *.tsv, and otherwise libsvm]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Rule {
    Drop,
    Mean,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mark {
    Point,
    Comma,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Libsvm,
    #[value(alias = "csv", alias = "tsv")]
    Table,
}

impl Reading {
    pub fn options(&self) -> ReadOptions {
        let mark = self.decimal.map(|mark| match mark {
            Mark::Point => DecimalMark::Point,
            Mark::Comma => DecimalMark::Comma,
        });
        let format = self.format.map(|format| match format {
            Format::Libsvm => DataFormat::Libsvm,
            Format::Table => DataFormat::Table,
        });
        let missing = self.missing.map(|rule| match rule {
            Rule::Drop => Missing::Drop,
            Rule::Mean => Missing::Mean,
        });
        let options = ReadOptions::default()
            .keep_case(self.keep_case)
            .with(self.outlier.as_ref(), ReadOptions::outlier)
            .with(missing, ReadOptions::missing)
            .with(self.encoding.as_ref(), ReadOptions::encoding)
            .with(self.label.as_ref(), ReadOptions::label)
            .with(self.no_label.then_some(()), |options, ()| options.unlabelled())
            .with(self.weight.as_ref(), ReadOptions::weight)
            .with((self.header || self.no_header).then_some(self.header), ReadOptions::header)
            .with(mark, ReadOptions::decimal_mark)
            .with(format, ReadOptions::format);
        self.text
            .iter()
            .fold(self.ignore.iter().fold(options, ReadOptions::ignore), ReadOptions::text)
    }
}
