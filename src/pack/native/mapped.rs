//! A pack mapped into memory.
//!
//! Sound because the caller promises that the file does not change while any of it is borrowed.

#![allow(unsafe_code)]

use crate::pack::{Pack, PackOptions};
use framemill_core::assets::{Bytes, SourceError};
use std::path::Path;

impl Pack {
    /// Maps a file into memory, so that its stored entries reach loaders without a copy.
    ///
    /// ```
    /// # use framemill::assets::*;
    /// # let temporary = tempfile::tempdir()?;
    /// # let root = temporary.path();
    /// # PackWriter::new().file("map.txt", "Harbour")?.write(root.join("game.pak"))?;
    /// // SAFETY: the game's updater replaces packs only by renaming.
    /// let pack = unsafe { Pack::map(root.join("game.pak")) }?;
    /// assert!(pack.paths().eq(["map.txt"]));
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Safety
    ///
    /// No process may change or shorten the file while the pack, a reader of it, or any [`Bytes`]
    /// read from it is alive. Renaming another file over it, as
    /// [`PackWriter::write`](super::PackWriter::write) does, is safe.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open).
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Self, SourceError> {
        // SAFETY: the caller's promise is the same.
        unsafe { PackOptions::new().map(path) }
    }
}

impl PackOptions {
    /// As [`Pack::map`].
    ///
    /// # Safety
    ///
    /// As [`Pack::map`].
    ///
    /// # Errors
    ///
    /// As [`Pack::map`], with this limit on entries.
    pub unsafe fn map(self, path: impl AsRef<Path>) -> Result<Pack, SourceError> {
        let file = super::open_file(path.as_ref()).map_err(super::at(path.as_ref()))?;
        // SAFETY: see the top of this file.
        let map = unsafe { memmap2::Mmap::map(&file) };
        let pack =
            map.map_err(SourceError::from).and_then(|map| self.in_memory(Bytes::from_owner(map)));
        pack.map_err(super::at(path.as_ref()))
    }
}
