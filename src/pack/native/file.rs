//! A pack read in place, through one descriptor.

use crate::pack::entry::{read_exactly, zeroed};
use crate::pack::index::{Index, IndexBuilder};
use crate::pack::{Pack, PackOptions, damaged, not_an_archive};
use alloc::vec;
use framemill_core::assets::{Bytes, Read, ReadAt, Reader, SourceError};
use framemill_std::{BlockingSource, IoThreads};
use portable_atomic_util::Arc;
use rawzip::{FileReader, ReaderAt, ZipArchive};
use std::path::Path;

impl Pack {
    /// Opens a file and reads its directory. Entries are then read and inflated on I/O threads.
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
    pub fn open(self, path: impl AsRef<Path>) -> Result<Pack, SourceError> {
        open(path.as_ref(), self).map_err(super::at(path.as_ref()))
    }
}

fn open(path: &Path, options: PackOptions) -> Result<Pack, SourceError> {
    let file = super::open_file(path)?;
    let size = file.metadata()?.len();
    let mut buffer = vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
    let directory = ZipArchive::from_file(file, &mut buffer).map_err(not_an_archive)?;
    let mut index = IndexBuilder::new(directory.entries_hint(), options)?;
    let mut records = directory.entries(&mut buffer);
    while let Some(record) = records.next_entry().map_err(damaged)? {
        index.add(&record)?;
    }
    let index = Arc::new(index.finish()?);
    let archive = Reader::new(Positioned { file: directory.into_inner(), size });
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
        let mut data = zeroed(place.end - place.start)?;
        read_exactly(&self.archive, place.start, &mut data)?;
        entry.unpack(data.into(), span)
    }

    fn open(&self, path: &str) -> Result<Reader, SourceError> {
        self.index.find(path)?.1.open(&self.archive)
    }
}
