//! Sorts. Each makes the same comparisons, or has only one right answer, on any number of workers.
//!
//! None calls the standard library's sorts: the stable one allocates, and the unstable one orders equal
//! items differently from one release or target to the next.
//!
//! Sound because spare room is handed out only as aligned `MaybeUninit`s that fit in it, and a pair
//! of items that is read out is written back before any user code can run. The other sorts say why
//! they are sound in their own files.

#![allow(unsafe_code)]

mod digits;
mod merge;
mod quick;
mod radix;

pub use radix::SortKey;

use super::Pool;
use alloc::vec::Vec;
use core::cmp::Ordering;
use core::fmt;
use core::mem::MaybeUninit;
use core::time::Duration;

/// Fewer items than this are sorted in less time than it takes to share them.
const FEWEST_TO_SHARE: usize = 2048;

/// The spare memory of a sort. One buffer serves items of any type, and grows to the largest sort.
/// Keep it between frames.
#[derive(Default)]
pub struct SortBuffer {
    items: Spare,
    keys: Vec<digits::Keyed>,
}

impl SortBuffer {
    /// An empty buffer.
    pub fn new() -> Self {
        Self::default()
    }
}

impl fmt::Debug for SortBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SortBuffer").finish_non_exhaustive()
    }
}

/// Room with no type, so that it can be kept while items that borrow from a frame come and go.
#[derive(Default)]
struct Spare(Vec<u8>);

impl Spare {
    fn room_for<T>(&mut self, items: &[T]) -> &mut [MaybeUninit<T>] {
        self.0.reserve(size_of_val(items) + align_of::<T>());
        let bytes = self.0.spare_capacity_mut();
        let padding = bytes.as_ptr().addr().wrapping_neg() % align_of::<T>();
        let start = bytes[padding..].as_mut_ptr().cast::<MaybeUninit<T>>();
        // SAFETY: it is aligned, it has room for that many, and they need no values.
        unsafe { core::slice::from_raw_parts_mut(start, items.len()) }
    }
}

impl Pool {
    /// Sorts by comparison, and keeps equal items in their order.
    ///
    /// If `compare` is inconsistent or panics, the order is unspecified, but every item is still there.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool, SortBuffer};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut buffer = SortBuffer::new(); // kept between frames
    /// let mut sprites = [(2, "tree"), (1, "sky"), (2, "bird")];
    /// pool.sort_by(&mut sprites, &mut buffer, |a, b| a.0.cmp(&b.0));
    /// assert_eq!(sprites, [(1, "sky"), (2, "tree"), (2, "bird")]);
    /// ```
    pub fn sort_by<T: Send>(
        &self,
        items: &mut [T],
        buffer: &mut SortBuffer,
        compare: impl Fn(&T, &T) -> Ordering + Sync,
    ) {
        // Before the check, so that items which happen to be in order still warm the buffer.
        let spare = buffer.items.room_for(items);
        let is_less = |a: &T, b: &T| compare(a, b).is_lt();
        if !self.is_sorted(items, &is_less) {
            merge::sort(self, items, spare, &is_less);
        }
    }

    /// Sorts by comparison, with no buffer. Equal items may change places, in the same way on any
    /// number of workers and on any backend.
    ///
    /// If `compare` is inconsistent or panics, the order is unspecified, but every item is still there.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut depths = [2.5, -1.0, 0.5];
    /// pool.sort_unstable_by(&mut depths, f32::total_cmp);
    /// assert_eq!(depths, [-1.0, 0.5, 2.5]);
    /// ```
    pub fn sort_unstable_by<T: Send>(
        &self,
        items: &mut [T],
        compare: impl Fn(&T, &T) -> Ordering + Sync,
    ) {
        let is_less = |a: &T, b: &T| compare(a, b).is_lt();
        if !self.is_sorted(items, &is_less) {
            quick::sort(self, items, &is_less);
        }
    }

    /// Items that were sorted last frame often still are.
    fn is_sorted<T: Send>(
        &self,
        items: &mut [T],
        is_less: &(impl Fn(&T, &T) -> bool + Sync),
    ) -> bool {
        const BLOCK: usize = 4096;
        let rises = |items: &[T]| rises(items, is_less);
        // The items need not be `Sync`, so each block goes to one thread, and this one checks the seams.
        // Most input that is not sorted fails in the first block, and so wakes nobody.
        let (first, rest) = items.split_at_mut(items.len().min(BLOCK));
        let cost = Duration::from_nanos(BLOCK as u64);
        let unsorted = |block: &mut [T]| (!rises(block)).then_some(());
        rises(first)
            && self.find_first(super::chunks(rest, BLOCK), cost, unsorted).is_none()
            && (BLOCK..items.len()).step_by(BLOCK).all(|seam| rises(&items[seam - 1..=seam]))
    }

    /// Runs the two halves of a sort of `len` items.
    #[inline]
    fn join_if_large(&self, len: usize, first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
        if len < FEWEST_TO_SHARE {
            first();
            second();
        } else {
            self.join(first, second);
        }
    }
}

/// Whether the items are in order. It branches once for several of them, which doubles its speed.
fn rises<T>(items: &[T], is_less: &impl Fn(&T, &T) -> bool) -> bool {
    let falls =
        |items: &[T]| items.windows(2).fold(false, |falls, two| falls | is_less(&two[1], &two[0]));
    let mut rest = items;
    while let Some(group) = rest.first_chunk::<9>() {
        if falls(group) {
            return false;
        }
        rest = &rest[8..];
    }
    !falls(rest)
}

/// A stable sort of a few items. It makes the same comparisons whatever they answer, and acts on them
/// without a branch, which on unsorted items is quicker than the fewer comparisons of an insertion sort.
#[inline]
fn sort_few<T>(items: &mut [T], is_less: &impl Fn(&T, &T) -> bool) {
    for round in 0..items.len() {
        for [a, b] in items[round % 2..].as_chunks_mut().0 {
            let swaps = is_less(b, a);
            let a = core::ptr::from_mut(a);
            let b = core::ptr::from_mut(b);
            let (low, high) = core::hint::select_unpredictable(swaps, (b, a), (a, b));
            // SAFETY: both are items. They are written back, each once, before anything can panic.
            let sorted = [low, high].map(|item| unsafe { item.read() });
            for (place, item) in [a, b].into_iter().zip(sorted) {
                // SAFETY: the item that was there has been moved out.
                unsafe { place.write(item) };
            }
        }
    }
}
