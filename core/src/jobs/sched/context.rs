//! What a thread is doing in a pool: a record on its stack, which its thread word points to.
//!
//! Sound because the word is private to the thread, and is set only for the length of the call that
//! owns the record: whatever finds the record there runs inside that call.

#![allow(unsafe_code)]

use super::Role;
use super::queue::{Slot, SlotId, State};
use crate::jobs::Pool;
use crate::jobs::meter::Meter;
use crate::platform::ThreadWord;
use core::cell::Cell;
use core::ptr;

pub(crate) struct Context<'p> {
    pub(crate) pool: &'p Pool,
    pub(crate) seat: usize,
    pub(super) place: Cell<Place<'p>>,
    /// Set while a graph node is being measured.
    pub(crate) meter: Cell<Option<Meter>>,
}

/// Where in the tree of jobs a thread is.
#[derive(Clone, Copy)]
pub(super) struct Place<'p> {
    /// The slot being worked in, which is the parent of any new offer.
    pub(super) slot: SlotId,
    pub(super) background: bool,
    /// How many offered joins enclose this point within the current job.
    pub(super) join_depth: u32,
    /// While this slot is open, a thief has something to take, so joins need not be offered.
    pub(super) spare: Option<&'p Slot>,
}

impl Place<'_> {
    /// The start of a job in `slot`.
    #[inline]
    pub(super) fn new(slot: SlotId, background: bool) -> Self {
        Self { slot, background, join_depth: 0, spare: None }
    }
}

/// Puts a cell's old value back, also on a panic.
struct Restore<'a, T: Copy>(&'a Cell<T>, T);

impl<T: Copy> Drop for Restore<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

impl<'p> Context<'p> {
    /// Runs `job` at `place`.
    #[inline]
    pub(super) fn at<R>(&self, place: Place<'p>, job: impl FnOnce() -> R) -> R {
        let _restore = Restore(&self.place, self.place.replace(place));
        job()
    }

    /// Runs a background job: what it forks descends from nothing and counts against the cap.
    pub(crate) fn in_background<R>(&self, job: impl FnOnce() -> R) -> R {
        self.at(Place::new(SlotId::NONE, true), job)
    }
}

/// Gives a seat back, also on a panic.
struct Sitting<'p>(&'p Pool, usize);

impl Drop for Sitting<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.shared.seats.vacate(self.1);
    }
}

impl Pool {
    /// Runs `look` on this thread's word and the record it points to, which may be another pool's.
    #[inline]
    fn with_word<R>(&self, look: impl FnOnce(Option<(&ThreadWord, Option<&Context>)>) -> R) -> R {
        look(self.thread_word.map(|thread_word| {
            // SAFETY: `Platform::thread_word` promises a live word that is this thread's alone.
            let word = unsafe { &*thread_word() };
            // SAFETY: a word that is set points to the record of a call that encloses this one. The
            // record's lifetime is opaque to `look`, so nothing shorter-lived can be stored in it.
            (word, unsafe { word.0.get().cast::<Context>().as_ref() })
        }))
    }

    /// Whether a join here may be two plain calls.
    #[inline]
    pub(crate) fn can_skip_offer(&self) -> bool {
        self.with_word(|word| match word {
            Some((_, cx)) => cx
                .and_then(|cx| cx.place.get().spare)
                .is_some_and(|spare| spare.peek().has(State::OPEN)),
            None => self.shuffle().is_none(),
        })
    }

    /// Whether this thread is inside a job of any pool.
    pub(crate) fn is_in_job(&self) -> bool {
        self.with_word(|word| word.is_some_and(|(_, cx)| cx.is_some()))
    }

    /// Runs `job` in this thread's seat, taking a caller's seat for the call if it has none. With no
    /// seat to be had, `job` gets `None` and must work alone.
    #[inline]
    pub(crate) fn with_context<R>(&self, job: impl FnOnce(Option<&Context>) -> R) -> R {
        self.with_word(|word| match word {
            Some((_, Some(cx))) if ptr::eq(&*cx.pool.shared, &*self.shared) => job(Some(cx)),
            Some((word, _)) => match self.shared.seats.take(Role::Caller) {
                Some(seat) => self.sit_with(word, seat, |cx| job(Some(cx))),
                None => job(None),
            },
            None => job(None),
        })
    }

    /// Runs `job` in `seat`, which the caller has taken, and then vacates it.
    pub(crate) fn sit(&self, seat: usize, job: impl FnOnce(&Context)) {
        self.with_word(|word| {
            let (word, _) = word.expect("a pool with seats has a thread word");
            self.sit_with(word, seat, job);
        });
    }

    #[inline]
    fn sit_with<R>(&self, word: &ThreadWord, seat: usize, job: impl FnOnce(&Context) -> R) -> R {
        let _sitting = Sitting(self, seat);
        let place = Cell::new(Place::new(SlotId::NONE, false));
        let cx = Context { pool: self, seat, place, meter: Cell::new(None) };
        let _restore = Restore(&word.0, word.0.replace(ptr::from_ref(&cx).cast()));
        job(&cx)
    }
}
