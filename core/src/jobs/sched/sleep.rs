//! Where threads sleep, and the count of them.
//!
//! A sleeper *announces* itself, fences, looks for a reason to stay up, and only then parks. A waker
//! *publishes* its reason, fences, and reads the announcements. One of the two fences comes first,
//! so either the sleeper sees the reason or the waker sees the sleeper.

use super::queue::JobPosition;
use crate::platform::Parker;
use crate::sync::{AtomicU32, CachePadded, Ordering::*, fence};
use alloc::boxed::Box;

/// Why a thread sleeps.
#[derive(Clone, Copy)]
pub(super) enum Reason {
    Idle,
    /// It owns the work at this position, and other threads are finishing that.
    Awaiting(JobPosition),
}

/// The two states of a sleep slot that are not a position. No seat has so high a number.
const AWAKE: u32 = u32::MAX;
const IDLE: u32 = u32::MAX - 1;

impl Reason {
    fn state(self) -> u32 {
        match self {
            Self::Idle => IDLE,
            Self::Awaiting(position) => position.0,
        }
    }

    fn unit(self) -> u32 {
        match self {
            Self::Idle => IDLE_WORKER,
            Self::Awaiting(_) => WAITING_OWNER,
        }
    }
}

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

const IDLE_WORKER: u32 = 1;
const WAITING_OWNER: u32 = 1 << 10;
const ABSENT_HELPER: u32 = 1 << 20;

/// Three ten-bit counts in one word, so that with nobody asleep an offer costs a single load.
#[derive(Clone, Copy)]
pub(super) struct Counts(u32);

impl Counts {
    fn of(self, unit: u32) -> usize {
        (self.0 / unit % (1 << 10)) as usize
    }

    #[inline]
    pub(super) fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// The workers and helpers that would have to be woken to take work.
    pub(super) fn resting(self) -> usize {
        self.of(IDLE_WORKER) + self.of(ABSENT_HELPER)
    }

    pub(super) fn waiting_owners(self) -> usize {
        self.of(WAITING_OWNER)
    }
}

pub(crate) struct Sleepers(CachePadded<AtomicU32>);

impl Sleepers {
    pub(super) fn new(helpers: usize) -> Self {
        Self(CachePadded::new(AtomicU32::new(helpers as u32 * ABSENT_HELPER)))
    }

    /// The announcements. A waker must have fenced since it published; to others they are a hint.
    #[inline]
    pub(super) fn counts(&self) -> Counts {
        Counts(self.0.load(Relaxed))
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

    /// Sleeps in `slot`, which is this thread's, unless `stay_up` finds a reason not to.
    pub(super) fn sleep(&self, slot: &SleepSlot, reason: Reason, stay_up: impl FnOnce() -> bool) {
        self.0.fetch_add(reason.unit(), Relaxed);
        slot.state.swap(reason.state(), Release);
        // Pairs with the fence that every waker makes between publishing and reading `counts`.
        fence(SeqCst);
        if stay_up() && self.end(slot, reason) {
            return;
        }
        while slot.state.load(Acquire) != AWAKE {
            slot.parker.park();
        }
    }

    /// Ends the sleep in `slot` if it is for `reason`. Of all who try, one succeeds.
    fn end(&self, slot: &SleepSlot, reason: Reason) -> bool {
        // Release: the sleeper sees what it is woken for. Acquire: its count has been added.
        let ended = slot.state.load(Relaxed) == reason.state()
            && slot.state.compare_exchange(reason.state(), AWAKE, AcqRel, Relaxed).is_ok();
        if ended {
            self.0.fetch_sub(reason.unit(), Relaxed);
        }
        ended
    }

    /// Wakes the thread in `slot` if it sleeps for `reason`, and says whether it did.
    pub(super) fn wake(&self, slot: &SleepSlot, reason: Reason) -> bool {
        let ended = self.end(slot, reason);
        if ended {
            slot.parker.unpark();
        }
        ended
    }
}
