//! What the threads of a pool share in order to hand each other frame work.

use super::current_joins::{ThreadWordFn, thread_tag};
use super::permits::Permits;
use super::seats::{SeatCounts, Seats};
use super::sleep::Sleepers;
use crate::platform::{Panic, Services};
use crate::sync::Arc;
use crate::trace::Trace;
use alloc::boxed::Box;
use core::time::Duration;

pub(crate) struct Settings {
    /// `None` if work is never shared.
    pub(crate) thread_word: Option<ThreadWordFn>,
    pub(crate) seats: SeatCounts,
    /// How many of a seat's slots may be used.
    pub(crate) queue_capacity: usize,
    pub(crate) background_cap: usize,
    /// The length of a spin, if the user has fixed it.
    pub(crate) spin: Option<Duration>,
    /// Asks the host for one of its threads.
    pub(crate) call_helper: Option<Box<dyn Fn() + Send + Sync>>,
}

pub(crate) struct Scheduler {
    pub(crate) services: Arc<dyn Services>,
    pub(crate) trace: Trace,
    pub(crate) seats: Seats,
    pub(crate) sleepers: Sleepers,
    pub(crate) permits: Permits,
    /// The threads that can work beside a caller, helpers included.
    pub(crate) workers: usize,
    /// How many bits it takes to number the workers and a caller.
    pub(crate) thread_bits: u32,
    /// Whether `Platform::fence_all_threads` works.
    pub(crate) can_fence_all_threads: bool,
    /// How many threads can run at once, or the largest number if that is not known.
    pub(super) cores: usize,
    /// The [`thread_tag`] of the thread that made the pool.
    pub(super) maker: Option<usize>,
    pub(super) settings: Settings,
}

impl Scheduler {
    pub(crate) fn new(services: Arc<dyn Services>, settings: Settings) -> Self {
        let workers = settings.seats.workers + settings.seats.helpers;
        let seats = Seats::new(&*services, settings.thread_word.map(|word| word()), settings.seats);
        Self {
            trace: Trace::new(services.clone(), settings.thread_word, seats.all.len()),
            seats,
            sleepers: Sleepers::new(settings.seats.helpers),
            permits: Permits::new(settings.background_cap),
            workers,
            thread_bits: (workers + 1).next_power_of_two().ilog2(),
            can_fence_all_threads: workers > 0 && services.fence_all_threads(),
            cores: services.cores().unwrap_or(usize::MAX).max(1),
            maker: thread_tag(settings.thread_word),
            services,
            settings,
        }
    }

    /// `None` if there is no thread to share work with.
    pub(crate) fn thread_word_if_sharing(&self) -> Option<ThreadWordFn> {
        self.settings.thread_word.filter(|_| self.workers > 0)
    }

    #[inline]
    pub(crate) fn now(&self) -> Duration {
        self.services.now()
    }

    /// Whether there are more threads than cores, so that one that spins may keep another from working.
    pub(super) fn is_crowded(&self) -> bool {
        self.workers >= self.cores
    }

    pub(crate) fn seat_count(&self) -> usize {
        self.seats.all.len()
    }

    /// How many offers one thread may have out.
    pub(crate) fn queue_capacity(&self) -> usize {
        self.settings.queue_capacity
    }

    /// A hint of how many workers and helpers would have to be woken to take work.
    pub(crate) fn resting(&self) -> usize {
        self.sleepers.counts().resting()
    }

    /// Calls `job`, catching its panic where the platform can.
    pub(crate) fn catch<R>(&self, job: impl FnOnce() -> R) -> Result<R, Panic> {
        let mut job = Some(job);
        let mut result = None;
        self.services.catch(&mut || result = job.take().map(|job| job()))?;
        Ok(result.expect("`Platform::catch` must call its job"))
    }

    /// Runs a clean-up whose panic nobody could receive, because another is already on its way.
    pub(crate) fn ignore_panic(&self, clean_up: impl FnOnce()) {
        let mut outcome = self.catch(clean_up);
        // What a panic carries is the user's too, and may panic as it drops.
        while let Err(panic) = outcome {
            outcome = self.catch(|| drop(panic));
        }
    }
}
