//! Saving: with the effect of an ordinary write, but so that a failure leaves the old file whole.
//!
//! The text goes to a draft first. If the draft can take the old file's metadata, it is renamed over it, which is
//! atomic. Where a rename would change more than the text, as with hard links, another owner, a mount point or an open
//! descriptor, the finished draft is copied into the old file, and a crash during that copy can leave the file mixed.
//! On Windows, a rename loses the file's alternate streams.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

use crate::Error;
use crate::metadata;

/// Linux follows no more symbolic links than this.
const MAX_LINKS: usize = 40;

/// Writes a file so that a failure leaves it as it was, and success keeps its permissions, owner and links. A name
/// that ends in `.gz` is compressed, and `-` is standard output.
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
        Destination::Rename { draft, target } => {
            fill(draft.as_file(), compress, write)?;
            draft.as_file().sync_all()?;
            let Err(refused) = draft.persist(&target) else { return Ok(()) };
            // The rename is refused at a mount point, and on Windows for a file that is open.
            let old = File::options().write(true).open(&target).map_err(|_| refused.error)?;
            Ok(overwrite(&old, refused.file.as_file())?)
        }
        Destination::Overwrite { draft, old } => {
            fill(&draft, compress, write)?;
            Ok(overwrite(&old, &draft)?)
        }
    };
    save().map_err(|error| error.in_file(path))
}

/// Finds out, before long work, whether [`save`] could write here. Nothing is changed.
///
/// # Errors
/// If the path is a folder, or the file may not be written or made.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    Destination::of(path).map(drop).map_err(|error| Error::from(error).in_file(path))
}

/// Whether [`save`] takes this name for standard output.
pub fn is_standard_output(path: &Path) -> bool {
    ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].iter().any(|name| path == Path::new(name))
}

enum Destination {
    StandardOutput,
    /// A pipe or a device, which has no old contents to keep.
    Device,
    Rename {
        draft: NamedTempFile,
        target: PathBuf,
    },
    Overwrite {
        draft: File,
        old: File,
    },
}

impl Destination {
    fn of(path: &Path) -> io::Result<Self> {
        if is_standard_output(path) {
            return Ok(Self::StandardOutput);
        }
        let old = match fs::metadata(path) {
            Ok(old) if old.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(old) if !old.is_file() => return Ok(Self::Device),
            // Opening it lets the system judge the permissions.
            Ok(_) => Some(File::options().write(true).open(path)?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        match (draft_beside(path), old) {
            (Ok((draft, target)), Some(old)) if !metadata::copy(&old, &target, &draft) => {
                drop(draft);
                let folder = target.parent().unwrap_or(&target);
                Ok(Self::Overwrite { draft: tempfile::tempfile_in(folder)?, old })
            }
            (Ok((draft, target)), _) => Ok(Self::Rename { draft, target }),
            (Err(_), Some(old)) => Ok(Self::Overwrite { draft: tempfile::tempfile()?, old }),
            (Err(error), None) => Err(error),
        }
    }
}

/// An empty draft in the folder of the file that `path` leads to, and that file's own name. It need not exist.
fn draft_beside(path: &Path) -> io::Result<(NamedTempFile, PathBuf)> {
    let mut target = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let folder = fs::canonicalize(target.parent().unwrap_or(&target))?;
        match fs::read_link(&target) {
            // The links under /proc stand for open descriptors, which a rename would leave on the old file.
            Ok(next) if !folder.starts_with("/proc") => target = folder.join(next),
            _ => {
                let mut builder = tempfile::Builder::new();
                let draft =
                    builder.prefix(".karush-").make_in(folder, |path| File::create_new(path));
                return Ok((draft?, target));
            }
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// Copies the draft into the old file. What lies past the old end goes first, so that a full disk shows while the old
/// contents are still whole.
fn overwrite(mut old: &File, mut draft: &File) -> io::Result<()> {
    let (old_length, length) = (old.metadata()?.len(), draft.metadata()?.len());
    let mut copy = |start: u64, end: u64| {
        draft.seek(SeekFrom::Start(start))?;
        old.seek(SeekFrom::Start(start))?;
        io::copy(&mut draft.take(end - start), &mut old)?;
        old.sync_all()
    };
    let shared = old_length.min(length);
    let (outcome, kept) = match copy(shared, length) {
        Ok(()) => (copy(0, shared), length),
        failure => (failure, old_length),
    };
    outcome.and(old.set_len(kept))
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
