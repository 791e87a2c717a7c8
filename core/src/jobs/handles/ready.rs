//! A queue of the numbers of jobs that may start, oldest first.
//!
//! A job is pushed at most once between two resets, so the queue never fills and never wraps round.

use crate::jobs::shuffle::Shuffle;
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{AtomicU32, CachePadded};
use alloc::boxed::Box;

const EMPTY: u32 = u32::MAX;

pub(super) struct ReadyQueue {
    head: CachePadded<AtomicU32>,
    tail: CachePadded<AtomicU32>,
    jobs: Box<[AtomicU32]>,
}

impl ReadyQueue {
    pub(super) fn new(capacity: usize) -> Self {
        let jobs = (0..capacity).map(|_| AtomicU32::new(EMPTY)).collect();
        Self { head: CachePadded::default(), tail: CachePadded::default(), jobs }
    }

    pub(super) fn reset(&mut self) {
        let used = self.tail.swap(0, Relaxed) as usize;
        self.jobs[..used].iter().for_each(|job| job.store(EMPTY, Relaxed));
        self.head.store(0, Relaxed);
    }

    /// Until the job has been stored, it hides those that are pushed after it. So every pusher must
    /// afterwards tell those who may be waiting.
    pub(super) fn push(&self, job: u32) {
        let at = self.tail.fetch_add(1, Relaxed);
        // Release, paired with `job_at`: whoever pops the job sees that it is ready.
        self.jobs[at as usize].store(job, Release);
    }

    fn job_at(&self, at: u32) -> Option<u32> {
        Some(self.jobs.get(at as usize)?.load(Acquire)).filter(|&job| job != EMPTY)
    }

    pub(super) fn pop(&self) -> Option<u32> {
        let step = |at| self.job_at(at).map(|_| at + 1);
        self.job_at(self.head.fetch_update(Relaxed, Relaxed, step).ok()?)
    }

    /// Pops the job that the seed picks. A seeded pool has one thread.
    pub(super) fn pop_any(&self, shuffle: &Shuffle) -> Option<u32> {
        let len = self.len();
        let oldest = self.pop()?;
        let picked = self.head.load(Relaxed) as usize - 1 + shuffle.below(len);
        Some(self.jobs[picked].swap(oldest, Relaxed))
    }

    /// About how many jobs can be popped: zero only if none can.
    pub(super) fn len(&self) -> usize {
        let head = self.head.load(Relaxed);
        match self.job_at(head) {
            Some(_) => self.tail.load(Relaxed).saturating_sub(head).max(1) as usize,
            None => 0,
        }
    }
}
