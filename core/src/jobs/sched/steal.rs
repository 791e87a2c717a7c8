//! Looking for an offer to visit, and the patience that keeps tiny jobs with their owner.

use super::queue::{SlotId, State};
use super::{Context, Spin};
use crate::jobs::Pool;
use core::time::Duration;

/// How long an offer of unknown cost must stand before it is taken. A thief starts eager, and grows
/// patient while offers vanish or prove too small: every look costs their owner a cache miss.
const EAGER: Duration = Duration::from_nanos(250);
const PATIENT: Duration = Duration::from_micros(8);
/// A visit shorter than this cost the owner more than it saved.
const WORTH_A_VISIT: Duration = Duration::from_micros(2);

/// Which offers a thread may take.
#[derive(Clone, Copy)]
pub(crate) enum Wanted {
    Frame,
    Background,
    DescendantOf(SlotId),
}

impl Wanted {
    pub(super) fn accepts(self, pool: &Pool, id: SlotId, state: State) -> bool {
        match self {
            Self::Frame => !state.has(State::BACKGROUND),
            Self::Background => state.has(State::BACKGROUND),
            Self::DescendantOf(root) => pool.shared.seats.lineage(id).skip(1).any(|id| id == root),
        }
    }
}

impl Pool {
    fn find(&self, first_seat: usize, wanted: Wanted) -> Option<(SlotId, State)> {
        self.shared.seats.find(first_seat, |id, state| wanted.accepts(self, id, state))
    }

    /// Whether an offer that is `wanted` looks open.
    pub(crate) fn sees(&self, wanted: Wanted) -> bool {
        self.find(0, wanted).is_some()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Search {
    Worked,
    /// There was an offer, but it went.
    Missed,
    Empty,
}

pub(crate) struct Thief<'c, 'p> {
    cx: &'c Context<'p>,
    first_seat: usize,
    patience: Duration,
    /// As of the last search that found nothing.
    offer_epoch: Option<u32>,
}

impl<'c, 'p> Thief<'c, 'p> {
    pub(crate) fn new(cx: &'c Context<'p>) -> Self {
        Self { cx, first_seat: cx.seat, patience: EAGER, offer_epoch: None }
    }

    /// For a worker that comes from its bed. Waking takes longer than any offer need age.
    pub(crate) fn woken(cx: &'c Context<'p>) -> Self {
        Self { patience: Duration::ZERO, ..Self::new(cx) }
    }

    /// Visits one offer, unless `done` becomes true while it ages.
    pub(crate) fn search(&mut self, wanted: Wanted, done: &dyn Fn() -> bool) -> Search {
        let pool = self.cx.pool;
        let Some((id, seen)) = pool.find(self.first_seat, wanted) else {
            let offer_epoch =
                (!pool.shared.spin.is_zero()).then(|| pool.shared.seats.offer_epoch());
            let before = core::mem::replace(&mut self.offer_epoch, offer_epoch);
            if before.is_none() || before == offer_epoch {
                return Search::Empty;
            }
            // Offers come and go between looks.
            self.back_off(done);
            self.learn(false);
            return Search::Missed;
        };
        // The next search starts further on, so one busy seat cannot hide the others.
        self.first_seat = id.seat() + 1;
        let is_large = seen.has(State::LARGE) || self.patience.is_zero();
        if !is_large && !self.back_off(done) {
            return Search::Missed;
        }
        let began = (!is_large).then(|| pool.now());
        let worked = self.cx.visit(id, seen, wanted);
        let was_long = |began| pool.now().saturating_sub(began) >= WORTH_A_VISIT;
        self.learn(worked && began.is_none_or(was_long));
        if worked { Search::Worked } else { Search::Missed }
    }

    /// Looks at no queue for a while. Returns false if `done` cut that short.
    fn back_off(&self, done: &dyn Fn() -> bool) -> bool {
        let mut spin = Spin::new(self.patience.min(self.cx.pool.shared.spin));
        while spin.pause(self.cx.pool) {
            if done() {
                return false;
            }
        }
        true
    }

    fn learn(&mut self, paid: bool) {
        if paid {
            (self.patience, self.offer_epoch) = (EAGER, None);
        } else {
            self.patience = (self.patience * 2).clamp(EAGER, PATIENT);
        }
    }
}
