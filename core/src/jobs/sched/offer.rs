//! An offer, from both sides: the owner who posts work and waits for it, and a visitor.
//!
//! Sound because an [`Offer`] that has posted does not finish dropping, even in a panic, until its
//! slot is deserted, and because a visitor touches the posting only between entering and leaving.

#![allow(unsafe_code)]

use super::context::Place;
use super::queue::{QUEUE_SLOTS, Slot, SlotId, State};
use super::{Context, Search, Spin, Thief, Wanted};
use crate::jobs::Pool;
use crate::platform::Panic;
use crate::sync::{AtomicBool, Ordering, UnsafeCell, fence};
use core::ptr;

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
pub(crate) enum Supply {
    /// One job, claimed by entering.
    Single,
    /// All are there from the start.
    Fixed,
    /// Running pieces add more, and say so through [`Sign::restock`].
    Growing,
}

/// How work is offered.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    /// How many other threads could start at once. With none, the slot starts closed.
    pub(crate) takers: usize,
    /// Whether the work repays waking a thread.
    pub(crate) wake: bool,
    /// Whether the work is known to repay a steal.
    pub(crate) large: bool,
}

impl Terms {
    /// Terms for work of unknown cost.
    #[inline]
    pub(crate) fn unknown(takers: usize) -> Self {
        Self { takers, wake: true, large: false }
    }
}

/// What a slot points to.
pub(crate) struct Posting<'w> {
    work: &'w dyn Work,
    supply: Supply,
    /// Whoever sets this may write `panic`, which the owner reads once the slot is deserted.
    panicked: AtomicBool,
    panic: UnsafeCell<Option<Panic>>,
}

impl<'w> Posting<'w> {
    #[inline]
    pub(crate) fn new(work: &'w dyn Work, supply: Supply) -> Self {
        Self { work, supply, panicked: AtomicBool::new(false), panic: UnsafeCell::new(None) }
    }

    /// Takes a visitor's panic, and leaves the posting fit to be offered again.
    ///
    /// # Safety
    /// It must have no visitors, nor get any.
    #[inline]
    unsafe fn take_panic(&self) -> Option<Panic> {
        if !self.panicked.load(Ordering::Relaxed) {
            return None;
        }
        self.panicked.store(false, Ordering::Relaxed);
        // SAFETY: the caller's promise.
        self.panic.with_mut(|panic| unsafe { (*panic).take() })
    }

    /// A visitor's whole stay.
    fn serve(&self, sign: Sign, seat: usize) {
        let (pool, slot) = (sign.pool, sign.pool.shared.seats.slot(sign.id));
        let _span = pool.trace().span_of("job", "stolen work");
        if self.supply != Supply::Single {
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
            if self.supply == Supply::Single {
                return;
            }
            slot.close();
            if self.supply == Supply::Fixed || !self.restock_after_closing(sign) {
                return;
            }
        }
    }

    /// Whoever closes a growing offer looks again: a piece may have come from a thread that still
    /// saw the slot open. The fence pairs with the one in [`Sign::restock`].
    fn restock_after_closing(&self, sign: Sign) -> bool {
        fence(Ordering::SeqCst);
        let unclaimed = self.work.unclaimed();
        if unclaimed > 0 {
            sign.restock(unclaimed);
        }
        unclaimed > 0
    }
}

/// Lets the pieces of growing work call for threads. It is used only within the work: by the
/// owner, a visitor, or something that one of them is waiting for.
#[derive(Clone, Copy)]
pub(crate) struct Sign<'p> {
    pool: &'p Pool,
    /// `NONE` when the owner works alone.
    id: SlotId,
    background: bool,
}

impl Sign<'_> {
    /// After adding `pieces` that any thread may claim.
    #[inline]
    pub(crate) fn restock(self, pieces: usize) {
        if self.id == SlotId::NONE {
            return;
        }
        let slot = self.pool.shared.seats.slot(self.id);
        // If the slot is still open after a fence, whoever closes it will see the pieces.
        let is_open = || slot.peek().has(State::OPEN);
        if !(is_open() && (fence(Ordering::SeqCst), is_open()).1) {
            slot.open();
            fence(Ordering::SeqCst);
        }
        self.pool.wake_after_fence(self.id, self.background, || pieces);
    }

    /// After adding a piece that only the owner may claim.
    #[inline]
    pub(crate) fn call_owner(self) {
        if self.id != SlotId::NONE {
            self.pool.wake_owner(self.id);
        }
    }
}

/// A slot reserved for work, or none if there is none to be had: then the owner works alone, by the
/// same calls.
pub(crate) struct Offer<'c, 'p> {
    held: Option<(&'c Context<'p>, &'p Slot)>,
    sign: Sign<'c>,
    /// Set until the work is done.
    posted: Option<&'c Posting<'c>>,
}

impl<'c, 'p> Offer<'c, 'p> {
    #[inline]
    pub(crate) fn reserve(pool: &'c Pool, cx: Option<&'c Context<'p>>) -> Self {
        let mut sign = Sign { pool, id: SlotId::NONE, background: false };
        let held = cx.and_then(|cx| {
            let index = cx.queue.reserve(pool.shared.seats.queue_capacity)?;
            sign.id = SlotId::new(cx.seat, index);
            sign.background = cx.place.get().background;
            Some((cx, &cx.queue.slots[index % QUEUE_SLOTS]))
        });
        Self { held, sign, posted: None }
    }

    #[inline]
    pub(crate) fn sign(&self) -> Sign<'c> {
        self.sign
    }

    /// The owner's seat, or zero if it works alone.
    #[inline]
    pub(crate) fn seat(&self) -> usize {
        self.held.map_or(0, |(cx, _)| cx.seat)
    }

    /// Offers `posting`, runs `first` as the owner, then finishes the work.
    #[inline]
    pub(crate) fn share<R>(
        mut self,
        posting: &'c Posting<'c>,
        terms: Terms,
        first: impl FnOnce() -> R,
    ) -> R {
        // SAFETY: `self` is dropped within this call.
        unsafe { self.post(posting, terms) };
        let result = self.inside(first);
        self.finish(posting);
        result
    }

    /// Offers one job while the owner runs `first`. Afterwards a thief has done the job, or
    /// nobody has.
    #[inline]
    pub(crate) fn share_one<R>(
        mut self,
        posting: &'c Posting<'c>,
        (terms, eager_depth): (Terms, u32),
        first: impl FnOnce() -> R,
    ) -> R {
        let Some((cx, slot)) = self.held else { return first() };
        // SAFETY: `self` is dropped within this call.
        unsafe { self.post(posting, terms) };
        let place = cx.place.get();
        let join_depth = place.join_depth + 1;
        let spare = (join_depth >= eager_depth).then_some(slot);
        let result = cx.at(Place { slot: self.sign.id, join_depth, spare, ..place }, first);
        // A thief may enter, find that it may not take the job, and open the slot again.
        while slot.close().visitors() > 0 {
            self.wait(true, || slot.observe().visitors() == 0);
        }
        self.conclude();
        result
    }

    /// Lets thieves at `posting`.
    ///
    /// # Safety
    /// `self` must be dropped, not leaked, while `posting` lives, and on this thread before it leaves
    /// the job it is now in. An offer posts once.
    #[inline]
    pub(crate) unsafe fn post(&mut self, posting: &'c Posting<'c>, terms: Terms) {
        self.posted = Some(posting);
        let Some((cx, slot)) = self.held else { return };
        let flag = |on: bool, flag: u32| if on { flag } else { 0 };
        let flags = flag(terms.takers > 0, State::OPEN)
            | flag(posting.supply == Supply::Single, State::SINGLE)
            | flag(terms.large, State::LARGE)
            | flag(self.sign.background, State::BACKGROUND);
        slot.post(ptr::from_ref(posting).cast(), cx.place.get().slot, flags);
        if terms.wake && terms.takers > 0 {
            cx.pool.wake_for(self.sign.id, self.sign.background, || terms.takers);
        }
    }

    /// Runs the owner's part of the work, so that what it forks descends from this offer.
    #[inline]
    pub(crate) fn inside<R>(&self, part: impl FnOnce() -> R) -> R {
        let place = Place::new(self.sign.id, self.sign.background);
        let _restore = self.held.map(|(cx, _)| cx.move_to(place));
        part()
    }

    /// Returns when all of the work is done, and continues a visitor's panic. The owner must already
    /// have claimed all that it could of a fixed supply.
    #[inline]
    pub(crate) fn finish(&mut self, posting: &Posting) {
        if posting.supply == Supply::Growing {
            self.finish_growing(posting);
        } else if let Some((_, slot)) = self.held
            && slot.close().visitors() > 0
        {
            self.wait(true, || slot.observe().is_deserted());
        }
        self.conclude();
    }

    fn finish_growing(&self, posting: &Posting) {
        let work = posting.work;
        loop {
            self.inside(|| work.run_as_owner(self.seat()));
            let Some((_, slot)) = self.held else { return };
            // Looked at in this order: once the slot is deserted, nothing can add a piece.
            if slot.peek().has(State::OPEN) && slot.close().visitors() > 0 {
                posting.restock_after_closing(self.sign);
            }
            self.wait(true, || slot.observe().visitors() == 0 || work.needs_owner());
            if slot.observe().is_deserted() && !work.needs_owner() {
                return;
            }
            if let Some(others) = work.unclaimed().checked_sub(1) {
                self.sign.restock(others);
            }
        }
    }

    /// With the slot deserted: forgets the posting and continues any panic it holds.
    #[inline]
    fn conclude(&mut self) {
        // SAFETY: every visitor has left.
        if let Some(panic) = self.posted.take().and_then(|posting| unsafe { posting.take_panic() })
        {
            self.sign.pool.shared.services.resume(panic);
        }
    }

    #[inline]
    fn wait(&self, help: bool, done: impl Fn() -> bool) {
        if !done() {
            self.wait_long(help, &done);
        }
    }

    /// Waits for `done`, meanwhile running descendants of this offer if `help` says so.
    #[inline(never)]
    fn wait_long(&self, help: bool, done: &dyn Fn() -> bool) {
        let Some((cx, _)) = self.held else { return };
        let wanted = Wanted::DescendantOf(self.sign.id);
        let mut thief = Thief::new(cx);
        // What an owner waits for is already running, so it is likelier to be quick than new work.
        let mut spin = Spin::new(cx.pool.shared.spin.saturating_mul(6));
        while !done() {
            if help && thief.search(wanted, done) == Search::Worked {
                spin.reset();
            } else if !spin.pause(cx.pool) {
                cx.sleep_waiting(self.sign.id, || done() || help && cx.pool.sees(wanted));
                spin.reset();
            }
        }
    }

    /// The owner is unwinding. It helps with nothing, so that no job runs during a panic.
    #[cold]
    fn withdraw(&self, posting: &Posting) {
        let abort = AbortOnUnwind;
        loop {
            posting.work.abandon();
            while let Some((_, slot)) = self.held
                && slot.close().visitors() > 0
            {
                self.wait(false, || slot.observe().visitors() == 0);
            }
            if posting.supply != Supply::Growing || posting.work.unclaimed() == 0 {
                // SAFETY: every visitor has left. The owner's own panic is the one that goes on.
                drop(unsafe { posting.take_panic() });
                return core::mem::forget(abort);
            }
        }
    }
}

impl Drop for Offer<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(posting) = self.posted {
            self.withdraw(posting);
        }
        if let Some((cx, _)) = self.held {
            cx.queue.release(self.sign.id.index());
        }
    }
}

/// Where unwinding would free work that another thread is using, or leave its owner waiting for
/// ever, this makes it a second panic, which aborts.
struct AbortOnUnwind;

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
        let sign = Sign { pool: self.pool, id, background: seen.has(State::BACKGROUND) };
        // The search saw only a hint. Being inside keeps every ancestor in place, so this is exact.
        let right = wanted.accepts(self.pool, id, seen);
        if right {
            // SAFETY: the slot points to a live posting until its last visitor leaves.
            let posting = unsafe { &*posting.cast::<Posting>() };
            self.at(Place::new(id, sign.background), || posting.serve(sign, self.seat));
        } else if seen.has(State::SINGLE) {
            // Entering claimed the job, so hand it back.
            sign.restock(1);
        }
        if slot.leave() {
            self.pool.wake_owner(id);
        }
        core::mem::forget(abort);
        right
    }
}
