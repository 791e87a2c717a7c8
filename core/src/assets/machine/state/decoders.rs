//! How many threads decode, and what they have been lent.

use crate::assets::Size;
use crate::assets::machine::protocol::{Attempt, Config};
use alloc::collections::BTreeMap;

#[derive(Default)]
pub(crate) struct Decoders {
    /// Background jobs that are queued or running.
    jobs: usize,
    /// Threads that have tasks now, whether as such a job or not.
    busy: usize,
    /// Attempts that were given up while a decoder had their task, with their charge.
    abandoned: BTreeMap<Attempt, Size>,
}

impl Decoders {
    /// Counts, and returns, how many more jobs to start for `waiting` pieces of work.
    pub(crate) fn hire(&mut self, waiting: usize, config: &Config) -> usize {
        // A job that could take no task would stop at once, and be started again.
        if waiting == 0 || !self.may_decode(config) {
            return 0;
        }
        let more = (waiting + self.busy).min(config.decoder_jobs).saturating_sub(self.jobs);
        self.jobs += more;
        more
    }

    pub(crate) fn job_stopped(&mut self) {
        self.jobs -= 1;
    }

    pub(crate) fn may_decode(&self, config: &Config) -> bool {
        self.busy < config.max_decodes
    }

    /// How many of `runnable` loads one thread may take, leaving some for the others.
    pub(crate) fn share_of(&self, runnable: usize) -> usize {
        runnable.div_ceil(self.jobs.max(1))
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.busy > 0
    }

    pub(crate) fn began_tasks(&mut self) {
        self.busy += 1;
    }

    pub(crate) fn ended_tasks(&mut self) {
        self.busy -= 1;
    }

    pub(crate) fn abandon(&mut self, attempt: Attempt, charge: Size) {
        self.abandoned.insert(attempt, charge);
    }

    /// The charge of an attempt that has come back, if it was given up meanwhile.
    pub(crate) fn take_abandoned(&mut self, attempt: Attempt) -> Option<Size> {
        self.abandoned.remove(&attempt)
    }

    #[cfg(all(test, not(loom)))]
    pub(crate) fn abandoned_charge(&self) -> Size {
        self.abandoned.values().fold(Size::ZERO, |sum, &charge| sum + charge)
    }
}
