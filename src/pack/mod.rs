//! ZIP archives as sources.

mod directory;
mod end;
mod entry;
mod index;
mod memory;
mod names;
#[cfg(all(feature = "backend", not(all(target_family = "wasm", target_os = "unknown"))))]
pub(crate) mod native;
mod raw;
mod streamed;
#[cfg(test)]
mod tests;
#[cfg(all(feature = "backend", target_family = "wasm", target_os = "unknown"))]
mod web;

pub use streamed::StreamedPack;

use alloc::{boxed::Box, format, vec::Vec};
use core::fmt;
use framemill_core::assets::{Bytes, ErrorKind, Read, Reader, Source, SourceError};
use index::Index;
use portable_atomic_util::Arc;

/// A ZIP archive to mount: stored or deflated, with or without Zip64, under any extension.
///
/// Clones share the archive. Inflating and checksums never run in a frame or a tick.
///
/// ```
/// use framemill::assets::{Assets, Pack};
/// # use framemill::assets::PackWriter;
/// # let temporary = tempfile::tempdir()?;
/// # let root = temporary.path();
/// # PackWriter::new().file("season.txt", "Summer")?.write(root.join("base.pak"))?;
/// # PackWriter::new().file("season.txt", "Winter")?.write(root.join("winter.zip"))?;
///
/// let pool = framemill::pool();
/// let mut assets = Assets::builder(&pool)
///     .mount("", Pack::open(root.join("base.pak"))?)
///     .mount("", Pack::open(root.join("winter.zip"))?) // Later mounts override.
///     .build();
/// let season = assets.load::<String>("season.txt");
/// assert_eq!(assets.wait(&season, &mut ())?, "Winter");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Pack {
    index: Arc<Index>,
    source: Arc<dyn Source>,
}

impl Pack {
    /// A pack held in memory: embedded with `include_bytes!`, or fetched whole. Its stored entries
    /// reach loaders without a copy.
    ///
    /// ```
    /// # use framemill::assets::*;
    /// # let mut download = Vec::new();
    /// # PackWriter::new().file("map.txt", "Harbour")?.write_to(&mut download)?;
    /// let pack = Pack::new(download)?;
    /// assert!(pack.paths().eq(["map.txt"]));
    /// assert!(Pack::new("not an archive").is_err());
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the bytes are not a whole ZIP archive, its directory is damaged, or it has too many
    /// entries. A damaged or unsupported entry fails only the reads of that entry.
    pub fn new(bytes: impl Into<Bytes>) -> Result<Self, SourceError> {
        PackOptions::new().in_memory(bytes)
    }

    /// The files in the pack, in the archive's order.
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &str> {
        self.index.paths()
    }

    /// The files in the pack with their sizes, in the archive's order.
    ///
    /// ```
    /// # use framemill::assets::*;
    /// let mut bytes = Vec::new();
    /// PackWriter::new().file("map.txt", "Harbour")?.write_to(&mut bytes)?;
    /// let pack = Pack::new(bytes)?;
    /// assert!(pack.entries().map(|entry| (entry.path(), entry.size())).eq([("map.txt", 7)]));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn entries(&self) -> impl ExactSizeIterator<Item = PackEntry<'_>> {
        self.index.named_entries().map(|(path, entry)| PackEntry { path, entry })
    }

    fn with_source(index: Arc<Index>, source: impl Source) -> Self {
        Self { index, source: Arc::from(Box::new(source) as Box<dyn Source>) }
    }
}

/// A mod misses most names that it is asked for. The index is in memory, so a miss is answered at
/// once, with no thread and no job.
impl Source for Pack {
    fn read(&self, read: Read) {
        if self.index.lacks(read.path()) {
            read.finish(Err(SourceError::not_found()));
        } else {
            self.source.read(read);
        }
    }

    fn read_all(&self, mut reads: Vec<Read>) {
        let misses = reads.extract_if(.., |read| self.index.lacks(read.path()));
        Read::finish_all(misses.map(|read| (read, Err(SourceError::not_found()))));
        if !reads.is_empty() {
            self.source.read_all(reads);
        }
    }

    fn open(&self, path: &str) -> Result<Reader, SourceError> {
        self.source.open(path)
    }

    fn list(&self, _folder: &str, found: &mut dyn FnMut(&str)) -> Result<(), SourceError> {
        self.paths().for_each(found);
        Ok(())
    }

    fn wait(&self) -> bool {
        self.source.wait()
    }
}

impl fmt::Debug for Pack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pack").field("files", &self.paths().len()).finish_non_exhaustive()
    }
}

/// What a pack's directory says of one file.
#[derive(Clone, Copy, Debug)]
pub struct PackEntry<'a> {
    path: &'a str,
    entry: &'a entry::Entry,
}

impl<'a> PackEntry<'a> {
    /// The file's canonical path.
    pub fn path(&self) -> &'a str {
        self.path
    }

    /// The file's length in bytes.
    pub fn size(&self) -> u64 {
        self.entry.size
    }

    /// The bytes that its data takes in the pack.
    pub fn packed_size(&self) -> u64 {
        self.entry.packed_size
    }

    /// Whether it is not compressed, and so can be read in pieces.
    pub fn is_stored(&self) -> bool {
        self.entry.is_stored()
    }
}

/// Opens a [`Pack`] with other limits than the default.
///
/// ```
/// # use framemill::assets::*;
/// let mut bytes = Vec::new();
/// PackWriter::new().file("a", "")?.file("b", "")?.write_to(&mut bytes)?;
/// assert!(PackOptions::new().max_entries(1).in_memory(bytes).is_err());
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct PackOptions {
    max_entries: usize,
}

impl PackOptions {
    /// At most 4,194,304 entries.
    pub const fn new() -> Self {
        Self { max_entries: 1 << 22 }
    }

    /// Sets the most entries a pack may have, counting folders.
    #[must_use]
    pub const fn max_entries(self, max_entries: usize) -> Self {
        Self { max_entries }
    }

    /// As [`Pack::new`].
    ///
    /// # Errors
    ///
    /// As [`Pack::new`], with this limit on entries.
    pub fn in_memory(self, bytes: impl Into<Bytes>) -> Result<Pack, SourceError> {
        memory::open(bytes.into(), self)
    }
}

impl Default for PackOptions {
    fn default() -> Self {
        Self::new()
    }
}

fn damaged(what: impl fmt::Display) -> SourceError {
    SourceError::new(ErrorKind::Io, format!("the pack is damaged: {what}"))
}
