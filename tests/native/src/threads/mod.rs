//! The cases about jobs, graphs and tasks that need real threads and unwinding.

mod algorithms;
mod background;
mod busy;
mod contract;
mod handles;
mod hosting;
#[cfg(target_os = "linux")]
mod idling;
mod lifecycle;
#[cfg(any(target_os = "linux", windows))]
mod pinning;
mod suspended;
mod tasks;

pub(crate) use algorithms::CASES as ALGORITHMS;
pub(crate) use background::CASES as BACKGROUND;
pub(crate) use busy::CASES as BUSY;
pub(crate) use contract::CASES as CONTRACT;
pub(crate) use handles::CASES as HANDLES;
pub(crate) use hosting::CASES as HOSTING;
#[cfg(target_os = "linux")]
pub(crate) use idling::CASES as IDLING;
pub(crate) use lifecycle::CASES as LIFECYCLE;
#[cfg(any(target_os = "linux", windows))]
pub(crate) use pinning::CASES as PINNING;
#[cfg(target_os = "linux")]
pub(crate) use pinning::ON_LINUX as PINNING_ON_LINUX;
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
