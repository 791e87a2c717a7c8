//! What a slot points to, and a visitor's stay in it.
//!
//! Sound because a visitor touches the posting only between entering and leaving, and its owner's
//! [`Offer`](super::Offer) keeps it alive until the slot is deserted.

#![allow(unsafe_code)]

use super::context::JobPosition;
use super::queue::{Slot, SlotId, State};
use super::{Context, Wanted};
use crate::jobs::Pool;
use crate::platform::Panic;
use crate::sync::{AtomicBool, Ordering, UnsafeCell, fence};

/// Something that several threads can work on at once.
pub(crate) trait Work: Sync {
    /// Claims and runs pieces until none is left. `seat` is the calling thread's.
    fn run(&self, seat: usize);

    /// About how many pieces are unclaimed: zero only if none is.
    fn unclaimed(&self) -> usize;

    /// Like [`run`](Self::run), on the owner's thread.
    fn run_as_owner(&self, seat: usize) {
        self.run(seat);
    }

    /// Whether [`run_as_owner`](Self::run_as_owner) would find a piece.
    fn needs_owner(&self) -> bool {
        self.unclaimed() > 0
    }

    /// A piece has panicked, so the unclaimed ones need not run. Growing work must discard them.
    fn abandon(&self) {}
}

/// How pieces come to be there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WorkKind {
    /// One job, claimed by entering.
    Single,
    /// All are there from the start.
    Fixed,
    /// Running pieces add more, and say so through [`Notifier::notify_work`].
    Growing,
}

/// What a slot points to.
pub(crate) struct JobRef<'w> {
    pub(super) work: &'w dyn Work,
    pub(super) supply: WorkKind,
    /// Whoever sets this may write `panic`, which the owner reads once the slot is deserted.
    panicked: AtomicBool,
    panic: UnsafeCell<Option<Panic>>,
}

impl<'w> JobRef<'w> {
    #[inline]
    pub(crate) fn new(work: &'w dyn Work, supply: WorkKind) -> Self {
        Self { work, supply, panicked: AtomicBool::new(false), panic: UnsafeCell::new(None) }
    }

    /// Takes a visitor's panic, and leaves the posting fit to be offered again.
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

    /// A visitor's whole stay.
    fn serve(&self, sign: Notifier, seat: usize) {
        let (pool, slot) = (sign.pool, sign.slot);
        let _span = pool.trace().span_of("job", "stolen work");
        if self.supply != WorkKind::Single {
            pool.wake_for(sign.id, sign.background, || self.work.unclaimed().saturating_sub(1));
        }
        loop {
            if let Err(panic) = pool.shared.services.catch(&mut || self.work.run(seat)) {
                self.work.abandon();
                if !self.panicked.swap(true, Ordering::Relaxed) {
                    // SAFETY: only the thread that set the flag gets here.
                    self.panic.with_mut(|first| unsafe { *first = Some(panic) });
                }
            }
            if self.supply == WorkKind::Single {
                return;
            }
            slot.close();
            if self.supply == WorkKind::Fixed || !self.restock_after_closing(sign) {
                return;
            }
        }
    }

    /// Whoever closes a growing offer looks again: a piece may have come from a thread that still
    /// saw the slot open. The fence pairs with the publishing before [`Notifier::notify_work`].
    pub(super) fn restock_after_closing(&self, sign: Notifier) -> bool {
        fence(Ordering::SeqCst);
        let unclaimed = self.work.unclaimed();
        if unclaimed > 0 {
            sign.notify_work(unclaimed);
        }
        unclaimed > 0
    }
}

/// Lets the pieces of growing work call for threads. It is used only within the work: by the
/// owner, a visitor, or something that one of them is waiting for.
#[derive(Clone, Copy)]
pub(crate) struct Notifier<'p> {
    pub(super) pool: &'p Pool,
    pub(super) slot: &'p Slot,
    pub(super) id: SlotId,
    pub(super) background: bool,
}

impl Notifier<'_> {
    /// After adding `pieces` that any thread may claim, by a `SeqCst` write or before a fence.
    #[inline]
    pub(crate) fn notify_work(&self, pieces: usize) {
        // If the slot is still open, whoever closes it will see the pieces, and whoever opened it
        // has fenced, or will, so that sleepers can find it.
        if self.slot.is_open_after_publishing() {
            self.pool.wake_after_publishing(self.id, self.background, || pieces);
        } else {
            self.reopen(pieces);
        }
    }

    #[inline]
    fn reopen(&self, pieces: usize) {
        self.slot.open();
        self.pool.wake_for(self.id, self.background, || pieces);
    }

    /// After adding a piece that only the owner may claim.
    #[inline]
    pub(crate) fn call_owner(&self) {
        self.pool.wake_owner(self.id);
    }
}

/// Where unwinding would free work that another thread is using, or leave its owner waiting for
/// ever, this makes it a second panic, which aborts.
pub(super) struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        panic!("a panic escaped into the scheduler: from a hook, or past `Platform::catch`");
    }
}

impl Context<'_> {
    /// Enters the offer that was `seen` in slot `id` and works in it, if it is still open and
    /// `wanted`. Returns whether it did.
    pub(super) fn visit(&self, id: SlotId, seen: State, wanted: Wanted) -> bool {
        let slot = self.pool.shared.seats.slot(id);
        let Some(posting) = slot.enter(seen) else { return false };
        let abort = AbortOnUnwind;
        let sign = Notifier { pool: self.pool, slot, id, background: seen.has(State::BACKGROUND) };
        // The search saw only a hint. Being inside keeps every ancestor in place, so this is exact.
        let right = wanted.accepts(self.pool, id, seen);
        if right {
            // SAFETY: the slot points to a live posting until its last visitor leaves.
            let posting = unsafe { &*posting.cast::<JobRef>() };
            self.at(JobPosition::new(id, sign.background), || posting.serve(sign, self.seat));
        } else if seen.has(State::SINGLE) {
            // Entering claimed the job, so hand it back.
            sign.reopen(1);
        }
        if slot.leave() {
            self.pool.wake_owner(id);
        }
        core::mem::forget(abort);
        right
    }
}
