use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::io::Error;

/// The most text in a file that is read line by line.
const MAX_STREAM_BYTES: u64 = 32 << 30;
/// The most text in a file that is read whole.
const MAX_TEXT_BYTES: u64 = 2 << 30;
/// The longest line in a file that is read line by line.
const MAX_LINE_BYTES: usize = 64 << 20;

/// Data sets shrink to a thirtieth at best, while gzip can expand a thousandfold.
const MAX_EXPANSION: u64 = 200;
/// Text that a gzip file of any size may expand to.
const FREE_EXPANSION_BYTES: u64 = 64 << 20;
const BUFFER_BYTES: usize = 1 << 16;

/// A source of text, gzipped or not, in UTF-8 or as its byte-order mark says.
///
/// ```
/// use qp::io::text::Input;
///
/// let mut lines = Vec::new();
/// Input::new("a\r\nb".as_bytes()).for_each_line(|number, line| Ok(lines.push(format!("{number}{line}"))))?;
/// assert_eq!(lines, ["1a", "2b"]);
/// # Ok::<(), qp::io::Error>(())
/// ```
pub struct Input<'a> {
    bytes: Box<dyn Read + 'a>,
    size: Option<u64>,
}

impl<'a> Input<'a> {
    /// Reads from memory or from any other reader.
    pub fn new(bytes: impl Read + 'a) -> Self {
        Self { bytes: Box::new(bytes), size: None }
    }

    /// Opens a file, or standard input for `-`, and gives it to `read`.
    ///
    /// # Errors
    /// Whatever opening or `read` reports, with the file's name added.
    pub fn read_file<T>(
        path: &Path,
        read: impl FnOnce(Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if path == Path::new("-") {
            return read(Self::new(io::stdin().lock()))
                .map_err(|error| error.in_file("standard input".as_ref()));
        }
        let open = || {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            Ok(Self { bytes: Box::new(file), size: metadata.is_file().then_some(metadata.len()) })
        };
        open().and_then(read).map_err(|error| error.in_file(path))
    }

    /// Reads all of the text.
    ///
    /// # Errors
    /// If reading fails, or the text is not UTF-8 or is longer than 2 GiB.
    pub fn into_string(self) -> Result<String, Error> {
        let mut bytes = Vec::new();
        self.decode(MAX_TEXT_BYTES)?.read_to_end(&mut bytes)?;
        String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            not_utf8().at_line(1 + memchr::memchr_iter(b'\n', valid).count())
        })
    }

    /// Calls `visit` with the number and the text of each line, holding only one in memory.
    ///
    /// # Errors
    /// If reading or `visit` fails, or the text is not UTF-8, or it passes 32 GiB or a line 64 MiB.
    /// The error names the line.
    pub fn for_each_line(
        self,
        mut visit: impl FnMut(usize, &str) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, self.decode(MAX_STREAM_BYTES)?);
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            if !read_line(&mut reader, &mut line).map_err(|error| error.at_line(number))? {
                break;
            }
            let text = str::from_utf8(&line).map_err(|_| not_utf8());
            text.and_then(|text| visit(number, text)).map_err(|error| error.at_line(number))?;
        }
        Ok(())
    }

    fn decode(self, limit: u64) -> io::Result<impl Read + 'a> {
        let mut bytes = BufReader::with_capacity(BUFFER_BYTES, self.bytes);
        let mut left = limit;
        let mut refusal = format!("the text is longer than the limit of {} GiB", limit >> 30);
        if self.size.is_some_and(|size| size > limit) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, refusal));
        }
        let bytes: Box<dyn Read + 'a> = if bytes.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
            let expanded =
                self.size.map_or(limit, |size| (size * MAX_EXPANSION).max(FREE_EXPANSION_BYTES));
            if expanded < limit {
                left = expanded;
                refusal = format!(
                    "it expands past the limit of {MAX_EXPANSION} times its size; decompress it first"
                );
            }
            Box::new(MultiGzDecoder::new(bytes))
        } else {
            Box::new(bytes)
        };
        Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(Limited {
            bytes,
            left,
            refusal,
        }))
    }
}

/// Reads up to LF, CRLF or CR, which is dropped. False at the end of the text.
fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> Result<bool, Error> {
    loop {
        let buffer = reader.fill_buf()?;
        if buffer.is_empty() {
            return Ok(!line.is_empty());
        }
        let length = memchr::memchr2(b'\n', b'\r', buffer).unwrap_or(buffer.len());
        if line.len() + length > MAX_LINE_BYTES {
            return Err(Error::invalid(format!(
                "the line is longer than the limit of {} MiB",
                MAX_LINE_BYTES >> 20
            )));
        }
        line.extend_from_slice(&buffer[..length]);
        let ending = buffer.get(length).copied();
        reader.consume(length + usize::from(ending.is_some()));
        if ending == Some(b'\r') && reader.fill_buf()?.starts_with(b"\n") {
            reader.consume(1);
        }
        if ending.is_some() {
            return Ok(true);
        }
    }
}

fn not_utf8() -> Error {
    Error::invalid("this is not UTF-8 text; save the file as plain text in UTF-8")
}

/// Unlike [`Read::take`], fails at the limit, so that a file is never cut short in silence.
struct Limited<R> {
    bytes: R,
    left: u64,
    refusal: String,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        let left = self.left.checked_sub(count as u64);
        self.left =
            left.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, self.refusal.clone()))?;
        Ok(count)
    }
}
