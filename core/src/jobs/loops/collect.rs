//! A parallel filter that keeps the order.
//!
//! The input is cut into segments, and a chunk is one or more of those. Each chunk writes its results
//! side by side, from its own offset in the output's spare room, and counts them under its first
//! segment. The caller then closes the gaps. Sound because chunks do not overlap, and `counts` always
//! says how many values each has written, even when it panics.

use super::grain::Split;
use super::items::{Exclusive, Raw, Token};
use super::{Grain, Items};
use crate::jobs::Pool;
use alloc::vec::Vec;
use core::mem::MaybeUninit;

/// Their counts live on the stack.
const MAX_SEGMENTS: usize = 256;

/// Makes the written values the contents of `output`, on a panic too, so that each drops once.
struct Segments<'a, T> {
    output: &'a mut Vec<T>,
    segment_len: usize,
    counts: [usize; MAX_SEGMENTS],
}

impl<T> Drop for Segments<'_, T> {
    fn drop(&mut self) {
        let values = self.output.as_mut_ptr();
        let mut len = 0;
        for (segment, &count) in self.counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            let (from, to) =
                (values.wrapping_add(segment * self.segment_len), values.wrapping_add(len));
            // SAFETY: `count` values were written at `from`, and what lies before it has been moved.
            unsafe { core::ptr::copy(from, to, count) };
            len += count;
        }
        // SAFETY: the first `len` are now values.
        unsafe { self.output.set_len(len) };
    }
}

/// Counts in a register, and stores the count once: neighbouring counts share a cache line.
struct Count<'a>(usize, &'a mut usize);

impl Drop for Count<'_> {
    fn drop(&mut self) {
        *self.1 = self.0;
    }
}

impl Pool {
    /// Replaces the contents of `output` with what `select` returns for each item, in item order.
    ///
    /// `output` grows to have room for every item, so a buffer kept between frames allocates only
    /// when the items outgrow it. Chunks are made larger if there would be more than 256.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let depths = [4.0, -1.0, 2.5, -3.0];
    /// let mut visible = Vec::new();
    /// pool.collect((0..4, &depths), 2, &mut visible, |(id, z)| (*z > 0.0).then_some(id));
    /// assert_eq!(visible, [0, 2]);
    /// ```
    ///
    /// # Panics
    /// If the grain is zero, or zipped items differ in length.
    #[track_caller]
    pub fn collect<I: Items, T: Send>(
        &self,
        items: I,
        grain: impl Grain,
        output: &mut Vec<T>,
        select: impl Fn(I::Item) -> Option<T> + Sync,
    ) {
        let (raw, len) = items.into_raw(Token);
        let mut split: Split = grain.split(self, len);
        let shortest = len.div_ceil(MAX_SEGMENTS).max(1);
        // A tuned loop that starts inline may yet be cut, so it needs short segments.
        let segment_len = if split.chunk < len { split.chunk.max(shortest) } else { shortest };
        split.cut_at_multiples_of(segment_len);
        output.clear();
        output.reserve(len);
        let mut segments = Segments { output, segment_len, counts: [0; MAX_SEGMENTS] };
        let room = Exclusive::from(&mut segments.output.spare_capacity_mut()[..len]);
        let counts = Exclusive::from(&mut segments.counts[..]);
        self.run_split(len, &split, None, &move |_, at| {
            // SAFETY: each chunk starts at a segment of its own, and each segment has a count.
            let mut count = Count(0, unsafe { counts.item(at.start / segment_len) });
            // SAFETY: no other chunk has these indices.
            let room: &mut [MaybeUninit<T>] = unsafe { room.chunk(at.clone()) };
            let keep = |item| {
                if let Some(value) = select(item) {
                    room[count.0].write(value);
                    count.0 += 1;
                }
            };
            // SAFETY: no other chunk has these indices.
            unsafe { raw.for_each(at, keep) };
        });
    }
}
