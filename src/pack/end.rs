//! The records that end an archive and say where its directory is.
//!
//! rawzip can look for them too, but it trusts the last signature in the file, and it finds Zip64
//! records only when no other bytes come before the archive.

use super::damaged;
use super::raw::{CENTRAL_SIGNATURE, has_signature, number, read_array, read_range};
use core::ops::Range;
use framemill_core::assets::{ReadAt, SourceError};

pub(super) const SIGNATURE: &[u8; 4] = b"PK\x05\x06";
pub(super) const LENGTH: usize = 22;
const LONGEST: u64 = LENGTH as u64 + u16::MAX as u64;
/// Where the record is looked for first.
const USUAL_LENGTH: u64 = 1 << 10;
/// How much of the end of a usual archive [`End::find`] reads.
pub(super) const USUAL_TAIL: u64 = USUAL_LENGTH + LONGEST;
/// How far back the record is looked for. A signed program has other bytes after its archive.
const SEARCH_LENGTH: u64 = 1 << 20;

const ZIP64_SIGNATURE: &[u8; 4] = b"PK\x06\x06";
const ZIP64_LENGTH: usize = 56;
const LOCATOR_SIGNATURE: &[u8; 4] = b"PK\x06\x07";
const LOCATOR_LENGTH: usize = 20;

/// What an archive's end records say.
pub(super) struct End {
    /// Where the records are in the file, with the comment.
    pub(super) place: Range<u64>,
    pub(super) entries: u64,
    /// Whether the file claims to be a later part of a split archive.
    pub(super) is_later_part: bool,
    directory_offset: u64,
    directory_size: u64,
}

/// Where an archive's directory really is.
pub(super) struct Directory {
    pub(super) place: Range<u64>,
    /// The bytes before the archive that its offsets do not count.
    pub(super) prefix: u64,
}

impl End {
    /// The end of the last archive in the first `size` bytes of `file`.
    pub(super) fn find(file: &impl ReadAt, size: u64) -> Result<Option<Self>, SourceError> {
        let Some(last) = last_signature(file, size)? else { return Ok(None) };
        // A comment may hold any bytes, so that signature may lie inside the real record.
        let from = last.saturating_sub(LONGEST);
        let before = read_range(file, from..last + 3)?;
        for (at, bytes) in (from..).zip(before.windows(SIGNATURE.len())) {
            if bytes == SIGNATURE
                && let Some(end) = Self::read(file, at, size)?
                && end.place.contains(&last)
                && end.directory(file).is_ok()
            {
                return Ok(Some(end));
            }
        }
        Self::read(file, last, size)
    }

    /// The record at `at`, unless it runs past `size`.
    fn read(file: &impl ReadAt, at: u64, size: u64) -> Result<Option<Self>, SourceError> {
        if at + LENGTH as u64 > size {
            return Ok(None);
        }
        let record = read_array::<LENGTH>(file, at)?;
        let comment_end = at + LENGTH as u64 + number(&record[20..22]);
        if comment_end > size {
            return Ok(None);
        }
        Ok(Some(match zip64_record(file, at)? {
            Some((start, record)) => Self {
                place: start..comment_end,
                is_later_part: number(&record[16..20]) != 0,
                entries: number(&record[32..40]),
                directory_size: number(&record[40..48]),
                directory_offset: number(&record[48..56]),
            },
            None => Self {
                place: at..comment_end,
                is_later_part: number(&record[4..6]) != 0,
                entries: number(&record[10..12]),
                directory_size: number(&record[12..16]),
                directory_offset: number(&record[16..20]),
            },
        }))
    }

    /// The directory and these records, if the size that they state is true.
    pub(super) fn stated_place(&self) -> Range<u64> {
        self.place.start.saturating_sub(self.directory_size)..self.place.end
    }

    pub(super) fn directory(&self, file: &impl ReadAt) -> Result<Directory, SourceError> {
        let end = self.place.start;
        let stated = self.directory_offset;
        if stated == end || (stated < end && has_signature(file, stated, CENTRAL_SIGNATURE)?) {
            return Ok(Directory { place: stated..end, prefix: 0 });
        }
        // An archive that was appended to other bytes still counts from its own start. Its
        // directory comes just before this record, so its size tells how far it has moved.
        if stated < end
            && let Some(start) = end.checked_sub(self.directory_size)
        {
            // An empty archive is a signature and zeros, which any program may hold by chance.
            let is_empty = start == end && self.entries == 0 && self.place.end == file.size();
            if is_empty || has_signature(file, start, CENTRAL_SIGNATURE)? {
                return Ok(Directory { place: start..end, prefix: start.saturating_sub(stated) });
            }
        }
        Err(damaged("its directory is not where its last record says"))
    }
}

fn last_signature(file: &impl ReadAt, size: u64) -> Result<Option<u64>, SourceError> {
    // Nearly every archive has it in the last few bytes, which spares reading the rest.
    for length in [USUAL_LENGTH, SEARCH_LENGTH] {
        let from = size.saturating_sub(length);
        let tail = read_range(file, from..size)?;
        if let Some(at) = tail.windows(SIGNATURE.len()).rposition(|bytes| bytes == SIGNATURE) {
            return Ok(Some(from + at as u64));
        }
    }
    Ok(None)
}

/// The Zip64 record that goes with the plain one at `plain`, and where it starts. A locator lies
/// between the two.
fn zip64_record(
    file: &impl ReadAt,
    plain: u64,
) -> Result<Option<(u64, [u8; ZIP64_LENGTH])>, SourceError> {
    let Some(latest) = plain.checked_sub((ZIP64_LENGTH + LOCATOR_LENGTH) as u64) else {
        return Ok(None);
    };
    let locator_start = plain - LOCATOR_LENGTH as u64;
    let locator = read_array::<LOCATOR_LENGTH>(file, locator_start)?;
    if !locator.starts_with(LOCATOR_SIGNATURE) {
        return Ok(None);
    }
    // The locator's offset is wrong after a prefix, and the usual length is wrong if the record has
    // been extended.
    for start in [number(&locator[8..16]).min(latest), latest] {
        let record = read_array::<ZIP64_LENGTH>(file, start)?;
        // The record's length leaves out the signature and the length itself.
        if record.starts_with(ZIP64_SIGNATURE)
            && number(&record[4..12]) == locator_start - start - 12
        {
            return Ok(Some((start, record)));
        }
    }
    Ok(None)
}
