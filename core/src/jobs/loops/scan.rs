//! Prefix sums: one pass totals each segment, and a second starts each from the totals before it.

use super::chunks;
use crate::jobs::Pool;
use core::time::Duration;

// Users' results depend on these two, so they can never change.
const SHORTEST_SEGMENT: usize = 4096;
/// Their totals live on the stack.
const MOST_SEGMENTS: usize = 64;

impl Pool {
    /// Replaces each value by the sum of those before it, and returns the sum of all: counts become
    /// offsets.
    ///
    /// `add` must be associative, or as nearly so as that of floats, and `zero` must change nothing
    /// when it is added. The result is the same on any number of workers and on any backend, because
    /// the shape is fixed for good. The values are cut into segments of 4,096, or of a 64th of them
    /// rounded up if that is more. Each segment is totalled from `zero`, those totals are summed in
    /// order, and each segment's running sum starts from that of the totals before it.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut lights_in_cell = [2, 0, 3, 1];
    /// let total = pool.scan_exclusive(&mut lights_in_cell, 0, |a, b| a + b);
    /// assert_eq!((lights_in_cell, total), ([0, 2, 2, 5], 6));
    /// ```
    pub fn scan_exclusive<T>(&self, values: &mut [T], zero: T, add: impl Fn(T, T) -> T + Sync) -> T
    where
        T: Copy + Send,
    {
        self.scan(values, zero, &add, |before, _| before)
    }

    /// Like [`scan_exclusive`](Self::scan_exclusive), but each sum includes the value that it replaces.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut chances = [0.5, 0.25, 0.25];
    /// pool.scan_inclusive(&mut chances, 0.0, |a, b| a + b);
    /// assert_eq!(chances, [0.5, 0.75, 1.0]);
    /// ```
    pub fn scan_inclusive<T>(&self, values: &mut [T], zero: T, add: impl Fn(T, T) -> T + Sync) -> T
    where
        T: Copy + Send,
    {
        self.scan(values, zero, &add, |_, after| after)
    }

    /// `pick` chooses between the sums before and after a value. The sum that is returned is the last
    /// running one, so that it agrees with the stored ones even if `add` rounds.
    fn scan<T: Copy + Send>(
        &self,
        values: &mut [T],
        zero: T,
        add: &(impl Fn(T, T) -> T + Sync),
        pick: impl Fn(T, T) -> T + Sync,
    ) -> T {
        let run = |segment: &mut [T], mut sum: T| {
            let mut step = |value: &mut T| {
                let before = sum;
                sum = add(before, *value);
                *value = pick(before, sum);
            };
            // The compiler does not always unroll the plain loop, which then takes twice as long.
            let (groups, rest) = segment.as_chunks_mut::<8>();
            groups.iter_mut().for_each(|group| group.iter_mut().for_each(&mut step));
            rest.iter_mut().for_each(step);
            sum
        };
        let segment_len = values.len().div_ceil(MOST_SEGMENTS).max(SHORTEST_SEGMENT);
        if values.len() <= segment_len {
            return run(values, zero);
        }
        let mut sums = [zero; MOST_SEGMENTS];
        let sums = &mut sums[..values.len().div_ceil(segment_len)];
        // Half a nanosecond for each value, as for integers.
        let cost = Duration::from_nanos(segment_len as u64 / 2);

        self.for_each((chunks(&mut *values, segment_len), &mut *sums), cost, |(segment, total)| {
            *total = segment.iter().fold(*total, |sum, &value| add(sum, value));
        });
        let mut sum = zero;
        for total in &mut *sums {
            let before = sum;
            sum = add(before, *total);
            *total = before;
        }
        self.for_each((chunks(values, segment_len), &mut *sums), cost, |(segment, sum)| {
            *sum = run(segment, *sum);
        });
        sums[sums.len() - 1]
    }
}
