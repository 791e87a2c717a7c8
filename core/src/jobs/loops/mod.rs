//! Parallel loops.
//!
//! Sound because each index is handed out at most once, which is all that [`Raw`] asks: by
//! [`Cursors`] if the loop is shared, and otherwise by one thread that counts.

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
use super::sched::{Context, JobRef, Reservation, WakeHints, Work, WorkKind};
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

impl<'a> Loop<'a> {
    #[inline(always)]
    fn new(cursors: Cursors<'a>, scratch: Option<usize>, body: &'a Body<'a>) -> Self {
        Self { cursors, body, scratch: scratch.map(|count| (count, AtomicUsize::new(1))) }
    }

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
            let (start, body) = (at.start, &body);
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

    #[inline(always)]
    fn run_split(&self, len: usize, split: &Split, scratch: Option<usize>, body: &Body) {
        match split.tuner {
            _ if len > split.chunk => self.share_loop(len, split, scratch, body),
            _ if len == 0 => {}
            Some(tuner) => self.time_inline(len, tuner, body),
            None => body(0, 0..len),
        }
    }

    #[cold]
    fn time_inline(&self, len: usize, tuner: &Tuner, body: &Body) {
        let began = self.now();
        body(0, 0..len);
        tuner.record(self.now().saturating_sub(began), len);
    }

    fn share_loop(&self, len: usize, split: &Split, scratch: Option<usize>, body: &Body) {
        assert!(len <= isize::MAX as usize, "a loop takes at most `isize::MAX` items");
        if let Some(shuffle) = self.shuffle() {
            return shuffle_loop(shuffle, len, split.chunk, scratch, body);
        }
        self.with_context(|cx| {
            if split.tuner.is_some() || cx.is_some_and(|cx| cx.meter.get().is_some()) {
                return self.share_timed(cx, len, split, scratch, body);
            }
            let slot = Reservation::new(cx);
            if slot.sign().is_none() {
                return loop_alone(len, split.chunk, body);
            }
            let (mut room, seat) = (Room::new(), slot.seat());
            let cursors = Cursors::new(&mut room, len, split.chunk, self.shared.thread_bits);
            let (first, terms) = (cursors.claim_first(seat), split.terms(&cursors, scratch));
            let work = Loop::new(cursors, scratch, body);
            slot.share(&JobRef::new(&work, WorkKind::Fixed), terms, || work.lead(seat, first));
        });
    }

    /// The caller's own items stand for all when a loop is timed.
    #[cold]
    fn share_timed(
        &self,
        cx: Option<&Context>,
        len: usize,
        split: &Split,
        scratch: Option<usize>,
        body: &Body,
    ) {
        let (slot, meter) = (Reservation::new(cx), cx.and_then(|cx| cx.meter.take()));
        let (mut room, seat) = (Room::new(), slot.seat());
        let cursors = Cursors::new(&mut room, len, split.chunk, self.shared.thread_bits);
        let (first, terms) = (cursors.claim_first(seat), split.terms(&cursors, scratch));
        let work = Loop::new(cursors, scratch, body);
        let lead = || (self.now(), work.lead(seat, first), self.now());
        let (began, items, ended) = slot.share(&JobRef::new(&work, WorkKind::Fixed), terms, lead);
        let time = ended.saturating_sub(began);
        split.tuner.inspect(|tuner| tuner.record(time, items));
        if let Some((cx, mut meter)) = cx.zip(meter) {
            let all = time.mul_f32(len as f32 / items.max(1) as f32);
            meter.add_loop(self.now().saturating_sub(began), all, work.cursors.chunks());
            cx.meter.set(Some(meter));
        }
    }
}

impl Split<'_> {
    #[inline(always)]
    fn terms(&self, cursors: &Cursors, scratch: Option<usize>) -> WakeHints {
        let takers = cursors.chunks().min(scratch.unwrap_or(usize::MAX)) - 1;
        WakeHints { takers, wake: self.wake, large: self.large }
    }
}

/// With nobody to share with, the chunks need not be claimed.
fn loop_alone(len: usize, chunk: usize, body: &Body) {
    (0..len.div_ceil(chunk)).for_each(|index| body(0, cursors::chunk(index, chunk, len)));
}

#[cold]
fn shuffle_loop(shuffle: &Shuffle, len: usize, chunk: usize, scratch: Option<usize>, body: &Body) {
    for index in shuffle.permutation(len.div_ceil(chunk)) {
        let participant = scratch.map_or(0, |count| shuffle.below(count));
        body(participant, cursors::chunk(index, chunk, len));
    }
}
