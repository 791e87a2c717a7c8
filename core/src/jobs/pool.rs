//! The pool: what its threads share, and its life from construction to drop.

use super::background::Lane;
use super::config::HelpHook;
use super::loops::Burst;
use super::sched::{Seats, Sleepers};
use super::shuffle::Shuffle;
use super::{Config, Spawner};
use crate::platform::{Clock, ClockOnly, Panic, Platform, Services, ThreadWord};
use crate::sync::{Arc, AtomicBool, CachePadded, Ordering};
use crate::trace::Trace;
use alloc::boxed::Box;
use core::fmt;
use core::panic::{RefUnwindSafe, UnwindSafe};
use core::time::Duration;

/// The counts of sleepers and visitors are ten-bit fields.
const MAX_THREADS: usize = 1000;

/// Runs jobs. The engine owns one, and lends `&Pool` to any thread or job (not to an interrupt).
///
/// Dropping it cancels the queued background jobs, wakes their waiters and joins its workers.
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
    pub(crate) shared: Arc<Shared>,
    /// `None` in a pool that never shares work. Kept here because every join reads it.
    pub(crate) thread_word: Option<fn() -> *const ThreadWord>,
    /// False in the views that workers and spawners hold, which do not stop the pool.
    owner: bool,
}

pub(crate) struct Shared {
    pub(crate) services: Arc<dyn Services>,
    pub(crate) trace: Trace,
    pub(crate) seats: Seats,
    pub(crate) sleepers: Sleepers,
    pub(crate) lane: Lane,
    pub(crate) burst: CachePadded<Burst>,
    pub(crate) help_hook: Option<HelpHook>,
    pub(crate) shuffle: Option<Shuffle>,
    pub(crate) workers: usize,
    /// How many bits it takes to number the workers and a caller.
    pub(crate) thread_bits: u32,
    pub(crate) spin: Duration,
    pub(crate) stopping: AtomicBool,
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
    pub fn single_threaded(clock: impl Clock, config: Config) -> Self {
        Self::assemble(Box::new(ClockOnly(clock)), None, 0, config)
    }

    /// A pool for a backend with threads. It starts none: the backend takes `workers` times from
    /// [`worker`](Self::worker), and runs each on a thread or core.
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
        thread_word: Option<fn() -> *const ThreadWord>,
        workers: usize,
        config: Config,
    ) -> Self {
        let (helpers, help_hook) = config.helpers.unzip();
        let (workers, helpers, callers) = match thread_word {
            Some(_) => (workers + config.lent_threads, helpers.unwrap_or(0), config.callers),
            None => (0, 0, 0),
        };
        let cap = config.background_cap.unwrap_or((workers + helpers) / 2).max(1);
        let services: Arc<dyn Services> = services.into();
        let (maker, counts) = (thread_word.map(|word| word()), [workers, helpers, callers]);
        let seats = Seats::new(&*services, maker, counts, config.queue_capacity);
        let shared = Shared {
            trace: Trace::new(services.clone(), thread_word, seats.len()),
            seats,
            sleepers: Sleepers::new(helpers),
            lane: Lane::new(services.raw_lock(), config.background_capacity, cap),
            burst: CachePadded::default(),
            help_hook,
            shuffle: config.seed.map(Shuffle::new),
            workers: workers + helpers,
            thread_bits: (workers + helpers + 1).next_power_of_two().ilog2(),
            spin: config.spin,
            stopping: AtomicBool::new(false),
            services,
        };
        Self { shared: Arc::new(shared), thread_word, owner: true }
    }

    /// How many threads can work beside a caller, lent threads and helpers included.
    #[inline]
    pub fn workers(&self) -> usize {
        self.shared.workers
    }

    /// The time on the platform's monotonic clock.
    pub fn now(&self) -> Duration {
        self.shared.services.now()
    }

    /// The record of what runs on this pool, which is off until it is started.
    #[inline]
    pub fn trace(&self) -> &Trace {
        &self.shared.trace
    }

    /// A cloneable way to submit background jobs that does not keep the threads alive.
    pub fn spawner(&self) -> Spawner {
        Spawner::new(self.view())
    }

    pub(crate) fn view(&self) -> Self {
        Self { shared: self.shared.clone(), thread_word: self.thread_word, owner: false }
    }

    #[inline]
    pub(crate) fn shuffle(&self) -> Option<&Shuffle> {
        self.shared.shuffle.as_ref()
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.shared.stopping.load(Ordering::Relaxed)
    }

    /// Calls `job`, catching its panic where the platform can.
    pub(crate) fn catch<R>(&self, job: impl FnOnce() -> R) -> Result<R, Panic> {
        let (mut job, mut result) = (Some(job), None);
        self.shared.services.catch(&mut || result = job.take().map(|job| job()))?;
        Ok(result.expect("`Platform::catch` must call its job"))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if self.owner {
            self.shared.stopping.store(true, Ordering::Relaxed);
            let cancelled = self.shared.lane.close();
            self.wake_all();
            // Before the join, because a running job may be waiting for a queued one.
            drop(cancelled);
            self.shared.services.join_threads();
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
