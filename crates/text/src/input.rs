use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::{Error, Quoted};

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
/// How much of the first line can declare an encoding.
const DECLARATION_BYTES: u64 = 80;

/// How files that are not text begin, with what they are and the way out. `?` is any byte.
const SIGNATURES: [(&[u8], &str); 7] = [
    (b"BZh?1AY&SY", "compressed with bzip2; run bunzip2 on it first"),
    (b"\xfd7zXZ", "compressed with xz; run unxz on it first"),
    (b"\x28\xb5\x2f\xfd", "compressed with Zstandard; run unzstd on it first"),
    (b"PK\x03\x04", "a ZIP archive or a workbook; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"),
    (b"PAR1\x15", "in Parquet format; save the table as CSV"),
    (b"\x93NUMPY", "a NumPy array; write it as text with numpy.savetxt"),
];

/// A source of text, gzipped or not, in UTF-8 or as its byte-order mark says.
///
/// ```
/// # use text::Input;
/// let mut lines = Vec::new();
/// Input::new("a\r\nb".as_bytes()).for_each_line(|number, line| Ok(lines.push(format!("{number}{line}"))))?;
/// assert_eq!(lines, ["1a", "2b"]);
/// # Ok::<(), text::Error>(())
/// ```
pub struct Input<'a> {
    bytes: Box<dyn Read + 'a>,
    size: Option<u64>,
    rules: Rules,
}

/// Which bytes count as text.
#[derive(Clone, Copy)]
struct Rules {
    /// The encoding that the user named.
    encoding: Option<&'static Encoding>,
    declaration: Option<fn(&str) -> Option<&str>>,
    is_comment: fn(&str) -> bool,
}

impl<'a> Input<'a> {
    /// Reads from memory or from any other reader.
    pub fn new(bytes: impl Read + 'a) -> Self {
        let rules = Rules { encoding: None, declaration: None, is_comment: |_| false };
        Self { bytes: Box::new(bytes), size: None, rules }
    }

    /// Decodes the bytes from the encoding with this [label](https://encoding.spec.whatwg.org/#names-and-labels),
    /// such as `windows-1252`. A byte-order mark overrides it.
    ///
    /// # Errors
    /// If no encoding has the label.
    pub fn encoding(self, label: &str) -> Result<Self, Error> {
        let Some(encoding) = Encoding::for_label_no_replacement(label.as_bytes()) else {
            return Err(Error::invalid(format!(
                "there is no encoding {}; usual ones are windows-1252, macintosh, shift_jis and gbk",
                Quoted(label)
            )));
        };
        Ok(Self { rules: Rules { encoding: Some(encoding), ..self.rules }, ..self })
    }

    /// Lets the first line declare the encoding, unless one is named. `label_in` finds the label in that line.
    #[must_use]
    pub fn declaration(self, label_in: fn(&str) -> Option<&str>) -> Self {
        Self { rules: Rules { declaration: Some(label_in), ..self.rules }, ..self }
    }

    /// Lets comments hold bytes that are not UTF-8. `is_comment` is given a line up to the first such byte.
    #[must_use]
    pub fn comments(self, is_comment: fn(&str) -> bool) -> Self {
        Self { rules: Rules { is_comment, ..self.rules }, ..self }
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
            Ok(Self { size: metadata.is_file().then_some(metadata.len()), ..Self::new(file) })
        };
        open().and_then(read).map_err(|error| error.in_file(path))
    }

    /// Reads all of the text.
    ///
    /// # Errors
    /// If reading fails, or the text is not UTF-8 or is longer than 2 GiB.
    pub fn into_string(self) -> Result<String, Error> {
        self.read_whole(MAX_TEXT_BYTES)
    }

    fn read_whole(self, limit: u64) -> Result<String, Error> {
        let (rules, mut bytes) = (self.rules, Vec::new());
        self.decode(limit)?.read_to_end(&mut bytes)?;
        String::from_utf8(bytes).or_else(|error| {
            let mut text = String::new();
            text.try_reserve(error.as_bytes().len())?;
            rules.visit_lines(error.as_bytes(), |number, line| {
                text.extend([if number > 1 { "\n" } else { "" }, line]);
                Ok(())
            })?;
            Ok(text)
        })
    }

    /// Calls `visit` with the number and the text of each line, holding only one in memory.
    ///
    /// # Errors
    /// If reading or `visit` fails, or the text is not UTF-8, or it passes 32 GiB or a line 64 MiB.
    /// The error names the line.
    pub fn for_each_line(
        self,
        visit: impl FnMut(usize, &str) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let rules = self.rules;
        rules.visit_lines(
            BufReader::with_capacity(BUFFER_BYTES, self.decode(MAX_STREAM_BYTES)?),
            visit,
        )
    }

    fn decode(self, limit: u64) -> io::Result<impl Read + 'a> {
        let mut bytes = BufReader::with_capacity(BUFFER_BYTES, self.bytes);
        let mut left = limit;
        let mut refusal = format!("the text is longer than the limit of {} GiB", limit >> 30);
        if self.size.is_some_and(|size| size > limit) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, refusal));
        }
        let start = bytes.fill_buf()?;
        let fits = |signature: &[u8]| {
            start.len() >= signature.len()
                && signature.iter().zip(start).all(|(known, byte)| known == byte || *known == b'?')
        };
        if let Some((_, what)) = SIGNATURES.iter().find(|known| fits(known.0)) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, format!("the file is {what}")));
        }
        let mut bytes: Box<dyn Read + 'a> = if start.starts_with(&[0x1f, 0x8b]) {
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
        let mut head = Vec::new();
        bytes.by_ref().take(DECLARATION_BYTES).read_to_end(&mut head)?;
        let encoding = self.rules.encoding.or_else(|| self.rules.declared_in(&head));
        let bytes = io::Cursor::new(head).chain(bytes);
        // UTF-8 passes through as it is, so that a fault in it is reported and not replaced.
        Ok(DecodeReaderBytesBuilder::new()
            .encoding(encoding.filter(|&encoding| encoding != UTF_8))
            .bom_override(true)
            .utf8_passthru(encoding.is_none_or(|encoding| encoding == UTF_8))
            .strip_bom(true)
            .build(Limited { bytes, left, refusal }))
    }
}

/// As [`Input::into_string`], but up to 32 GiB, for files that Karush itself may have written.
///
/// # Errors
/// As for that.
pub fn read_long(input: Input) -> Result<String, Error> {
    input.read_whole(MAX_STREAM_BYTES)
}

impl Rules {
    fn declared_in(self, head: &[u8]) -> Option<&'static Encoding> {
        let line = head.utf8_chunks().next()?.valid().split(['\n', '\r']).next()?;
        // The line was legible as ASCII, so the text is not UTF-16 whatever it says.
        Encoding::for_label(self.declaration?(line)?.as_bytes())
            .filter(|encoding| encoding.is_ascii_compatible())
    }

    fn visit_lines(
        self,
        mut reader: impl BufRead,
        mut visit: impl FnMut(usize, &str) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            if !read_line(&mut reader, &mut line).map_err(|error| error.at_line(number))? {
                break;
            }
            let visited = self.text_of(&line).and_then(|text| visit(number, &text));
            visited.map_err(|error| error.at_line(number))?;
        }
        Ok(())
    }

    fn text_of(self, line: &[u8]) -> Result<Cow<'_, str>, Error> {
        if let Ok(text) = str::from_utf8(line) {
            return Ok(text.into());
        }
        if line.utf8_chunks().next().is_some_and(|start| (self.is_comment)(start.valid())) {
            return Ok(String::from_utf8_lossy(line));
        }
        Err(Error::invalid(if self.encoding.is_some() || self.declaration.is_some() {
            "this is not UTF-8 text; save it as UTF-8 or name its encoding, as in --encoding windows-1252"
        } else {
            "this is not UTF-8 text; save the file as plain text in UTF-8"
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
