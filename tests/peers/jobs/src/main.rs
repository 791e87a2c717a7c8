//! The contestants in the rows about jobs, graphs and tasks. Each has [`harness::threads`] threads
//! of execution.

mod algorithms;
mod frames;
mod graphs;
mod joins;
mod libraries;
mod loops;
mod random_graph;
mod real;
mod runtime;
mod spawns;
mod tasks;
mod wide;
mod work;

/// A pool of forte's has room for no more.
const FORTE_MOST_THREADS: usize = 32;

fn main() {
    let mut entries = harness::Entries::default();
    loops::enter(&mut entries);
    joins::enter(&mut entries);
    spawns::enter(&mut entries);
    graphs::enter(&mut entries);
    frames::enter(&mut entries);
    tasks::enter(&mut entries);
    real::enter(&mut entries);
    algorithms::enter(&mut entries);
    wide::enter(&mut entries);
    if harness::threads() > FORTE_MOST_THREADS {
        entries.withdraw("forte", "");
    }
    // It stands for too many workers only beside a pool of two threads.
    if harness::threads() != 2 {
        entries.withdraw("8 workers", "");
    }
    entries.main();
}
