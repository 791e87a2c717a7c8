//! The native way to open a pack, so that the same code compiles for a browser.

use super::Pack;
use alloc::format;
use framemill_core::assets::{ErrorKind, SourceError};
use std::path::Path;

impl Pack {
    /// Always fails, since a browser has no files. Use a
    /// [`StreamedPack`](super::StreamedPack).
    pub fn open(path: impl AsRef<Path>) -> Result<Self, SourceError> {
        let path = path.as_ref().display();
        let message = format!("{path}: a browser has no files; use `StreamedPack::new`");
        Err(SourceError::new(ErrorKind::Unsupported, message))
    }
}
