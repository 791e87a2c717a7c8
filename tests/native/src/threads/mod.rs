//! The cases about jobs, graphs and tasks that need real threads and unwinding.

#[cfg(target_os = "linux")]
mod affinity;
mod algorithms;
mod background;
mod busy;
mod contract;
mod handles;
mod hosting;
mod lifecycle;
mod suspended;
mod tasks;

pub(crate) use algorithms::CASES as ALGORITHMS;
pub(crate) use background::CASES as BACKGROUND;
pub(crate) use busy::CASES as BUSY;
pub(crate) use contract::CASES as CONTRACT;
pub(crate) use handles::CASES as HANDLES;
pub(crate) use hosting::CASES as HOSTING;
pub(crate) use lifecycle::CASES as LIFECYCLE;
pub(crate) use suspended::CASES as SUSPENDED;
pub(crate) use tasks::CASES as TASKS;

use framemill::jobs::Config;
use framemill::{Pool, PoolBuilder};
use framemill_acceptance::Backend;

fn pool_of(workers: usize, config: Config) -> Pool {
    PoolBuilder::new().workers(workers).config(config).build().unwrap()
}

/// The run's number of workers, or `least` if that is more.
fn workers(backend: &dyn Backend, least: usize) -> usize {
    backend.pool().workers().max(least)
}
