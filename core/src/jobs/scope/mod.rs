//! Any number of borrowing closures.
//!
//! Sound because every closure is run or dropped before the scope returns, and so before anything
//! that it borrows: the offer finishes or is withdrawn only when nothing is left unclaimed.

#![allow(unsafe_code)]

#[cfg(all(test, loom))]
mod loom_models;
mod queue;
mod ring;

pub(crate) use queue::Arena;

use super::Pool;
use super::sched::{JobRef, Notifier, Reservation, Visitor, WakeHints, Work, WorkKind};
use super::shuffle::Shuffle;
use crate::sync::{AtomicU32, Ordering::Relaxed};
use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;
use queue::JobQueue;
use ring::Span;

/// A job that finds the queue full runs inside `spawn`, where it may spawn in turn. Divide and conquer
/// ends well within this depth; a flood fill does not, and would overflow the stack.
const DEEPEST_INLINE: u32 = if cfg!(loom) { 1 } else { 64 };

struct Jobs<'p> {
    pool: &'p Pool,
    queue: JobQueue<'p>,
    /// Stands in for the count of the same name in a context, for all threads that have none.
    inline_spawns: AtomicU32,
}

impl Jobs<'_> {
    /// Runs the queued jobs, and those that they spawn, in an order that the seed picks.
    #[cold]
    fn run_shuffled(&self, shuffle: &Shuffle) {
        let mut claimed = Vec::new();
        loop {
            claimed.extend(core::iter::from_fn(|| self.queue.pop()));
            let Some(job) = shuffle.take_any(&mut claimed) else { return };
            job.run();
        }
    }
}

/// A visitor's panic abandons nothing. Only the owner drops jobs unrun, as it unwinds, so that a
/// destructor which keeps quiet during a panic can tell that there is one.
impl Work for Jobs<'_> {
    fn run(&self, visitor: &Visitor) {
        while let Some(job) = self.queue.pop() {
            job.run();
            if visitor.should_leave() {
                return;
            }
        }
    }

    fn unclaimed(&self) -> usize {
        self.queue.len()
    }

    fn needs_owner(&self) -> bool {
        self.queue.len() > 0
    }

    fn run_as_owner(&self, _seat: usize) {
        if let Some(shuffle) = self.pool.shuffle() {
            return self.run_shuffled(shuffle);
        }
        while let Some(job) = self.queue.pop() {
            job.run();
        }
    }

    fn discard(&self) {
        while let Some(job) = self.queue.pop() {
            self.pool.scheduler().ignore_panic(|| drop(job));
        }
    }
}

/// Spawns jobs that borrow from the stack; see [`Pool::scope`].
pub struct Scope<'scope, 'env: 'scope> {
    jobs: &'scope Jobs<'scope>,
    notifier: Option<Notifier<'scope>>,
    /// Invariant, so that neither lifetime can be shrunk to admit a shorter borrow.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

impl<'scope> Scope<'scope, '_> {
    /// Runs `job` before the scope ends.
    ///
    /// If the scope's queue is full, the job runs before `spawn` returns. The queue always has room
    /// for 32 closures of up to 112 bytes, and a larger closure takes the room of several. In a
    /// pool with workers it grows to 64 for each thread (32 on a 32-bit target), for up to four
    /// scopes at once. Where jobs that run in this way are already nested 64 deep, as in a flood
    /// fill, the queue grows on the heap instead.
    ///
    /// ```
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut body = 0;
    /// let mut cloth = 0;
    /// pool.scope(|scope| {
    ///     scope.spawn(|| {
    ///         body = 1;
    ///         scope.spawn(|| cloth = 2); // A job may spawn more.
    ///     });
    /// });
    /// assert_eq!((body, cloth), (1, 2));
    /// ```
    #[inline]
    pub fn spawn<F: FnOnce() + Send + 'scope>(&'scope self, job: F) {
        if !self.jobs.pool.is_reordered()
            && let Some(span) = self.jobs.queue.reserve::<F>()
        {
            // SAFETY: the span has just been reserved.
            unsafe { self.enqueue(span, job) };
        } else {
            self.spawn_without_room(job);
        }
    }

    /// # Safety
    /// `span` must have been reserved in this scope's queue for an `F`, and not yet been used.
    #[inline]
    unsafe fn enqueue<F: FnOnce() + Send + 'scope>(&self, span: Span, job: F) {
        // SAFETY: the caller's promise. The queue is emptied within `'scope`.
        unsafe { span.put(job) };
        if let Some(notifier) = &self.notifier {
            notifier.notify_work(1);
        }
    }

    #[inline(never)]
    fn spawn_without_room<F: FnOnce() + Send + 'scope>(&self, job: F) {
        /// Counts a job out again, also on a panic.
        struct Nested<'a>(&'a AtomicU32);

        impl Drop for Nested<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Relaxed);
            }
        }

        self.jobs.pool.scheduler().with_context(|cx| {
            let count = cx.map_or(&self.jobs.inline_spawns, |cx| &cx.inline_spawns);
            let depth = count.fetch_add(1, Relaxed);
            let _nested = Nested(count);
            if depth < DEEPEST_INLINE {
                job();
            } else {
                let span = self.jobs.queue.reserve_or_spill::<F>();
                // SAFETY: the span has just been reserved.
                unsafe { self.enqueue(span, job) };
            }
        });
    }
}

impl Pool {
    /// Runs `body`, which may spawn jobs that borrow from the stack, and returns when all are done.
    /// Jobs may spawn more through the same scope.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut islands = [vec![3, 1], vec![2, 0], vec![5]];
    /// pool.scope(|scope| {
    ///     for island in &mut islands {
    ///         scope.spawn(|| island.sort());
    ///     }
    /// });
    /// assert_eq!(islands[1], [0, 2]);
    /// ```
    ///
    /// # Panics
    /// If `body` or a job does, once the running jobs have ended. Jobs that had not started may or
    /// may not run.
    pub fn scope<'env, R>(
        &self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> R {
        self.scheduler().with_context(|cx| {
            let queue = JobQueue::new(&self.shared.arena);
            let jobs = Jobs { pool: self, queue, inline_spawns: AtomicU32::new(0) };
            let job = JobRef::new(&jobs, WorkKind::Growing);
            let reservation = Reservation::new(cx);
            let notifier = reservation.notifier();
            let scope = Scope { jobs: &jobs, notifier, lifetimes: PhantomData };
            let seat = reservation.seat();
            reservation.share(&job, WakeHints::unknown(0), || {
                let result = body(&scope);
                jobs.run_as_owner(seat);
                result
            })
        })
    }

    /// Calls `body` on every item of any iterator, in parallel and in no set order.
    ///
    /// This thread alone advances the iterator, which need not be `Send` nor know its length. Each
    /// item is a job of a [`scope`](Self::scope), so it should be a microsecond of work or more, as
    /// the batches of an ECS query are.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # use std::collections::BTreeMap;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut squads = BTreeMap::from([("red", vec![3, 1]), ("blue", vec![2, 0])]);
    /// pool.for_each_of(squads.values_mut(), |squad| squad.sort());
    /// assert_eq!(squads["blue"], [0, 2]);
    /// ```
    ///
    /// # Panics
    /// If the iterator or `body` does, as for [`scope`](Self::scope).
    pub fn for_each_of<I: IntoIterator<Item: Send>>(
        &self,
        items: I,
        body: impl Fn(I::Item) + Sync,
    ) {
        let body = &body;
        self.scope(|scope| {
            for item in items {
                scope.spawn(move || body(item));
            }
        });
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
