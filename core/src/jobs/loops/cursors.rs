//! Hands out the chunks of a loop, each exactly once.
//!
//! The chunks are dealt into parts, each with a cursor on its own cache line. A thread starts in its
//! home part, which holds the same data as last frame, and so shares no line until it runs out.

use crate::sync::{AtomicUsize, CachePadded, Ordering::Relaxed};
use core::ops::Range;

/// Beyond this many threads, two share a home part.
const MAX_PARTS: usize = if cfg!(loom) { 2 } else { 16 };

/// Stack room for cursors, of which a loop touches only as many as it has parts.
pub(super) type Room = heapless::Vec<CachePadded<AtomicUsize>, MAX_PARTS>;

pub(super) struct Cursors<'r> {
    /// How many claims each part has had. Their number is a power of two, which spares divisions.
    claims: &'r [CachePadded<AtomicUsize>],
    part_len: usize,
    chunks: usize,
    chunk_len: usize,
    len: usize,
}

/// The items of chunk `index`.
#[inline]
pub(super) fn chunk(index: usize, chunk_len: usize, len: usize) -> Range<usize> {
    let start = index * chunk_len;
    start..start + chunk_len.min(len - start)
}

impl<'r> Cursors<'r> {
    /// A cursor may pass its end once for each thread, so `len` must be at most `isize::MAX`.
    #[inline(always)]
    pub(super) fn new(room: &'r mut Room, len: usize, chunk_len: usize, thread_bits: u32) -> Self {
        let chunks = if chunk_len == 1 { len } else { len.div_ceil(chunk_len) };
        let shift = thread_bits.min(MAX_PARTS.ilog2());
        room.extend((0..1 << shift).map(|_| CachePadded::default()));
        let part_len = (chunks + room.len() - 1) >> shift;
        Self { claims: room, part_len, chunks, chunk_len, len }
    }

    pub(super) fn chunks(&self) -> usize {
        self.chunks
    }

    /// The chunks of `part`.
    #[inline]
    fn part(&self, part: usize) -> Range<usize> {
        let start = part * self.part_len;
        start..(start + self.part_len).min(self.chunks)
    }

    /// Claims the first chunk of a home part, before any other thread can see the cursors.
    #[inline]
    pub(super) fn claim_first(&self, seat: usize) -> Option<Range<usize>> {
        let home = seat & (self.claims.len() - 1);
        self.claims[home].store(1, Relaxed);
        self.part(home).next().map(|index| chunk(index, self.chunk_len, self.len))
    }

    /// Claims chunks and passes the items of each to `run`, until none is left or it returns false.
    #[inline(always)]
    pub(super) fn claim_while(&self, seat: usize, mut run: impl FnMut(Range<usize>) -> bool) {
        for step in 0..self.claims.len() {
            // Each thread tours the parts in its own order, so thieves spread out.
            let part = (seat ^ step) & (self.claims.len() - 1);
            let claims = &self.claims[part];
            let chunks = self.part(part);
            // Reading first spares a write to a part that is used up. A home part seldom is, and there
            // the read would only fetch the line twice.
            let mut next = chunks.start + if step == 0 { 0 } else { claims.load(Relaxed) };
            while next < chunks.end {
                next = chunks.start + claims.fetch_add(1, Relaxed);
                if next < chunks.end && !run(chunk(next, self.chunk_len, self.len)) {
                    return;
                }
                next += 1;
            }
        }
    }

    pub(super) fn unclaimed(&self) -> usize {
        let left = |part| self.part(part).len().saturating_sub(self.claims[part].load(Relaxed));
        (0..self.claims.len()).map(left).sum()
    }

    /// Leaves nothing to claim.
    pub(super) fn exhaust(&self) {
        for claims in self.claims {
            claims.fetch_max(self.part_len, Relaxed);
        }
    }
}
