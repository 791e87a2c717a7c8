//! A seat's work queue: a fixed set of slots, each a door to work on its owner's stack.
//!
//! The rule that all soundness rests on: a thief reads a slot's pointer only after it has raised
//! the visitor count of an *open* slot, and an owner frees the work only after it has seen the slot
//! *closed with no visitors*. Both facts are in one word, so no thief can slip in between. Only the
//! owner or a visitor can open a slot, so once closed and empty it stays so.

use crate::sync::{AtomicPtr, AtomicU32, Ordering, after_seq_cst_write};

/// One for each bit of [`Queue::used`]; fewer under loom, whose models must stay small.
pub(crate) const QUEUE_SLOTS: usize = if cfg!(loom) { 4 } else { 32 };

/// Names a slot in the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SlotId(pub(super) u16);

impl SlotId {
    /// The parent of an outermost offer.
    pub(super) const NONE: Self = Self(u16::MAX);

    #[inline]
    pub(super) fn new(seat: usize, index: usize) -> Self {
        Self((seat * QUEUE_SLOTS + index) as u16)
    }

    #[inline]
    pub(super) fn seat(self) -> usize {
        self.0 as usize / QUEUE_SLOTS
    }

    #[inline]
    pub(super) fn index(self) -> usize {
        self.0 as usize % QUEUE_SLOTS
    }
}

/// A slot's word: from the low bits up, the visitor count, four flags and a sequence number.
#[derive(Clone, Copy, Debug)]
pub(super) struct State(u32);

impl State {
    const VISITORS: u32 = (1 << 10) - 1;
    /// There may be something to claim, and thieves may enter.
    pub(super) const OPEN: u32 = 1 << 10;
    /// The work is one job: entering claims it, and so closes the slot.
    pub(super) const SINGLE: u32 = 1 << 11;
    /// The work is known to repay a steal, so thieves need not let it age.
    pub(super) const LARGE: u32 = 1 << 12;
    /// Forked by a background job, so an idle worker needs a permit to enter.
    pub(super) const BACKGROUND: u32 = 1 << 13;
    /// Tells one offer in a slot from the next. It guides patience; soundness does not need it.
    const SEQUENCE: u32 = 1 << 14;

    #[inline]
    pub(super) fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }

    #[inline]
    pub(super) fn visitors(self) -> u32 {
        self.0 & Self::VISITORS
    }

    /// Closed and empty: no other thread can reach the work any more.
    #[inline]
    pub(super) fn is_deserted(self) -> bool {
        !self.has(Self::OPEN | Self::VISITORS)
    }

    fn is_same_offer(self, other: Self) -> bool {
        (self.0 ^ other.0) & !(Self::OPEN | Self::VISITORS) == 0
    }
}

#[derive(Default)]
pub(super) struct Slot {
    /// Stored by the owner while deserted; otherwise changed only by read-modify-writes.
    state: AtomicU32,
    /// The slot its owner was working in. Written by the owner while deserted.
    parent: AtomicU32,
    /// Written by the owner while deserted.
    posting: AtomicPtr<()>,
}

impl Slot {
    /// The owner puts work in a deserted slot.
    #[inline]
    pub(super) fn post(&self, posting: *const (), parent: SlotId, flags: u32) {
        self.posting.store(posting.cast_mut(), Ordering::Relaxed);
        self.parent.store(parent.0.into(), Ordering::Relaxed);
        let sequence = self.state.load(Ordering::Relaxed) & !(State::SEQUENCE - 1);
        // Release: a thief that enters sees the pointer, the parent and the work.
        self.state.store(sequence.wrapping_add(State::SEQUENCE) | flags, Ordering::Release);
    }

    /// The state, as a hint.
    #[inline]
    pub(super) fn peek(&self) -> State {
        State(self.state.load(Ordering::Relaxed))
    }

    /// The state, together with all that departed visitors did.
    #[inline]
    pub(super) fn observe(&self) -> State {
        State(self.state.load(Ordering::Acquire))
    }

    /// Whether whoever next closes the slot, and fences, will see the caller's last `SeqCst` write.
    #[inline]
    pub(super) fn is_open_after_publishing(&self) -> bool {
        after_seq_cst_write();
        State(self.state.load(Ordering::SeqCst)).has(State::OPEN)
    }

    /// Exact while the caller is a visitor of this slot or of a descendant; otherwise a hint.
    pub(super) fn parent(&self) -> SlotId {
        SlotId(self.parent.load(Ordering::Relaxed) as u16)
    }

    /// Becomes a visitor if the offer that was `seen` is still open.
    pub(super) fn enter(&self, seen: State) -> Option<*const ()> {
        let mut state = seen;
        while state.has(State::OPEN) && state.is_same_offer(seen) {
            let closing = if state.has(State::SINGLE) { State::OPEN } else { 0 };
            let entered = (state.0 + 1) & !closing;
            match self.state.compare_exchange(
                state.0,
                entered,
                Ordering::Acquire,
                Ordering::Relaxed,
            ) {
                Ok(_) => return Some(self.posting.load(Ordering::Relaxed)),
                Err(now) => state = State(now),
            }
        }
        None
    }

    /// Stops being a visitor, and says whether this was the last. The work may be gone at once.
    pub(super) fn leave(&self) -> bool {
        // Release: the owner sees what this visitor did.
        State(self.state.fetch_sub(1, Ordering::Release)).visitors() == 1
    }

    /// The owner or a visitor admits no more thieves. Returns the state before.
    #[inline]
    pub(super) fn close(&self) -> State {
        State(self.state.fetch_and(!State::OPEN, Ordering::Acquire))
    }

    /// The owner or a visitor admits thieves again.
    #[inline]
    pub(super) fn open(&self) {
        // Release: whoever closes the slot after this sees the pieces it was opened for.
        self.state.fetch_or(State::OPEN, Ordering::Release);
    }
}

/// The mask comes first, so a thief finds a seat's oldest offers in one cache line.
#[derive(Default)]
#[repr(C)]
pub(super) struct Queue {
    /// A bit for each slot in use. Written by the seat's thread alone; a hint to thieves.
    used: AtomicU32,
    pub(super) slots: [Slot; QUEUE_SLOTS],
}

impl Queue {
    /// The seat's thread takes the first free slot, unless `capacity` are in use.
    #[inline]
    pub(super) fn reserve(&self, capacity: usize) -> Option<usize> {
        let used = self.used.load(Ordering::Relaxed);
        let index = used.trailing_ones() as usize;
        (index < capacity).then(|| {
            self.used.store(used | 1 << index, Ordering::Relaxed);
            index
        })
    }

    /// The seat's thread gives back a deserted slot.
    #[inline]
    pub(super) fn release(&self, index: usize) {
        self.used.store(self.used.load(Ordering::Relaxed) & !(1 << index), Ordering::Relaxed);
    }

    /// Changes whenever the seat's thread makes an outermost offer.
    pub(super) fn offer_epoch(&self) -> u32 {
        self.slots[0].peek().0 / State::SEQUENCE
    }

    /// The slots that look open, outermost first.
    #[inline]
    pub(super) fn open_slots(&self) -> impl Iterator<Item = (usize, State)> {
        let end = (u32::BITS - self.used.load(Ordering::Relaxed).leading_zeros()) as usize;
        let states = self.slots.iter().take(end).map(Slot::peek);
        states.enumerate().filter(|(_, state)| state.has(State::OPEN))
    }
}
