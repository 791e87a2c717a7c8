//! The local header of an entry of 4 GiB or more.
//!
//! The sizes that follow such an entry's data take eight bytes each, and a tool that reads the pack
//! as a stream learns that only from the local header (APPNOTE 4.3.9). rawzip writes every local
//! header as that of a small entry, so we add the extra field and correct the fixed fields.

use core::cell::Cell;
use std::io::{self, Write};

/// From this size, before or after compression, rawzip writes sizes of eight bytes.
pub(super) const LARGE: u64 = u32::MAX as u64;
/// The extra field holds both sizes, as zeros since the real ones follow the data.
pub(super) const FIELD: [u8; 16] = [0; 16];

/// Passes bytes on, and corrects the local header that is announced to it.
pub(super) struct Output<'a, W> {
    pub(super) inner: W,
    /// How much of the header has passed. Set it to zero just before a large entry starts.
    pub(super) large_header: &'a Cell<Option<usize>>,
}

impl<W: Write> Write for Output<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (Some(position), Some(&byte)) = (self.large_header.get(), bytes.first()) else {
            return self.inner.write(bytes);
        };
        self.inner.write_all(&[match position {
            // The version needed to extract it is 4.5.
            4 => 45,
            // Both sizes refer the reader to the extra field.
            18..26 => 0xff,
            _ => byte,
        }])?;
        self.large_header.set(Some(position + 1).filter(|&next| next < 26));
        Ok(1)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
