//! The file of a texture, of which the loader may have been given only the start.

use crate::pace::Pace;
use crate::reservation::Reservation;
use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;
use framemill_core::assets::{BoxError, Bytes};

/// A texture keeps a buffer that it was read into, to save a copy, unless more than this many of
/// the buffer's bytes are of no use to it.
const MOST_WASTE: u64 = 4096;

pub(super) struct File<'a, 'cx> {
    start: Bytes,
    /// Whether there may be more to read than `start`.
    has_more: bool,
    pub(super) room: &'a mut Reservation<'cx>,
    pub(super) pace: Pace,
}

/// The bytes of a texture's levels, and the memory that they keep.
#[derive(Default)]
pub(super) struct Data {
    pub(super) levels: Vec<Bytes>,
    pub(super) kept: u64,
}

impl Data {
    pub(super) fn push(&mut self, level: Vec<u8>) {
        self.kept += level.capacity() as u64;
        self.levels.push(level.into());
    }
}

impl<'a, 'cx> File<'a, 'cx> {
    pub(super) fn whole(bytes: Bytes, room: &'a mut Reservation<'cx>) -> Self {
        Self { start: bytes, has_more: false, room, pace: Pace::default() }
    }

    pub(super) fn starting_with(start: Bytes, room: &'a mut Reservation<'cx>) -> Self {
        Self { has_more: true, ..Self::whole(start, room) }
    }

    pub(super) fn start(&self) -> &[u8] {
        &self.start
    }

    /// All of `range`, which holds `what`.
    pub(super) async fn read(&mut self, range: Range<u64>, what: &str) -> Result<Bytes, BoxError> {
        let Range { start, end } = range;
        if start == end {
            return Ok(Bytes::from_static(&[]));
        }
        if end <= self.start.len() as u64 {
            return Ok(self.start.slice(start as usize..end as usize));
        }
        if self.has_more {
            let own_name = format!("/{}", self.room.cx.path());
            let bytes = self.room.cx.read_range(&own_name, range).await?;
            if bytes.len() as u64 == end - start {
                return Ok(bytes);
            }
        }
        Err(format!("the file is cut short: its {what} should end at byte {end}").into())
    }

    /// The ranges, which lie close together, with one read.
    pub(super) async fn read_all(&mut self, ranges: &[Range<u64>]) -> Result<Data, BoxError> {
        let start = ranges.iter().map(|range| range.start).min().unwrap_or(0);
        let end = ranges.iter().map(|range| range.end).max().unwrap_or(0);
        let span = self.read(start..end, "mip levels").await?;
        let slice =
            |at: &Range<u64>| span.slice((at.start - start) as usize..(at.end - start) as usize);
        let in_start = end <= self.start.len() as u64;
        let kept = if in_start { self.start.len() } else { span.len() } as u64;
        Ok(Data { levels: ranges.iter().map(slice).collect(), kept })
    }

    /// Levels that are stored just as they are to be held.
    pub(super) async fn read_levels(&mut self, ranges: &[Range<u64>]) -> Result<Data, BoxError> {
        let shared = self.read_all(ranges).await?;
        let used: u64 = shared.levels.iter().map(|level| level.len() as u64).sum();
        if shared.kept <= used + MOST_WASTE {
            return Ok(shared);
        }
        let mut copy = Data::default();
        for level in shared.levels {
            let mut bytes = self.allocate(level.len() as u64).await?;
            bytes.extend_from_slice(&level);
            copy.push(bytes);
        }
        Ok(copy)
    }

    /// An empty vector with room for `bytes`, which the caller is about to fill.
    pub(super) async fn allocate(&mut self, bytes: u64) -> Result<Vec<u8>, BoxError> {
        self.room.keep(bytes).await?;
        self.pace.pause().await;
        self.pace.add(bytes);
        let mut vector = Vec::new();
        vector.try_reserve_exact(bytes.try_into()?)?;
        Ok(vector)
    }
}

/// The little-endian number at `offset`, which the caller knows to be there.
pub(super) fn u32_at(bytes: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes(*bytes[offset..].first_chunk().expect("the length has been checked"))
}
