//! What cases share: seeded numbers, a hash that is the same everywhere, and a clock they move.

use alloc::sync::Arc;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;
use framemill_core::jobs::{Config, Pool};

/// Seeded numbers (SplitMix64).
#[derive(Clone, Debug)]
pub struct Dice(pub u64);

impl Dice {
    /// Any number.
    pub fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    /// A number below `bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        (self.roll() % bound as u64) as usize
    }

    /// A number from -1 to 1.
    pub fn unit(&mut self) -> f32 {
        self.below(2001) as f32 / 1000.0 - 1.0
    }
}

/// Adds `value` to `hash`. The order matters.
pub fn stir(hash: u64, value: u64) -> u64 {
    Dice(hash.rotate_left(5) ^ value).roll()
}

/// A hash of the exact bits of `values`.
pub fn hash_floats(values: &[f32]) -> u64 {
    values.iter().fold(0, |hash, value| stir(hash, value.to_bits().into()))
}

/// A pool with no workers, and the microseconds on its clock, which only the case moves.
pub(crate) fn pool_with_clock(config: Config) -> (Pool, Arc<AtomicU32>) {
    let micros = Arc::new(AtomicU32::new(0));
    let read = micros.clone();
    (
        Pool::single_threaded(move || Duration::from_micros(read.load(Relaxed).into()), config),
        micros,
    )
}
