//! Tables that will be opened in a spreadsheet.

use std::io::{self, Write};
use std::path::Path;

use text::Error;

/// Writes rows as CSV, or as TSV if the name says so.
pub fn save<R: IntoIterator<Item = String>>(
    path: &Path,
    rows: impl IntoIterator<Item = R>,
) -> Result<(), Error> {
    let delimiter = if text::extension(path) == "tsv" { b'\t' } else { b',' };
    text::save(path, |out: &mut dyn Write| {
        let mut sheet = csv::WriterBuilder::new().delimiter(delimiter).from_writer(out);
        for row in rows {
            sheet.write_record(row.into_iter().map(inert)).map_err(cause)?;
        }
        Ok(sheet.flush()?)
    })
}

/// Keeps a spreadsheet from running text as a formula.
fn inert(cell: String) -> String {
    let is_formula = cell.starts_with(['=', '+', '-', '@', '\t', '\r'])
        && !cell.parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{cell}") } else { cell }
}

fn cause(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
