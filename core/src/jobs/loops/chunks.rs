//! Items taken a fixed number at a time.
//!
//! Sound because different chunks have different indices of the inner items.

use super::items::{Items, Raw, Token};
use core::ops::Range;

/// Makes each `size` of `items` one item, for data that has several values to an entity. The last may
/// be shorter.
///
/// ```
/// # use framemill_core::jobs::{Config, Pool, chunks};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// let weights = vec![0.25_f32; 4 * 1000]; // four for each vertex
/// let mut totals = vec![0.0; 1000];
/// pool.for_each((chunks(&weights, 4), &mut totals), 256, |(weights, total)| {
///     *total = weights.iter().sum();
/// });
/// assert_eq!(totals[999], 1.0);
/// ```
///
/// # Panics
/// If `size` is zero.
#[track_caller]
pub fn chunks<I: Items>(items: I, size: usize) -> Chunks<I> {
    assert!(size > 0, "a chunk must have at least one item");
    Chunks { items, size }
}

/// What [`chunks`] returns.
#[derive(Clone, Debug)]
#[must_use = "it does nothing until it is given to a loop"]
pub struct Chunks<I> {
    items: I,
    size: usize,
}

impl<I: Items> Items for Chunks<I> {
    type Item = I::Chunk;
    type Chunk = I::Chunk;
    type Raw = RawChunks<I::Raw>;

    #[inline]
    #[track_caller]
    fn into_raw(self, _: Token) -> (Self::Raw, usize) {
        let (inner, inner_len) = self.items.into_raw(Token);
        (RawChunks { inner, inner_len, size: self.size }, inner_len.div_ceil(self.size))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RawChunks<R> {
    inner: R,
    inner_len: usize,
    size: usize,
}

impl<R> RawChunks<R> {
    #[inline(always)]
    fn inner_index(&self, index: usize) -> usize {
        index.saturating_mul(self.size).min(self.inner_len)
    }

    #[inline(always)]
    fn inner_range(&self, at: Range<usize>) -> Range<usize> {
        self.inner_index(at.start)..self.inner_index(at.end)
    }
}

impl<R: Raw> Raw for RawChunks<R> {
    type Item = R::Chunk;
    type Chunk = R::Chunk;

    #[inline(always)]
    unsafe fn item(self, index: usize) -> R::Chunk {
        // SAFETY: the caller's promise.
        unsafe { self.chunk(index..index + 1) }
    }

    #[inline(always)]
    unsafe fn chunk(self, at: Range<usize>) -> R::Chunk {
        // SAFETY: the range is in bounds, and belongs to these chunks alone.
        unsafe { self.inner.chunk(self.inner_range(at)) }
    }

    #[inline(always)]
    fn over(self, chunk: R::Chunk, start: usize) -> Self {
        let start = self.inner_index(start);
        Self { inner: self.inner.over(chunk, start), inner_len: self.inner_len - start, ..self }
    }

    #[inline(always)]
    unsafe fn lend<T>(self, at: Range<usize>, user: impl FnOnce(R::Chunk) -> T) -> T {
        // SAFETY: as in `chunk`.
        unsafe { self.inner.lend(self.inner_range(at), user) }
    }
}
