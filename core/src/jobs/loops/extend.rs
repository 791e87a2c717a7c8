//! An ordered extend, in which an item gives any number of results.
//!
//! The items are cut into segments by their number alone, so each segment's vector has much the same
//! to hold in every frame. The vectors are then moved into the output side by side. Sound because the
//! places that they move to do not overlap, and no user's code runs while they move.

use super::cursors::chunk;
use super::items::{Exclusive, Raw, Token};
use super::{Grain, Items};
use crate::jobs::Pool;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

const MOST_SEGMENTS: usize = 128;
/// About how many bytes are copied in a nanosecond.
const BYTES_A_NANOSECOND: usize = 8;

/// Where [`Pool::extend`] gathers results before it knows their places. Keep one for each loop,
/// between frames.
pub struct ExtendBuffer<T> {
    segments: Vec<Segment<T>>,
}

struct Segment<T> {
    results: Vec<T>,
    /// Where they go among the new results.
    offset: usize,
}

impl<T> ExtendBuffer<T> {
    /// An empty buffer, which grows as it is used.
    pub const fn new() -> Self {
        Self { segments: Vec::new() }
    }
}

impl<T> Default for ExtendBuffer<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for ExtendBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExtendBuffer").finish_non_exhaustive()
    }
}

/// Takes the results of an item in [`Pool::extend`], one by one or through [`Extend`].
pub struct Appender<'a, T>(&'a mut Vec<T>);

impl<T> Appender<'_, T> {
    /// Adds a result.
    #[inline]
    pub fn push(&mut self, result: T) {
        self.0.push(result);
    }
}

impl<T> Extend<T> for Appender<'_, T> {
    #[inline]
    fn extend<I: IntoIterator<Item = T>>(&mut self, results: I) {
        self.0.extend(results);
    }
}

impl<T> fmt::Debug for Appender<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Appender").finish_non_exhaustive()
    }
}

impl Pool {
    /// Appends to `output` all that `body` gives for each item, in item order.
    ///
    /// It allocates only if `output` is too small, or if one 128th of the items gives more than it ever
    /// has with this `buffer`. Chunks are made of whole 128ths.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, ExtendBuffer, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let submeshes = [2, 0, 1];
    /// let (mut draws, mut buffer) = (Vec::new(), ExtendBuffer::new()); // kept between frames
    /// pool.extend((0..3, &submeshes), 64, &mut draws, &mut buffer, |(model, &count), draws| {
    ///     for submesh in 0..count {
    ///         draws.push((model, submesh));
    ///     }
    /// });
    /// assert_eq!(draws, [(0, 0), (0, 1), (2, 0)]);
    /// ```
    ///
    /// # Panics
    /// If the grain is zero, or zipped items differ in length. If `body` panics, `output` is as it was.
    #[track_caller]
    pub fn extend<I: Items, T: Send>(
        &self,
        items: I,
        grain: impl Grain,
        output: &mut Vec<T>,
        buffer: &mut ExtendBuffer<T>,
        body: impl Fn(I::Item, &mut Appender<T>) + Sync,
    ) {
        let (raw, len) = items.into_raw(Token);
        let segment_len = len.div_ceil(MOST_SEGMENTS).max(1);
        let mut split = grain.split(self, len);
        split.cut_at_multiples_of(segment_len);
        buffer.segments.resize_with(MOST_SEGMENTS, || Segment { results: Vec::new(), offset: 0 });
        // A panic may have left some.
        buffer.segments.iter_mut().for_each(|segment| segment.results.clear());

        let segments = Exclusive::from(&mut buffer.segments[..]);
        self.run_split(len, &split, None, &|_, at| {
            for index in at.start / segment_len..at.end.div_ceil(segment_len) {
                // SAFETY: chunks are made of whole segments, so no other has this one.
                let home = &mut unsafe { segments.item(index) }.results;
                // Its length changes at every result, and at home it shares a line with its neighbours.
                let mut results = core::mem::take(home);
                let gather = |item| body(item, &mut Appender(&mut results));
                // SAFETY: no other segment has these indices.
                unsafe { raw.for_each(chunk(index, segment_len, len), gather) };
                *home = results;
            }
        });
        self.append_all(&mut buffer.segments[..len.div_ceil(segment_len)], output);
    }

    fn append_all<T: Send>(&self, segments: &mut [Segment<T>], output: &mut Vec<T>) {
        let mut total = 0_usize;
        for segment in &mut *segments {
            segment.offset = total;
            total = total.checked_add(segment.results.len()).expect("there are too many results");
        }
        output.reserve(total);
        let room = Exclusive::from(&mut output.spare_capacity_mut()[..total]);
        let nanos = total * size_of::<T>() / BYTES_A_NANOSECOND / segments.len().max(1);
        self.for_each(segments, Duration::from_nanos(nanos as u64 + 1), |segment| {
            let Segment { results, offset } = segment;
            // SAFETY: the offsets keep the segments apart, and within the total.
            let place = unsafe { room.chunk(*offset..*offset + results.len()) };
            for (place, result) in place.iter_mut().zip(results.drain(..)) {
                place.write(result);
            }
        });
        // SAFETY: every new place has been written.
        unsafe { output.set_len(output.len() + total) };
    }
}
