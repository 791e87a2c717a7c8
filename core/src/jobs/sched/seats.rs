//! The pool's fixed set of seats, and the family tree that their slots form.

use super::queue::{JobPosition, MAX_SLOTS, Queue, Slot, State};
use super::sleep::SleepSlot;
use crate::platform::{Services, ThreadWord};
use crate::sync::{AtomicBool, AtomicUsize, CachePadded, Ordering};
use alloc::boxed::Box;

/// Why a thread sits in a seat.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Caller,
    Worker,
    Helper,
}

/// How many seats there are for each role. The thread that makes the pool has one more.
#[derive(Clone, Copy, Default)]
pub(crate) struct SeatCounts {
    pub(crate) workers: usize,
    pub(crate) helpers: usize,
    pub(crate) callers: usize,
}

/// Thieves poll the queue, so what only its own thread writes is kept on other lines.
pub(super) struct Seat {
    pub(super) queue: CachePadded<Queue>,
    pub(super) sleep_slot: SleepSlot,
    taken: AtomicBool,
}

/// Laid out as the pool's maker, the workers, the helpers, then the other callers: the threads of a
/// usual frame get consecutive numbers, and so distinct home parts of a loop.
pub(crate) struct Seats {
    pub(super) all: Box<[Seat]>,
    /// The address of the word of the thread that made the pool. Most calls come from it, so the
    /// first seat is its own for good, and it need not contend for one.
    maker: usize,
    /// No seat from this one on has ever been taken, so thieves need not look there. It is raised
    /// before the offer that a waker publishes, so a sleeper that must see that sees this too.
    reach: AtomicUsize,
    counts: SeatCounts,
}

impl Seats {
    /// With no `maker` the pool never shares work, and has no seats.
    pub(super) fn new(
        services: &dyn Services,
        maker: Option<*const ThreadWord>,
        counts: SeatCounts,
    ) -> Self {
        let seat = |_| Seat {
            queue: CachePadded::new(Queue::new()),
            sleep_slot: SleepSlot::new(services.parker()),
            taken: AtomicBool::new(false),
        };
        let len = maker.map_or(0, |_| 1 + counts.workers + counts.helpers + counts.callers);
        Self {
            all: (0..len).map(seat).collect(),
            maker: maker.map_or(0, <*const _>::addr),
            reach: AtomicUsize::new(len.saturating_sub(counts.callers)),
            counts,
        }
    }

    /// Takes a seat for the thread whose word this is.
    #[inline]
    pub(super) fn take_for_caller(&self, word: &ThreadWord) -> Option<usize> {
        if core::ptr::from_ref(word).addr() == self.maker {
            Some(0)
        } else {
            self.take(Role::Caller)
        }
    }

    /// Takes a free seat for `role`.
    pub(crate) fn take(&self, role: Role) -> Option<usize> {
        let first_helper = 1 + self.counts.workers;
        let first_caller = first_helper + self.counts.helpers;
        let mut seats = match role {
            Role::Worker => 1..first_helper,
            Role::Helper => first_helper..first_caller,
            Role::Caller => first_caller..self.all.len(),
        };
        // Acquire, paired with `vacate`: the new sitter sees the queue as the last one left it.
        let seat = seats.find(|&seat| {
            let taken = &self.all[seat].taken;
            !taken.load(Ordering::Relaxed) && !taken.swap(true, Ordering::Acquire)
        })?;
        if seat >= self.reach.load(Ordering::Relaxed) {
            self.reach.fetch_max(seat + 1, Ordering::Relaxed);
        }
        Some(seat)
    }

    fn in_reach(&self) -> &[Seat] {
        &self.all[..self.reach.load(Ordering::Relaxed)]
    }

    #[inline]
    pub(crate) fn vacate(&self, seat: usize) {
        if seat != 0 {
            self.all[seat].taken.store(false, Ordering::Release);
        }
    }

    #[inline]
    pub(super) fn slot(&self, position: JobPosition) -> &Slot {
        &self.all[position.seat()].queue.slots[position.index()]
    }

    /// `position` and its ancestors. Slots that are being reused can show a loop, so the walk is
    /// bounded.
    pub(super) fn lineage(&self, position: JobPosition) -> impl Iterator<Item = JobPosition> {
        let parent = |&position: &JobPosition| {
            Some(self.slot(position).parent()).filter(|&parent| parent != JobPosition::ROOT)
        };
        core::iter::successors(Some(position), parent).take(self.in_reach().len() * MAX_SLOTS)
    }

    /// Changes when any thread offers frame work.
    pub(super) fn offer_epoch(&self) -> u32 {
        self.in_reach().iter().fold(0, |sum, seat| sum.wrapping_add(seat.queue.offer_epoch()))
    }

    /// The first offer that looks open and is `wanted`, searching from seat `first` round.
    pub(super) fn find(
        &self,
        first: usize,
        mut wanted: impl FnMut(JobPosition, State) -> bool,
    ) -> Option<(JobPosition, State)> {
        let seats = self.in_reach();
        let first = first.min(seats.len());
        for seat in (first..seats.len()).chain(0..first) {
            for (index, state) in seats[seat].queue.open_slots() {
                let position = JobPosition::of_slot(seat, index);
                if wanted(position, state) {
                    return Some((position, state));
                }
            }
        }
        None
    }
}
