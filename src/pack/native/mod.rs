//! What needs a file system.

mod file;
#[cfg(feature = "mmap")]
mod mapped;
mod writer;

pub use writer::PackWriter;

use alloc::format;
use framemill_core::assets::SourceError;
use std::path::Path;

/// Adds the pack's name to an error.
fn at(path: &Path) -> impl Fn(SourceError) -> SourceError {
    move |error| SourceError::new(error.kind(), format!("{}: {error}", path.display()))
}
