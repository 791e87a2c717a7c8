//! The native backend's way to make a pool, so that the same code compiles for a browser.

use framemill_core::jobs::{Config, Pool};

/// A pool with no workers, timed by `performance.now`. Background jobs run in [`Pool::pump`].
pub fn pool() -> Pool {
    Pool::single_threaded(crate::global::now, Config::new())
}

/// Sets up a [`Pool`]. A browser has one thread, so only [`config`](Self::config) has an effect.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PoolBuilder {
    config: Config,
}

/// Why a pool could not be started, which in a browser never happens.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {}

/// Where workers were pinned. In a browser there are none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pinning(());

impl Pinning {
    /// Each worker's core: an empty list.
    pub fn cores(&self) -> &[Option<usize>] {
        &[]
    }
}

impl PoolBuilder {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has no effect: the pool has no workers.
    pub fn workers(self, _workers: usize) -> Self {
        self
    }

    /// Has no effect.
    pub fn name(self, _name: impl Into<String>) -> Self {
        self
    }

    /// Has no effect.
    pub fn stack_size(self, _bytes: usize) -> Self {
        self
    }

    /// Has no effect.
    #[cfg(feature = "pin")]
    pub fn pin(self, _pin: bool) -> Self {
        self
    }

    /// Has no effect.
    pub fn on_start(self, _hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self
    }

    /// Has no effect.
    pub fn on_stop(self, _hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self
    }

    /// Sets what is the same on every backend: capacities and the seed.
    pub fn config(self, config: Config) -> Self {
        Self { config }
    }

    /// Makes the pool.
    pub fn build(self) -> Result<Pool, StartError> {
        Ok(Pool::single_threaded(crate::global::now, self.config))
    }

    /// Makes the pool, with an empty report.
    pub fn build_with_report(self) -> Result<(Pool, Pinning), StartError> {
        Ok((self.build()?, Pinning(())))
    }
}
