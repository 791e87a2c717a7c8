//! Parallel loops.
//!
//! Sound because [`Cursors`] hands out each index at most once, which is all that [`Raw`] asks.

#![allow(unsafe_code)]

mod collect;
mod cursors;
mod grain;
mod items;
mod reduce;

pub(crate) use grain::Burst;
pub use grain::{FixedGrain, Grain, Tuner};
pub use items::Items;

use super::Pool;
use super::sched::{Context, Posting, Reservation, Supply, Terms, Work};
use super::shuffle::Shuffle;
use crate::sync::{AtomicUsize, Ordering};
use core::ops::Range;
use cursors::{Cursors, Room};
use grain::Split;
use items::{Raw, Token};

/// Runs one chunk, for the participant with the given number.
type Body<'a> = dyn Fn(usize, Range<usize>) + Sync + 'a;

struct Loop<'a> {
    cursors: Cursors<'a>,
    body: &'a Body<'a>,
    /// With scratch values: how many there are, and how many have been lent.
    scratch: Option<(usize, AtomicUsize)>,
}

impl Loop<'_> {
    /// The caller's part, from a chunk that it has claimed. Returns how many items it ran.
    #[inline(always)]
    fn lead(&self, seat: usize, first: Option<Range<usize>>) -> usize {
        let mut items = 0;
        let mut run = |chunk: Range<usize>| {
            items += chunk.end - chunk.start;
            (self.body)(0, chunk);
        };
        if let Some(first) = first {
            run(first);
        }
        self.cursors.claim_all(seat, run);
        items
    }
}

impl Work for Loop<'_> {
    fn run(&self, seat: usize) {
        let participant = match &self.scratch {
            None => 0,
            Some((count, lent)) => match lent.fetch_add(1, Ordering::Relaxed) {
                next if next < *count => next,
                _ => return,
            },
        };
        self.cursors.claim_all(seat, |chunk| (self.body)(participant, chunk));
    }

    fn unclaimed(&self) -> usize {
        self.cursors.unclaimed()
    }

    fn abandon(&self) {
        self.cursors.exhaust();
    }
}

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
            // SAFETY: no other chunk has these indices.
            body(at.start, unsafe { raw.chunk(at) });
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

    #[inline]
    fn run_split(&self, len: usize, split: &Split, scratch: Option<usize>, body: &Body) {
        if len > split.chunk {
            self.share_loop(len, split, scratch, body);
        } else if len > 0 {
            let began = split.tuner.map(|tuner| (tuner, self.now()));
            body(0, 0..len);
            began.inspect(|(tuner, began)| tuner.record(self.now().saturating_sub(*began), len));
        }
    }

    fn share_loop(&self, len: usize, split: &Split, scratch: Option<usize>, body: &Body) {
        if let Some(shuffle) = self.shuffle() {
            return shuffle_loop(shuffle, len, split.chunk, scratch, body);
        }
        let mut room = Room::new();
        let cursors = Cursors::new(&mut room, len, split.chunk, self.shared.thread_bits);
        let takers = cursors.chunks().min(scratch.unwrap_or(usize::MAX)) - 1;
        let terms = Terms { takers, wake: split.wake, large: split.large };
        let work = Loop { cursors, body, scratch: scratch.map(|n| (n, AtomicUsize::new(1))) };
        let posting = Posting::new(&work, Supply::Fixed);
        self.with_context(|cx| {
            if split.tuner.is_some() || cx.is_some_and(|cx| cx.meter.get().is_some()) {
                return self.share_timed(cx, (&work, &posting), terms, split.tuner);
            }
            let slot = Reservation::new(cx);
            let seat = slot.seat();
            let first = work.cursors.claim_first(seat);
            slot.share(&posting, terms, || work.lead(seat, first));
        });
    }

    /// The caller's own items stand for all when a loop is timed.
    #[cold]
    fn share_timed(
        &self,
        cx: Option<&Context>,
        (work, posting): (&Loop, &Posting),
        terms: Terms,
        tuner: Option<&Tuner>,
    ) {
        let (slot, meter) = (Reservation::new(cx), cx.and_then(|cx| cx.meter.take()));
        let seat = slot.seat();
        let first = work.cursors.claim_first(seat);
        let (began, items, ended) =
            slot.share(posting, terms, || (self.now(), work.lead(seat, first), self.now()));
        let time = ended.saturating_sub(began);
        tuner.inspect(|tuner| tuner.record(time, items));
        if let Some((cx, mut meter)) = cx.zip(meter) {
            let all = time.mul_f32(work.cursors.items() as f32 / items.max(1) as f32);
            meter.add_loop(self.now().saturating_sub(began), all, work.cursors.chunks());
            cx.meter.set(Some(meter));
        }
    }
}

#[cold]
fn shuffle_loop(shuffle: &Shuffle, len: usize, chunk: usize, scratch: Option<usize>, body: &Body) {
    for index in shuffle.permutation(len.div_ceil(chunk)) {
        let participant = scratch.map_or(0, |count| shuffle.below(count));
        body(participant, cursors::chunk(index, chunk, len));
    }
}
