//! An offer, from the side of the owner, who posts work and waits for it.
//!
//! Sound because an [`Offer`] does not finish dropping, even in a panic, until its slot is deserted.

#![allow(unsafe_code)]

use super::context::Context;
use super::queue::{JobPosition, Slot, State, Urgency};
use super::sleep::Reason;
use super::spin::Spin;
use super::steal::{Search, Thief, Wanted};
use super::work::{AbortOnUnwind, JobRef, Notifier, WorkKind};
use core::ptr;

/// What is known of work as it is offered.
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
    /// For work of unknown cost.
    #[inline]
    pub(crate) const fn unknown(takers: usize) -> Self {
        Self { takers, wake: true, large: false }
    }
}

/// A slot in use by this thread.
#[derive(Clone, Copy)]
pub(crate) struct OwnSlot<'c, 's> {
    pub(crate) cx: &'c Context<'s>,
    position: JobPosition,
}

/// What an owner does while it waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meanwhile {
    /// It runs descendants of what it waits for.
    Help,
    /// It runs nothing, because it is unwinding, and no job should run during a panic.
    Idle,
}

/// A slot reserved for work, or none if there is none to be had: then the same calls let the owner
/// work alone. A thread must drop its reservations in the opposite order to that in which it made them.
pub(crate) struct Reservation<'c, 's> {
    own: Option<OwnSlot<'c, 's>>,
}

/// Work in a reserved slot.
pub(crate) struct Offer<'c, 's> {
    own: Option<OwnSlot<'c, 's>>,
    job: &'c JobRef<'c>,
    finished: bool,
}

impl<'c, 's> Reservation<'c, 's> {
    #[inline]
    pub(crate) fn new(cx: Option<&'c Context<'s>>) -> Self {
        let own = cx.and_then(|cx| {
            let index = cx.queue.reserve(cx.scheduler.settings.queue_capacity)?;
            Some(OwnSlot { cx, position: JobPosition::of_slot(cx.seat, index) })
        });
        Self { own }
    }

    /// `None` if the owner works alone.
    #[inline]
    pub(crate) fn own_slot(&self) -> Option<OwnSlot<'c, 's>> {
        self.own
    }

    /// `None` if the owner works alone.
    #[inline]
    pub(crate) fn notifier(&self) -> Option<Notifier<'s>> {
        self.own.map(OwnSlot::notifier)
    }

    /// The owner's seat, or zero if it works alone.
    #[inline]
    pub(crate) fn seat(&self) -> usize {
        self.own.map_or(0, |own| own.cx.seat)
    }

    /// Lets thieves at `job`.
    ///
    /// # Safety
    /// The offer must be dropped, not leaked: before this reservation is dropped or offers again, and
    /// on this thread before it leaves the job that it is now in.
    #[inline(always)]
    pub(crate) unsafe fn offer(&self, job: &'c JobRef<'c>, hints: WakeHints) -> Offer<'c, 's> {
        // Made first, so that the work is withdrawn if the hook that calls a helper panics.
        let offer = Offer { own: self.own, job, finished: false };
        if let Some(own) = self.own {
            own.post(job, hints);
        }
        offer
    }

    /// Offers `job`, runs the owner's `part`, which claims all that it can, and finishes.
    #[inline(always)]
    pub(crate) fn share<R>(
        self,
        job: &'c JobRef<'c>,
        hints: WakeHints,
        part: impl FnOnce() -> R,
    ) -> R {
        // SAFETY: it is a local, which is dropped within this call and before the parameter `self`.
        let mut offer = unsafe { self.offer(job, hints) };
        let result = part();
        offer.finish();
        result
    }
}

impl Drop for Reservation<'_, '_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(own) = self.own {
            own.cx.queue.release(own.position.index());
        }
    }
}

impl Offer<'_, '_> {
    /// Returns when all of the work is done, and continues a visitor's panic. The owner must already
    /// have claimed all that it could.
    #[inline(always)]
    pub(crate) fn finish(&mut self) {
        if let Some(own) = self.own {
            match self.job.kind {
                WorkKind::Fixed => own.close_and_wait(Meanwhile::Help),
                WorkKind::Growing => own.finish_growing(self.job),
            }
        }
        self.finished = true;
        // SAFETY: every visitor has left.
        if let Some(panic) = unsafe { self.job.take_panic() }
            && let Some(own) = self.own
        {
            own.cx.scheduler.services.resume(panic);
        }
    }
}

impl Drop for Offer<'_, '_> {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.finished {
            withdraw(self.own, self.job);
        }
    }
}

impl<'s> OwnSlot<'_, 's> {
    #[inline]
    fn slot(self) -> &'s Slot {
        &self.cx.queue.slots[self.position.index()]
    }

    #[inline]
    pub(crate) fn notifier(self) -> Notifier<'s> {
        Notifier {
            scheduler: self.cx.scheduler,
            slot: self.slot(),
            position: self.position,
            urgency: self.cx.job.get().urgency,
            level: self.cx.job.get().level,
        }
    }

    #[inline(always)]
    fn post(self, job: &JobRef, hints: WakeHints) {
        let current = self.cx.job.get();
        let open = if hints.takers > 0 { State::OPEN } else { 0 };
        let large = if hints.large { State::LARGE } else { 0 };
        let job = ptr::from_ref(job).cast();
        self.slot().set_level(current.level);
        self.slot().post(job, current.position, current.urgency, open | large);
        // Background offers are not counted, or they would keep up a worker that the cap bars.
        if current.urgency == Urgency::Frame {
            self.cx.queue.count_frame_offer();
        }
        if hints.wake && hints.takers > 0 {
            self.notifier().wake(|| hints.takers);
        }
    }

    /// Returns when the slot is deserted.
    #[inline(always)]
    fn close_and_wait(self, meanwhile: Meanwhile) {
        while self.slot().close().visitors() > 0 {
            self.wait(self.position, meanwhile, &|| self.slot().observe().visitors() == 0);
            // A visitor that left early may have opened the slot again.
            if self.slot().observe().is_deserted() {
                return;
            }
        }
    }

    fn finish_growing(self, job: &JobRef) {
        let slot = self.slot();
        let work = job.work;
        loop {
            if slot.peek().has(State::OPEN) && slot.close().visitors() > 0 {
                self.notifier().notify_if_unclaimed(work);
            }
            if slot.observe().visitors() > 0 {
                let is_over = || slot.observe().visitors() == 0 || work.needs_owner();
                self.wait(self.position, Meanwhile::Help, &is_over);
            }
            // Looked at in this order: once the slot is deserted, nothing can add a piece.
            if slot.observe().is_deserted() && !work.needs_owner() {
                return;
            }
            // The slot may be closed over pieces, and the one that the owner takes may be long.
            if let Some(others) = work.unclaimed().checked_sub(1) {
                self.notifier().notify_work(others);
            }
            work.run_as_owner(self.cx.seat);
        }
    }

    /// Waits until a visitor has published that `piece` has ended, as `has_ended` tells.
    pub(crate) fn wait_for_piece(
        self,
        piece: usize,
        meanwhile: Meanwhile,
        has_ended: &dyn Fn() -> bool,
    ) {
        // The piece lives on this thread's stack, which must not unwind while a visitor has it.
        let abort = AbortOnUnwind;
        self.wait(self.position.piece(piece), meanwhile, has_ended);
        core::mem::forget(abort);
    }

    /// Waits until `is_over`, and helps with what is forked by the pieces that `is_awaited` picks.
    pub(crate) fn wait_for_pieces(
        self,
        is_awaited: &dyn Fn(usize) -> bool,
        is_over: &dyn Fn() -> bool,
    ) {
        let wanted = Wanted::descendant_of_pieces(self.position, is_awaited);
        self.wait_taking(wanted, self.position.some_pieces(), Meanwhile::Help, is_over);
    }

    #[inline(never)]
    fn wait(self, awaited: JobPosition, meanwhile: Meanwhile, is_over: &dyn Fn() -> bool) {
        self.wait_taking(Wanted::descendant_of(awaited), awaited, meanwhile, is_over);
    }

    fn wait_taking(
        self,
        wanted: Wanted,
        awaited: JobPosition,
        meanwhile: Meanwhile,
        is_over: &dyn Fn() -> bool,
    ) {
        let scheduler = self.cx.scheduler;
        let helps = meanwhile == Meanwhile::Help;
        let mut thief = Thief::new(self.cx);
        let mut spin = Spin::waiting(scheduler);
        while !is_over() {
            if helps && thief.search(wanted, is_over) == Search::Worked {
                spin.reset();
            } else if !spin.pause() {
                let stay_up = || is_over() || helps && scheduler.sees(wanted);
                self.cx.sleep(Reason::Awaiting(awaited), stay_up);
                thief.take_next_at_once();
                spin.reset();
            }
        }
    }
}

/// The owner is unwinding.
#[cold]
fn withdraw(own: Option<OwnSlot>, job: &JobRef) {
    let abort = AbortOnUnwind;
    loop {
        job.work.discard();
        if let Some(own) = own {
            own.close_and_wait(Meanwhile::Idle);
        }
        // The last visitors may have added pieces.
        if job.kind == WorkKind::Fixed || job.work.unclaimed() == 0 {
            break;
        }
    }
    // SAFETY: every visitor has left.
    if let Some(panic) = unsafe { job.take_panic() }
        && let Some(own) = own
    {
        // The owner's own panic is the one that goes on.
        own.cx.scheduler.ignore_panic(|| drop(panic));
    }
    core::mem::forget(abort);
}
