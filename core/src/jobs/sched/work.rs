//! What a slot points to, and a visitor's stay in it.
//!
//! Sound because a visitor touches the work only between entering and leaving, and its owner's
//! [`Offer`](super::Offer) keeps it alive until the slot is deserted.

#![allow(unsafe_code)]

use super::context::{Context, CurrentJob};
use super::queue::{JobPosition, Slot, State, Urgency};
use super::scheduler::Scheduler;
use crate::platform::Panic;
use crate::sync::{AtomicBool, Ordering, UnsafeCell, fence};
use core::cell::Cell;

/// Something that several threads can work on at once.
pub(crate) trait Work: Sync {
    /// Claims and runs pieces until none is left, or [`Visitor::should_leave`] says so after one.
    fn run(&self, visitor: &Visitor);

    /// About how many pieces are unclaimed: zero only if none is.
    fn unclaimed(&self) -> usize;

    /// Whether growing work has a piece that its owner, now waiting, could run.
    fn needs_owner(&self) -> bool {
        false
    }

    /// Runs such pieces until none is left. `seat` is the owner's.
    fn run_as_owner(&self, _seat: usize) {}

    /// A piece has panicked, so the unclaimed ones need not run. It must run none of the user's code.
    fn abandon(&self) {}

    /// The owner is unwinding, and will run no more pieces. Growing work must leave none unclaimed.
    fn discard(&self) {
        self.abandon();
    }
}

/// How pieces come to be there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WorkKind {
    /// All are there from the start.
    Fixed,
    /// More may be added, by those who say so through [`Notifier::notify_work`].
    Growing,
}

/// What a slot points to.
pub(crate) struct JobRef<'w> {
    pub(super) work: &'w dyn Work,
    pub(super) kind: WorkKind,
    /// Whoever sets this may write `panic`, which the owner reads once the slot is deserted.
    panicked: AtomicBool,
    panic: UnsafeCell<Option<Panic>>,
}

impl<'w> JobRef<'w> {
    #[inline]
    pub(crate) fn new(work: &'w dyn Work, kind: WorkKind) -> Self {
        Self { work, kind, panicked: AtomicBool::new(false), panic: UnsafeCell::new(None) }
    }

    /// Takes a visitor's panic, and leaves the work fit to be offered again.
    ///
    /// # Safety
    /// It must have no visitors, nor get any.
    #[inline]
    pub(super) unsafe fn take_panic(&self) -> Option<Panic> {
        if !self.panicked.load(Ordering::Relaxed) {
            return None;
        }
        self.panicked.store(false, Ordering::Relaxed);
        // SAFETY: the caller's promise.
        self.panic.with_mut(|panic| unsafe { (*panic).take() })
    }

    /// Keeps a visitor's panic for the owner, if it is the first.
    fn keep_panic(&self, scheduler: &Scheduler, panic: Panic) {
        if self.panicked.swap(true, Ordering::Relaxed) {
            scheduler.ignore_panic(|| drop(panic));
        } else {
            // SAFETY: only the thread that set the flag gets here.
            self.panic.with_mut(|first| unsafe { *first = Some(panic) });
        }
    }

    /// A visitor's whole stay.
    fn serve(&self, visitor: &Visitor) {
        let notifier = visitor.notifier;
        let scheduler = notifier.scheduler;
        let _span = scheduler.trace.span_of("job", "stolen work");
        notifier.wake(|| self.work.unclaimed().saturating_sub(1));
        loop {
            if let Err(panic) = scheduler.services.catch(&mut || self.work.run(visitor)) {
                self.work.abandon();
                self.keep_panic(scheduler, panic);
            }
            if visitor.is_leaving.get() {
                // Whoever woke this thread counted on it for the rest, so it finds a replacement.
                notifier.notify_if_unclaimed(self.work);
                return;
            }
            notifier.slot.close();
            if self.kind == WorkKind::Fixed || !notifier.notify_if_unclaimed(self.work) {
                return;
            }
        }
    }
}

/// Lets the pieces of an offer call for threads. It is used only within the work: by the owner, a
/// visitor, or something that one of them is waiting for.
#[derive(Clone, Copy)]
pub(crate) struct Notifier<'s> {
    pub(super) scheduler: &'s Scheduler,
    pub(super) slot: &'s Slot,
    pub(super) position: JobPosition,
    pub(super) urgency: Urgency,
    pub(super) level: u32,
}

impl Notifier<'_> {
    /// After adding work that any thread may claim: opens the slot, and wakes up to `takers`.
    #[inline]
    pub(crate) fn notify_work(&self, takers: usize) {
        // Pairs with the fence in `notify_if_unclaimed`: if the slot still looks open, whoever closes
        // it will see the new work. Pairs with a sleeper's too: it sees the slot, or is counted.
        fence(Ordering::SeqCst);
        if !self.slot.peek().has(State::OPEN) {
            self.slot.open();
            fence(Ordering::SeqCst);
        }
        self.scheduler.wake_for(self.position, self.urgency, || takers);
    }

    /// Whoever closes a growing offer must look again, because a piece may have come from a thread
    /// that still saw the slot open. Returns whether there is any.
    pub(super) fn notify_if_unclaimed(&self, work: &dyn Work) -> bool {
        fence(Ordering::SeqCst);
        let unclaimed = work.unclaimed();
        if unclaimed > 0 {
            self.notify_work(unclaimed);
        }
        unclaimed > 0
    }

    /// Wakes up to `takers()` threads for work that is already in the open slot.
    #[inline]
    pub(crate) fn wake(&self, takers: impl FnOnce() -> usize) {
        fence(Ordering::SeqCst);
        self.scheduler.wake_for(self.position, self.urgency, takers);
    }

    /// After adding a piece that only the owner may claim.
    #[inline]
    pub(crate) fn call_owner(&self) {
        self.scheduler.wake_owner(self.position);
    }

    /// Tells thieves that the next piece lies this many forks below the first that was on offer.
    pub(crate) fn set_forks_below(&self, forks: u32) {
        self.slot.set_level(self.level + forks);
    }

    /// After publishing that `piece`, which the owner waits for by itself, has ended.
    pub(crate) fn notify_piece_ended(&self, piece: usize) {
        self.scheduler.wake_owner(self.position.piece(piece));
    }

    /// After publishing what ends the owner's [`wait_for_pieces`](super::OwnSlot::wait_for_pieces).
    pub(crate) fn end_wait_for_pieces(&self) {
        self.scheduler.wake_owner(self.position.some_pieces());
    }
}

/// A thread that is inside another's offer.
pub(crate) struct Visitor<'a> {
    cx: &'a Context<'a>,
    notifier: Notifier<'a>,
    /// Whether something has come up that matters more to this thread than the offer.
    is_called_away: &'a dyn Fn() -> bool,
    is_leaving: Cell<bool>,
}

impl Visitor<'_> {
    #[inline]
    pub(crate) fn seat(&self) -> usize {
        self.cx.seat
    }

    /// Asked between pieces. If so, the visitor must claim no more; the owner can finish without it.
    #[inline]
    pub(crate) fn should_leave(&self) -> bool {
        let leave = (self.is_called_away)();
        self.is_leaving.set(leave);
        leave
    }

    /// Runs a piece that the owner waits for by itself, so that what it forks descends from it alone.
    pub(crate) fn run_piece(&self, piece: usize, body: impl FnOnce()) {
        let position = self.notifier.position.piece(piece);
        let urgency = self.notifier.urgency;
        self.cx.run_as(CurrentJob { position, urgency, level: self.notifier.slot.level() }, body);
    }
}

/// Where unwinding would free work that another thread is using, or leave its owner waiting for
/// ever, this makes it a second panic, which aborts.
pub(crate) struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        panic!("a panic escaped into the scheduler: from a hook, or past `Platform::catch`");
    }
}

impl Context<'_> {
    /// Enters the offer that was `seen` at `position` and works in it, if it is still open and
    /// `is_wanted` agrees from inside. Returns whether it did.
    pub(super) fn visit(
        &self,
        position: JobPosition,
        seen: State,
        is_wanted: impl FnOnce() -> bool,
        is_called_away: &dyn Fn() -> bool,
    ) -> bool {
        let scheduler = self.scheduler;
        let slot = scheduler.seats.slot(position);
        let Some(job) = slot.enter(seen) else { return false };
        let abort = AbortOnUnwind;
        // The search saw only a hint. Being inside keeps every ancestor in place, so this is exact.
        let wanted = is_wanted();
        if wanted {
            // SAFETY: the slot points to live work until its last visitor leaves.
            let job = unsafe { &*job.cast::<JobRef>() };
            let urgency = slot.urgency(seen);
            let level = slot.level();
            let notifier = Notifier { scheduler, slot, position, urgency, level };
            let visitor =
                Visitor { cx: self, notifier, is_called_away, is_leaving: Cell::new(false) };
            self.run_as(CurrentJob { position, urgency, level: level + 1 }, || job.serve(&visitor));
        }
        if slot.leave() {
            scheduler.wake_owner(position);
        }
        core::mem::forget(abort);
        wanted
    }
}
