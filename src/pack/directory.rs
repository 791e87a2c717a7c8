//! Reading an archive's directory into an index, once it is known to be the whole file's.

use super::end::{self, Directory, End};
use super::index::{Index, IndexBuilder};
use super::raw::{self, CENTRAL_SIGNATURE, LOCAL_HEADER, LOCAL_SIGNATURE};
use super::raw::{LONGEST_LOCAL_HEADER, has_signature, number};
use super::{PackOptions, damaged};
use alloc::{format, vec::Vec};
use framemill_core::assets::{ErrorKind, ReadAt, SourceError};

/// The first part of a split archive starts with this.
const SPLIT_SIGNATURE: &[u8; 4] = b"PK\x07\x08";
/// Starts the digital signature that may close a directory.
const SIGNED_SIGNATURE: &[u8; 4] = b"PK\x05\x05";
/// A record's length without its name, extra fields and comment.
const RECORD_LENGTH: usize = 46;
const LONGEST_RECORD: u64 = RECORD_LENGTH as u64 + 3 * u16::MAX as u64;

pub(super) fn read(file: &impl ReadAt, options: PackOptions) -> Result<Index, SourceError> {
    let Some(end) = End::find(file, file.size())? else {
        return Err(unfinished(file, "it has no directory at its end"));
    };
    let mut index = IndexBuilder::new(end.entries, options)?;
    let directory = match end.directory(file) {
        Err(_) if end.is_later_part => return Err(split()),
        found => found?,
    };
    if is_nested(file, directory.prefix)? {
        return Err(unfinished(file, "its only directory is that of an archive stored inside it"));
    }
    add_records(file, &directory, &mut index)?;
    let index = index.finish();
    // Some tools number the only part 1, so the number alone does not show that files are missing.
    if end.is_later_part && !index.as_ref().is_ok_and(|index| has_every_entry(file, index)) {
        return Err(split());
    }
    index
}

/// Whether the archive that starts at `start` is part of an entry of another, whose own directory
/// has been cut off. Otherwise it would pass for an archive with a prefix.
fn is_nested(file: &impl ReadAt, start: u64) -> Result<bool, SourceError> {
    if start == 0 {
        return Ok(false);
    }
    let before = raw::read_range(file, start.saturating_sub(LONGEST_LOCAL_HEADER)..start)?;
    let follows_a_header = before.windows(LOCAL_HEADER).enumerate().any(|(at, header)| {
        header.starts_with(LOCAL_SIGNATURE)
            && raw::local_length(header) == (before.len() - at) as u64
    });
    if follows_a_header {
        return Ok(true);
    }
    // It may also lie deeper in an entry, as in a stored self-extractor. So a file that starts as an
    // archive must have finished that one first.
    if !has_signature(file, 0, LOCAL_SIGNATURE)? {
        return Ok(false);
    }
    let Some(earlier) = End::find(file, start)? else { return Ok(true) };
    let is_the_first = earlier.directory(file).is_ok_and(|directory| directory.prefix == 0);
    Ok(!is_the_first && earlier.place.end != start)
}

/// Reads a piece at a time, so that a false size cannot make it allocate much.
fn add_records(
    file: &impl ReadAt,
    directory: &Directory,
    index: &mut IndexBuilder,
) -> Result<(), SourceError> {
    let mut rest = directory.place.clone();
    let mut piece =
        Vec::with_capacity(LONGEST_RECORD.min(rest.end - rest.start) as usize + end::LENGTH);
    while !rest.is_empty() {
        piece.resize(LONGEST_RECORD.min(rest.end - rest.start) as usize, 0);
        raw::read_exactly(file, rest.start, &mut piece)?;
        if piece.starts_with(SIGNED_SIGNATURE) {
            break;
        }
        let length = length_of_whole_records(&piece);
        if length == 0 {
            return Err(damaged(format_args!("its directory is invalid at byte {}", rest.start)));
        }
        rest.start += length as u64;

        // rawzip parses records only as part of an archive. An end record of zeros makes them one,
        // whose directory starts at its first byte.
        piece.truncate(length);
        piece.extend_from_slice(end::SIGNATURE);
        piece.resize(length + end::LENGTH, 0);
        for record in rawzip::ZipArchive::from_slice(&piece).map_err(damaged)?.entries() {
            index.add(&record.map_err(damaged)?, directory.prefix)?;
        }
    }
    Ok(())
}

fn length_of_whole_records(piece: &[u8]) -> usize {
    let mut length = 0;
    while let Some(record) = piece[length..].first_chunk::<RECORD_LENGTH>()
        && record.starts_with(CENTRAL_SIGNATURE)
    {
        let variable = number(&record[28..30]) + number(&record[30..32]) + number(&record[32..34]);
        let next = length + RECORD_LENGTH + variable as usize;
        if next > piece.len() {
            break;
        }
        length = next;
    }
    length
}

fn has_every_entry(file: &impl ReadAt, index: &Index) -> bool {
    index.entries().all(|entry| entry.locate(file, &(0..0)).is_ok())
}

/// The error for a file that lacks a directory of its own.
fn unfinished(file: &impl ReadAt, why: &str) -> SourceError {
    match has_signature(file, 0, SPLIT_SIGNATURE) {
        Ok(true) => split(),
        Ok(false) => {
            SourceError::new(ErrorKind::Io, format!("not a ZIP archive, or one cut short: {why}"))
        }
        Err(error) => error,
    }
}

fn split() -> SourceError {
    let message = "the file is one part of a split archive; join the parts, as \
        `zip -s 0 split.zip --out whole.zip` does";
    SourceError::new(ErrorKind::Unsupported, message)
}
