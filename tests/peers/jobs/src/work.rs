//! What the rows' work is made of. `cpp/work.hpp` has the same in C++.

use std::hint::black_box;

/// Nanoseconds in a microsecond.
pub const US: f64 = 1000.0;

/// About 16 ns of [`churn`] on a 2.5 GHz core.
pub const ROUNDS_16_NS: u32 = 6;

/// How many items of 16 ns make a microsecond.
pub const ITEMS_1_US: u32 = 62;

/// A chain of multiplications that cannot be vectorised or skipped; `rounds` sets its cost.
#[inline(always)]
pub fn churn(value: u64, rounds: u32) -> u64 {
    (0..rounds)
        .fold(value, |value, _| (value ^ value >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15) + 1)
}

/// Keeps this thread busy for about that long.
#[inline(always)]
pub fn compute(micros: u32) {
    black_box(churn(black_box(1), black_box(ROUNDS_16_NS * ITEMS_1_US * micros)));
}

/// Numbers that look random, and are the same in every process and in C++.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 += 1;
        (churn(self.0, 3) >> 32) as usize % limit
    }
}

/// Folds a number into a digest. Rust and C++ check their digests against the same constants, which
/// shows that they did the same work.
pub fn digest(so_far: u64, value: u64) -> u64 {
    churn(so_far ^ value, 1)
}
