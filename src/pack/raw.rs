//! Reading bytes and numbers from an archive, wherever it is held.

use super::damaged;
use alloc::{format, vec::Vec};
use core::ops::Range;
use framemill_core::assets::{ErrorKind, ReadAt, SourceError};

/// Starts the header that comes before an entry's data.
pub(super) const LOCAL_SIGNATURE: &[u8; 4] = b"PK\x03\x04";
pub(super) const LOCAL_HEADER: usize = 30;
pub(super) const LONGEST_LOCAL_HEADER: u64 = LOCAL_HEADER as u64 + 2 * u16::MAX as u64;
/// Starts an entry's record in the directory.
pub(super) const CENTRAL_SIGNATURE: &[u8; 4] = b"PK\x01\x02";

/// The length of a local header with the name and extra fields that follow it.
pub(super) fn local_length(header: &[u8]) -> u64 {
    LOCAL_HEADER as u64 + number(&header[26..28]) + number(&header[28..30])
}

/// A little-endian number of up to eight bytes.
pub(super) fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte))
}

pub(super) fn has_signature(
    archive: &impl ReadAt,
    offset: u64,
    signature: &[u8; 4],
) -> Result<bool, SourceError> {
    Ok(offset.saturating_add(4) <= archive.size() && read_array(archive, offset)? == *signature)
}

pub(super) fn read_array<const N: usize>(
    archive: &impl ReadAt,
    offset: u64,
) -> Result<[u8; N], SourceError> {
    let mut bytes = [0; N];
    read_exactly(archive, offset, &mut bytes)?;
    Ok(bytes)
}

pub(super) fn read_range(archive: &impl ReadAt, range: Range<u64>) -> Result<Vec<u8>, SourceError> {
    let mut bytes = zeroed(range.end - range.start)?;
    read_exactly(archive, range.start, &mut bytes)?;
    Ok(bytes)
}

/// A buffer, or an error where the machine cannot supply one so large.
pub(super) fn zeroed(len: u64) -> Result<Vec<u8>, SourceError> {
    let mut buffer = Vec::new();
    let fits = usize::try_from(len).ok().filter(|&len| buffer.try_reserve_exact(len).is_ok());
    let no_room = || SourceError::new(ErrorKind::TooLarge, format!("no memory for {len} bytes"));
    buffer.resize(fits.ok_or_else(no_room)?, 0);
    Ok(buffer)
}

pub(super) fn read_exactly(
    archive: &impl ReadAt,
    offset: u64,
    buffer: &mut [u8],
) -> Result<(), SourceError> {
    let past_the_end = || damaged("the entry runs past the end");
    // The system refuses an absurd offset with an error that does not name the cause.
    if offset > archive.size() {
        return Err(past_the_end());
    }
    let mut filled = 0;
    while filled < buffer.len() {
        match archive.read_at(offset + filled as u64, &mut buffer[filled..])? {
            0 => return Err(past_the_end()),
            count => filled += count,
        }
    }
    Ok(())
}
