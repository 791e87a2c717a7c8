//! The pool: what its threads share, and its life from construction to drop.

use super::background::{Lane, Standby};
use super::loops::Burst;
use super::sched::{MAX_SLOTS, Scheduler, SeatCounts, Settings, ThreadWordFn};
use super::scope::Arena;
use super::shuffle::Shuffle;
use super::{Config, Helper, Spawner};
use crate::platform::{Clock, ClockOnly, Platform, Services};
use crate::sync::{Arc, AtomicBool, CachePadded, Ordering};
use crate::trace::Trace;
use alloc::boxed::Box;
use core::fmt;
use core::panic::{RefUnwindSafe, UnwindSafe};
use core::time::Duration;
use portable_atomic_util::Weak;

/// How many scopes at once can have a large queue.
const ARENA_RINGS: usize = 4;
/// The counts of sleepers and visitors are ten-bit fields.
const MAX_THREADS: usize = 1000;

/// Runs jobs. The engine owns one, and lends `&Pool` to any thread or job (not to an interrupt).
///
/// Dropping it cancels the queued background jobs, wakes their waiters and joins its workers. If
/// one of its own jobs drops it, the workers stop but are not joined: they may be waiting for that job.
///
/// ```
/// # use framemill_core::jobs::{Config, Pool};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// let mut position = vec![0.0_f32; 10_000];
/// let velocity = vec![2.0_f32; 10_000];
/// pool.for_each((&mut position, &velocity), 1024, |(p, v)| *p += v * 0.5);
/// assert_eq!(position[9_999], 1.0);
/// ```
pub struct Pool {
    pub(super) shared: Arc<Shared>,
    /// `None` in a pool with no workers. It is kept here because every join reads it.
    pub(super) thread_word_if_sharing: Option<ThreadWordFn>,
    /// False in the views that workers and spawners hold, which do not stop the pool.
    owner: bool,
}

pub(super) struct Shared {
    pub(super) scheduler: Scheduler,
    pub(super) arena: Arena,
    pub(super) burst: CachePadded<Burst>,
    pub(super) lane: Lane,
    pub(super) standby: Option<Standby>,
    shuffle: Option<Shuffle>,
    stopping: AtomicBool,
}

/// A pool was asked for more threads than it can track.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{asked} workers, lent threads, helpers and callers were asked for; \
     a pool takes at most {MAX_THREADS}"
)]
pub struct TooManyWorkers {
    asked: usize,
}

impl Pool {
    /// A pool that does all work on the calling thread: for a browser, a single core or a test.
    /// Background jobs run in [`pump`](Self::pump). Settings about threads are ignored.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # use core::time::Duration;
    /// # fn microseconds_since_boot() -> u64 { 0 }
    /// let clock = || Duration::from_micros(microseconds_since_boot());
    /// let pool = Pool::single_threaded(clock, Config::new());
    /// assert_eq!(pool.workers(), 0);
    /// assert_eq!(pool.join(|| 1, || 2), (1, 2));
    /// ```
    pub fn single_threaded(clock: impl Clock, config: Config) -> Self {
        Self::assemble(Box::new(ClockOnly(clock)), None, 0, config)
    }

    /// A pool for a backend with threads. It starts none: the backend takes `workers` times from
    /// [`worker`](Self::worker), and runs each on a thread or core. [`Platform`] has an example.
    ///
    /// # Errors
    /// If the workers and the threads that `config` makes room for are more than 1,000.
    pub fn new<P: Platform>(
        platform: P,
        workers: usize,
        config: Config,
    ) -> Result<Self, TooManyWorkers> {
        let helpers = config.helpers.as_ref().map_or(0, |(count, _)| *count);
        let others = [config.lent_threads, helpers, config.callers];
        let asked = others.into_iter().fold(workers, usize::saturating_add);
        if asked > MAX_THREADS {
            return Err(TooManyWorkers { asked });
        }
        let thread_word = config.seed.is_none().then_some(P::thread_word as fn() -> _);
        Ok(Self::assemble(Box::new(platform), thread_word, workers, config))
    }

    fn assemble(
        services: Box<dyn Services>,
        thread_word: Option<ThreadWordFn>,
        own_workers: usize,
        config: Config,
    ) -> Self {
        let services: Arc<dyn Services> = services.into();
        let (helpers, help_hook) = config.helpers.unzip();
        let seats = match thread_word {
            Some(_) => SeatCounts {
                workers: own_workers + config.lent_threads,
                helpers: helpers.unwrap_or(0),
                callers: config.callers,
            },
            None => SeatCounts::default(),
        };
        let workers = seats.workers + seats.helpers;
        let queue_capacity = config.queue_capacity.unwrap_or(MAX_SLOTS).min(MAX_SLOTS);
        let rings = if workers == 0 { 0 } else { queue_capacity.div_ceil(8).min(ARENA_RINGS) };
        // With two workers or more, the default cap leaves one idle that can decode.
        let has_place_for_loads = config.background_cap.is_none();
        let needs_standby = has_place_for_loads && workers == 1 && own_workers == 1;

        let shared = Arc::new_cyclic(|shared: &Weak<Shared>| {
            let shared = shared.clone();
            let call_helper = help_hook.map(|hook| -> Box<dyn Fn() + Send + Sync> {
                Box::new(move || {
                    let shared = shared.upgrade().expect("the pool is in use");
                    hook(Helper::new(Self::view_of(shared)));
                })
            });
            let settings = Settings {
                thread_word,
                seats,
                queue_capacity,
                background_cap: config.background_cap.unwrap_or(workers / 2).max(1),
                spin: config.spin,
                call_helper,
            };
            Shared {
                arena: Arena::new(rings, workers + 1),
                burst: CachePadded::default(),
                lane: Lane::new(&*services, config.background_capacity, has_place_for_loads),
                standby: needs_standby.then(|| Standby::new(services.parker())),
                shuffle: config.seed.map(Shuffle::new),
                stopping: AtomicBool::new(false),
                scheduler: Scheduler::new(services, settings),
            }
        });
        let mut pool = Self::view_of(shared);
        pool.owner = true;
        pool
    }

    fn view_of(shared: Arc<Shared>) -> Self {
        let thread_word_if_sharing = shared.scheduler.thread_word_if_sharing();
        Self { shared, thread_word_if_sharing, owner: false }
    }

    /// How many threads can work beside a caller, lent threads and helpers included.
    #[inline]
    pub fn workers(&self) -> usize {
        self.scheduler().workers
    }

    /// This thread's number, below [`thread_index_bound`](Self::thread_index_bound): for scratch space
    /// of each thread's own, and for C libraries. No two threads have the same one at the same time.
    ///
    /// The thread that made the pool is number 0, and the workers follow. Any other thread has a
    /// number only while it is inside [`scope`](Self::scope), [`frame_jobs`](Self::frame_jobs), a
    /// graph run or a loop that is split among threads. It gets none if [`Config::callers`] threads
    /// have one already, nor in a seeded or single-threaded pool. Where there is neither a
    /// [`Platform`] nor the standard library, every caller counts as the maker.
    ///
    /// Nested calls see the same number. A thread that calls the pool runs other jobs inside that call,
    /// so it must not hold its scratch space across one.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let rays: Vec<_> = (0..pool.thread_index_bound()).map(|_| AtomicU32::new(0)).collect();
    /// pool.for_each(0..1000, 50, |_| {
    ///     let thread = pool.thread_index().expect("the maker and the workers have one");
    ///     rays[thread].fetch_add(1, Relaxed);
    /// });
    /// assert_eq!(rays.into_iter().map(AtomicU32::into_inner).sum::<u32>(), 1000);
    /// ```
    pub fn thread_index(&self) -> Option<usize> {
        self.scheduler().current_seat()
    }

    /// What every [`thread_index`](Self::thread_index) is below: one for the pool's maker, and one for
    /// each of its [`workers`](Self::workers) and [`Config::callers`]. It never changes.
    pub fn thread_index_bound(&self) -> usize {
        self.scheduler().seat_count().max(1)
    }

    /// The time on the platform's monotonic clock.
    pub fn now(&self) -> Duration {
        self.scheduler().now()
    }

    /// The record of what runs on this pool, which is off until it is started.
    #[inline]
    pub fn trace(&self) -> &Trace {
        &self.scheduler().trace
    }

    /// A cloneable way to submit background jobs that does not keep the threads alive.
    ///
    /// ```
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let spawner = pool.spawner();
    /// assert_eq!(spawner.spawn(0, |_| 7)?.wait()?, 7);
    ///
    /// drop(pool);
    /// assert!(spawner.spawn(0, |_| 7).unwrap_err().is_closed());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn spawner(&self) -> Spawner {
        Spawner::new(self.view())
    }

    pub(crate) fn view(&self) -> Self {
        Self::view_of(self.shared.clone())
    }

    #[inline]
    pub(crate) fn scheduler(&self) -> &Scheduler {
        &self.shared.scheduler
    }

    /// The choices of a seeded pool, which has no workers and orders all frame work by them.
    #[inline]
    pub(crate) fn shuffle(&self) -> Option<&Shuffle> {
        self.shared.shuffle.as_ref()
    }

    /// Whether a seeded pool runs now a job that is being forked, as another thread might have.
    #[inline]
    pub(crate) fn is_reordered(&self) -> bool {
        self.shuffle().is_some_and(Shuffle::coin)
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.shared.stopping.load(Ordering::Relaxed)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        /// Ends the shutdown, also if a job's destructor panics.
        struct Finish<'a>(&'a Pool);

        impl Drop for Finish<'_> {
            fn drop(&mut self) {
                let scheduler = self.0.scheduler();
                while let Some(job) = self.0.shared.lane.next_cancelled() {
                    scheduler.ignore_panic(|| drop(job));
                }
                if !scheduler.is_in_own_job() {
                    scheduler.services.join_threads();
                }
            }
        }

        if !self.owner {
            return;
        }
        self.shared.stopping.store(true, Ordering::Relaxed);
        self.shared.lane.close();
        self.scheduler().wake_all();
        if let Some(standby) = &self.shared.standby {
            standby.wake();
        }
        let _finish = Finish(self);
        // Before the join, because a running job may be waiting for a queued one. One at a time,
        // because a destructor may wait for another queued job, and must then find it in the queue.
        while let Some(job) = self.shared.lane.next_cancelled() {
            drop(job);
        }
    }
}

// A panic leaves the pool usable.
impl UnwindSafe for Pool {}
impl RefUnwindSafe for Pool {}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("workers", &self.workers()).finish_non_exhaustive()
    }
}
