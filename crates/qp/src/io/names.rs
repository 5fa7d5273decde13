//! Names that a format cannot hold, and what to call them instead.

use std::collections::HashSet;

use text::Quoted;

use super::{Error, Format, ProblemFile, lp, qps};

impl ProblemFile {
    /// Changes the names that readers of `format` would misread, such as `1st` or `a-b` in an LP
    /// file, so that the problem can be written in it. A warning says what was changed.
    ///
    /// ```
    /// use qp::io::{Format, ProblemFile};
    ///
    /// let mut file = ProblemFile::parse(r#"{"q": [1], "variables": ["1st"]}"#, Format::Json)?;
    /// file.rename_for(Format::Lp);
    /// assert_eq!(file.variables, ["_1st"]);
    /// # Ok::<(), qp::io::Error>(())
    /// ```
    pub fn rename_for(&mut self, format: Format) {
        for (names, kind) in [(&mut self.variables, "variable"), (&mut self.rows, "row")] {
            let changes = changes(names, kind, format);
            if let Some((at, new)) = changes.first() {
                let (old, new, others) = (Quoted(&names[*at]), Quoted(new), changes.len() - 1);
                let more =
                    if others > 0 { format!(", and {others} more likewise") } else { "".into() };
                self.warnings.push(format!("the {kind} {old} is renamed {new} for {format}{more}"));
            }
            changes.into_iter().for_each(|(at, new)| names[at] = new);
        }
    }
}

/// Refuses a name that [`ProblemFile::rename_for`] would change.
pub(super) fn check(file: &ProblemFile, format: Format) -> Result<(), Error> {
    for (names, kind) in [(&file.variables, "variable"), (&file.rows, "row")] {
        if let Some((at, _)) = changes(names, kind, format).first() {
            return Err(Error::invalid(format!(
                "{format} cannot hold the {kind} {}, which is repeated or would be misread; \
                 rename_for changes such names",
                Quoted(&names[*at])
            )));
        }
    }
    Ok(())
}

/// The position and the new name of each name that must change.
fn changes(names: &[String], kind: &str, format: Format) -> Vec<(usize, String)> {
    let portable = |name: &str| match format {
        Format::Json => None,
        Format::Qps => Some(qps::portable_name(name, kind == "variable")),
        Format::Lp => Some(lp::portable_name(name, kind == "variable")),
    };
    let (mut taken, mut seen) = (names.iter().cloned().collect(), HashSet::new());
    let changes = names.iter().enumerate().filter_map(|(at, name)| {
        let new = portable(name).filter(|new| new != name || !seen.insert(name))?;
        // Numbering by position keeps many equal names from each trying all the earlier numbers.
        let new = if HashSet::contains(&taken, &new) { format!("{new}_{at}") } else { new };
        Some((at, unused(&new, &mut taken)))
    });
    changes.collect()
}

/// `wanted`, with a number after it if it is taken. The result is then taken too.
pub(super) fn unused(wanted: &str, taken: &mut HashSet<String>) -> String {
    let numbered = (1_usize..).map(|number| format!("{wanted}_{number}"));
    let mut candidates = std::iter::once(wanted.to_owned()).chain(numbered);
    candidates.find(|name| taken.insert(name.clone())).unwrap_or_default()
}
