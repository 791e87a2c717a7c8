//! A pack read in place, through one descriptor.

use crate::pack::index::Index;
use crate::pack::raw::read_range;
use crate::pack::{Pack, PackOptions, directory};
use framemill_core::assets::{Bytes, Read, ReadAt, Reader, SourceError};
use framemill_std::{BlockingSource, IoThreads};
use portable_atomic_util::Arc;
use rawzip::{FileReader, ReaderAt};
use std::path::Path;

impl Pack {
    /// Opens a file and reads its directory. Entries are then read and inflated on I/O threads.
    ///
    /// ```
    /// # use framemill::assets::*;
    /// # let temporary = tempfile::tempdir()?;
    /// # let root = temporary.path();
    /// # PackWriter::new().file("map.txt", "Harbour")?.write(root.join("game.pak"))?;
    /// let pack = Pack::open(root.join("game.pak"))?;
    /// assert!(pack.paths().eq(["map.txt"]));
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new), or if the file cannot be read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, SourceError> {
        PackOptions::new().open(path)
    }
}

impl PackOptions {
    /// As [`Pack::open`].
    ///
    /// # Errors
    ///
    /// As [`Pack::open`], with this limit on entries.
    pub fn open(self, path: impl AsRef<Path>) -> Result<Pack, SourceError> {
        open(path.as_ref(), self).map_err(super::at(path.as_ref()))
    }
}

fn open(path: &Path, options: PackOptions) -> Result<Pack, SourceError> {
    let file = super::open_file(path)?;
    let size = file.metadata()?.len();
    let archive = Reader::new(Positioned { file: file.into(), size });
    let index = Arc::new(directory::read(&archive, options)?);
    Ok(Pack::with_source(index.clone(), IoThreads::new(InFile { index, archive })))
}

struct Positioned {
    file: FileReader,
    size: u64,
}

impl ReadAt for Positioned {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize, SourceError> {
        Ok(self.file.read_at(buffer, offset)?)
    }
}

struct InFile {
    index: Arc<Index>,
    archive: Reader,
}

impl BlockingSource for InFile {
    fn read(&self, read: &mut Read) -> Result<Bytes, SourceError> {
        let entry = self.index.entry_for(read)?;
        let span = read.span(entry.size)?;
        let place = entry.locate(&self.archive, &span)?;
        let inflated = if entry.is_stored() { 0 } else { span.end - span.start };
        read.reserve((place.end - place.start).saturating_add(inflated))?;
        entry.unpack(read_range(&self.archive, place)?.into(), span)
    }

    fn open(&self, path: &str) -> Result<Reader, SourceError> {
        self.index.find(path)?.1.open(&self.archive)
    }
}
