//! Reduction over a tree whose shape depends on the length and the grain alone.

use super::cursors::chunk;
use super::items::{Raw, Token};
use super::{FixedGrain, Items};
use crate::jobs::Pool;
use crate::jobs::sched::WakeHints;
use core::ops::Range;

struct Tree<'a, T> {
    pool: &'a Pool,
    leaf: &'a (dyn Fn(usize) -> T + Sync),
    merge: &'a (dyn Fn(T, T) -> T + Sync),
    /// `None` to work alone.
    hints: Option<WakeHints>,
}

impl<T: Send> Tree<'_, T> {
    fn reduce(&self, leaves: Range<usize>) -> T {
        let Range { start, end } = leaves;
        if leaves.len() == 1 {
            return (self.leaf)(start);
        }
        let middle = start + leaves.len() / 2;
        let left = || self.reduce(start..middle);
        // By value, so that a thief has one line fewer to fetch before it starts.
        let right = move || self.reduce(middle..end);
        let (left, right) = match &self.hints {
            Some(hints) => self.pool.join_with(hints, left, right),
            None => (left(), right()),
        };
        (self.merge)(left, right)
    }
}

impl Pool {
    /// Maps each chunk of `items` to a value and merges the values, with the same result on any
    /// number of workers and on any backend, even if `merge` is not associative.
    ///
    /// The shape is fixed for good. With a count as the grain, every chunk but the last has that
    /// many items. With a cost of `c` nanoseconds it has `clamp(c * len / 256, 4000, 500000) / c`,
    /// rounding down, and at least one. A run of `n` chunks merges its first `n / 2` with the rest.
    /// Empty `items` are one empty chunk.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let masses = vec![0.5_f32; 10_000];
    /// let total = pool.reduce(&masses, 1024, |chunk| chunk.iter().sum::<f32>(), |a, b| a + b);
    /// assert_eq!(total, 5_000.0);
    /// ```
    ///
    /// # Panics
    /// If the grain is zero, or zipped items differ in length.
    #[track_caller]
    pub fn reduce<I: Items, T: Send>(
        &self,
        items: I,
        grain: impl FixedGrain,
        map: impl Fn(I::Chunk) -> T + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> T {
        let (raw, len) = items.into_raw(Token);
        let leaf_len = grain.leaf(len);
        let split = grain.split(self, len);
        let shared = split.chunk < len || self.shuffle().is_some();
        let tree = Tree {
            pool: self,
            // SAFETY: the tree reaches each leaf once, and leaves do not overlap.
            leaf: &move |index| unsafe { raw.lend(chunk(index, leaf_len, len), &map) },
            merge: &merge,
            hints: shared.then_some(WakeHints { takers: 1, wake: split.wake, large: split.large }),
        };
        tree.reduce(0..len.div_ceil(leaf_len).max(1))
    }
}
