//! A model as compact bytes, for pickles and caches.
//!
//! The first line is a signature and a version. The second is [`json`], with its own version, and
//! without the machines and support vectors. They follow in postcard's wire format, as a `Body`.

use super::{Error, ModelFile, json};
use crate::model::Body;

const SIGNATURE: &str = "karush-binary ";
const VERSION: &str = "1";

impl ModelFile {
    /// The model as compact bytes, which later releases will read. Unlike a file, they also hold
    /// each machine's [`Summary`](crate::Summary).
    ///
    /// # Errors
    /// If the kernel is the caller's own.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = format!("{SIGNATURE}{VERSION}\n").into_bytes();
        json::write_outline(self, &mut bytes)?;
        postcard::to_extend(&Body::new(&self.model), bytes).map_err(Error::invalid)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave, or Karush's JSON.
    ///
    /// # Errors
    /// If the bytes are malformed or truncated, or their version is newer than this library.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let text = |bytes| str::from_utf8(bytes).map_err(Error::invalid);
        let Some(bytes) = bytes.strip_prefix(SIGNATURE.as_bytes()) else {
            return json::read(text(bytes)?);
        };
        let mut parts = bytes.splitn(3, |&byte| byte == b'\n');
        let [version, outline, body] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let version = text(version)?;
        if version != VERSION {
            return Err(Error::invalid(format!(
                "the binary model is of version {version:.20}, and this Karush reads version {VERSION}"
            )));
        }
        json::read_outline(text(outline)?, |columns, rows| {
            let body: Body = postcard::from_bytes(body).map_err(Error::invalid)?;
            Ok(body.into_parts(columns, rows)?)
        })
    }
}
