//! Notices a run of loops that are each too short to repay a wake, but together do.

use crate::jobs::sched::Scheduler;
use crate::sync::{AtomicU32, Ordering::Relaxed};

/// A frame is much like the last, so after one long run this many more are expected to be long. A
/// wrong guess costs a wake; the run after these is left to prove itself again.
const RUNS_ON_TRUST: u32 = 15;

/// It is written only while every worker sleeps. Callers that race can only misjudge one run.
#[derive(Default)]
pub(crate) struct Burst {
    /// When the last such loop should have ended, in wrapping nanoseconds.
    end: AtomicU32,
    /// The time that the run has taken, in nanoseconds.
    total: AtomicU32,
    /// How many more runs wake the workers at their first loop.
    trust: AtomicU32,
}

impl Burst {
    /// Adds a loop of `nanos`, and says whether to wake the workers: whether the run has lasted for
    /// `worth_waking`, or is expected to.
    pub(super) fn add(&self, scheduler: &Scheduler, nanos: u32, worth_waking: u32) -> bool {
        let now = scheduler.now().as_nanos() as u32;
        let last_end = self.end.swap(now.wrapping_add(nanos), Relaxed);
        if let Some(trust) = self.trust.load(Relaxed).checked_sub(1) {
            self.trust.store(trust, Relaxed);
            return true;
        }
        // A woken worker helps with the next loop only if it is still spinning by then.
        let gap = now.wrapping_sub(last_end).cast_signed().unsigned_abs();
        let continues = u128::from(gap) < scheduler.longest_spin().as_nanos();
        let before = if continues { self.total.load(Relaxed) } else { 0 };
        if before >= worth_waking {
            self.total.store(0, Relaxed);
            self.trust.store(RUNS_ON_TRUST, Relaxed);
            return true;
        }
        self.total.store(before + nanos, Relaxed);
        false
    }
}
