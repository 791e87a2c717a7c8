//! Sleeping and waking.
//!
//! A sleeper *announces* itself, fences, looks for a reason to stay up, and only then parks. A waker
//! *publishes* its reason, fences, and reads the announcements. One of the two fences comes first,
//! so either the sleeper sees the reason or the waker sees the sleeper.

use super::Context;
use super::queue::SlotId;
use crate::jobs::{Helper, Pool};
use crate::platform::Parker;
use crate::sync::{AtomicU32, CachePadded, Ordering::*, after_seq_cst_write, fence};
use alloc::boxed::Box;

/// SleepSlot states. Any other value is the slot that the sleeper is waiting for.
const AWAKE: u32 = u32::MAX;
const IDLE: u32 = u32::MAX - 1;

/// Where one seat's thread sleeps.
pub(super) struct SleepSlot {
    /// Set by the sleeper; put back to `AWAKE` by whoever ends the sleep.
    state: AtomicU32,
    parker: Box<dyn Parker>,
}

impl SleepSlot {
    pub(super) fn new(parker: Box<dyn Parker>) -> Self {
        Self { state: AtomicU32::new(AWAKE), parker }
    }
}

/// Three ten-bit counts in one word, so that with nobody asleep an offer costs a single load.
pub(crate) struct Sleepers(CachePadded<AtomicU32>);

const IDLE_WORKER: u32 = 1;
const WAITING_OWNER: u32 = 1 << 10;
const ABSENT_HELPER: u32 = 1 << 20;

fn count(sleepers: u32, unit: u32) -> u32 {
    sleepers / unit % (1 << 10)
}

fn unit_of(state: u32) -> u32 {
    if state == IDLE { IDLE_WORKER } else { WAITING_OWNER }
}

impl Sleepers {
    pub(crate) fn new(helpers: usize) -> Self {
        Self(CachePadded::new(AtomicU32::new(helpers as u32 * ABSENT_HELPER)))
    }

    /// A hint of how many workers and helpers would have to be woken to take work.
    pub(crate) fn resting(&self) -> usize {
        let sleepers = self.0.load(Relaxed);
        (count(sleepers, IDLE_WORKER) + count(sleepers, ABSENT_HELPER)) as usize
    }

    /// The waker's half of the protocol.
    #[inline]
    fn after_publishing(&self) -> u32 {
        fence(SeqCst);
        self.0.load(Relaxed)
    }

    /// A helper's announcement. It must look for work once more afterwards.
    pub(crate) fn helper_left(&self) {
        // Release: whoever is called next finds this helper's seat vacant.
        self.0.fetch_add(ABSENT_HELPER, Release);
        fence(SeqCst);
    }

    /// Claims the right to bring in one absent helper.
    pub(crate) fn call_helper(&self) -> bool {
        let fewer = |sleepers: u32| sleepers.checked_sub(ABSENT_HELPER);
        self.0.fetch_update(Acquire, Relaxed, fewer).is_ok()
    }

    /// Ends the sleep in `bed` if it is in `state`. Of all who try, one succeeds.
    fn end(&self, bed: &SleepSlot, state: u32) -> bool {
        // Release: the sleeper sees what it is woken for. Acquire: its count has been added.
        let ended = bed.state.load(Relaxed) == state
            && bed.state.compare_exchange(state, AWAKE, AcqRel, Relaxed).is_ok();
        if ended {
            self.0.fetch_sub(unit_of(state), Relaxed);
        }
        ended
    }

    fn wake(&self, bed: &SleepSlot, state: u32) -> bool {
        let ended = self.end(bed, state);
        if ended {
            bed.parker.unpark();
        }
        ended
    }
}

impl Context<'_> {
    /// Sleeps as an idle worker, unless `stay_up` finds a reason not to.
    pub(crate) fn sleep_idle(&self, stay_up: impl FnOnce() -> bool) {
        self.sleep(IDLE, stay_up);
    }

    /// Sleeps as the owner of `slot`, unless `stay_up` finds a reason not to.
    pub(super) fn sleep_waiting(&self, slot: SlotId, stay_up: impl FnOnce() -> bool) {
        self.sleep(slot.0.into(), stay_up);
    }

    fn sleep(&self, state: u32, stay_up: impl FnOnce() -> bool) {
        let sleepers = &self.pool.shared.sleepers;
        let bed = &self.pool.shared.seats.all[self.seat].bed;
        sleepers.0.fetch_add(unit_of(state), Relaxed);
        bed.state.swap(state, Release);
        fence(SeqCst);
        if stay_up() && sleepers.end(bed, state) {
            return;
        }
        while bed.state.load(Acquire) != AWAKE {
            bed.parker.park();
        }
    }
}

impl Pool {
    /// After publishing work in `slot`: wakes up to `wanted()` threads that may take it.
    #[inline]
    pub(super) fn wake_for(&self, slot: SlotId, background: bool, wanted: impl FnOnce() -> usize) {
        fence(SeqCst);
        self.wake_after_publishing(slot, background, wanted);
    }

    /// [`wake_for`](Self::wake_for), when the caller has fenced, or has added to an open offer by a
    /// `SeqCst` write.
    #[inline]
    pub(super) fn wake_after_publishing(
        &self,
        slot: SlotId,
        background: bool,
        wanted: impl FnOnce() -> usize,
    ) {
        after_seq_cst_write();
        if self.shared.sleepers.0.load(SeqCst) != 0 {
            self.wake_takers(slot, background, wanted());
        }
    }

    #[cold]
    fn wake_takers(&self, slot: SlotId, background: bool, wanted: usize) {
        // A caller that has not fenced has seen the count, but might not see the beds.
        fence(SeqCst);
        // Each thread that arrives wakes two more, so nobody pays for many system calls.
        let mut wanted = wanted.min(2);
        if !background || self.shared.lane.has_permit() {
            wanted -= self.wake_idle(wanted);
        }
        // A waiting owner takes only its descendants, so no other is worth a wake.
        let owners = self.shared.seats.lineage(slot).filter(|&slot| self.wake_waiting(slot));
        owners.take(wanted).for_each(drop);
    }

    /// Wakes up to `wanted` idle workers or helpers, and returns how many.
    fn wake_idle(&self, wanted: usize) -> usize {
        let shared = &*self.shared;
        let idle = shared.seats.all.iter().filter(|seat| shared.sleepers.wake(&seat.bed, IDLE));
        let mut woken = idle.take(wanted).count();
        if let Some(hook) = &shared.help_hook {
            while woken < wanted && shared.sleepers.call_helper() {
                hook(Helper::new(self.view()));
                woken += 1;
            }
        }
        woken
    }

    fn wake_waiting(&self, slot: SlotId) -> bool {
        self.shared.sleepers.wake(&self.shared.seats.all[slot.seat()].bed, slot.0.into())
    }

    /// After publishing something that the owner of `slot` may be waiting for.
    #[inline]
    pub(super) fn wake_owner(&self, slot: SlotId) {
        if count(self.shared.sleepers.after_publishing(), WAITING_OWNER) != 0 {
            self.wake_waiting(slot);
        }
    }

    /// After queueing a background job or freeing a permit.
    pub(crate) fn wake_for_background(&self) {
        if self.shared.sleepers.after_publishing() != 0 && self.shared.lane.has_permit() {
            self.wake_idle(1);
        }
    }

    /// After setting the flag that stops the pool.
    pub(crate) fn wake_all(&self) {
        fence(SeqCst);
        for seat in &self.shared.seats.all {
            self.shared.sleepers.wake(&seat.bed, IDLE);
        }
    }
}
