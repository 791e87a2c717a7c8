//! Looking for an offer to visit, and the patience that keeps tiny jobs with their owner.

use super::context::Context;
use super::queue::{JobPosition, State, Urgency};
use super::scheduler::Scheduler;
use super::spin::Spin;
use core::time::Duration;

/// How long an offer of unknown cost must stand before it is taken. A thief starts eager, and grows
/// patient while offers vanish or prove too small: every look costs their owner a cache miss.
const EAGER: Duration = Duration::from_nanos(250);
const PATIENT: Duration = Duration::from_micros(8);
/// A visit shorter than this cost the owner more than it saved.
const WORTH_A_VISIT: Duration = Duration::from_micros(2);

/// Which offers a thread may take.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a>(Filter<'a>);

#[derive(Clone, Copy)]
enum Filter<'a> {
    Exactly(Urgency),
    DescendantOf(JobPosition),
    DescendantOfPieces(JobPosition, &'a dyn Fn(usize) -> bool),
}

impl<'a> Wanted<'a> {
    pub(crate) const FRAME: Self = Self(Filter::Exactly(Urgency::Frame));

    /// What background jobs of this priority have forked.
    pub(crate) fn background(priority: i32) -> Self {
        Self(Filter::Exactly(Urgency::Background(priority)))
    }

    pub(super) fn descendant_of(position: JobPosition) -> Self {
        Self(Filter::DescendantOf(position))
    }

    /// What has been forked by those pieces of `slot` that `is_awaited` picks.
    pub(super) fn descendant_of_pieces(
        slot: JobPosition,
        is_awaited: &'a dyn Fn(usize) -> bool,
    ) -> Self {
        Self(Filter::DescendantOfPieces(slot, is_awaited))
    }

    fn accepts(self, scheduler: &Scheduler, position: JobPosition, state: State) -> bool {
        let seats = &scheduler.seats;
        match self.0 {
            Filter::Exactly(urgency) => seats.slot(position).urgency(state) == urgency,
            Filter::DescendantOf(root) => seats.lineage(position).skip(1).any(|at| at == root),
            Filter::DescendantOfPieces(slot, is_awaited) => seats
                .lineage(position)
                .filter(|at| at.some_pieces() == slot.some_pieces())
                .filter_map(JobPosition::piece_number)
                .any(is_awaited),
        }
    }
}

impl Scheduler {
    /// The offer that is `wanted` and has the fewest forks above it, searching from `first_seat` round.
    ///
    /// Its pieces are likely to be the largest. That matters because an owner whose half is stolen may
    /// help with nothing else: every small steal can leave a thread idle, waiting for it.
    fn find_largest(&self, first_seat: usize, wanted: Wanted) -> Option<(JobPosition, State)> {
        let mut best = None;
        let mut best_level = u32::MAX;
        self.seats.find(first_seat, |position, state| {
            let level = self.seats.slot(position).level();
            if level < best_level && wanted.accepts(self, position, state) {
                best = Some((position, state));
                best_level = level;
            }
            best_level == 0
        });
        best
    }

    /// Whether an offer that is `wanted` looks open.
    pub(crate) fn sees(&self, wanted: Wanted) -> bool {
        self.seats.find(0, |position, state| wanted.accepts(self, position, state)).is_some()
    }

    /// The greatest urgency among the offers that look open.
    pub(crate) fn most_urgent_offer(&self) -> Option<Urgency> {
        let mut most = None;
        self.seats.find(0, |position, state| {
            most = most.max(Some(self.seats.slot(position).urgency(state)));
            most == Some(Urgency::Frame)
        });
        most
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Search {
    Worked,
    /// There was an offer, but it went.
    Missed,
    Empty,
}

pub(crate) struct Thief<'c, 's> {
    cx: &'c Context<'s>,
    first_seat: usize,
    patience: Duration,
    /// As of the last search that found nothing.
    offer_epoch: Option<u32>,
    /// When the last search found its offer, or learned that it had missed one.
    found_at: Duration,
}

impl<'c, 's> Thief<'c, 's> {
    pub(crate) fn new(cx: &'c Context<'s>) -> Self {
        Self {
            cx,
            first_seat: cx.seat,
            patience: EAGER,
            offer_epoch: None,
            found_at: Duration::ZERO,
        }
    }

    /// Takes the next offer without letting it age. That is right after a visit that paid, and after a
    /// sleep, because the offer that woke this thread has already stood for as long as the wake took.
    pub(crate) fn take_next_at_once(&mut self) {
        self.patience = Duration::ZERO;
    }

    /// The time at which the last search that was not [`Search::Empty`] saw that there was work.
    pub(crate) fn found_at(&self) -> Duration {
        self.found_at
    }

    /// Visits one offer. `is_called_away` ends the wait for it to age, and the visit between pieces.
    pub(crate) fn search(&mut self, wanted: Wanted, is_called_away: &dyn Fn() -> bool) -> Search {
        let scheduler = self.cx.scheduler;
        let Some((position, seen)) = scheduler.find_largest(self.first_seat, wanted) else {
            if !self.has_missed_offers() {
                return Search::Empty;
            }
            self.found_at = scheduler.now();
            self.back_off(is_called_away);
            self.grow_patient();
            return Search::Missed;
        };
        self.found_at = scheduler.now();
        // The next search starts further on, so one busy seat cannot hide the others.
        self.first_seat = position.seat() + 1;
        let is_large = seen.has(State::LARGE);
        if !is_large && !self.patience.is_zero() && !self.back_off(is_called_away) {
            return Search::Missed;
        }
        let is_wanted = || wanted.accepts(scheduler, position, seen);
        let worked = self.cx.visit(position, seen, is_wanted, is_called_away);
        let worth_it = self.found_at + self.patience + WORTH_A_VISIT;
        if worked && (is_large || scheduler.now() >= worth_it) {
            self.take_next_at_once();
            self.offer_epoch = None;
        } else {
            self.grow_patient();
        }
        if worked { Search::Worked } else { Search::Missed }
    }

    /// Whether frame work has been offered and finished since the last look that found nothing.
    fn has_missed_offers(&mut self) -> bool {
        let scheduler = self.cx.scheduler;
        // Having missed an offer keeps a worker up, which a user who asks for no spin does not want.
        if scheduler.shortest_spin().is_zero() {
            return false;
        }
        let epoch = scheduler.seats.offer_epoch();
        self.offer_epoch.replace(epoch).is_some_and(|before| before != epoch)
    }

    /// Looks at no queue for a while. Returns false if `is_called_away` cut that short.
    fn back_off(&self, is_called_away: &dyn Fn() -> bool) -> bool {
        let mut spin = Spin::brief(self.cx.scheduler, self.patience);
        while spin.pause() {
            if is_called_away() {
                return false;
            }
        }
        true
    }

    fn grow_patient(&mut self) {
        self.patience = (self.patience * 2).clamp(EAGER, PATIENT);
    }
}
