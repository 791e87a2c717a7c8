//! What needs a file system.

mod draft;
mod file;
#[cfg(feature = "mmap")]
mod mapped;
mod writer;
mod zip64;

pub use writer::PackWriter;

use alloc::format;
use framemill_core::assets::{ErrorKind, SourceError};
use std::{fs::File, path::Path};

/// The type is checked first, because opening a FIFO would wait for a writer.
fn open_file(path: &Path) -> Result<File, SourceError> {
    if !path.metadata()?.is_file() {
        let message = "it is a folder, a FIFO, a device or a socket; a pack is a regular file";
        return Err(SourceError::new(ErrorKind::Io, message));
    }
    Ok(File::open(path)?)
}

/// Adds the pack's name to an error.
fn at(path: &Path) -> impl Fn(SourceError) -> SourceError {
    move |error| SourceError::new(error.kind(), format!("{}: {error}", path.display()))
}
