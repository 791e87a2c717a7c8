//! Background work: `'static` jobs that wait in a priority queue, and run under a cap.

mod builder;
mod dispatch;
mod job;
mod lane;
mod long_loop;
#[cfg(all(test, loom))]
mod loom_models;
mod status;

pub use builder::{JobBuilder, JobContext};
pub(crate) use dispatch::Standby;
pub use job::{Cancelled, Job};
pub(crate) use lane::Lane;

use super::Pool;
use crate::platform::{Lock, Panic, Parker};
use crate::sync::Arc;
use alloc::{boxed::Box, vec::Vec};
use core::fmt;
use core::ops::ControlFlow;
use core::time::Duration;
use job::{Entry, Outcome};
use lane::{Class, Ticket};
use status::Status;

/// A background job was not queued. It holds the closure, to try again or to run.
pub struct Refused<F> {
    job: F,
    closed: bool,
}

impl<F> Refused<F> {
    /// Whether the pool has been dropped. Otherwise its background queue was full.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// The closure.
    pub fn into_inner(self) -> F {
        self.job
    }
}

impl<F> fmt::Display for Refused<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.closed {
            "the background job was refused because its pool has been dropped"
        } else {
            "the background queue is full: try later, or raise `Config::background_capacity`"
        })
    }
}

impl<F> fmt::Debug for Refused<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refused").field("closed", &self.closed).finish_non_exhaustive()
    }
}

impl<F> core::error::Error for Refused<F> {}

impl Pool {
    /// Queues work that may take many frames. Higher priorities start first, and equal ones in the
    /// order they came. With no workers it runs in [`pump`](Self::pump) or [`Job::wait`].
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let bake = pool.spawn(0, |pool| pool.reduce(0..100, 10, |r| r.len(), |a, b| a + b))?;
    /// assert_eq!(bake.wait()?, 100);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the background queue is full, or a job calls this after the pool has been dropped.
    pub fn spawn<T, F>(&self, priority: i32, job: F) -> Result<Job<T>, Refused<F>>
    where
        F: FnOnce(&Pool) -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submit(Class::User, priority, self.plain_status(), job, |job, _| {
            let mut job = Some(job);
            move |pool: &Pool| ControlFlow::Break(job.take().expect("it has one step")(pool))
        })
    }

    /// Queues work that runs in steps: `step` is called until it returns `Break`. Between steps its
    /// thread can turn to the frame or to another job of at least its priority, and cancellation
    /// takes effect.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # use core::{ops::ControlFlow, time::Duration};
    /// # let pool = Pool::single_threaded(|| Duration::ZERO, Config::new());
    /// let mut rows = 0;
    /// let job = pool.spawn_steps(0, move |_| {
    ///     rows += 1;
    ///     if rows < 64 { ControlFlow::Continue(()) } else { ControlFlow::Break(rows) }
    /// })?;
    /// while !job.is_finished() {
    ///     pool.pump(Duration::from_millis(2)); // once a frame
    /// }
    /// assert_eq!(job.wait()?, 64);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the background queue is full, or a job calls this after the pool has been dropped.
    pub fn spawn_steps<T, F>(&self, priority: i32, step: F) -> Result<Job<T>, Refused<F>>
    where
        F: FnMut(&Pool) -> ControlFlow<T> + Send + 'static,
        T: Send + 'static,
    {
        self.submit(Class::User, priority, self.plain_status(), step, |step, _| step)
    }

    /// Queues a future. Each poll is a step, and between polls it holds no thread.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let path = pool.spawn(0, |_| vec![3, 4])?;
    /// let length = pool.spawn_future(0, async { path.await.map(|path| path.len()) })?;
    /// assert_eq!(length.wait()??, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the background queue is full, or a job calls this after the pool has been dropped.
    pub fn spawn_future<F>(&self, priority: i32, future: F) -> Result<Job<F::Output>, Refused<F>>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        self.background(priority).poll(future, |future, _| future)
    }

    /// Begins a background job that may start after others, see that it is cancelled and report its
    /// progress.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let save = pool.spawn(0, |_| println!("saving"))?;
    /// let upload = pool.background(0).after(&save).run(|job| {
    ///     for block in 0..100 {
    ///         if job.is_cancelled() {
    ///             return false;
    ///         }
    ///         job.set_progress(block as f32 / 100.0);
    ///     }
    ///     true
    /// })?;
    /// assert!(upload.wait()? && save.is_finished());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn background(&self, priority: i32) -> JobBuilder<'_> {
        JobBuilder::new(self, priority)
    }

    /// Runs background steps on this thread, whatever the cap, until none is queued or `allowance`
    /// has passed, and returns how many. It runs one even with no allowance, and cannot cut one short.
    ///
    /// ```
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # use core::time::Duration;
    /// let job = pool.spawn(0, |_| 7)?;
    /// while !job.is_finished() {
    ///     pool.pump(Duration::from_millis(2)); // once a frame, if there are no workers
    /// }
    /// assert_eq!(job.wait()?, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn pump(&self, allowance: Duration) -> usize {
        let began = self.now();
        let mut steps = 0;
        while let Some((job, running)) = self.shared.lane.pop() {
            self.run_popped(job, running);
            steps += 1;
            if self.now().saturating_sub(began) >= allowance {
                break;
            }
        }
        // Workers may have gone to sleep while a job that has more steps was out of the queue.
        self.wake_for_queued_job();
        steps
    }

    /// For a job that is never suspended.
    fn plain_status(&self) -> Arc<Status> {
        Status::new(self, Vec::new(), false)
    }

    /// `into_steps` runs under the queue's lock.
    fn submit<T, F, S>(
        &self,
        class: Class,
        priority: i32,
        status: Arc<Status>,
        job: F,
        into_steps: impl FnOnce(F, Ticket) -> S,
    ) -> Result<Job<T>, Refused<F>>
    where
        S: FnMut(&Pool) -> ControlFlow<T> + Send + 'static,
        T: Send + 'static,
    {
        let outcome = Outcome::new(self, status.clone());
        let entry = |job, ticket| Entry::boxed(into_steps(job, ticket), outcome.clone());
        let ticket = self.shared.lane.push(class, priority, job, entry)?;
        Status::follow_prerequisites(&status, self, ticket);
        self.wake_for_queued_job();
        Ok(Job::new(self.view(), ticket, outcome))
    }
}

/// Submits background jobs to a pool without keeping its threads alive; see [`Pool::spawner`].
#[derive(Debug)]
pub struct Spawner(Pool);

impl Spawner {
    pub(super) fn new(view: Pool) -> Self {
        Self(view)
    }

    /// As [`Pool::spawn`].
    ///
    /// # Errors
    /// If the background queue is full, or the pool has been dropped.
    pub fn spawn<T, F>(&self, priority: i32, job: F) -> Result<Job<T>, Refused<F>>
    where
        F: FnOnce(&Pool) -> T + Send + 'static,
        T: Send + 'static,
    {
        self.0.spawn(priority, job)
    }

    /// As [`Pool::spawn_steps`].
    ///
    /// # Errors
    /// If the background queue is full, or the pool has been dropped.
    pub fn spawn_steps<T, F>(&self, priority: i32, step: F) -> Result<Job<T>, Refused<F>>
    where
        F: FnMut(&Pool) -> ControlFlow<T> + Send + 'static,
        T: Send + 'static,
    {
        self.0.spawn_steps(priority, step)
    }

    /// As [`Pool::spawn_future`].
    ///
    /// # Errors
    /// If the background queue is full, or the pool has been dropped.
    pub fn spawn_future<F>(&self, priority: i32, future: F) -> Result<Job<F::Output>, Refused<F>>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        self.0.spawn_future(priority, future)
    }

    /// As [`Pool::background`].
    pub fn background(&self, priority: i32) -> JobBuilder<'_> {
        self.0.background(priority)
    }

    pub(crate) fn pool(&self) -> &Pool {
        &self.0
    }

    /// Queues a job that decodes assets. It is refused, and dropped, only if the pool is gone.
    pub(crate) fn spawn_load(
        &self,
        priority: i32,
        step: impl FnMut(&Pool) -> ControlFlow<()> + Send + 'static,
    ) {
        drop(self.0.submit(Class::Load, priority, self.0.plain_status(), step, |step, _| step));
    }

    /// Whether the pool has been dropped.
    pub(crate) fn is_closed(&self) -> bool {
        self.0.is_stopping()
    }

    /// A number that no other living thread has, if the platform can tell threads apart.
    pub(crate) fn thread_tag(&self) -> Option<usize> {
        self.0.scheduler().thread_tag()
    }

    pub(crate) fn workers(&self) -> usize {
        self.0.workers()
    }

    /// Runs one background step on this thread, and returns whether there was one.
    pub(crate) fn pump_once(&self) -> bool {
        self.0.pump(Duration::ZERO) > 0
    }

    pub(crate) fn trace(&self) -> &crate::trace::Trace {
        self.0.trace()
    }

    pub(crate) fn now(&self) -> Duration {
        self.0.now()
    }

    pub(crate) fn background_cap(&self) -> usize {
        self.0.scheduler().permits.cap()
    }

    pub(crate) fn lock<T>(&self, value: T) -> Lock<T> {
        Lock::new(self.0.scheduler().services.raw_lock(), value)
    }

    pub(crate) fn catch<R>(&self, job: impl FnOnce() -> R) -> Result<R, Panic> {
        self.0.scheduler().catch(job)
    }

    pub(crate) fn parker(&self) -> Box<dyn Parker> {
        self.0.scheduler().services.parker()
    }
}

impl Clone for Spawner {
    fn clone(&self) -> Self {
        Self(self.0.view())
    }
}
