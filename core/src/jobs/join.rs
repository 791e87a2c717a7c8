//! Two closures, perhaps in parallel.
//!
//! Sound because the second closure and its result are touched by one visitor at most (entering a
//! single offer claims it), and by the owner only before posting and after the slot is deserted.

#![allow(unsafe_code)]

use super::Pool;
use super::sched::{JobRef, Reservation, WakeHints, Work, WorkKind};
use crate::sync::UnsafeCell;

enum Second<B, R> {
    Waiting(B),
    Running,
    Done(R),
}

struct Stealable<B, R>(UnsafeCell<Second<B, R>>);

// SAFETY: one thread at a time has the contents, which may be sent.
unsafe impl<B: Send, R: Send> Sync for Stealable<B, R> {}

impl<B: FnOnce() -> R + Send, R: Send> Work for Stealable<B, R> {
    fn run(&self, _seat: usize) {
        self.0.with_mut(|second| {
            // SAFETY: this is the one visitor of a single offer.
            let second = unsafe { &mut *second };
            if let Second::Waiting(job) = core::mem::replace(second, Second::Running) {
                *second = Second::Done(job());
            }
        });
    }

    fn unclaimed(&self) -> usize {
        1
    }
}

impl Pool {
    /// Runs two closures, in parallel if a thread is free, and returns both results.
    ///
    /// Use it for recursive work such as trees. Joins near the top of a recursion are offered to
    /// other threads; deeper ones are plain calls while an earlier offer still stands.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let (mut enemies, mut bullets) = (vec![3, 1, 2], vec![9, 8]);
    /// pool.join(|| enemies.sort(), || bullets.sort());
    /// assert_eq!((enemies[0], bullets[0]), (1, 8));
    /// ```
    #[inline]
    pub fn join<A, B, RA, RB>(&self, first: A, second: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        if self.can_skip_offer() {
            (first(), second())
        } else {
            self.offer_join(WakeHints::unknown(1), first, second)
        }
    }

    /// How many levels of nested joins are always offered: enough to give every thread two jobs.
    #[inline]
    pub(super) fn eager_depth(&self) -> u32 {
        self.shared.thread_bits + 1
    }

    #[cold]
    #[inline(never)]
    pub(super) fn offer_join<A, B, RA, RB>(&self, terms: WakeHints, first: A, second: B) -> (RA, RB)
    where
        A: FnOnce() -> RA,
        B: FnOnce() -> RB + Send,
        RB: Send,
    {
        if self.shuffle().is_some_and(|shuffle| shuffle.coin()) {
            let second = second();
            return (first(), second);
        }
        self.with_context(|cx| {
            let second = Stealable(UnsafeCell::new(Second::Waiting(second)));
            let first = {
                let posting = JobRef::new(&second, WorkKind::Single);
                Reservation::new(cx).share_one(&posting, (terms, self.eager_depth()), first)
            };
            match second.0.into_inner() {
                Second::Waiting(second) => (first, second()),
                Second::Done(second) => (first, second),
                Second::Running => unreachable!("a thief's panic has been resumed"),
            }
        })
    }
}
