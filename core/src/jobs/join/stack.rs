//! The second halves of the joins that one job has begun and not finished, oldest first.
//!
//! The whole stack is one offer, in one slot. Its owner pushes and pops at the top, and thieves claim
//! from the bottom, where the largest halves are:
//!
//! ```text
//! 0 ...... claimed ...... shared ...... len
//!   stolen         public        private
//! ```
//!
//! Taking back a public half races with thieves, and costs a compare-and-swap. So once a few stand
//! unclaimed the owner keeps the newer ones private, and pushes and pops those with plain stores. A
//! thief that finds no public half *asks* for more, and the owner answers at its next push or pop by
//! making all public. If the owner is in a long leaf, the thief makes them public itself. That is safe
//! after it has fenced every thread, because the owner writes `len` and then reads the state: either
//! the thief sees the write, or the owner sees the question.
//!
//! Sound because each half goes to one thread, by a compare-and-swap of the state or by the argument
//! above, and the owner reuses or frees a stolen one only after its thief has said that it has ended.

#![allow(unsafe_code)]

use crate::jobs::sched::{
    AbortOnUnwind, Meanwhile, Notifier, OwnSlot, Scheduler, Spin, Visitor, WakeHints, Work,
};
use crate::sync::Ordering::{self, Acquire, Relaxed, Release};
use crate::sync::{AtomicU32, UnsafeCell, light_fence};
use core::mem::MaybeUninit;
use core::time::Duration;

/// One for each bit of [`JoinStack::ended`]. A join that finds a stack full begins another.
const CAPACITY: u32 = if cfg!(loom) { 3 } else { 32 };
/// How long a thief waits for an answer. Fencing every thread costs about as much.
const ANSWER_TIME: Duration = Duration::from_micros(2);

/// The first field of every half: runs the half that begins at the given address.
pub(super) type RunHalf = unsafe fn(*const (), &Scheduler);

/// What the owner and the thieves agree on by compare-and-swap.
#[derive(Clone, Copy)]
struct State {
    claimed: u32,
    shared: u32,
    /// The owner may have private halves.
    has_private: bool,
    /// A thief is asking for them. Only that thief clears this, and until then `has_private` cannot
    /// be set, so the thief cannot mistake later private halves for those that it has counted.
    is_asked: bool,
    /// The owner must make all public at its next push or pop.
    must_share: bool,
}

impl State {
    /// With `must_share` on top and `shared` below it, one comparison settles the owner's fast path.
    const MUST_SHARE: u32 = 1 << 24;
    const SHARED_SHIFT: u32 = 16;
    const CLAIMED_SHIFT: u32 = 8;
    const IS_ASKED: u32 = 2;
    const HAS_PRIVATE: u32 = 1;

    fn unpack(word: u32) -> Self {
        Self {
            claimed: word >> Self::CLAIMED_SHIFT & 0xFF,
            shared: word >> Self::SHARED_SHIFT & 0xFF,
            has_private: word & Self::HAS_PRIVATE != 0,
            is_asked: word & Self::IS_ASKED != 0,
            must_share: word & Self::MUST_SHARE != 0,
        }
    }

    fn pack(self) -> u32 {
        debug_assert!(self.claimed <= self.shared && self.shared <= CAPACITY);
        debug_assert!(self.must_share || self.has_private && !self.is_asked);
        (self.claimed << Self::CLAIMED_SHIFT)
            | (self.shared << Self::SHARED_SHIFT)
            | (u32::from(self.has_private) * Self::HAS_PRIVATE)
            | (u32::from(self.is_asked) * Self::IS_ASKED)
            | (u32::from(self.must_share) * Self::MUST_SHARE)
    }

    fn public(self) -> u32 {
        self.shared - self.claimed
    }

    /// Whether a thief might get a half. One that is already asking will call others if it gets any.
    fn has_work(self) -> bool {
        self.public() > 0 || self.has_private && !self.is_asked
    }
}

pub(super) struct JoinStack<'c, 's> {
    /// Written by the owner alone.
    len: AtomicU32,
    state: AtomicU32,
    /// A bit for each stolen half that has ended. Its thief sets it, and the owner clears it.
    ended: AtomicU32,
    /// How many halves must stand unclaimed before the owner keeps any private.
    spare: u32,
    /// How many sleepers a new public half is worth: one or none.
    wakes: usize,
    scheduler: &'s Scheduler,
    notifier: Notifier<'s>,
    /// For the owner alone.
    own: OwnSlot<'c, 's>,
    halves: [UnsafeCell<MaybeUninit<*const ()>>; CAPACITY as usize],
}

// SAFETY: thieves use only the methods of `Work`. Those leave `own` alone, and read only the entries
// of `halves` that they have claimed, which point to closures that may be sent.
unsafe impl Sync for JoinStack<'_, '_> {}

/// The owner's side.
impl<'c, 's> JoinStack<'c, 's> {
    #[inline]
    pub(super) fn new(own: OwnSlot<'c, 's>, hints: WakeHints) -> Self {
        let scheduler = own.cx.scheduler;
        let spare = match (scheduler.can_fence_all_threads, hints.large) {
            // No thief could take a private half from an owner that is busy, so there must be none.
            (false, _) => u32::MAX,
            // Large halves make the cost of being public negligible, and owners slow to answer.
            (true, true) => scheduler.thread_bits + 3,
            (true, false) => scheduler.thread_bits,
        };
        Self {
            len: AtomicU32::new(0),
            state: AtomicU32::new(State::MUST_SHARE),
            ended: AtomicU32::new(0),
            spare,
            wakes: usize::from(hints.wake),
            scheduler,
            notifier: own.notifier(),
            own,
            halves: core::array::from_fn(|_| UnsafeCell::new(MaybeUninit::uninit())),
        }
    }

    #[inline(always)]
    pub(super) fn scheduler(&self) -> &Scheduler {
        self.scheduler
    }

    /// The index of the next half, if there is room for one.
    #[inline(always)]
    pub(super) fn next_index(&self) -> Option<u32> {
        Some(self.len.load(Relaxed)).filter(|&index| index < CAPACITY)
    }

    /// # Safety
    /// The caller must be the owner, and `index` the next. `half` must begin with a [`RunHalf`] that
    /// any thread may call on it once, and must live until it has been popped or waited for.
    #[inline(always)]
    pub(super) unsafe fn push(&self, index: u32, half: *const ()) {
        // SAFETY: a thief reads only an entry that it has claimed, and this one is beyond `len`.
        self.halves[index as usize].with_mut(|entry| unsafe { *entry = MaybeUninit::new(half) });
        if self.set_len(index + 1) >= State::MUST_SHARE {
            self.share_all(index + 1);
        }
    }

    /// Takes back the newest half, and returns false if a thief has it instead.
    ///
    /// # Safety
    /// The caller must be the owner, and `index` that of the newest half.
    #[inline(always)]
    pub(super) unsafe fn pop(&self, index: u32) -> bool {
        let is_private = self.set_len(index) >> State::SHARED_SHIFT <= index;
        is_private || self.share_all(index)
    }

    /// Returns the state, as it is after the write.
    #[inline(always)]
    fn set_len(&self, len: u32) -> u32 {
        // Release, paired with the load in `ask`: a thief that counts a half also sees it.
        self.len.store(len, Release);
        // Pairs with the fence of every thread in `ask`; see the top of this file.
        light_fence();
        self.state.load(Relaxed)
    }

    /// Makes the oldest `len` halves public, and no other. Returns false if a thief had claimed a newer.
    #[cold]
    #[inline(never)]
    fn share_all(&self, len: u32) -> bool {
        // Release, paired with `claim`: a thief sees the halves.
        let before = self.update(Release, |State { claimed, is_asked, .. }| {
            // If the half being popped was stolen, so were all the older ones.
            let claimed = claimed.min(len);
            let has_private = !is_asked && len - claimed >= self.spare;
            State { claimed, shared: len, has_private, is_asked, must_share: !has_private }
        });
        if len < before.claimed {
            self.notifier.set_forks_below(len);
        }
        if len > before.shared {
            self.notifier.notify_work(self.wakes * (len - before.shared) as usize);
        }
        before.claimed <= len
    }

    /// Changes the state, and returns it as it was before.
    fn update(&self, ordering: Ordering, change: impl Fn(State) -> State) -> State {
        let changed = |word| Some(change(State::unpack(word)).pack());
        let (Ok(before) | Err(before)) = self.state.fetch_update(ordering, Relaxed, changed);
        State::unpack(before)
    }

    /// Waits for the half that [`pop`](Self::pop) found stolen. The caller must be the owner.
    pub(super) fn wait(&self, index: u32, meanwhile: Meanwhile) {
        let bit = 1 << index;
        // Acquire, paired with `run_halves`: the owner sees the half's result.
        let has_ended = || self.ended.load(Acquire) & bit != 0;
        // The entry and its bit are in use until then, so a join that the platform makes while this
        // thread spins or sleeps must not go on this stack.
        let wait = || self.own.wait_for_piece(index as usize, meanwhile, &has_ended);
        self.own.cx.with_joins(core::ptr::null(), wait);
        self.ended.fetch_and(!bit, Relaxed);
    }
}

/// The thieves' side.
impl JoinStack<'_, '_> {
    /// Claims the oldest public half, and returns its index and address.
    pub(super) fn claim(&self) -> Option<(u32, *const ())> {
        let claim_one = |word| {
            let mut state = Some(State::unpack(word)).filter(|state| state.public() > 0)?;
            state.claimed += 1;
            // An owner that is still forking then shares more before any thief has to ask.
            state.must_share |= state.public() < self.spare;
            Some(state.pack())
        };
        let before = State::unpack(self.state.fetch_update(Acquire, Relaxed, claim_one).ok()?);
        self.notifier.set_forks_below(before.claimed + 1);
        // The owner wakes nobody for a private half, so each thief calls others while there may be any.
        let left = before.public() - 1 + u32::from(before.has_private);
        if left > 0 {
            self.notifier.wake(|| self.wakes * left as usize);
        }
        // SAFETY: the owner wrote the entry before it shared it, and leaves it until it has ended.
        let half = self.halves[before.claimed as usize].with(|entry| unsafe { *entry });
        // SAFETY: as above.
        Some((before.claimed, unsafe { half.assume_init() }))
    }

    /// Has the private halves made public, unless there are none or another thief is seeing to it.
    pub(super) fn ask(&self) {
        let put_question = |word| {
            let state = State::unpack(word);
            let asked = State { is_asked: true, must_share: true, ..state };
            (state.has_private && !state.is_asked).then(|| asked.pack())
        };
        if self.state.fetch_update(Relaxed, Relaxed, put_question).is_err() {
            return;
        }
        let is_answered = || !State::unpack(self.state.load(Relaxed)).has_private;
        let mut spin = Spin::brief(self.scheduler, ANSWER_TIME);
        while !is_answered() && spin.pause() {}

        // After the fence, every push or pop that missed the question shows in `len`, and any later
        // one goes through `share_all`.
        let mut len = None;
        if !is_answered() {
            if !self.scheduler.services.fence_all_threads() {
                // A sandbox may have come since the pool was built. The question stays open, so the
                // owner shares everything from its next join on, and no other thief asks in vain.
                return;
            }
            len = Some(self.len.load(Acquire));
        }
        // Release, paired with `claim`: other thieves see the halves that this one has seen.
        let before = self.update(Release, |mut state| {
            state.is_asked = false;
            // Once the owner has answered, `len` may be out of date.
            if let Some(len) = len.filter(|_| state.has_private) {
                // An owner that is popping a public half has lowered `len` before `shared`.
                state.shared = state.shared.max(len);
                state.has_private = false;
            }
            state
        });
        // Thieves that came meanwhile found nothing, and may have closed the slot.
        if len.is_some_and(|len| len > before.shared) {
            self.notifier.notify_work(0);
        }
    }

    fn run_halves(&self, visitor: &Visitor) {
        loop {
            let claimed = self.claim().or_else(|| {
                self.ask();
                self.claim()
            });
            let Some((index, half)) = claimed else { return };
            // SAFETY: a half begins with its function.
            let run = unsafe { *half.cast::<RunHalf>() };
            // SAFETY: this thread has claimed the half, so this is the one call.
            visitor.run_piece(index as usize, || unsafe { run(half, self.scheduler) });
            // From here on the half may be gone. The stack stays until this visitor has left.
            self.ended.fetch_or(1 << index, Release);
            self.notifier.notify_piece_ended(index as usize);
            if visitor.should_leave() {
                return;
            }
        }
    }
}

impl Work for JoinStack<'_, '_> {
    fn run(&self, visitor: &Visitor) {
        // A half catches its own panic. Any other would leave the owner waiting for a claimed half.
        let abort = AbortOnUnwind;
        self.run_halves(visitor);
        core::mem::forget(abort);
    }

    /// At most one, because `claim` calls further threads itself.
    fn unclaimed(&self) -> usize {
        usize::from(State::unpack(self.state.load(Relaxed)).has_work())
    }
}
