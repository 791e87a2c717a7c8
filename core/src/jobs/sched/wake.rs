//! Choosing whom to wake. This is the waker's half of the protocol at the top of sleep.rs.

use super::queue::{JobPosition, Urgency};
use super::scheduler::Scheduler;
use super::sleep::Reason;
use crate::sync::{Ordering::SeqCst, fence};

/// Each thread that arrives wakes this many more, so nobody pays for many system calls.
const FAN_OUT: usize = 2;

impl Scheduler {
    /// Wakes up to `wanted()` threads that may take the work in `slot`. The caller has opened the
    /// slot, or seen it open, and has fenced since it published the work.
    #[inline]
    pub(super) fn wake_for(
        &self,
        slot: JobPosition,
        urgency: Urgency,
        wanted: impl FnOnce() -> usize,
    ) {
        if !self.sleepers.counts().is_zero() {
            self.wake_takers(slot, urgency, wanted());
        }
    }

    #[cold]
    fn wake_takers(&self, slot: JobPosition, urgency: Urgency, wanted: usize) {
        // On a single core a woken thread runs only if its waker blocks, so one at a time is enough.
        let mut wanted = wanted.min(FAN_OUT).min(self.cores);
        // A waiting owner takes only its descendants, so no other is worth a wake. It goes first, as it
        // can do nothing else, whereas an idle worker may prefer other work and a helper may not come.
        if self.sleepers.counts().waiting_owners() > 0 {
            let woken = self.seats.lineage(slot).filter(|&ancestor| self.wake_waiting(ancestor));
            wanted -= woken.take(wanted).count();
            // Only the owner knows which of its pieces it awaits. It may go back to sleep, so it does
            // not count as a taker.
            for piece in self.seats.lineage(slot).filter(|at| at.piece_number().is_some()) {
                self.wake_waiting(piece.some_pieces());
            }
        }
        if urgency == Urgency::Frame || self.permits.any_free() {
            self.wake_idle(wanted);
        }
    }

    /// Wakes up to `wanted` idle workers or helpers. The caller has fenced.
    pub(crate) fn wake_idle(&self, wanted: usize) {
        if self.resting() == 0 {
            return;
        }
        let seats = self.seats.all.iter();
        let idle = seats.filter(|seat| self.sleepers.wake(&seat.sleep_slot, Reason::Idle));
        let mut woken = idle.take(wanted).count();
        if let Some(call_helper) = &self.settings.call_helper {
            while woken < wanted && self.sleepers.call_helper() {
                call_helper();
                woken += 1;
            }
        }
    }

    fn wake_waiting(&self, position: JobPosition) -> bool {
        self.sleepers.wake(&self.seats.all[position.seat()].sleep_slot, Reason::Awaiting(position))
    }

    /// After publishing something that the owner of `position` may be waiting for.
    #[inline]
    pub(super) fn wake_owner(&self, position: JobPosition) {
        fence(SeqCst);
        if self.sleepers.counts().waiting_owners() > 0 {
            self.wake_waiting(position);
        }
    }

    /// After setting the flag that stops the pool.
    pub(crate) fn wake_all(&self) {
        fence(SeqCst);
        for seat in &self.seats.all {
            self.sleepers.wake(&seat.sleep_slot, Reason::Idle);
        }
    }
}
