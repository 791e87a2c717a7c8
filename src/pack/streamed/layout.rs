//! Where in a pack's file the bytes of each entry lie.

use crate::pack::entry::Entry;
use crate::pack::index::Index;
use crate::pack::raw::{LOCAL_HEADER, LOCAL_SIGNATURE, LONGEST_LOCAL_HEADER};
use crate::pack::raw::{local_length, number, read_range};
use alloc::{vec, vec::Vec};
use core::ops::Range;
use framemill_core::assets::{ReadAt, SourceError};
use spin::mutex::SpinMutex;

/// The flag of a local header that says that the checksum comes after the data.
const HAS_DESCRIPTOR: u8 = 1 << 3;

pub(super) struct Layout {
    pub(super) index: Index,
    /// The length and the version of the file whose directory this is.
    pub(super) length: u64,
    pub(super) version: Option<u64>,
    /// The offsets of the entries and of the directory, sorted.
    starts: Vec<u64>,
    /// The local header at each of those, once a part of its entry has been read.
    headers: SpinMutex<Vec<Option<Header>>>,
}

impl Layout {
    pub(super) fn new(index: Index, directory: u64, length: u64, version: Option<u64>) -> Self {
        let mut starts: Vec<_> = index.entries().map(|entry| entry.header).collect();
        starts.push(directory);
        starts.sort_unstable();
        let headers = SpinMutex::new(vec![None; starts.len()]);
        Self { index, length, version, starts, headers }
    }

    /// Bytes that are sure to hold the entry's header and data. The directory does not say how
    /// long the header is, but the data must end before the next entry starts.
    pub(super) fn extent(&self, entry: &Entry) -> Range<u64> {
        let next = self.starts.get(self.starts.partition_point(|&start| start <= entry.header));
        let longest = entry.packed_size.saturating_add(LONGEST_LOCAL_HEADER);
        let end = next.map_or(self.length, |&next| next.min(self.length));
        entry.header..end.clamp(entry.header, entry.header.saturating_add(longest))
    }

    pub(super) fn header(&self, entry: &Entry) -> Option<Header> {
        let slot = self.slot(entry);
        self.headers.lock()[slot]
    }

    pub(super) fn remember(&self, entry: &Entry, header: Header) {
        let slot = self.slot(entry);
        self.headers.lock()[slot] = Some(header);
    }

    fn slot(&self, entry: &Entry) -> usize {
        self.starts.partition_point(|&start| start < entry.header)
    }
}

/// What an entry's local header adds to the directory's record.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Header {
    length: u32,
    has_descriptor: bool,
}

impl Header {
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let header = bytes.first_chunk::<LOCAL_HEADER>()?;
        header.starts_with(LOCAL_SIGNATURE).then(|| Self {
            length: local_length(header) as u32,
            has_descriptor: header[6] & HAS_DESCRIPTOR != 0,
        })
    }

    pub(super) fn data_start(self, entry: &Entry) -> u64 {
        entry.header.saturating_add(self.length.into())
    }

    /// Where the archive repeats the entry's checksum: after the data, or in this header.
    pub(super) fn checksum_place(self, entry: &Entry) -> Range<u64> {
        if self.has_descriptor {
            let start = self.data_start(entry).saturating_add(entry.packed_size);
            start..start.saturating_add(8)
        } else {
            entry.header..entry.header.saturating_add(LOCAL_HEADER as u64)
        }
    }

    /// Whether the bytes of that place show that the file still has the same data in the same spot.
    pub(super) fn has_checksum(self, entry: &Entry, bytes: &[u8]) -> bool {
        let is_at = |at: usize| bytes.get(at..at + 4).map(number) == Some(entry.crc.into());
        if self.has_descriptor {
            // The descriptor's signature is optional.
            is_at(0) || is_at(4)
        } else {
            Self::parse(bytes) == Some(self) && is_at(14)
        }
    }
}

/// Whether a file that may have been replaced still has `entry`.
pub(super) fn is_in_place(entry: &Entry, archive: &impl ReadAt) -> Result<bool, SourceError> {
    let start = entry.header..entry.header.saturating_add(LOCAL_HEADER as u64);
    let Some(header) = Header::parse(&read_range(archive, start)?) else { return Ok(false) };
    Ok(header.has_checksum(entry, &read_range(archive, header.checksum_place(entry))?))
}
