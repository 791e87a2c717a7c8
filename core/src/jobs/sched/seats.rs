//! The pool's fixed set of seats, and the family tree that their slots form.

use super::queue::{QUEUE_SLOTS, Queue, Slot, SlotId, State};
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

/// Thieves poll the queue, so what only its own thread writes is kept on other lines.
pub(super) struct Seat {
    pub(super) queue: CachePadded<Queue>,
    pub(super) bed: SleepSlot,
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
    workers: usize,
    helpers: usize,
    pub(super) queue_capacity: usize,
}

impl Seats {
    /// With no `maker` the pool never shares work, and has no seats.
    pub(crate) fn new(
        services: &dyn Services,
        maker: Option<*const ThreadWord>,
        [workers, helpers, callers]: [usize; 3],
        queue_capacity: usize,
    ) -> Self {
        let seat = |_| Seat {
            queue: CachePadded::default(),
            bed: SleepSlot::new(services.parker()),
            taken: AtomicBool::new(false),
        };
        let all: Box<[_]> =
            (0..maker.map_or(0, |_| 1 + workers + helpers + callers)).map(seat).collect();
        let reach = AtomicUsize::new(all.len().saturating_sub(callers));
        let maker = maker.map_or(0, <*const _>::addr);
        Self { all, maker, reach, workers, helpers, queue_capacity }
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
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
        let (helpers, callers) = (1 + self.workers, 1 + self.workers + self.helpers);
        let mut seats = match role {
            Role::Worker => 1..helpers,
            Role::Helper => helpers..callers,
            Role::Caller => callers..self.all.len(),
        };
        // Acquire: the new sitter sees the queue as the last one left it.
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
    pub(super) fn slot(&self, id: SlotId) -> &Slot {
        &self.all[id.seat()].queue.slots[id.index()]
    }

    /// `id` and its ancestors. Slots that are being reused can show a loop, so the walk is bounded.
    pub(super) fn lineage(&self, id: SlotId) -> impl Iterator<Item = SlotId> {
        let parent = |&id: &SlotId| Some(self.slot(id).parent()).filter(|&id| id != SlotId::NONE);
        core::iter::successors(Some(id), parent).take(self.all.len() * QUEUE_SLOTS)
    }

    /// Changes when any thread makes an outermost offer.
    pub(super) fn offer_epoch(&self) -> u32 {
        self.in_reach().iter().map(|seat| seat.queue.offer_epoch()).sum()
    }

    /// The first offer that looks open and is `wanted`, searching from seat `first` round.
    pub(super) fn find(
        &self,
        first: usize,
        wanted: impl Fn(SlotId, State) -> bool,
    ) -> Option<(SlotId, State)> {
        let seats = self.in_reach();
        let mut seat = first;
        for _ in seats {
            seat = if seat < seats.len() { seat } else { 0 };
            for (index, state) in seats[seat].queue.open_slots() {
                if wanted(SlotId::new(seat, index), state) {
                    return Some((SlotId::new(seat, index), state));
                }
            }
            seat += 1;
        }
        None
    }
}
