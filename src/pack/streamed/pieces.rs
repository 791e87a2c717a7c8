//! The parts of an archive that have been fetched, as a file for the directory's parser.
//!
//! The parser reads as if it could block. So it is run on what is there, and if it reaches for
//! anything else, that is fetched and the parser starts again. A usual archive needs two runs at most.

use crate::pack::end::End;
use crate::pack::{PackOptions, directory, index::Index};
use alloc::vec::Vec;
use core::ops::Range;
use framemill_core::assets::{Bytes, ErrorKind, ReadAt, SourceError};
use spin::mutex::SpinMutex;

pub(super) struct Pieces {
    length: u64,
    /// Each with its offset, oldest first.
    pieces: Vec<(u64, Bytes)>,
    /// The first bytes that were asked for in vain. The parser passes over some errors, so its
    /// result alone does not show that anything was missing.
    missed: SpinMutex<Option<Range<u64>>>,
}

pub(super) enum Parsed {
    Directory { index: Index, start: u64 },
    Needs(Range<u64>),
}

impl Pieces {
    pub(super) fn new(length: u64) -> Self {
        Self { length, pieces: Vec::new(), missed: SpinMutex::new(None) }
    }

    pub(super) fn count(&self) -> usize {
        self.pieces.len()
    }

    pub(super) fn add(&mut self, offset: u64, bytes: Bytes) {
        self.pieces.push((offset, bytes));
    }

    pub(super) fn parse(&mut self, options: PackOptions) -> Result<Parsed, SourceError> {
        *self.missed.get_mut() = None;
        let index = directory::read(self, options);
        let missed = self.missed.get_mut().take();
        let stated = End::find(self, self.length).ok().flatten().map(|end| end.stated_place());
        Ok(match (missed, stated) {
            // The parser takes the directory a little at a time, but it should be one request.
            (Some(missed), Some(stated)) if stated.contains(&missed.start) => Parsed::Needs(stated),
            (Some(missed), _) => Parsed::Needs(missed),
            (None, _) => {
                let index = index?;
                let end = End::find(self, self.length)?.expect("the parser has found it");
                Parsed::Directory { index, start: end.directory(self)?.place.start }
            }
        })
    }
}

impl ReadAt for Pieces {
    fn size(&self) -> u64 {
        self.length
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize, SourceError> {
        if offset >= self.length {
            return Ok(0);
        }
        // The newest first, so that the directory and its end records come from one answer.
        for (start, bytes) in self.pieces.iter().rev() {
            if (*start..start + bytes.size()).contains(&offset) {
                return bytes.read_at(offset - start, buffer);
            }
        }
        let end = self.length.min(offset.saturating_add(buffer.len() as u64));
        self.missed.lock().get_or_insert(offset..end);
        Err(SourceError::new(ErrorKind::NotReady, "these bytes have not been fetched"))
    }
}
