//! The contestants in the rows about jobs, graphs and tasks. Each has two threads of execution.

mod frames;
mod graphs;
mod joins;
mod libraries;
mod loops;
mod spawns;
mod tasks;

fn main() {
    let mut entries = harness::Entries::default();
    loops::enter(&mut entries);
    joins::enter(&mut entries);
    spawns::enter(&mut entries);
    graphs::enter(&mut entries);
    frames::enter(&mut entries);
    tasks::enter(&mut entries);
    entries.main();
}

/// A chain of multiplications that cannot be vectorised or skipped; `rounds` sets its cost.
#[inline(always)]
fn churn(value: u64, rounds: u32) -> u64 {
    (0..rounds)
        .fold(value, |value, _| (value ^ value >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15) + 1)
}

/// About 16 ns of [`churn`] on a 2.5 GHz core.
const ROUNDS_16_NS: u32 = 6;
