//! Searches for the first match by position, whichever thread finds one first.
//!
//! Sound because the blocks do not overlap, and nor do the chunks that a reduction makes of one.

use super::items::{Raw, Token};
use super::{FixedGrain, Items};
use crate::jobs::Pool;
use crate::sync::{AtomicUsize, Ordering::Relaxed};
use core::ops::Range;

impl Pool {
    /// Returns what `test` gives for the first item for which it gives anything.
    ///
    /// Every earlier item has been tested by then. Some later ones may have been, depending on timing,
    /// but none beyond twice the match's position plus a chunk for each thread.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let health = [9, 4, 0, 7, 0];
    /// let fallen = pool.find_first((0..5, &health), 2, |(id, &health)| (health == 0).then_some(id));
    /// assert_eq!(fallen, Some(2));
    /// ```
    ///
    /// # Panics
    /// If the grain is zero, or zipped items differ in length.
    #[track_caller]
    pub fn find_first<I: Items, T: Send>(
        &self,
        items: I,
        grain: impl FixedGrain + Copy,
        test: impl Fn(I::Item) -> Option<T> + Sync,
    ) -> Option<T> {
        let (raw, len) = items.into_raw(Token);
        let earliest_match = AtomicUsize::new(usize::MAX);
        let search = |chunk: Range<usize>| {
            for index in chunk {
                if index > earliest_match.load(Relaxed) {
                    break;
                }
                // SAFETY: no other chunk has this index.
                if let Some(found) = test(unsafe { raw.item(index) }) {
                    earliest_match.fetch_min(index, Relaxed);
                    return Some(found);
                }
            }
            None
        };
        // Each block is as long as all before it. That keeps the threads near the front, and the cost
        // of a search follows the position of its match and not the number of items.
        let first_block = grain.leaf(1).saturating_mul(self.workers() + 1);
        let mut start = 0;
        while start < len {
            let end = start + start.max(first_block).min(len - start);
            let found = self.reduce(start..end, grain, search, Option::or);
            if found.is_some() {
                return found;
            }
            start = end;
        }
        None
    }

    /// Like [`for_each`](Self::for_each), but stops at an error, and returns the first by position.
    ///
    /// As with [`find_first`](Self::find_first), `body` has run on every earlier item, and perhaps on
    /// some later ones.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let indices = [0, 1, 7, 2, 9];
    /// let checked = pool.try_for_each(&indices, 2, |&at| if at < 3 { Ok(()) } else { Err(at) });
    /// assert_eq!(checked, Err(7));
    /// ```
    ///
    /// # Errors
    /// With that of the first item that fails.
    ///
    /// # Panics
    /// If the grain is zero, or zipped items differ in length.
    #[track_caller]
    pub fn try_for_each<I: Items, E: Send>(
        &self,
        items: I,
        grain: impl FixedGrain + Copy,
        body: impl Fn(I::Item) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        self.find_first(items, grain, |item| body(item).err()).map_or(Ok(()), Err)
    }
}
