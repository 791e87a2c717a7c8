//! The background queue and its cap. Whoever takes a job out of the queue is the one who runs it.

use super::Refused;
use crate::jobs::Pool;
use crate::platform::{Lock, RawLock};
use crate::sync::{AtomicBool, AtomicUsize, CachePadded, Ordering::Relaxed};
use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use core::cmp::Reverse;

/// Priority, then order of arrival. A job keeps its key between steps.
pub(super) type Key = (Reverse<i32>, u64);

/// A queued job. Dropping it unfinished cancels it, and runs user code: never do so under the lock.
pub(crate) trait Steps: Send {
    /// Runs one step, and says whether there are more.
    fn step(&mut self, pool: &Pool) -> bool;
    fn is_cancelled(&self) -> bool;
    /// Whether a thread is blocked on the job.
    fn is_awaited(&self) -> bool;
}

#[derive(Default)]
struct Queue {
    jobs: BTreeMap<Key, Box<dyn Steps>>,
    arrivals: u64,
    closed: bool,
}

pub(crate) struct Lane {
    queue: CachePadded<Lock<Queue>>,
    /// Mirrors the queue, so that idle workers need not lock it. Written under the lock.
    has_jobs: CachePadded<AtomicBool>,
    /// How many workers are doing background work.
    running: AtomicUsize,
    /// How many steps are running, on workers or not. With none, there are no forks to look for.
    stepping: AtomicUsize,
    cap: usize,
    capacity: usize,
}

/// One of a count, until dropped.
pub(crate) struct Counted<'a>(&'a AtomicUsize);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Lane {
    pub(crate) fn new(lock: Box<dyn RawLock>, capacity: usize, cap: usize) -> Self {
        let queue = CachePadded::new(Lock::new(lock, Queue::default()));
        Self {
            queue,
            has_jobs: CachePadded::default(),
            running: AtomicUsize::new(0),
            stepping: AtomicUsize::new(0),
            cap,
            capacity,
        }
    }

    pub(super) fn cap(&self) -> usize {
        self.cap
    }

    pub(crate) fn has_jobs(&self) -> bool {
        self.has_jobs.load(Relaxed)
    }

    pub(crate) fn has_permit(&self) -> bool {
        self.running.load(Relaxed) < self.cap
    }

    pub(crate) fn may_have_forks(&self) -> bool {
        self.stepping.load(Relaxed) > 0
    }

    pub(super) fn stepping(&self) -> Counted<'_> {
        self.stepping.fetch_add(1, Relaxed);
        Counted(&self.stepping)
    }

    /// The right to do background work, if the cap allows.
    pub(crate) fn permit(&self) -> Option<Counted<'_>> {
        let one_more = |running| (running < self.cap).then_some(running + 1);
        self.running.fetch_update(Relaxed, Relaxed, one_more).ok().map(|_| Counted(&self.running))
    }

    fn edit<R>(&self, change: impl FnOnce(&mut Queue) -> R) -> R {
        self.queue.with(|queue| {
            let result = change(queue);
            if self.has_jobs() == queue.jobs.is_empty() {
                self.has_jobs.store(!queue.jobs.is_empty(), Relaxed);
            }
            result
        })
    }

    /// Queues `entry(job)`, or hands `job` back.
    pub(super) fn push<F>(
        &self,
        priority: i32,
        job: F,
        entry: impl FnOnce(F) -> Box<dyn Steps>,
    ) -> Result<Key, Refused<F>> {
        self.edit(|queue| {
            if queue.closed || queue.jobs.len() >= self.capacity {
                return Err(Refused { job, closed: queue.closed });
            }
            queue.arrivals += 1;
            let key = (Reverse(priority), queue.arrivals);
            queue.jobs.insert(key, entry(job));
            Ok(key)
        })
    }

    pub(super) fn pop(&self) -> Option<(Key, Box<dyn Steps>)> {
        self.edit(|queue| queue.jobs.pop_first())
    }

    pub(super) fn remove(&self, key: Key) -> Option<Box<dyn Steps>> {
        self.edit(|queue| queue.jobs.remove(&key))
    }

    /// Queues a job that has more steps, however full the queue is. Returns it instead if it must go
    /// straight on: its waiter has already looked in the queue, and is asleep.
    ///
    /// A handle sets its flag and then takes the lock, so it finds the job or the job sees the flag.
    pub(super) fn put_back(&self, key: Key, job: Box<dyn Steps>) -> Option<Box<dyn Steps>> {
        let (job, cancelled) = self.edit(|queue| {
            let cancelled = queue.closed || job.is_cancelled();
            if cancelled || job.is_awaited() {
                return (Some(job), cancelled);
            }
            (queue.jobs.insert(key, job), false)
        });
        job.filter(|_| !cancelled)
    }

    /// Refuses all later jobs, and returns the queued ones to be dropped.
    pub(crate) fn close(&self) -> impl Sized + use<> {
        self.edit(|queue| {
            queue.closed = true;
            core::mem::take(&mut queue.jobs)
        })
    }
}
