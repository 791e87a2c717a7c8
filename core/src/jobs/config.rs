//! The capacities and policies that are fixed when a pool is made.

use super::Helper;
use crate::sync::Arc;
use alloc::boxed::Box;
use core::fmt;
use core::time::Duration;

/// The most that [`Config::queue_capacity`] can be given.
const LARGEST_LIMIT: usize = 32;

pub(crate) type HelpHook = Arc<dyn Fn(Helper) + Send + Sync>;

/// The settings of a [`Pool`](super::Pool) that mean the same on every backend.
///
/// ```
/// # use framemill_core::jobs::{Config, Pool};
/// let config = Config::new().background_capacity(1);
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, config);
/// // A pool with these settings and no workers has room for one waiting job.
/// assert!(pool.spawn(0, |_| ()).is_ok());
/// assert!(pool.spawn(0, |_| ()).is_err());
/// ```
#[derive(Clone)]
#[must_use]
pub struct Config {
    pub(crate) callers: usize,
    pub(crate) lent_threads: usize,
    pub(crate) helpers: Option<(usize, HelpHook)>,
    pub(crate) queue_capacity: Option<usize>,
    pub(crate) background_capacity: usize,
    pub(crate) background_cap: Option<usize>,
    pub(crate) spin: Option<Duration>,
    pub(crate) seed: Option<u64>,
}

impl Config {
    /// The default settings.
    pub fn new() -> Self {
        Self {
            callers: 8,
            lent_threads: 0,
            helpers: None,
            queue_capacity: None,
            background_capacity: 4096,
            background_cap: None,
            spin: None,
            seed: None,
        }
    }

    /// How many outside threads may share out work at once, besides the one that makes the pool; 8
    /// by default. Any further caller does its work alone.
    ///
    /// # Panics
    /// If `callers` is zero.
    #[track_caller]
    pub fn callers(mut self, callers: usize) -> Self {
        assert!(callers > 0, "a pool needs room for at least one caller");
        self.callers = callers;
        self
    }

    /// Makes room for threads that the host lends for good, each through
    /// [`Pool::worker`](super::Pool::worker).
    pub fn lent_threads(mut self, threads: usize) -> Self {
        self.lent_threads = threads;
        self
    }

    /// Lets up to `count` of the host's threads help while there is work.
    ///
    /// `hook` is called when there is work to share and no worker is idle. It should pass the
    /// [`Helper`] to one of the host's threads, as in `rayon::spawn(move || helper.help())`. It
    /// runs inside the call that shares the work, such as a loop or a join, so it should be quick,
    /// and it must not panic.
    pub fn helpers(mut self, count: usize, hook: impl Fn(Helper) + Send + Sync + 'static) -> Self {
        let hook: Box<dyn Fn(Helper) + Send + Sync> = Box::new(hook);
        self.helpers = Some((count, hook.into()));
        self
    }

    /// Lowers the number of loops, scopes, graph runs and outermost joins that one thread may share
    /// with other threads at once, which is 256 by default (64 on 32-bit targets). Work nested
    /// deeper runs inline. A low number also saves memory, as the pool keeps fewer queues for large
    /// scopes.
    ///
    /// # Panics
    /// If the number is zero or more than 32.
    #[track_caller]
    pub fn queue_capacity(mut self, offers: usize) -> Self {
        assert!(
            (1..=LARGEST_LIMIT).contains(&offers),
            "the queue capacity must be from 1 to {LARGEST_LIMIT}, not {offers}"
        );
        self.queue_capacity = Some(offers);
        self
    }

    /// How many background jobs may wait to start; 4,096 by default. One more is
    /// [`Refused`](super::Refused).
    ///
    /// # Panics
    /// If `jobs` is zero.
    #[track_caller]
    pub fn background_capacity(mut self, jobs: usize) -> Self {
        assert!(jobs > 0, "the background capacity must be at least 1");
        self.background_capacity = jobs;
        self
    }

    /// How many workers may do background work at once, counting those that help with what it
    /// forks. By default it is half of them, and at least one, and decoding assets gets one more place
    /// while other jobs fill those. A cap that is set here counts decoding too.
    ///
    /// # Panics
    /// If `workers` is zero.
    #[track_caller]
    pub fn background_cap(mut self, workers: usize) -> Self {
        assert!(workers > 0, "the background cap must be at least 1");
        self.background_cap = Some(workers);
        self
    }

    /// Fixes how long an idle worker looks for work before it sleeps. By default each worker learns
    /// the gaps within a frame, and looks for between 8 and 250 µs.
    pub fn spin(mut self, time: Duration) -> Self {
        self.spin = Some(time);
        self
    }

    /// Makes a pool for tests, which has no workers and runs frame work in an order drawn from
    /// `seed`: any order of whole jobs that threads could have produced, and the same one each time.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # use std::sync::Mutex;
    /// # let pool_with = |config| Pool::single_threaded(|| core::time::Duration::ZERO, config);
    /// let order = |seed| {
    ///     let pool = pool_with(Config::new().seed(seed)); // as by `PoolBuilder::config`
    ///     let log = Mutex::new(Vec::new());
    ///     pool.for_each(0..10, 1, |index| log.lock().unwrap().push(index));
    ///     log.into_inner().unwrap()
    /// };
    /// assert_eq!(order(1), order(1));
    /// assert_ne!(order(1), order(2));
    /// ```
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("callers", &self.callers)
            .field("lent_threads", &self.lent_threads)
            .field("helpers", &self.helpers.as_ref().map_or(0, |(count, _)| *count))
            .field("queue_capacity", &self.queue_capacity)
            .field("background_capacity", &self.background_capacity)
            .field("background_cap", &self.background_cap)
            .field("spin", &self.spin)
            .field("seed", &self.seed)
            .finish()
    }
}
