//! An offer, from the side of the owner, who posts work and waits for it.
//!
//! Sound because an [`Offer`] does not finish dropping, even in a panic, until its
//! slot is deserted.

#![allow(unsafe_code)]

use super::context::JobPosition;
use super::queue::{Slot, SlotId, State};
use super::work::AbortOnUnwind;
use super::{Context, JobRef, Notifier, Search, Spin, Thief, Wanted, WorkKind};
use crate::jobs::Pool;
use crate::sync::{Ordering, fence};
use core::ptr;

/// How work is offered.
#[derive(Clone, Copy)]
pub(crate) struct WakeHints {
    /// How many other threads could start at once. With none, the slot starts closed.
    pub(crate) takers: usize,
    /// Whether the work repays waking a thread.
    pub(crate) wake: bool,
    /// Whether the work is known to repay a steal.
    pub(crate) large: bool,
}

impl WakeHints {
    /// WakeHints for work of unknown cost.
    #[inline]
    pub(crate) fn unknown(takers: usize) -> Self {
        Self { takers, wake: true, large: false }
    }
}

/// A slot in use by this thread.
#[derive(Clone, Copy)]
struct Held<'c, 'p> {
    cx: &'c Context<'p>,
    id: SlotId,
}

/// A slot reserved for work, or none if there is none to be had: then the same calls let the owner
/// work alone.
pub(crate) struct Reservation<'c, 'p> {
    held: Option<Held<'c, 'p>>,
}

/// A reservation, and the work that is for it.
pub(crate) struct Offer<'c, 'p> {
    reservation: Reservation<'c, 'p>,
    posting: &'c JobRef<'c>,
    finished: bool,
}

impl<'c, 'p> Reservation<'c, 'p> {
    #[inline]
    pub(crate) fn new(cx: Option<&'c Context<'p>>) -> Self {
        let held = cx.and_then(|cx| {
            let index = cx.queue.reserve(cx.pool.shared.seats.queue_capacity)?;
            Some(Held { cx, id: SlotId::new(cx.seat, index) })
        });
        Self { held }
    }

    /// `None` if the owner works alone.
    #[inline]
    pub(crate) fn sign(&self) -> Option<Notifier<'c>> {
        self.held.map(Held::sign)
    }

    /// The owner's seat, or zero if it works alone.
    #[inline]
    pub(crate) fn seat(&self) -> usize {
        self.held.map_or(0, |held| held.cx.seat)
    }

    #[inline]
    pub(crate) fn offer(self, posting: &'c JobRef<'c>) -> Offer<'c, 'p> {
        Offer { reservation: self, posting, finished: false }
    }

    /// Offers `posting`, runs the owner's `part`, which claims all that it can, and finishes.
    #[inline(always)]
    pub(crate) fn share<R>(
        self,
        posting: &'c JobRef<'c>,
        terms: WakeHints,
        part: impl FnOnce() -> R,
    ) -> R {
        let mut offer = self.offer(posting);
        // SAFETY: it is dropped within this call.
        unsafe { offer.post(terms) };
        let result = offer.inside(part);
        offer.finish();
        result
    }

    /// Offers one job while the owner runs `first`. Afterwards a thief has done the job, or
    /// nobody has.
    #[inline(always)]
    pub(crate) fn share_one<R>(
        self,
        posting: &'c JobRef<'c>,
        (terms, eager_depth): (WakeHints, u32),
        first: impl FnOnce() -> R,
    ) -> R {
        let Some(held @ Held { cx, id }) = self.held else { return first() };
        let mut offer = self.offer(posting);
        // SAFETY: it is dropped within this call.
        unsafe { offer.post(terms) };
        let result = cx.at(cx.place.get().joining(id, held.slot(), eager_depth), first);
        // A thief may enter, find that it may not take the job, and open the slot again.
        while held.slot().close().visitors() > 0 {
            held.wait_for_visitors(true);
        }
        offer.conclude();
        result
    }
}

impl Drop for Reservation<'_, '_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(Held { cx, id }) = self.held {
            cx.queue.release(id.index());
        }
    }
}

impl Offer<'_, '_> {
    /// Lets thieves at the work.
    ///
    /// # Safety
    /// `self` must be dropped, not leaked, while its posting lives, and on this thread before it
    /// leaves the job it is now in. An offer posts once, before it finishes.
    #[inline(always)]
    pub(crate) unsafe fn post(&self, terms: WakeHints) {
        let Some(held @ Held { cx, id }) = self.reservation.held else { return };
        let (place, flag) = (cx.place.get(), |on: bool, flag: u32| if on { flag } else { 0 });
        let flags = flag(terms.takers > 0, State::OPEN)
            | flag(self.posting.supply == WorkKind::Single, State::SINGLE)
            | flag(terms.large, State::LARGE)
            | flag(place.is_background(), State::BACKGROUND);
        held.slot().post(ptr::from_ref(self.posting).cast(), place.slot(), flags);
        if terms.wake && terms.takers > 0 {
            cx.pool.wake_for(id, place.is_background(), || terms.takers);
        }
    }

    /// Runs the owner's part of the work, so that what it forks descends from this offer.
    #[inline(always)]
    pub(crate) fn inside<R>(&self, part: impl FnOnce() -> R) -> R {
        let _restore = self.reservation.held.map(|held| held.cx.move_to(held.place()));
        part()
    }

    /// Returns when all of the work is done, and continues a visitor's panic. The owner must already
    /// have claimed all that it could.
    #[inline(always)]
    pub(crate) fn finish(&mut self) {
        match self.reservation.held {
            Some(held) if self.posting.supply == WorkKind::Growing => {
                held.finish_growing(self.posting)
            }
            Some(held) if held.slot().close().visitors() > 0 => held.wait_for_visitors(true),
            _ => {}
        }
        self.conclude();
    }

    /// With the slot deserted: continues any panic that the posting holds.
    #[inline(always)]
    fn conclude(&mut self) {
        self.finished = true;
        // SAFETY: every visitor has left.
        if let Some(panic) = unsafe { self.posting.take_panic() }
            && let Some(held) = self.reservation.held
        {
            held.cx.pool.shared.services.resume(panic);
        }
    }
}

impl Drop for Offer<'_, '_> {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.finished {
            withdraw(self.reservation.held, self.posting);
        }
    }
}

impl<'c, 'p> Held<'c, 'p> {
    #[inline]
    fn slot(self) -> &'p Slot {
        &self.cx.queue.slots[self.id.index()]
    }

    /// The start of the owner's part.
    #[inline]
    fn place(self) -> JobPosition<'p> {
        JobPosition::new(self.id, self.cx.place.get().is_background())
    }

    #[inline]
    fn sign(self) -> Notifier<'c> {
        let (pool, background): (&Pool, _) = (self.cx.pool, self.cx.place.get().is_background());
        Notifier { pool, slot: self.slot(), id: self.id, background }
    }

    fn finish_growing(self, posting: &JobRef) {
        let (work, slot) = (posting.work, self.slot());
        loop {
            if slot.peek().has(State::OPEN) && slot.close().visitors() > 0 {
                posting.restock_after_closing(self.sign());
            }
            if slot.observe().visitors() > 0 {
                self.wait(true, &|| slot.observe().visitors() == 0 || work.needs_owner());
            }
            // Looked at in this order: once the slot is deserted, nothing can add a piece.
            if slot.observe().is_deserted() && !work.needs_owner() {
                return;
            }
            if let Some(others) = work.unclaimed().checked_sub(1) {
                fence(Ordering::SeqCst);
                self.sign().notify_work(others);
            }
            self.cx.at(self.place(), || work.run_as_owner(self.cx.seat));
        }
    }

    #[inline(never)]
    fn wait_for_visitors(self, help: bool) {
        self.wait(help, &|| self.slot().observe().visitors() == 0);
    }

    /// Waits for `done`, meanwhile running descendants of this offer if `help` says so.
    #[inline(never)]
    fn wait(self, help: bool, done: &dyn Fn() -> bool) {
        let (cx, wanted) = (self.cx, Wanted::DescendantOf(self.id));
        let mut thief = Thief::new(cx);
        // What an owner waits for is already running, so it is likelier to be quick than new work.
        let mut spin = Spin::new(cx.pool.shared.spin.saturating_mul(6));
        while !done() {
            if help && thief.search(wanted, done) == Search::Worked {
                spin.reset();
            } else if !spin.pause(cx.pool) {
                cx.sleep_waiting(self.id, || done() || help && cx.pool.sees(wanted));
                spin.reset();
            }
        }
    }
}

/// The owner is unwinding. It helps with nothing, so that no job runs during a panic.
#[cold]
fn withdraw(held: Option<Held>, posting: &JobRef) {
    let abort = AbortOnUnwind;
    loop {
        posting.work.abandon();
        while let Some(held) = held.filter(|held| held.slot().close().visitors() > 0) {
            held.wait_for_visitors(false);
        }
        if posting.supply != WorkKind::Growing || posting.work.unclaimed() == 0 {
            // SAFETY: every visitor has left. The owner's own panic is the one that goes on.
            drop(unsafe { posting.take_panic() });
            return core::mem::forget(abort);
        }
    }
}
