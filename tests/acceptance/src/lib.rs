//! The acceptance suite: one set of cases that every backend runs.
//!
//! A runner implements [`Backend`] and calls each of [`cases`]; a case fails by panicking. Cases
//! that need threads, files or a browser live with their runners.

#![no_std]

extern crate alloc;

pub mod assets;
mod graph;
mod heap;
mod jobs;
mod meeting;
#[cfg(doctest)]
mod rejected;
pub mod tasks;
pub mod tools;
mod trace;

pub use heap::{Counting, HeapStats};

use framemill_core::jobs::{Config, Pool};

/// What a case needs from the platform it runs on.
pub trait Backend {
    /// A pool with the runner's number of workers, and otherwise as `config` says.
    fn pool_with(&self, config: Config) -> Pool;

    /// A pool with the runner's number of workers.
    fn pool(&self) -> Pool {
        self.pool_with(Config::new())
    }

    /// Whether memory is a few MiB, so that sizes must shrink.
    fn is_small(&self) -> bool {
        false
    }

    /// The counts of the runner's global allocator, a [`Counting`]. Cases run one at a time.
    fn heap(&self) -> &HeapStats;

    /// Reports a value that must be the same on every backend; the test matrix compares them.
    fn digest(&self, name: &str, value: u64);
}

/// One named check.
#[derive(Clone, Copy)]
pub struct Case {
    /// The name that runners print.
    pub name: &'static str,
    /// The check, which panics to fail.
    pub run: fn(&dyn Backend),
}

/// Lists functions as cases named after them.
#[macro_export]
macro_rules! cases {
    ($($name:ident),* $(,)?) => {
        &[$($crate::Case { name: stringify!($name), run: $name }),*]
    };
}

/// Every case that runs on every backend.
pub fn cases() -> impl Iterator<Item = Case> {
    let groups: &[&[Case]] = &[
        jobs::loops::CASES,
        jobs::items::CASES,
        jobs::algorithms::CASES,
        jobs::handles::CASES,
        jobs::background::CASES,
        jobs::suspended::CASES,
        graph::building::CASES,
        graph::extending::CASES,
        graph::running::CASES,
        tasks::order::CASES,
        tasks::asynchrony::CASES,
        assets::identity::CASES,
        assets::loading::CASES,
        assets::decoding::CASES,
        assets::outages::CASES,
        assets::budget::CASES,
        assets::pressure::CASES,
        assets::costs::CASES,
        assets::ticking::CASES,
        assets::reloading::CASES,
        assets::sources::CASES,
        assets::listing::CASES,
        assets::serving::CASES,
        assets::generating::CASES,
        assets::editing::CASES,
        assets::streaming::CASES,
        assets::endless::CASES,
        assets::views::CASES,
        assets::trees::CASES,
        trace::CASES,
    ];
    groups.iter().flat_map(|group| group.iter().copied())
}
