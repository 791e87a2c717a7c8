//! What a thread is doing in a pool: a record on its stack, which its thread word points to.
//!
//! Sound because the word is private to the thread, and is set only for the length of the call that
//! owns the record: whatever finds the record there runs inside that call.

#![allow(unsafe_code)]

use super::queue::{Queue, Slot, SlotId, State};
use crate::jobs::Pool;
use crate::jobs::meter::Meter;
use crate::platform::ThreadWord;
use core::cell::Cell;
use core::ptr;

pub(crate) struct Context<'p> {
    pub(crate) pool: &'p Pool,
    pub(crate) seat: usize,
    pub(super) queue: &'p Queue,
    pub(super) place: Cell<JobPosition<'p>>,
    /// Set while a graph node is being measured.
    pub(crate) meter: Cell<Option<Meter>>,
}

/// Where in the tree of jobs a thread is. It is two scalars, so that saving it is two moves.
#[derive(Clone, Copy)]
pub(super) struct JobPosition<'p> {
    /// From the low bits up: the slot being worked in, which is the parent of any new offer; the
    /// background flag; and how many offered joins enclose this point within the current job.
    word: u32,
    /// While this slot is open, a thief has something to take, so joins need not be offered.
    spare: Option<&'p Slot>,
}

impl<'p> JobPosition<'p> {
    const BACKGROUND: u32 = 1 << 16;
    const ONE_JOIN: u32 = 1 << 17;

    /// The start of a job in `slot`.
    #[inline]
    pub(super) fn new(slot: SlotId, background: bool) -> Self {
        Self { word: u32::from(slot.0) + u32::from(background) * Self::BACKGROUND, spare: None }
    }

    /// The first half of a join that is offered from here in `slot`.
    #[inline]
    pub(super) fn joining(self, id: SlotId, slot: &'p Slot, eager_depth: u32) -> Self {
        let word = (self.word & !u32::from(u16::MAX)) + Self::ONE_JOIN + u32::from(id.0);
        Self { word, spare: (word / Self::ONE_JOIN >= eager_depth).then_some(slot) }
    }

    #[inline]
    pub(super) fn slot(self) -> SlotId {
        SlotId(self.word as u16)
    }

    #[inline]
    pub(super) fn is_background(self) -> bool {
        self.word & Self::BACKGROUND != 0
    }
}

/// Puts a cell's old value back, also on a panic.
pub(super) struct Restore<'a, T: Copy>(&'a Cell<T>, T);

impl<T: Copy> Drop for Restore<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

impl<'p> Context<'p> {
    /// Moves to `place` until the guard is dropped.
    #[inline]
    pub(super) fn move_to(&self, place: JobPosition<'p>) -> Restore<'_, JobPosition<'p>> {
        Restore(&self.place, self.place.replace(place))
    }

    /// Runs `job` at `place`.
    #[inline]
    pub(super) fn at<R>(&self, place: JobPosition<'p>, job: impl FnOnce() -> R) -> R {
        let _restore = self.move_to(place);
        job()
    }

    /// Runs a background job: what it forks descends from nothing and counts against the cap.
    pub(crate) fn in_background<R>(&self, job: impl FnOnce() -> R) -> R {
        self.at(JobPosition::new(SlotId::NONE, true), job)
    }
}

/// A thread's stay in a seat, which ends on a panic too.
struct SeatGuard<'p> {
    cx: Context<'p>,
    word: &'p ThreadWord,
    /// The record of another pool's call that encloses this one, or null.
    outer: *const (),
}

impl<'p> SeatGuard<'p> {
    /// Begins a stay in `room`, which must be a local that is neither moved nor leaked.
    #[inline]
    fn begin<'r>(
        room: &'r mut Option<Self>,
        (pool, word): (&'p Pool, &'p ThreadWord),
        seat: usize,
    ) -> &'r Context<'p> {
        let place = Cell::new(JobPosition::new(SlotId::NONE, false));
        let queue = &pool.shared.seats.all[seat].queue;
        let cx = Context { pool, seat, queue, place, meter: Cell::new(None) };
        let stay: &Self = room.insert(Self { cx, word, outer: word.0.get() });
        word.0.set(ptr::from_ref(&stay.cx).cast());
        &stay.cx
    }
}

impl Drop for SeatGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.word.0.set(self.outer);
        self.cx.pool.shared.seats.vacate(self.cx.seat);
    }
}

impl Pool {
    /// This thread's word, and the record it points to, which may be another pool's.
    ///
    /// # Safety
    /// Neither may be kept beyond the caller's return, and the record's own lifetime must not be
    /// used to store anything in it.
    #[inline]
    unsafe fn word(&self) -> Option<(&ThreadWord, Option<&Context<'_>>)> {
        // SAFETY: `Platform::thread_word` promises a live word that is this thread's alone.
        let word = unsafe { &*self.thread_word?() };
        // SAFETY: a word that is set points to the record of a call that encloses the caller.
        Some((word, unsafe { word.0.get().cast::<Context>().as_ref() }))
    }

    /// Whether a join here may be two plain calls.
    #[inline]
    pub(crate) fn can_skip_offer(&self) -> bool {
        // SAFETY: it is only read, here.
        match unsafe { self.word() } {
            Some((_, cx)) => cx
                .and_then(|cx| cx.place.get().spare)
                .is_some_and(|spare| spare.peek().has(State::OPEN)),
            None => self.shuffle().is_none(),
        }
    }

    /// Whether this thread is inside a job of any pool.
    pub(crate) fn is_in_job(&self) -> bool {
        // SAFETY: it is not kept.
        unsafe { self.word() }.is_some_and(|(_, cx)| cx.is_some())
    }

    /// Runs `job` in this thread's seat, taking a caller's seat for the call if it has none. With no
    /// seat to be had, `job` gets `None` and must work alone.
    #[inline(always)]
    pub(crate) fn with_context<R>(&self, job: impl FnOnce(Option<&Context>) -> R) -> R {
        let mut room = None;
        // SAFETY: to `job` both lifetimes are opaque, so it can neither keep nor use them.
        let cx = match unsafe { self.word() } {
            Some((_, Some(cx))) if ptr::eq(&*cx.pool.shared, &*self.shared) => Some(cx),
            Some((word, _)) => {
                let seat = self.shared.seats.take_for_caller(word);
                seat.map(|seat| SeatGuard::begin(&mut room, (self, word), seat))
            }
            None => None,
        };
        job(cx)
    }

    /// Runs `job` in `seat`, which the caller has taken, and then vacates it.
    pub(crate) fn sit(&self, seat: usize, job: impl FnOnce(&Context)) {
        // SAFETY: the word is used only within this call.
        let (word, _) = unsafe { self.word() }.expect("a pool with seats has a thread word");
        job(SeatGuard::begin(&mut None, (self, word), seat));
    }
}
