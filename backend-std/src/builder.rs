//! Starting a pool's threads.

use crate::core_count::core_count;
use crate::pinning::{Pin, Pinning, Wanted};
use crate::placement::register_worker;
use crate::platform::{Native, Threads, lock};
use framemill_core::jobs::{Config, Pool, TooManyWorkers};
use std::sync::{Arc, mpsc};
use std::{fmt, io, thread};

type Hook = Arc<dyn Fn(usize) + Send + Sync>;

/// A pool with a worker for each core but the caller's. If the system will not start them, it logs a
/// warning and gives a pool with none; use [`PoolBuilder`] to get the error instead.
///
/// ```
/// # use framemill_std as framemill;
/// let pool = framemill::pool();
/// let mut squares = [1, 2, 3];
/// pool.for_each(&mut squares, 1, |n| *n *= *n);
/// assert_eq!(squares, [1, 4, 9]);
/// ```
pub fn pool() -> Pool {
    PoolBuilder::new().build().unwrap_or_else(|error| {
        log::warn!("{error}; continuing with no workers");
        PoolBuilder::new().workers(0).build().expect("a pool with no workers starts no thread")
    })
}

/// Sets up a [`Pool`] and its worker threads.
///
/// ```
/// # use framemill_std::PoolBuilder;
/// let pool = PoolBuilder::new().workers(3).name("jobs").stack_size(1 << 20).build()?;
/// assert_eq!(pool.workers(), 3);
/// # Ok::<(), framemill_std::StartError>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct PoolBuilder {
    workers: Option<usize>,
    name: Option<String>,
    stack_size: Option<usize>,
    pin: Wanted,
    on_start: Option<Hook>,
    on_stop: Option<Hook>,
    config: Config,
}

/// Why a pool could not be started. No thread is left running.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// More threads were asked for than a pool can track.
    #[error(transparent)]
    TooManyWorkers(#[from] TooManyWorkers),
    /// A worker did not start.
    #[error("could not start worker {worker}: {cause}")]
    #[non_exhaustive]
    Thread {
        /// Its number, from zero.
        worker: usize,
        /// What the system said.
        cause: io::Error,
    },
}

impl PoolBuilder {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many threads to start; by default one fewer than the computer can run at once, because
    /// the caller works too. Zero is allowed.
    pub fn workers(mut self, workers: usize) -> Self {
        self.workers = Some(workers);
        self
    }

    /// Names the threads `name-0`, `name-1` and so on; `framemill` by default. A pool with one
    /// worker may also start `name-standby`, to decode assets while background jobs hold that worker.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// The size of each worker's stack in bytes; the standard library's default otherwise.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = Some(bytes);
        self
    }

    /// Pins each worker to a core of its own, among those that the calling thread may use and no other
    /// pool is pinned to. One is left for the caller, which is never pinned: on Linux and Windows the
    /// one it is on, and elsewhere the first. Every physical core gets one thread before any gets two.
    ///
    /// Workers beyond the cores stay unpinned, and so do all on macOS, which has no way to pin.
    /// [`build_with_report`](Self::build_with_report) says what the system granted.
    ///
    /// It is off by default, because a thread started from a pinned one inherits its single core: a
    /// library that starts its own pool on first use inside a job would get one thread.
    /// Also, Linux may later move the caller onto a worker's core and leave it there, so pin the caller
    /// too, once it has started its other threads, to a core that the report does not list.
    #[cfg(feature = "pin")]
    pub fn pin(mut self, pin: bool) -> Self {
        self.pin = if pin { Wanted::FreeCores } else { Wanted::Unpinned };
        self
    }

    /// Like [`pin`](Self::pin), but pins the first worker to the first of `cores`, and so on, whoever
    /// else uses them. The pool has a worker for each, unless [`workers`](Self::workers) says otherwise.
    /// Of this and `pin`, the later call counts.
    ///
    /// The numbers are the system's. On Windows, a processor's is 64 times its group plus its number
    /// in the group. A worker whose core does not exist, or is refused, stays unpinned.
    ///
    /// ```
    /// # use framemill_std::PoolBuilder;
    /// let (pool, pinning) = PoolBuilder::new().pin_to([2, 4, 6]).build_with_report()?;
    /// assert_eq!(pool.workers(), 3);
    /// println!("{pinning}");
    /// # Ok::<(), framemill_std::StartError>(())
    /// ```
    #[cfg(feature = "pin")]
    pub fn pin_to(mut self, cores: impl IntoIterator<Item = usize>) -> Self {
        self.pin = Wanted::Listed(cores.into_iter().collect());
        self
    }

    /// Runs `hook` with the worker's number on each worker, before the pool is returned. The
    /// standby thread (see [`name`](Self::name)) has no number, and runs neither hook.
    pub fn on_start(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.on_start = Some(Arc::new(hook));
        self
    }

    /// Runs `hook` with the worker's number on each worker, after its last job.
    pub fn on_stop(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.on_stop = Some(Arc::new(hook));
        self
    }

    /// Sets what is the same on every backend: capacities, spin time, lent threads and the seed.
    ///
    /// ```
    /// # use framemill_core::jobs::Config;
    /// # use framemill_std::PoolBuilder;
    /// let pool = PoolBuilder::new().workers(0).config(Config::new().lent_threads(1)).build()?;
    /// assert_eq!(pool.workers(), 1);
    /// assert!(pool.worker().is_some()); // to run on a thread of your own
    /// # Ok::<(), framemill_std::StartError>(())
    /// ```
    pub fn config(mut self, config: Config) -> Self {
        self.config = config;
        self
    }

    /// Starts the workers.
    ///
    /// ```
    /// # use framemill_std::{PoolBuilder, StartError};
    /// let pool = PoolBuilder::new().workers(2).build()?;
    /// assert_eq!(pool.join(|| 1, || 2), (1, 2));
    ///
    /// let refused = PoolBuilder::new().workers(5000).build();
    /// assert!(matches!(refused, Err(StartError::TooManyWorkers(_))));
    /// # Ok::<(), StartError>(())
    /// ```
    ///
    /// # Errors
    /// If there are more than 1,000 threads in all, or one does not start, or the
    /// [`on_start`](Self::on_start) hook panics.
    pub fn build(self) -> Result<Pool, StartError> {
        self.build_with_report().map(|(pool, _)| pool)
    }

    /// Starts the workers, and says where each was pinned.
    ///
    /// ```
    /// # use framemill_std::PoolBuilder;
    /// let (pool, pinning) = PoolBuilder::new().workers(2).build_with_report()?;
    /// assert_eq!(pool.workers(), 2);
    /// assert_eq!(pinning.cores(), [None, None]); // Pinning is off by default.
    /// # Ok::<(), framemill_std::StartError>(())
    /// ```
    ///
    /// # Errors
    /// As [`build`](Self::build). A core that is refused is no error.
    pub fn build_with_report(self) -> Result<(Pool, Pinning), StartError> {
        let available = core_count();
        let workers = self.workers.unwrap_or(match &self.pin {
            Wanted::Listed(cores) => cores.len(),
            _ => available.map_or(0, |cores| cores - 1),
        });
        let is_crowded = available.is_some_and(|cores| workers >= cores);
        let threads = Threads::default();
        let platform = Native::new(threads.clone(), available, self.thread("standby").ok());
        let pool = Pool::new(platform, workers, self.config.clone())?;
        let mut pins = self.pin.take(workers).into_iter();
        let mut cores = Vec::new();
        for (index, worker) in (0..workers).map_while(|index| Some((index, pool.worker()?))) {
            let (started, report) = mpsc::channel();
            let pin = pins.next();
            let on_start = self.on_start.clone();
            let on_stop = self.on_stop.clone();
            let failed = |cause| StartError::Thread { worker: index, cause };
            let thread = self.thread(index).and_then(|thread| {
                thread.spawn(move || {
                    // It is held until the thread ends.
                    let pin = pin.and_then(Pin::apply);
                    register_worker(is_crowded);
                    if let Some(hook) = on_start {
                        hook(index);
                    }
                    // The builder listens for as long as it has not failed.
                    let _ = started.send(pin.as_ref().map(Pin::core));
                    worker.run();
                    if let Some(hook) = on_stop {
                        hook(index);
                    }
                })
            });
            lock(&threads).push(thread.map_err(failed)?);
            let hook_panicked = |_| failed(io::Error::other("its start hook panicked"));
            cores.push(report.recv().map_err(hook_panicked)?);
        }
        Ok((pool, Pinning::new(cores)))
    }

    fn thread(&self, suffix: impl fmt::Display) -> io::Result<thread::Builder> {
        let name = self.name.as_deref().unwrap_or("framemill");
        if name.contains('\0') {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "its name contains a NUL"));
        }
        let thread = thread::Builder::new().name(format!("{name}-{suffix}"));
        Ok(self.stack_size.into_iter().fold(thread, thread::Builder::stack_size))
    }
}

impl fmt::Debug for PoolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolBuilder")
            .field("workers", &self.workers)
            .field("name", &self.name)
            .field("stack_size", &self.stack_size)
            .field("pin", &self.pin)
            .field("config", &self.config)
            .finish_non_exhaustive()
    }
}
