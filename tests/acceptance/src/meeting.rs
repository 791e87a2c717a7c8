//! Proof that a second thread took part in some work, with no thread ids and no clock.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use framemill_core::jobs::Pool;

/// Holds the first job that arrives until a second one does. The first job's thread is stuck
/// meanwhile, so the second must be on another thread. If none comes the case hangs, which the
/// runner reports.
///
/// A program must never wait for a sibling like this. A case may, on a pool whose workers have
/// nothing else to do, and with a count as the grain, since such a loop always wakes a worker.
pub(crate) struct Meeting {
    /// How many jobs have yet to arrive.
    absent: AtomicUsize,
}

impl Meeting {
    /// A meeting of two threads, if `pool` has workers.
    pub(crate) fn on(pool: &Pool) -> Self {
        if pool.workers() == 0 { Self::none() } else { Self { absent: AtomicUsize::new(2) } }
    }

    /// A meeting of two threads, if `pool` has workers and a loop has more than one chunk.
    pub(crate) fn in_loop(pool: &Pool, len: usize, grain: usize) -> Self {
        if len > grain { Self::on(pool) } else { Self::none() }
    }

    /// A meeting that holds nobody up.
    pub(crate) fn none() -> Self {
        Self { absent: AtomicUsize::new(0) }
    }

    /// Called by every job. It is relaxed throughout, so that it orders nothing for the scheduler
    /// and hides no race from ThreadSanitizer.
    pub(crate) fn arrive(&self) {
        // The count stays at zero for those who come after the second.
        _ = self.absent.fetch_update(Relaxed, Relaxed, |absent| absent.checked_sub(1));
        while self.absent.load(Relaxed) > 0 {
            core::hint::spin_loop();
        }
    }

    /// Fails if the work ended without its jobs coming here.
    #[track_caller]
    pub(crate) fn assert_met(self) {
        assert_eq!(self.absent.into_inner(), 0, "no second thread took part");
    }
}
