//! A pack whose bytes are in memory or mapped into it.

use super::index::Index;
use super::{Pack, PackOptions, directory};
use framemill_core::assets::{Bytes, Read, Reader, Source, SourceError};
use portable_atomic_util::Arc;

struct InMemory {
    index: Arc<Index>,
    archive: Bytes,
}

pub(super) fn open(archive: Bytes, options: PackOptions) -> Result<Pack, SourceError> {
    let index = Arc::new(directory::read(&archive, options)?);
    Ok(Pack::with_source(index.clone(), InMemory { index, archive }))
}

impl Source for InMemory {
    fn read(&self, mut read: Read) {
        let found = self.index.entry_for(&mut read);
        match found.and_then(|entry| Ok((read.span(entry.size)?, entry))) {
            Ok((span, entry)) => {
                // Even the header is left to the job: touching a mapped page may wait for a disk.
                let archive = self.archive.clone();
                read.finish_in_job(span.end - span.start, move || {
                    let data = entry.locate(&archive, &span)?;
                    entry.unpack(archive.slice(data.start as usize..data.end as usize), span)
                });
            }
            Err(error) => read.finish(Err(error)),
        }
    }

    fn open(&self, path: &str) -> Result<Reader, SourceError> {
        self.index.find(path)?.1.open(&Reader::new(self.archive.clone()))
    }
}
