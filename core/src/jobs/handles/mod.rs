//! Frame jobs with prerequisites and handles.
//!
//! Sound because every closure and result is dropped before [`Pool::frame_jobs`] returns, and so before
//! anything that it borrows, and after the last visitor has left.

#![allow(unsafe_code)]

mod buffer;
mod handle;
#[cfg(all(test, loom))]
mod loom_models;
mod node;
mod owner;
mod ready;
mod schedule;
mod stored;

pub use buffer::{BufferFull, JobBuffer, NotStarted};
pub use handle::{JobHandle, JobId, Prerequisites};

use super::loops::Token;
use super::sched::{JobRef, Reservation, WakeHints, WorkKind};
use super::{Grain, Items, Pool};
use core::fmt;
use core::marker::PhantomData;
use handle::Fetch;
use owner::{Owner, Room};
use schedule::Schedule;

/// Starts jobs that borrow from the stack and have handles; see [`Pool::frame_jobs`].
pub struct FrameJobs<'scope, 'env: 'scope> {
    owner: &'scope Owner<'scope>,
    /// Invariant, so that neither lifetime can be shrunk to admit a shorter borrow.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

impl<'scope> FrameJobs<'scope, '_> {
    /// Starts `job` once the jobs in `after` are done, and passes it their results. It never runs
    /// inside this call.
    ///
    /// ```
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let area = pool.frame_jobs(&mut JobBuffer::new(3), |jobs| {
    ///     let width = jobs.start((), |()| 4)?;
    ///     let height = jobs.start((), |()| 3)?;
    ///     let area = jobs.start((width, height), |(width, height)| width * height)?;
    ///     Ok::<_, BufferFull>(area.wait())
    /// })?;
    /// assert_eq!(area, 12);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the buffer is full. The error holds `(after, job)`.
    pub fn start<P, F, T>(
        &self,
        after: P,
        job: F,
    ) -> Result<JobHandle<'scope, T>, NotStarted<(P, F)>>
    where
        P: Prerequisites<'scope>,
        F: FnOnce(P::Results) -> T + Send + 'scope,
        T: Send + 'scope,
    {
        // SAFETY: a job runs only after its prerequisites have returned, and then `after` is used up.
        self.add(after, job, |inputs, job| move || job(unsafe { inputs.fetch() }))
    }

    /// Starts a job that is one [`Pool::for_each`]. Each call of `body` gets the results of `after`,
    /// and an item.
    ///
    /// ```
    /// # use framemill_core::jobs::{BufferFull, Config, JobBuffer, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut leaves = vec![0.0_f32; 10_000];
    /// pool.frame_jobs(&mut JobBuffer::new(2), |jobs| {
    ///     let wind = jobs.start((), |()| 2.5)?;
    ///     jobs.start_loop(wind, &mut leaves, 1024, |wind, x| *x += wind)?;
    ///     Ok::<_, BufferFull>(())
    /// })?;
    /// assert_eq!(leaves[9_999], 2.5);
    /// # Ok::<(), BufferFull>(())
    /// ```
    ///
    /// # Errors
    /// If the buffer is full. The error holds `(after, (items, grain, body))`.
    #[allow(clippy::type_complexity, reason = "the error hands back every argument")]
    pub fn start_loop<P, I, G, F>(
        &self,
        after: P,
        items: I,
        grain: G,
        body: F,
    ) -> Result<JobHandle<'scope, ()>, NotStarted<(P, (I, G, F))>>
    where
        P: Prerequisites<'scope, Results: Sync>,
        I: Items + Send + 'scope,
        G: Grain + Send + 'scope,
        F: Fn(&P::Results, I::Item) + Send + Sync + 'scope,
    {
        let pool = self.owner.schedule().pool;
        self.add(after, (items, grain, body), |inputs, (items, grain, body)| {
            move || {
                // SAFETY: as in `start`.
                let results = unsafe { inputs.fetch() };
                pool.for_each(items, grain, |item| body(&results, item));
            }
        })
    }

    /// Makes one handle of several. Its result is theirs.
    ///
    /// ```
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let results = pool.frame_jobs(&mut JobBuffer::new(3), |jobs| {
    ///     let contacts = jobs.start((), |()| 12)?;
    ///     let is_visible = jobs.start((), |()| true)?;
    ///     Ok::<_, BufferFull>(jobs.combine((contacts, is_visible))?.wait())
    /// })?;
    /// assert_eq!(results, (12, true));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the buffer is full, in which it counts as a job. The error holds `jobs`.
    pub fn combine<P>(&self, jobs: P) -> Result<JobHandle<'scope, P::Results>, NotStarted<P>>
    where
        P: Prerequisites<'scope, Results: Send + 'scope>,
    {
        let started = self.start(jobs, |results| results);
        started.map_err(|NotStarted { cause, work: (jobs, _) }| NotStarted { cause, work: jobs })
    }

    /// Returns when every job that has been started is done, and runs them meanwhile.
    ///
    /// ```
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// pool.frame_jobs(&mut JobBuffer::new(1), |jobs| {
    ///     let physics = jobs.start((), |()| 12)?;
    ///     jobs.wait_for_all();
    ///     assert!(physics.is_done());
    ///     Ok::<_, BufferFull>(())
    /// })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    /// If one of them did.
    pub fn wait_for_all(&self) {
        self.owner.wait_for_all();
    }

    /// `work` becomes a closure only once there is room, so that it can be handed back otherwise.
    fn add<P, W, F, T>(
        &self,
        after: P,
        work: W,
        into_closure: impl FnOnce(P::Fetch, W) -> F,
    ) -> Result<JobHandle<'scope, T>, NotStarted<(P, W)>>
    where
        P: Prerequisites<'scope>,
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        let mut prerequisites = 0;
        let inputs = after.describe(Token, &mut |job| {
            self.owner.set_prerequisite(prerequisites, job);
            prerequisites += 1;
        });
        if let Err(cause) = self.owner.check_room(Room::for_job::<F, T>(prerequisites)) {
            return Err(NotStarted { cause, work: (after, work) });
        }
        // SAFETY: there is room, and `'scope` lasts until the buffer has been cleared.
        let (number, result) = unsafe { self.owner.add(prerequisites, into_closure(inputs, work)) };
        Ok(JobHandle { owner: self.owner, id: JobId { number, scope: PhantomData }, result })
    }
}

/// Drops what a panic has left in the buffer.
struct ClearOnUnwind<'a>(&'a Owner<'a>);

impl Drop for ClearOnUnwind<'_> {
    fn drop(&mut self) {
        while !self.0.is_clear() {
            // SAFETY: the guard is made before the offer, and so is dropped after it.
            self.0.schedule().pool.scheduler().ignore_panic(|| unsafe { self.0.clear() });
        }
    }
}

impl Pool {
    /// Runs `body`, which may start jobs that borrow from the stack, order them and wait for them.
    /// Returns when all are done. The jobs and their order may differ in every call.
    ///
    /// ```
    /// # use framemill_core::jobs::{BufferFull, Config, JobBuffer, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut buffer = JobBuffer::new(64); // kept between frames
    /// let mut heights = vec![3, 1, 2];
    /// let doubled = pool.frame_jobs(&mut buffer, |jobs| {
    ///     let span = jobs.start((), |()| {
    ///         heights.sort();
    ///         heights[2] - heights[0]
    ///     })?;
    ///     let doubled = jobs.start(span, |span| span * 2)?;
    ///     // This thread is free for other work here.
    ///     Ok::<_, BufferFull>(doubled.wait())
    /// })?;
    /// assert_eq!(doubled, 4);
    /// # Ok::<(), BufferFull>(())
    /// ```
    ///
    /// # Panics
    /// If a job did, and no wait has continued its panic. The jobs after it have not run.
    pub fn frame_jobs<'env, R>(
        &self,
        buffer: &mut JobBuffer,
        body: impl for<'scope> FnOnce(&'scope FrameJobs<'scope, 'env>) -> R,
    ) -> R {
        let JobBuffer { shared, bytes, to_mark } = buffer;
        shared.wanted.reset();
        shared.unwanted.reset();
        self.scheduler().with_context(|cx| {
            let reservation = Reservation::new(cx);
            let schedule = Schedule::new(self, shared, reservation.notifier());
            let owner = Owner::new(&schedule, reservation.own_slot(), bytes, to_mark);
            let jobs = FrameJobs { owner: &owner, lifetimes: PhantomData };
            let _clear = ClearOnUnwind(&owner);
            let work = JobRef::new(&schedule, WorkKind::Growing);
            let result = reservation.share(&work, WakeHints::unknown(0), || {
                let result = body(&jobs);
                jobs.wait_for_all();
                result
            });
            // SAFETY: the offer is over.
            unsafe { owner.clear() };
            result
        })
    }
}

impl fmt::Debug for FrameJobs<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FrameJobs").finish_non_exhaustive()
    }
}
