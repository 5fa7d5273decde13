//! Standard output, standard error and the exit status.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

/// How a command ended, as its exit status.
#[derive(Clone, Copy)]
pub enum Exit {
    Solution = 0,
    NoSolution = 1,
    BadInput = 2,
}

/// What a command found: displayed for a reader, or serialised for `--json`.
pub trait Report: Display + Serialize {
    fn exit(&self) -> Exit {
        Exit::Solution
    }
}

pub struct Console {
    json: bool,
    as_libsvm: bool,
    /// Whether a file is written to standard output, so that the report must go to standard error.
    output_is_taken: bool,
}

impl Console {
    pub fn new(json: bool, as_libsvm: bool) -> Self {
        Self { json, as_libsvm, output_is_taken: false }
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    /// Whether the program stands in for one of LIBSVM's tools, and so gives only LIBSVM's scores.
    pub fn is_libsvm(&self) -> bool {
        self.as_libsvm && !self.json
    }

    /// Checks a file to be written, before the work that it would hold.
    pub fn reserve(&mut self, output: &Path, inputs: &[&Path]) -> Result<()> {
        if text::is_standard_output(output) {
            ensure!(
                !self.json,
                "with --json, standard output holds only the report; name a file to write"
            );
            ensure!(!self.output_is_taken, "only one file can go to standard output");
            self.output_is_taken = true;
            return Ok(());
        }
        let real = |path: &Path| fs::canonicalize(path).ok().filter(|path| path.is_file());
        let is_input = real(output)
            .is_some_and(|output| inputs.iter().any(|input| real(input).as_ref() == Some(&output)));
        ensure!(!is_input, "{} is an input, and will not be overwritten", output.display());
        Ok(text::check_writable(output)?)
    }

    pub fn report(&self, report: &impl Report) -> Result<ExitCode> {
        let text =
            if self.json { serde_json::to_string(report)? + "\n" } else { report.to_string() };
        if self.output_is_taken {
            text.lines().for_each(note);
        } else {
            print(&text).context("standard output")?;
        }
        Ok(ExitCode::from(report.exit() as u8))
    }

    /// As [`report`](Self::report), but if `quiet`, only JSON is printed.
    pub fn report_unless(&self, quiet: bool, report: &impl Report) -> Result<ExitCode> {
        if quiet && !self.json {
            Ok(ExitCode::from(report.exit() as u8))
        } else {
            self.report(report)
        }
    }

    pub fn fail(&self, error: &anyhow::Error) -> ExitCode {
        if error
            .downcast_ref::<qp::io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        let status = error.downcast_ref().map_or("error", status_of);
        let message = with_flags(&format!("{error:#}"));
        let object = serde_json::json!({ "status": status, "error": message });
        if !self.json || print(&format!("{object}\n")).is_err() {
            note(format_args!("error: {message}"));
        }
        ExitCode::from(Exit::BadInput as u8)
    }
}

/// A library's message, with the flag in place of a setting's name in Rust.
pub fn with_flags(message: &str) -> String {
    message.replace("set assume_convex", "use --assume-convex")
}

/// The `status` that reports a solver's refusal.
pub fn status_of(error: &qp::Error) -> &'static str {
    if matches!(error, qp::Error::NotConvex { .. }) { "not-convex" } else { "error" }
}

/// A reader that has gone, as `head` does, is no fault.
fn print(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub fn warn_about(file: &Path, warnings: &[String]) {
    warnings.iter().for_each(|warning| warn(format_args!("{}: {warning}", file.display())));
}

pub fn warn(warning: impl Display) {
    note(format_args!("warning: {warning}"));
}
