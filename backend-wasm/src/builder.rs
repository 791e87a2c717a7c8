//! The native backend's way to make a pool, so that the same code compiles for a browser.

use core::fmt;
use framemill_core::jobs::{Config, Pool, TooManyWorkers};
use std::sync::Arc;

type Hook = Arc<dyn Fn(usize) + Send + Sync>;

/// A pool with a worker for each core but the page's, if the `web-threads` feature is on and the page
/// allows threads. Otherwise it has none, and background jobs run in [`Pool::pump`].
pub fn pool() -> Pool {
    PoolBuilder::new().build().unwrap_or_else(|_| single_threaded(Config::new()))
}

fn single_threaded(config: Config) -> Pool {
    Pool::single_threaded(crate::global::now, config)
}

/// Sets up a [`Pool`]. Where there are no threads, only [`config`](Self::config) has an effect.
#[derive(Clone, Default)]
#[must_use]
#[cfg_attr(not(feature = "threads"), allow(dead_code, reason = "only threads call the hooks"))]
pub struct PoolBuilder {
    pub(crate) workers: Option<usize>,
    pub(crate) name: Option<String>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) on_start: Option<Hook>,
    pub(crate) on_stop: Option<Hook>,
    pub(crate) config: Config,
}

/// Why a pool could not be started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// More threads were asked for than a pool can track.
    #[error(transparent)]
    TooManyWorkers(#[from] TooManyWorkers),
}

/// Where workers were pinned, which a browser never does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pinning(Vec<Option<usize>>);

impl Pinning {
    /// Each worker's core: `None` for all of them.
    pub fn cores(&self) -> &[Option<usize>] {
        &self.0
    }
}

impl fmt::Display for Pinning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "0 of {} workers pinned", self.0.len())
    }
}

impl PoolBuilder {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many Web Workers to use; by default one fewer than the browser says it can run at once.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// Names the threads `name-0`, `name-1` and so on in a trace; `framemill` by default.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// The size of each worker's stack in bytes; 2 MiB by default.
    pub fn stack_size(self, bytes: usize) -> Self {
        Self { stack_size: Some(bytes), ..self }
    }

    /// Has no effect.
    #[cfg(feature = "pin")]
    pub fn pin(self, _pin: bool) -> Self {
        self
    }

    /// Gives the pool a worker for each of `cores`, unless [`workers`](Self::workers) says otherwise.
    /// None is pinned.
    #[cfg(feature = "pin")]
    pub fn pin_to(self, cores: impl IntoIterator<Item = usize>) -> Self {
        Self { workers: self.workers.or(Some(cores.into_iter().count())), ..self }
    }

    /// Runs `hook` with the worker's number on each worker, before its first job. The page cannot wait
    /// for a worker, so that may be after the pool is returned.
    pub fn on_start(self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        Self { on_start: Some(Arc::new(hook)), ..self }
    }

    /// Runs `hook` with the worker's number on each worker that has started, after its last job.
    pub fn on_stop(self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        Self { on_stop: Some(Arc::new(hook)), ..self }
    }

    /// Sets what is the same on every backend: capacities, spin time and the seed.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Makes the pool. It can be used at once, and its workers join in as they start.
    ///
    /// # Errors
    /// If there are threads, and more than 1,000 are asked for.
    pub fn build(self) -> Result<Pool, StartError> {
        #[cfg(feature = "threads")]
        if crate::threads::are_available() {
            return crate::threads::build_pool(self);
        }
        Ok(single_threaded(self.config))
    }

    /// Makes the pool, with a report that no worker is pinned.
    ///
    /// # Errors
    /// As [`build`](Self::build).
    pub fn build_with_report(self) -> Result<(Pool, Pinning), StartError> {
        let pool = self.build()?;
        let cores = vec![None; pool.workers()];
        Ok((pool, Pinning(cores)))
    }
}

impl fmt::Debug for PoolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolBuilder")
            .field("workers", &self.workers)
            .field("name", &self.name)
            .field("stack_size", &self.stack_size)
            .field("config", &self.config)
            .finish_non_exhaustive()
    }
}
