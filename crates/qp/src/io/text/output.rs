use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

use crate::io::Error;

/// Writes a file so that it is either complete or as it was: the text goes to a temporary file beside it, which
/// then takes its place. A name that ends in `.gz` is compressed, and `-` is standard output.
///
/// # Errors
/// Whatever the system or `write` reports, with the file's name added.
pub fn save(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<(), Error>,
) -> Result<(), Error> {
    let compress = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let save = || match Destination::of(path)? {
        Destination::StandardOutput => fill(io::stdout().lock(), compress, write),
        Destination::Device => fill(File::create(path)?, compress, write),
        Destination::File { draft, target } => {
            fill(draft.as_file(), compress, write)?;
            draft.as_file().sync_all()?;
            draft.persist(target).map_err(io::Error::from)?;
            Ok(())
        }
    };
    save().map_err(|error| error.in_file(path))
}

/// Finds out, before long work, whether [`save`] could write here. Nothing is changed.
///
/// # Errors
/// If the folder is missing or read-only, or the path is a folder or a read-only file.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    Destination::of(path).map(drop).map_err(|error| Error::from(error).in_file(path))
}

/// Whether [`save`] takes this name for standard output.
pub fn is_standard_output(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdout")
}

enum Destination {
    StandardOutput,
    /// A pipe or a device, which must be written to and not replaced.
    Device,
    File {
        draft: NamedTempFile,
        target: PathBuf,
    },
}

impl Destination {
    fn of(path: &Path) -> io::Result<Self> {
        if is_standard_output(path) {
            return Ok(Self::StandardOutput);
        }
        let existing = fs::metadata(path).ok();
        match &existing {
            Some(old) if old.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Some(old) if !old.is_file() => return Ok(Self::Device),
            Some(old) if old.permissions().readonly() => {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            _ => {}
        }
        // Replace what a symbolic link points to, and not the link.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        let draft = tempfile::Builder::new()
            .prefix(".karush-")
            .make_in(folder, |path| File::create_new(path))?;
        if let Some(old) = existing {
            draft.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self::File { draft, target })
    }
}

fn fill(
    sink: impl Write,
    compress: bool,
    write: impl FnOnce(&mut dyn Write) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut sink = BufWriter::with_capacity(1 << 16, sink);
    if compress {
        let mut text = BufWriter::new(GzEncoder::new(&mut sink, Compression::default()));
        write(&mut text)?;
        text.into_inner().map_err(io::Error::from)?.finish()?;
    } else {
        write(&mut sink)?;
    }
    Ok(sink.flush()?)
}
