//! The contestants in the rows about assets. All read from a warm file cache, and each gives the
//! threads that it uses as its setting.

mod bevy;
mod files;
mod heap;
mod manager;
mod mass;
mod model_files;
mod models;
mod ours;
mod plain;
mod ticks;
mod trees;

use std::time::{Duration, Instant};

fn main() {
    let mut entries = harness::Entries::default();
    ours::enter(&mut entries);
    ticks::enter(&mut entries);
    trees::enter(&mut entries);
    mass::enter(&mut entries);
    models::enter(&mut entries);
    plain::enter(&mut entries);
    manager::enter(&mut entries);
    bevy::enter(&mut entries);
    entries.main();
}

const FRAME: Duration = Duration::from_nanos(1_000_000_000 / 60);

/// Calls `frame` at 60 Hz until it returns `true`.
fn pace(mut frame: impl FnMut() -> bool) {
    let mut next = Instant::now();
    while !frame() {
        next += FRAME;
        std::thread::sleep(next.saturating_duration_since(Instant::now()));
    }
}

/// Leaves out a process's first load, which also grows its heap. A contestant that is sampled seldom
/// would otherwise be judged by that one alone.
fn serve_warm(mut load: impl FnMut() -> f64) {
    load();
    harness::serve(load);
}

/// The milliseconds that `work` takes, and what it returns, which is dropped off the clock.
fn millis<R>(work: impl FnOnce() -> R) -> (f64, R) {
    harness::release_free_memory();
    let began = Instant::now();
    let result = work();
    (began.elapsed().as_secs_f64() * 1e3, result)
}

/// Maps the halves of `items` on two threads.
fn on_two_threads<T: Sync, R: Send>(items: &[T], map: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (first, second) = items.split_at(items.len() / 2);
    std::thread::scope(|scope| {
        let other = scope.spawn(|| second.iter().map(&map).collect::<Vec<_>>());
        let mut results: Vec<R> = first.iter().map(&map).collect();
        results.extend(other.join().unwrap());
        results
    })
}
