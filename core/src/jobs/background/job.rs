//! A background job's handle, and the outcome that it shares with the job.

use super::lane::{Key, Steps};
use crate::jobs::Pool;
use crate::platform::{Lock, Panic, Parker};
use crate::sync::{Arc, AtomicBool, Ordering};
use alloc::boxed::Box;
use core::fmt;
use core::ops::ControlFlow;
use core::pin::Pin;
use core::task::{Context, Poll, Waker};

/// A background job was cancelled before it finished: through its handle, or with its pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the background job was cancelled before it finished")]
#[non_exhaustive]
pub struct Cancelled;

enum End<T> {
    Done(T),
    Panicked(Panic),
    Cancelled,
}

pub(super) struct Outcome<T> {
    end_and_waker: Lock<(Option<End<T>>, Option<Waker>)>,
    /// Set once, under the lock.
    finished: AtomicBool,
    cancelled: AtomicBool,
    awaited: AtomicBool,
}

impl<T> Outcome<T> {
    pub(super) fn new(pool: &Pool) -> Arc<Self> {
        Arc::new(Self {
            end_and_waker: Lock::new(pool.shared.services.raw_lock(), (None, None)),
            finished: AtomicBool::new(false),
            cancelled: AtomicBool::new(false),
            awaited: AtomicBool::new(false),
        })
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

impl<S: FnMut(&Pool) -> ControlFlow<T> + Send, T: Send> Steps for Entry<S, T> {
    fn step(&mut self, pool: &Pool) -> bool {
        let Some(mut step) = self.step.take() else { return false };
        // The closure moves in, so that it drops inside the catch and before the job is finished.
        let stepped = pool.catch(move || step(pool).map_continue(|()| step));
        match stepped {
            Ok(ControlFlow::Continue(step)) => self.step = Some(step),
            Ok(ControlFlow::Break(value)) => self.end = End::Done(value),
            Err(panic) => self.end = End::Panicked(panic),
        }
        self.step.is_some()
    }

    fn is_cancelled(&self) -> bool {
        self.outcome.cancelled.load(Ordering::Relaxed)
    }

    fn is_awaited(&self) -> bool {
        self.outcome.awaited.load(Ordering::Relaxed)
    }
}

impl<S, T> Drop for Entry<S, T> {
    fn drop(&mut self) {
        /// Tells the handle even if the closure's destructor panics.
        struct Finish<'a, T>(&'a Outcome<T>, Option<End<T>>);

        impl<T> Drop for Finish<'_, T> {
            fn drop(&mut self) {
                let waker = self.0.end_and_waker.with(|(end, waker)| {
                    *end = self.1.take();
                    self.0.finished.store(true, Ordering::Release);
                    waker.take()
                });
                waker.into_iter().for_each(Waker::wake);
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
    key: Key,
    outcome: Arc<Outcome<T>>,
}

impl<T> Job<T> {
    pub(super) fn new(pool: Pool, key: Key, outcome: Arc<Outcome<T>>) -> Self {
        Self { pool, key, outcome }
    }

    /// Whether the job has ended, in any way, so that [`wait`](Self::wait) returns at once.
    pub fn is_finished(&self) -> bool {
        self.outcome.finished.load(Ordering::Acquire)
    }

    /// Drops the job if it has not started, or else after its current step, unless that is its last.
    pub fn cancel(&self) {
        self.outcome.cancelled.store(true, Ordering::Relaxed);
        drop(self.pool.shared.lane.remove(self.key));
    }

    /// Returns the result. If no thread is running the job, this one runs it, whatever the cap;
    /// otherwise it sleeps until the job ends.
    ///
    /// # Errors
    /// If the job was cancelled.
    pub fn wait(mut self) -> Result<T, Cancelled> {
        if !self.is_finished() {
            self.outcome.awaited.store(true, Ordering::Relaxed);
            if let Some(job) = self.pool.shared.lane.remove(self.key) {
                self.pool.run_steps(self.key, job);
            }
        }
        if let Poll::Ready(result) = self.poll_with(Waker::noop()) {
            return result;
        }
        let sleeper = Arc::new(Sleeper(self.pool.shared.services.parker()));
        let waker = Waker::from(sleeper.clone());
        loop {
            match self.poll_with(&waker) {
                Poll::Ready(result) => return result,
                Poll::Pending => sleeper.0.park(),
            }
        }
    }

    fn poll_with(&mut self, waker: &Waker) -> Poll<Result<T, Cancelled>> {
        // A waker is user code, so it is cloned and dropped outside the lock.
        let mut waker = Some(waker.clone());
        let (end, finished) = self.outcome.end_and_waker.with(|(end, registered)| {
            core::mem::swap(registered, &mut waker);
            (end.take(), self.is_finished())
        });
        match end {
            Some(End::Done(value)) => Poll::Ready(Ok(value)),
            Some(End::Cancelled) => Poll::Ready(Err(Cancelled)),
            Some(End::Panicked(panic)) => self.pool.shared.services.resume(panic),
            None if finished => panic!("this job's result has already been taken"),
            None => Poll::Pending,
        }
    }
}

struct Sleeper(Box<dyn Parker>);

impl portable_atomic_util::task::Wake for Sleeper {
    fn wake(this: Arc<Self>) {
        this.0.unpark();
    }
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
