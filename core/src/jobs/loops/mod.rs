//! Parallel loops.
//!
//! Sound because each index is handed out at most once, which is all that [`Raw`] asks: see share.rs.

#![allow(unsafe_code)]

mod burst;
mod chunks;
mod collect;
mod cursors;
mod extend;
mod find;
mod grain;
mod integers;
mod items;
mod reduce;
mod scan;
mod share;
mod tiles;
mod timer;

pub(crate) use burst::Burst;
pub use chunks::{Chunks, chunks};
pub use extend::{Appender, ExtendBuffer};
pub use grain::{FixedGrain, Grain, Tuner};
pub use integers::{Integers, integers};
pub use items::Items;
pub(super) use items::{Exclusive, Raw, Token};
pub use tiles::{Tile, Tiles, tiles};

use super::Pool;

impl Pool {
    /// Calls `body` on every item, in parallel and in no set order.
    ///
    /// `items` is a range, a slice or a tuple of them ([`Items`]). `grain` says how many items make
    /// a job: a count, the cost of one item, or a [`Tuner`].
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool, Tuner};
    /// # use core::time::Duration;
    /// # let pool = Pool::single_threaded(|| Duration::ZERO, Config::new());
    /// let mut heights = vec![0.0_f32; 4096];
    /// pool.for_each(&mut heights, 512, |height| *height = 1.0);
    /// pool.for_each((0..4096, &mut heights), Duration::from_nanos(2), |(i, h)| *h += i as f32);
    ///
    /// let tuner = Tuner::new(); // kept between frames
    /// pool.for_each(&mut heights, &tuner, |height| *height *= 2.0);
    /// assert_eq!(heights[3], 8.0);
    /// ```
    ///
    /// # Panics
    /// If the grain is zero, or zipped items differ in length.
    #[inline]
    #[track_caller]
    pub fn for_each<I: Items>(&self, items: I, grain: impl Grain, body: impl Fn(I::Item) + Sync) {
        let (raw, len) = items.into_raw(Token);
        self.run_split(len, &grain.split(self, len), None, &move |_, chunk| {
            // SAFETY: no other chunk has these indices.
            unsafe { raw.for_each(chunk, &body) };
        });
    }

    /// Calls `body` on every chunk, with the index of its first item: for SIMD, or rows of pixels.
    ///
    /// With a count as the grain, every chunk but the last has exactly that many items. Other grains
    /// cut where they see fit, so the result must not depend on the cuts.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut pixels = vec![0; 640 * 480];
    /// pool.for_each_chunk(&mut pixels, 640, |start, row| row.fill(start / 640));
    /// assert_eq!(pixels[640 * 7], 7);
    /// ```
    ///
    /// # Panics
    /// If the grain is zero, or zipped items differ in length.
    #[inline]
    #[track_caller]
    pub fn for_each_chunk<I: Items>(
        &self,
        items: I,
        grain: impl Grain,
        body: impl Fn(usize, I::Chunk) + Sync,
    ) {
        let (raw, len) = items.into_raw(Token);
        self.run_split(len, &grain.split(self, len), None, &move |_, at| {
            let start = at.start;
            let body = &body;
            // SAFETY: no other chunk has these indices.
            unsafe { raw.lend(at, move |chunk| body(start, chunk)) };
        });
    }

    /// Like [`for_each`](Self::for_each), and lends each thread that takes part one of `scratch`.
    ///
    /// No more threads take part than there are values; `pool.workers() + 1` are enough. Which items
    /// meet which value depends on timing.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut open_lists = vec![Vec::new(); pool.workers() + 1];
    /// let mut path_lengths = [0; 100];
    /// pool.for_each_with((0..100, &mut path_lengths), 8, &mut open_lists, |open, (goal, length)| {
    ///     open.clear();
    ///     open.extend(0..goal);
    ///     *length = open.len();
    /// });
    /// assert_eq!(path_lengths[42], 42);
    /// ```
    ///
    /// # Panics
    /// If `scratch` is empty, the grain is zero, or zipped items differ in length.
    #[inline]
    #[track_caller]
    pub fn for_each_with<I: Items, S: Send>(
        &self,
        items: I,
        grain: impl Grain,
        scratch: &mut [S],
        body: impl Fn(&mut S, I::Item) + Sync,
    ) {
        assert!(!scratch.is_empty(), "a loop with scratch values needs at least one");
        let (raw, len) = items.into_raw(Token);
        let (scratch, count) = scratch.into_raw(Token);
        self.run_split(len, &grain.split(self, len), Some(count), &move |participant, chunk| {
            // SAFETY: each participant has its own number, below `count`, and runs a chunk at a time.
            let value = unsafe { scratch.item(participant) };
            // SAFETY: no other chunk has these indices.
            unsafe { raw.for_each(chunk, |item| body(value, item)) };
        });
    }
}
