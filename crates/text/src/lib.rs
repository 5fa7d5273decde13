//! What every text format needs: bounded reading, safe saving, exact numbers and errors that name their line.
//!
//! This crate serves Karush's own, which pin its version. They re-export [`Input`] and [`Error`]; the rest may change
//! in any release.

mod error;
mod input;
mod metadata;
mod output;

use std::fmt;
use std::path::Path;

pub use error::Error;
pub use input::{Input, read_long};
pub use output::{check_writable, is_standard_output, save};

/// The extension of a file's name in lower case, looking past a final `.gz`.
///
/// ```
/// assert_eq!(text::extension("AFIRO.MPS.gz".as_ref()), "mps");
/// ```
pub fn extension(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    name.rsplit_once('.').map_or("", |(_, extension)| extension).to_owned()
}

/// "1 row" or "2 rows".
pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A number to so many significant digits, as C's `%g` prints it.
pub fn significant(value: f64, digits: usize) -> String {
    // Adding zero turns −0 into 0.
    let value = value + 0.0;
    let scientific = format!("{value:.*e}", digits - 1);
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        return scientific.to_lowercase();
    };
    let exponent: i32 = exponent.parse().unwrap_or_default();
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
            .to_owned()
    };
    if (-4..digits as i32).contains(&exponent) {
        trim(&format!("{value:.*}", (digits as i32 - 1 - exponent) as usize))
    } else {
        format!("{}e{exponent:+03}", trim(mantissa))
    }
}

/// Displays a number in the fewest digits that read back to the same bits.
///
/// ```
/// use text::Exact;
///
/// assert_eq!(format!("{} {} {}", Exact(3.0), Exact(0.1), Exact(1e-30)), "3 0.1 1e-30");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Exact(pub f64);

impl fmt::Display for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0.0 || (1e-5..1e16).contains(&self.0.abs()) {
            fmt::Display::fmt(&self.0, f)
        } else {
            fmt::LowerExp::fmt(&self.0, f)
        }
    }
}

/// Displays text from a file in a message: quoted, escaped and cut to a readable length.
#[derive(Clone, Copy, Debug)]
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(60) {
            Some((end, _)) => write!(f, "{:?}…", &self.0[..end]),
            None => write!(f, "{:?}", self.0),
        }
    }
}
