//! A seat's work queue: a stack of slots, each of which points to work on its owner's stack.
//!
//! The rule that all soundness rests on: a thief reads a slot's pointer only after it has raised
//! the visitor count of an *open* slot, and an owner frees the work only after it has seen the slot
//! *closed with no visitors*. Both facts are in one word, so no thief can slip in between. A slot is
//! opened only by its owner, a visitor, or a thread that one of them waits for, so once the owner has
//! seen it closed and empty it stays so.

use crate::sync::{AtomicPtr, AtomicU32, Ordering};

/// Fewer where memory and stacks are small, and under loom, whose models must stay small.
pub(crate) const MAX_SLOTS: usize = match (cfg!(loom), usize::BITS) {
    (true, _) => 4,
    (false, 64) => 256,
    (false, _) => 64,
};

/// How many pieces of one slot's work can have a position of their own.
pub(crate) const MAX_PIECES: usize = if cfg!(loom) { 4 } else { 254 };

/// A point in the tree of jobs: a slot, or one piece of its work that is waited for by itself.
/// From the low byte up it holds the piece, the slot's index and the seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct JobPosition(pub(super) u32);

impl JobPosition {
    /// The parent of an outermost offer.
    pub(super) const ROOT: Self = Self(u32::MAX);

    /// The whole of the work in a slot.
    #[inline]
    pub(super) fn of_slot(seat: usize, index: usize) -> Self {
        Self((seat << 16 | index << 8) as u32)
    }

    /// Piece number `piece` of the work in this slot.
    #[inline]
    pub(super) fn piece(self, piece: usize) -> Self {
        debug_assert!(self.0 as u8 == 0 && piece < MAX_PIECES);
        Self(self.0 + 1 + piece as u32)
    }

    /// The number of the piece, or `None` for the whole of a slot's work.
    pub(super) fn piece_number(self) -> Option<usize> {
        usize::from(self.0 as u8).checked_sub(1)
    }

    /// No job runs here. It is what the slot's owner sleeps for when it awaits several pieces.
    pub(super) fn some_pieces(self) -> Self {
        Self(self.0 | 0xFF)
    }

    #[inline]
    pub(super) fn seat(self) -> usize {
        (self.0 >> 16) as usize
    }

    #[inline]
    pub(super) fn index(self) -> usize {
        (self.0 >> 8) as usize % MAX_SLOTS
    }
}

/// Whose work something is. The more urgent compares greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    /// Forked by a background job of this priority, so an idle worker needs a permit to help.
    Background(i32),
    Frame,
}

/// A slot's word: from the low bits up, the visitor count, three flags and a sequence number.
#[derive(Clone, Copy, Debug)]
pub(super) struct State(u32);

impl State {
    const VISITORS: u32 = (1 << 10) - 1;
    /// There may be something to claim, and thieves may enter.
    pub(super) const OPEN: u32 = 1 << 10;
    /// The work is known to repay a steal, so thieves need not let it age.
    pub(super) const LARGE: u32 = 1 << 11;
    const BACKGROUND: u32 = 1 << 12;
    /// Tells one offer in a slot from the next. It guides patience; soundness does not need it.
    const SEQUENCE: u32 = 1 << 13;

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

/// The owner stores to the fields only while the slot is deserted. After that, `state` changes by
/// read-modify-writes alone, `level` as a hint, and the others not at all.
#[derive(Default)]
pub(super) struct Slot {
    state: AtomicU32,
    /// Where its owner was working when it made the offer.
    parent: AtomicU32,
    /// The bits of an `i32`. It has a meaning only for background work.
    priority: AtomicU32,
    /// How many forks lie above the piece that a thief would get.
    level: AtomicU32,
    job: AtomicPtr<()>,
}

impl Slot {
    /// The owner puts work in a deserted slot.
    #[inline]
    pub(super) fn post(&self, job: *const (), parent: JobPosition, urgency: Urgency, flags: u32) {
        let before = self.peek();
        debug_assert!(before.is_deserted());
        let mut state = (before.0 & !(State::SEQUENCE - 1)).wrapping_add(State::SEQUENCE) | flags;
        self.job.store(job.cast_mut(), Ordering::Relaxed);
        self.parent.store(parent.0, Ordering::Relaxed);
        if let Urgency::Background(priority) = urgency {
            self.priority.store(priority.cast_unsigned(), Ordering::Relaxed);
            state |= State::BACKGROUND;
        }
        // Release, paired with `enter`: a thief sees the other fields and the work itself.
        self.state.store(state, Ordering::Release);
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

    /// Exact while the caller is a visitor of this slot or of a descendant; otherwise a hint.
    pub(super) fn parent(&self) -> JobPosition {
        JobPosition(self.parent.load(Ordering::Relaxed))
    }

    #[inline]
    pub(super) fn level(&self) -> u32 {
        self.level.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn set_level(&self, level: u32) {
        self.level.store(level, Ordering::Relaxed);
    }

    /// Exact for a visitor that entered as it had `seen`; otherwise a hint.
    #[inline]
    pub(super) fn urgency(&self, seen: State) -> Urgency {
        if seen.has(State::BACKGROUND) {
            Urgency::Background(self.priority.load(Ordering::Relaxed).cast_signed())
        } else {
            Urgency::Frame
        }
    }

    /// Becomes a visitor if the offer that was `seen` is still open.
    pub(super) fn enter(&self, seen: State) -> Option<*const ()> {
        let mut state = seen;
        while state.has(State::OPEN) && state.is_same_offer(seen) {
            let old = state.0;
            match self.state.compare_exchange(old, old + 1, Ordering::Acquire, Ordering::Relaxed) {
                Ok(_) => return Some(self.job.load(Ordering::Relaxed)),
                Err(now) => state = State(now),
            }
        }
        None
    }

    /// Stops being a visitor, and says whether this was the last. The work may be gone at once.
    pub(super) fn leave(&self) -> bool {
        // Release, paired with `observe` and `close`: the owner sees what this visitor did.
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
        // Release: whoever enters or closes the slot after this sees the pieces it was opened for.
        self.state.fetch_or(State::OPEN, Ordering::Release);
    }
}

/// The counts come first, so a thief finds them and a seat's oldest offers in one cache line. The
/// seat's thread alone writes them, and to thieves they are hints.
#[repr(C)]
pub(super) struct Queue {
    /// How many slots are in use.
    depth: AtomicU32,
    /// Counts offers of frame work, so that a thief can tell that some came and went between looks.
    offer_epoch: AtomicU32,
    pub(super) slots: [Slot; MAX_SLOTS],
}

impl Queue {
    pub(super) fn new() -> Self {
        let slots = core::array::from_fn(|_| Slot::default());
        Self { depth: AtomicU32::new(0), offer_epoch: AtomicU32::new(0), slots }
    }

    #[inline]
    fn depth(&self) -> usize {
        self.depth.load(Ordering::Relaxed) as usize
    }

    /// The seat's thread takes the next slot, unless `capacity` are in use.
    #[inline]
    pub(super) fn reserve(&self, capacity: usize) -> Option<usize> {
        let index = self.depth();
        if index >= capacity {
            return None;
        }
        self.depth.store(index as u32 + 1, Ordering::Relaxed);
        Some(index)
    }

    /// The seat's thread gives back its newest slot, which is deserted.
    #[inline]
    pub(super) fn release(&self, index: usize) {
        debug_assert_eq!(index + 1, self.depth());
        self.depth.store(index as u32, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn offer_epoch(&self) -> u32 {
        self.offer_epoch.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn count_frame_offer(&self) {
        self.offer_epoch.store(self.offer_epoch().wrapping_add(1), Ordering::Relaxed);
    }

    /// The slots that look open, outermost first.
    #[inline]
    pub(super) fn open_slots(&self) -> impl Iterator<Item = (usize, State)> {
        let states = self.slots.iter().take(self.depth()).map(Slot::peek);
        states.enumerate().filter(|(_, state)| state.has(State::OPEN))
    }
}
