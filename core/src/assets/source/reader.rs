//! An owned, seekable view of a file, for audio and video that play while they are read.

use crate::assets::{Bytes, SourceError};
use crate::sync::Arc;
use alloc::boxed::Box;
use core::fmt;
use core::ops::Range;

/// A file that can be read at any offset, from any thread.
pub trait ReadAt: Send + Sync + 'static {
    /// The length in bytes.
    fn size(&self) -> u64;

    /// Reads into the start of `buffer` and returns how many bytes that was: 0 only at the end of
    /// the file or for an empty buffer. It may block.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize, SourceError>;
}

impl ReadAt for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize, SourceError> {
        let rest = &self[offset.min(self.size()) as usize..];
        let len = rest.len().min(buffer.len());
        buffer[..len].copy_from_slice(&rest[..len]);
        Ok(len)
    }
}

/// An open file with a position. It outlives its mount and is charged to no budget. A clone has
/// a position of its own. With the native backend it implements `std::io::Read` and `Seek`.
#[derive(Clone)]
pub struct Reader {
    file: Arc<dyn ReadAt>,
    start: u64,
    size: u64,
    position: u64,
}

impl Reader {
    /// A reader at the start of `file`.
    pub fn new(file: impl ReadAt) -> Self {
        let size = file.size();
        let file: Box<dyn ReadAt> = Box::new(file);
        Self { file: Arc::from(file), start: 0, size, position: 0 }
    }

    /// A reader of the part of `range` that lies in this one, such as an entry of a pack.
    #[must_use]
    pub fn window(&self, range: Range<u64>) -> Self {
        let start = range.start.min(self.size);
        let size = range.end.clamp(start, self.size) - start;
        Self { file: self.file.clone(), start: self.start + start, size, position: 0 }
    }

    /// The offset of the next read.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Moves to `position`. Beyond the end, reads return nothing.
    pub fn set_position(&mut self, position: u64) {
        self.position = position;
    }

    /// Reads at the position, advances it, and returns how many bytes that was: 0 at the end.
    ///
    /// # Errors
    ///
    /// If the file cannot be read. The position then stays as it was.
    pub fn read_some(&mut self, buffer: &mut [u8]) -> Result<usize, SourceError> {
        let len = self.read_at(self.position, buffer)?;
        self.position += len as u64;
        Ok(len)
    }
}

impl ReadAt for Reader {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize, SourceError> {
        match self.size.saturating_sub(offset).min(buffer.len() as u64) as usize {
            0 => Ok(0),
            len => self.file.read_at(self.start + offset, &mut buffer[..len]),
        }
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Reader");
        debug.field("size", &self.size).field("position", &self.position).finish_non_exhaustive()
    }
}

#[cfg(feature = "std")]
mod io {
    use super::Reader;
    use std::io::{Error, ErrorKind, Read, Result, Seek, SeekFrom};

    impl Read for Reader {
        fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
            self.read_some(buffer).map_err(Error::other)
        }
    }

    impl Seek for Reader {
        fn seek(&mut self, to: SeekFrom) -> Result<u64> {
            let position = match to {
                SeekFrom::Start(position) => Some(position),
                SeekFrom::End(offset) => self.size.checked_add_signed(offset),
                SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            };
            let outside = || Error::new(ErrorKind::InvalidInput, "seek to a negative position");
            self.position = position.ok_or_else(outside)?;
            Ok(self.position)
        }
    }
}
