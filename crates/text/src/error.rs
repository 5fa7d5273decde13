use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

/// Why a file could not be read or written. It displays as `name: line 3: cause`.
#[derive(Debug)]
pub struct Error {
    path: Option<PathBuf>,
    line: Option<usize>,
    cause: io::Error,
}

impl Error {
    /// A fault in what a file holds, or in what it was asked to hold.
    pub fn invalid(cause: impl fmt::Display) -> Self {
        io::Error::new(io::ErrorKind::InvalidData, cause.to_string()).into()
    }

    /// Names the line, counted from 1, unless one is named already.
    #[must_use]
    pub fn at_line(self, line: usize) -> Self {
        Self { line: self.line.or(Some(line)), ..self }
    }

    /// Names the file.
    #[must_use]
    pub fn in_file(self, path: &Path) -> Self {
        Self { path: Some(path.to_owned()), ..self }
    }

    /// The file at fault, if known.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The line at fault, counted from 1, if the fault lies in one line.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    /// [`io::ErrorKind::InvalidData`] for a fault in the contents, and otherwise what the system reported.
    pub fn kind(&self) -> io::ErrorKind {
        self.cause.kind()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(f, "{}: ", path.display())?;
        }
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        self.cause.fmt(f)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self { path: None, line: None, cause }
    }
}

impl From<std::collections::TryReserveError> for Error {
    fn from(_: std::collections::TryReserveError) -> Self {
        io::Error::new(io::ErrorKind::OutOfMemory, "the file does not fit in memory").into()
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        if error.is_io() {
            return io::Error::from(error).into();
        }
        let (line, column, message) = (error.line(), error.column(), error.to_string());
        match message.strip_suffix(&format!(" at line {line} column {column}")) {
            Some(cause) => Self::invalid(format!("{cause} (column {column})")).at_line(line),
            None => Self::invalid(message),
        }
    }
}
