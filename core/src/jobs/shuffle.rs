//! The choices of the seeded scheduler. They use 32-bit arithmetic alone, so that a seed replays on
//! any backend.

use crate::sync::{AtomicU32, Ordering};
use alloc::vec::Vec;

pub(crate) struct Shuffle {
    key: u32,
    draws: AtomicU32,
}

impl Shuffle {
    pub(crate) fn new(seed: u64) -> Self {
        Self { key: mix(mix((seed >> 32) as u32) ^ seed as u32), draws: AtomicU32::new(0) }
    }

    fn draw(&self) -> u32 {
        mix(mix(self.draws.fetch_add(1, Ordering::Relaxed)).wrapping_add(self.key))
    }

    /// A number below `bound`, which is not zero.
    pub(crate) fn below(&self, bound: usize) -> usize {
        self.draw() as usize % bound
    }

    pub(crate) fn coin(&self) -> bool {
        self.below(2) == 1
    }

    /// Removes one of `ready`, unless it is empty.
    pub(crate) fn take_any<T>(&self, ready: &mut Vec<T>) -> Option<T> {
        (!ready.is_empty()).then(|| ready.swap_remove(self.below(ready.len())))
    }

    /// The numbers below `count` in a random order, with no memory to hold them: a keyed bijection
    /// of the next power of two, less what falls outside.
    pub(crate) fn permutation(&self, count: usize) -> impl Iterator<Item = usize> {
        let keys: [usize; 6] = core::array::from_fn(|_| self.draw() as usize);
        let bits = (usize::BITS - count.leading_zeros()).max(4);
        let mask = usize::MAX >> (usize::BITS - bits);
        let round = move |value: usize, key: usize| {
            let value = value.wrapping_mul(key >> 8 | 1).wrapping_add(key) & mask;
            value ^ value >> (bits / 2)
        };
        (0..=mask).map(move |index| keys.into_iter().fold(index, round)).filter(move |&n| n < count)
    }
}

/// A bijection that spreads every input bit over the output.
fn mix(mut value: u32) -> u32 {
    for _ in 0..3 {
        value = (value ^ value >> 15).wrapping_add(1).wrapping_mul(0x9E37_79B1);
    }
    value ^ value >> 16
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::Shuffle;
    use alloc::{collections::BTreeSet, vec::Vec};

    #[test]
    fn a_permutation_holds_each_number_once() {
        for count in [0, 1, 2, 15, 16, 17, 1000] {
            let mut order: Vec<_> = Shuffle::new(7).permutation(count).collect();
            order.sort_unstable();
            assert!(order.into_iter().eq(0..count));
        }
    }

    #[test]
    fn seeds_reach_every_order_of_five() {
        let orders: BTreeSet<Vec<_>> =
            (0..3000).map(|seed| Shuffle::new(seed).permutation(5).collect()).collect();
        assert_eq!(orders.len(), 120);
    }
}
