//! A model as compact bytes, for pickles and caches.
//!
//! After a signature comes one line of [`json`], without the machines and support vectors, which
//! gives the version. They follow in postcard's wire format, as a `Body`.

use super::{Error, ModelFile, json};
use crate::model::Body;

const SIGNATURE: &[u8] = b"karush-binary 1\n";

impl ModelFile {
    /// The model as compact bytes, which later releases will read. Unlike a file, they also hold
    /// each machine's [`Summary`](crate::Summary).
    ///
    /// # Errors
    /// If the kernel is the caller's own.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = SIGNATURE.to_vec();
        json::write_outline(self, &mut bytes)?;
        postcard::to_extend(&Body::new(&self.model), bytes).map_err(Error::invalid)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave, or Karush's JSON.
    ///
    /// # Errors
    /// If the bytes are malformed or truncated, or their version is newer than this library.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let text = |bytes| str::from_utf8(bytes).map_err(Error::invalid);
        let Some(bytes) = bytes.strip_prefix(SIGNATURE) else { return json::read(text(bytes)?) };
        let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
        let (outline, body) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        json::read_outline(text(outline)?, |columns, rows| {
            let body: Body = postcard::from_bytes(body).map_err(Error::invalid)?;
            Ok(body.into_parts(columns, rows)?)
        })
    }
}
