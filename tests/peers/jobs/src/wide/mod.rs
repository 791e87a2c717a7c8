//! `wide-*`. The jobs sleep, so a small machine can run many at once, and the time shows how many a
//! library finds to run. Their C++ is in `cpp/wide.hpp`.

mod graphs;
mod joins;
mod loops;
mod scopes;

use harness::{Entries, serve, time};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

/// The number of jobs in most cases.
const JOBS: usize = 1024;

pub fn enter(entries: &mut Entries) {
    joins::enter(entries);
    scopes::enter(entries);
    loops::enter(entries);
    graphs::enter(entries);
    // Lace's idle workers never yield. Without a core each they starve those that wake from a job,
    // so that a run takes seconds and measures only the system's scheduler.
    if !harness::has_a_core_each() {
        entries.withdraw("Lace", "wide-");
    }
}

fn sleep(millis: u32) {
    if millis > 0 {
        std::thread::sleep(Duration::from_millis(millis.into()));
    }
}

/// Serves the milliseconds of `work`. Some libraries start their threads only when there is work,
/// so a first run is left out.
fn serve_millis(mut work: impl FnMut()) {
    work();
    serve(|| time(&mut work) / 1e6);
}

/// Jobs that count their runs.
struct Jobs(Vec<AtomicU32>);

impl Jobs {
    fn new(count: usize) -> Self {
        Self((0..count).map(|_| AtomicU32::new(0)).collect())
    }

    fn run(&self, at: usize, millis: u32) {
        sleep(millis);
        self.0[at].fetch_add(1, Relaxed);
    }

    /// Serves the time of `work`, which must have run every job `times` times when it returns.
    fn measure(&self, times: u32, mut work: impl FnMut()) {
        serve_millis(|| {
            work();
            assert!(self.0.iter().all(|runs| runs.swap(0, Relaxed) == times));
        });
    }
}
