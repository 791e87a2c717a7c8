//! One clock for all threads.
//!
//! Each worker's `performance.now` counts from its own start, so it is behind the page's. A thread
//! learns by how much from the latest time that any thread has reported.

use core::cell::Cell;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use core::time::Duration;

/// Browsers round their clocks, each thread's at different moments. If threads made up for a lag as
/// small as that, they would push each other on and time would run fast.
const ROUNDING_MICROS: u64 = 100;

static LATEST_MICROS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static LAG_MICROS: Cell<u64> = const { Cell::new(0) };
}

pub(super) fn now() -> Duration {
    // Read first, so that a thread which is preempted here does not take the delay for a lag.
    let latest = LATEST_MICROS.load(Relaxed);
    let own = crate::global::now().as_micros() as u64 + LAG_MICROS.get();
    if own > latest {
        LATEST_MICROS.fetch_max(own, Relaxed);
    } else if latest - own > ROUNDING_MICROS {
        LAG_MICROS.set(LAG_MICROS.get() + latest - own);
    }
    Duration::from_micros(own.max(latest))
}
