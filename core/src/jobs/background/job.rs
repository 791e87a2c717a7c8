//! A background job's handle, and the outcome that it shares with the job.

use super::lane::{Steps, Taken, Ticket};
use super::status::{Prerequisite, Status};
use crate::jobs::Pool;
use crate::platform::{Lock, Panic, Sleeper};
use crate::sync::{Arc, AtomicBool, Ordering};
use alloc::{boxed::Box, vec::Vec};
use core::fmt;
use core::ops::ControlFlow;
use core::pin::Pin;
use core::task::{Context, Poll, Waker};

/// A background job was cancelled before it finished: through its handle, with its pool, or because a
/// job that it was to start after did not finish.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the background job was cancelled before it finished")]
#[non_exhaustive]
pub struct Cancelled;

enum End<T> {
    Done(T),
    Panicked(Panic),
    Cancelled,
}

/// What the job's side leaves for the handle.
struct Mailbox<T> {
    end: Option<End<T>>,
    /// The job itself, between two steps, for a waiter to go on with.
    handed_over: Option<Box<dyn Steps>>,
    /// To be woken when either is set.
    waker: Option<Waker>,
}

pub(super) struct Outcome<T> {
    mailbox: Lock<Mailbox<T>>,
    /// It is marked as finished under the mailbox's lock.
    status: Arc<Status>,
    awaited: AtomicBool,
}

impl<T> Outcome<T> {
    pub(super) fn new(pool: &Pool, status: Arc<Status>) -> Arc<Self> {
        let mailbox = Mailbox { end: None, handed_over: None, waker: None };
        Arc::new(Self {
            mailbox: Lock::new(pool.scheduler().services.raw_lock(), mailbox),
            status,
            awaited: AtomicBool::new(false),
        })
    }

    /// Leaves something in the mailbox, and wakes whoever waits for it.
    fn deliver(&self, put: impl FnOnce(&mut Mailbox<T>)) {
        let waker = self.mailbox.with(|mailbox| {
            put(mailbox);
            mailbox.waker.take()
        });
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

/// The queue's side of a job. However it goes, its drop tells the handle.
pub(super) struct Entry<S, T> {
    step: Option<S>,
    end: End<T>,
    outcome: Arc<Outcome<T>>,
}

impl<S: FnMut(&Pool) -> ControlFlow<T> + Send + 'static, T: Send + 'static> Entry<S, T> {
    pub(super) fn boxed(step: S, outcome: Arc<Outcome<T>>) -> Box<dyn Steps> {
        Box::new(Self { step: Some(step), end: End::Cancelled, outcome })
    }
}

impl<S: FnMut(&Pool) -> ControlFlow<T> + Send + 'static, T: Send + 'static> Steps for Entry<S, T> {
    fn step(&mut self, pool: &Pool) -> bool {
        if !self.outcome.status.may_start() {
            return false;
        }
        let Some(mut step) = self.step.take() else { return false };
        // The closure moves in, so that it drops inside the catch and before the job is finished.
        let stepped = pool.scheduler().catch(move || step(pool).map_continue(|()| step));
        match stepped {
            Ok(ControlFlow::Continue(step)) => self.step = Some(step),
            Ok(ControlFlow::Break(value)) => self.end = End::Done(value),
            Err(panic) => self.end = End::Panicked(panic),
        }
        self.step.is_some()
    }

    fn is_cancelled(&self) -> bool {
        self.outcome.status.is_cancelled()
    }

    fn is_suspended(&self) -> bool {
        self.outcome.status.is_suspended()
    }

    fn is_awaited(&self) -> bool {
        self.outcome.awaited.load(Ordering::Relaxed)
    }

    fn hand_to_waiter(self: Box<Self>) {
        let outcome = self.outcome.clone();
        outcome.deliver(|mailbox| mailbox.handed_over = Some(self));
    }
}

impl<S, T> Drop for Entry<S, T> {
    fn drop(&mut self) {
        /// Tells the handle even if the closure's destructor panics.
        struct Finish<'a, T>(&'a Outcome<T>, Option<End<T>>);

        struct TellListeners<'a>(&'a Status);

        impl Drop for TellListeners<'_> {
            fn drop(&mut self) {
                self.0.tell_listeners();
            }
        }

        impl<T> Drop for Finish<'_, T> {
            fn drop(&mut self) {
                let has_returned = matches!(self.1, Some(End::Done(_)));
                // A guard, because the handle's waker is user code and may panic too.
                let _dependents = TellListeners(&self.0.status);
                self.0.deliver(|mailbox| {
                    mailbox.end = self.1.take();
                    self.0.status.set_finished(has_returned);
                });
            }
        }

        let _finish =
            Finish(&self.outcome, Some(core::mem::replace(&mut self.end, End::Cancelled)));
        self.step = None;
    }
}

/// The handle of a background job: poll it, await it, wait for it or cancel it.
///
/// Dropping it lets the job run on. If the job panics, taking its result continues the panic.
pub struct Job<T> {
    pool: Pool,
    ticket: Ticket,
    outcome: Arc<Outcome<T>>,
}

impl<T> Job<T> {
    pub(super) fn new(pool: Pool, ticket: Ticket, outcome: Arc<Outcome<T>>) -> Self {
        Self { pool, ticket, outcome }
    }

    /// Whether the job has ended, in any way, so that [`wait`](Self::wait) returns at once.
    pub fn is_finished(&self) -> bool {
        self.outcome.status.is_finished()
    }

    /// How far the job has come, from 0 to 1: what it last told
    /// [`JobContext::set_progress`](super::JobContext::set_progress), or 1 once it has returned.
    pub fn progress(&self) -> f32 {
        self.outcome.status.progress()
    }

    /// Drops the job if it has not started, or else after its current step, unless that is its last.
    /// A step can see it sooner, through [`JobContext::is_cancelled`](super::JobContext::is_cancelled).
    ///
    /// ```
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # use core::ops::ControlFlow;
    /// let endless = pool.spawn_steps(0, |_| ControlFlow::<()>::Continue(()))?;
    /// endless.cancel();
    /// assert!(endless.wait().is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cancel(&self) {
        self.outcome.status.cancel();
        drop(self.pool.shared.lane.remove_cancelled(self.ticket));
    }

    pub(super) fn as_prerequisite(&self) -> Prerequisite {
        let status = self.outcome.status.clone();
        Prerequisite { pool: self.pool.spawner(), ticket: self.ticket, status }
    }

    /// Returns the result. This thread runs what is left of the job, and of those that it starts after,
    /// whatever the cap. If another is in one of their steps, this one sleeps until that step ends.
    ///
    /// While a future is pending this thread sleeps, or in a pool with no workers runs other background
    /// jobs. So a background job must not wait for a future that awaits another job: await it instead.
    ///
    /// ```
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let route = pool.spawn(0, |_| vec!["gate", "bridge"])?;
    /// assert_eq!(route.wait()?, ["gate", "bridge"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the job was cancelled.
    ///
    /// # Panics
    /// If the job panicked, or its result has already been taken by awaiting it.
    pub fn wait(mut self) -> Result<T, Cancelled> {
        if !self.is_finished() {
            self.outcome.awaited.store(true, Ordering::Relaxed);
            self.run_to_end(self.pool.shared.lane.remove(self.ticket));
        }
        if let Poll::Ready(result) = self.poll_with(Waker::noop()) {
            return result;
        }
        let sleeper = Sleeper::new(self.pool.scheduler().services.parker());
        let waker = Waker::from(sleeper.clone());
        let mut unfinished = Vec::new();
        if self.outcome.status.can_suspend() {
            unfinished.push(self.as_prerequisite());
        }
        loop {
            if let Poll::Ready(result) = self.poll_with(&waker) {
                return result;
            }
            // The waker is registered before this look, so a later hand-over ends the park.
            match self.outcome.mailbox.with(|mailbox| mailbox.handed_over.take()) {
                Some(steps) => self.run_to_end(Some(Taken { ticket: self.ticket, steps })),
                None if advance(&mut unfinished, &waker) => {}
                None => sleeper.sleep(),
            }
        }
    }

    fn run_to_end(&self, mut next: Option<Taken>) {
        while let Some(job) = next {
            next = self.pool.run_step(job, self.pool.shared.lane.count_running(self.ticket));
        }
    }

    fn poll_with(&mut self, waker: &Waker) -> Poll<Result<T, Cancelled>> {
        // A waker is user code, so it is cloned and dropped outside the lock.
        let mut waker = Some(waker.clone());
        let (end, finished) = self.outcome.mailbox.with(|mailbox| {
            core::mem::swap(&mut mailbox.waker, &mut waker);
            (mailbox.end.take(), self.is_finished())
        });
        match end {
            Some(End::Done(value)) => Poll::Ready(Ok(value)),
            Some(End::Cancelled) => Poll::Ready(Err(Cancelled)),
            Some(End::Panicked(panic)) => self.pool.scheduler().services.resume(panic),
            None if finished => panic!("this job's result has already been taken"),
            None => Poll::Pending,
        }
    }
}

/// Does one thing towards the end of the job at the bottom of `stack`, on which each job is a
/// prerequisite of the one below. If it returns false, `waker` is woken when there may be more to do.
fn advance(stack: &mut Vec<Prerequisite>, waker: &Waker) -> bool {
    let Some(job) = stack.last() else { return false };
    if job.status.is_finished() {
        stack.pop();
        return true;
    }
    if let Some(prerequisite) = job.status.unfinished_prerequisite() {
        prerequisite.status.listen(waker.clone());
        stack.push(prerequisite);
        return true;
    }
    let pool = job.pool.pool();
    let lane = &pool.shared.lane;
    lane.watch(waker);
    if let Some(taken) = lane.remove(job.ticket) {
        pool.run_popped(taken, lane.count_running(job.ticket));
        // As in `pump`: this thread may never come back for the job's next step.
        pool.wake_for_queued_job();
        return true;
    }
    // What a future awaits is not known, and with no workers nobody else would run it.
    pool.workers() == 0 && job.pool.pump_once()
}

/// Awaiting does not run the job: a worker or [`Pool::pump`] does.
impl<T> Future for Job<T> {
    type Output = Result<T, Cancelled>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.get_mut().poll_with(cx.waker())
    }
}

impl<T> Unpin for Job<T> {}

impl<T> fmt::Debug for Job<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("finished", &self.is_finished()).finish_non_exhaustive()
    }
}
