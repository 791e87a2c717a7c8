//! Background jobs that start after others, and that know their own handle's wishes.

use super::lane::Class;
use super::status::{Prerequisite, Status};
use super::{Job, Refused};
use crate::jobs::Pool;
use crate::sync::Arc;
use alloc::{boxed::Box, vec::Vec};
use core::fmt;
use core::ops::ControlFlow;
use core::task::{Context, Poll};

/// A background job that is being set up; see [`Pool::background`].
#[must_use = "a job is queued by one of the `run` calls"]
pub struct JobBuilder<'p> {
    pool: &'p Pool,
    priority: i32,
    prerequisites: Vec<Prerequisite>,
}

/// What a running background job knows of itself.
pub struct JobContext {
    pool: Pool,
    status: Arc<Status>,
}

impl JobContext {
    /// The pool, for loops and joins, and for more jobs.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Whether [`Job::cancel`] has been called, or the pool is being dropped. If so the job should
    /// return soon. What it returns still goes to its handle.
    pub fn is_cancelled(&self) -> bool {
        self.status.is_cancelled() || self.pool.is_stopping()
    }

    /// Sets what [`Job::progress`] gives. It is clamped to the range from 0 to 1.
    pub fn set_progress(&self, progress: f32) {
        self.status.set_progress(progress);
    }
}

impl<'p> JobBuilder<'p> {
    pub(super) fn new(pool: &'p Pool, priority: i32) -> Self {
        Self { pool, priority, prerequisites: Vec::new() }
    }

    /// Starts only once `other` has finished, and holds no thread until then. If `other` is cancelled or
    /// panics, this job is cancelled. `other` keeps its own priority, and its result stays in its handle.
    ///
    /// ```
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let slow_download = core::future::pending::<()>();
    /// let download = pool.spawn_future(0, slow_download)?;
    /// let install = pool.background(0).after(&download).run(|_| "installed")?;
    /// download.cancel();
    /// assert!(install.wait().is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn after<T>(mut self, other: &Job<T>) -> Self {
        self.prerequisites.push(other.as_prerequisite());
        self
    }

    /// Queues a closure, as [`Pool::spawn`] does.
    ///
    /// ```
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let bake = pool.background(0).run(|job| {
    ///     job.set_progress(0.5);
    ///     job.pool().reduce(1..5, 2, |texels| texels.sum::<usize>(), |a, b| a + b)
    /// })?;
    /// assert_eq!(bake.wait()?, 10);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the background queue is full, or the pool has been dropped.
    pub fn run<T, F>(self, job: F) -> Result<Job<T>, Refused<F>>
    where
        F: FnOnce(&JobContext) -> T + Send + 'static,
        T: Send + 'static,
    {
        self.step(job, |job| {
            let mut job = Some(job);
            move |context: &JobContext| {
                ControlFlow::Break(job.take().expect("it has one step")(context))
            }
        })
    }

    /// Queues work that runs in steps, as [`Pool::spawn_steps`] does.
    ///
    /// ```
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # use core::{ops::ControlFlow, time::Duration};
    /// let mut rows = 0;
    /// let bake = pool.background(0).run_steps(move |job| {
    ///     rows += 1;
    ///     job.set_progress(rows as f32 / 4.0);
    ///     if rows < 4 { ControlFlow::Continue(()) } else { ControlFlow::Break(rows) }
    /// })?;
    /// pool.pump(Duration::ZERO); // With no workers, this runs one step.
    /// assert_eq!(bake.progress(), 0.25);
    /// assert_eq!(bake.wait()?, 4);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the background queue is full, or the pool has been dropped.
    pub fn run_steps<T, F>(self, step: F) -> Result<Job<T>, Refused<F>>
    where
        F: FnMut(&JobContext) -> ControlFlow<T> + Send + 'static,
        T: Send + 'static,
    {
        self.step(step, |step| step)
    }

    /// Queues the future that `start` makes, as [`Pool::spawn_future`] does. `start` is called in the
    /// job's first step.
    ///
    /// ```
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let download = pool.spawn(0, |_| vec![0_u8; 64])?;
    /// let unpack = pool.background(0).run_future(|job| async move {
    ///     let bytes = download.await;
    ///     job.set_progress(0.5);
    ///     bytes.map(|bytes| bytes.len())
    /// })?;
    /// assert_eq!(unpack.wait()??, 64);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the background queue is full, or the pool has been dropped.
    pub fn run_future<F, A>(self, start: F) -> Result<Job<A::Output>, Refused<F>>
    where
        F: FnOnce(JobContext) -> A + Send + 'static,
        A: Future<Output: Send + 'static> + Send + 'static,
    {
        self.poll(start, |start, context| async move { start(context).await })
    }

    /// `work` becomes a job only once the queue has room, so that it can be handed back otherwise.
    pub(super) fn step<W, S, T>(
        self,
        work: W,
        into_step: impl FnOnce(W) -> S,
    ) -> Result<Job<T>, Refused<W>>
    where
        S: FnMut(&JobContext) -> ControlFlow<T> + Send + 'static,
        T: Send + 'static,
    {
        let Self { pool, priority, prerequisites } = self;
        let status = Status::new(pool, prerequisites, false);
        let context = JobContext { pool: pool.view(), status: status.clone() };
        pool.submit(Class::User, priority, status, work, |work, _| {
            let mut step = into_step(work);
            move |_: &Pool| step(&context)
        })
    }

    /// As [`step`](Self::step), for a future.
    pub(super) fn poll<W, A>(
        self,
        work: W,
        into_future: impl FnOnce(W, JobContext) -> A,
    ) -> Result<Job<A::Output>, Refused<W>>
    where
        A: Future<Output: Send + 'static> + Send + 'static,
    {
        let Self { pool, priority, prerequisites } = self;
        let status = Status::new(pool, prerequisites, true);
        pool.submit(Class::User, priority, status.clone(), work, |work, ticket| {
            let context = JobContext { pool: pool.view(), status: status.clone() };
            let mut future = Box::pin(into_future(work, context));
            let waker = Status::waker(&status, pool, ticket);
            move |_: &Pool| {
                status.suspend_until_woken();
                match future.as_mut().poll(&mut Context::from_waker(&waker)) {
                    Poll::Ready(result) => ControlFlow::Break(result),
                    Poll::Pending => ControlFlow::Continue(()),
                }
            }
        })
    }
}

impl fmt::Debug for JobBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobBuilder").field("priority", &self.priority).finish_non_exhaustive()
    }
}

impl fmt::Debug for JobContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobContext")
            .field("cancelled", &self.is_cancelled())
            .finish_non_exhaustive()
    }
}
