//! The background queue. Whoever takes a job out of it is the one who runs its next step.

use super::Refused;
use crate::jobs::Pool;
use crate::platform::{Lock, Services};
use crate::sync::{AtomicBool, AtomicU32, AtomicUsize, CachePadded, Ordering::Relaxed};
use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::task::Waker;

/// A queued job. Dropping it unfinished cancels it, and runs user code: never do so under the lock.
pub(crate) trait Steps: Send {
    /// Runs one step, and says whether there are more.
    fn step(&mut self, pool: &Pool) -> bool;
    fn is_cancelled(&self) -> bool;
    /// Whether its next step must wait for other jobs, or for its future to be woken.
    fn is_suspended(&self) -> bool;
    /// Whether a thread is blocked on the job.
    fn is_awaited(&self) -> bool;
    /// Gives the job to that thread, to run the steps that remain.
    fn hand_to_waiter(self: Box<Self>);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    User,
    /// It decodes assets. Users' jobs can crowd it out of neither the queue nor the workers.
    Load,
}

/// What names a job and orders it, for its whole life.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    id: u64,
    pub(super) priority: i32,
    class: Class,
}

/// A job that is out of the queue.
pub(super) struct Taken {
    pub(super) ticket: Ticket,
    pub(super) steps: Box<dyn Steps>,
}

/// Priority, then turn. A job gets a new turn after each step, so equal priorities alternate.
type Key = (Reverse<i32>, u64);

#[derive(Default)]
struct Queue {
    /// By [`Class`].
    jobs: [BTreeMap<Key, Taken>; 2],
    /// The turn of each queued job, by its id.
    turns: BTreeMap<u64, u64>,
    last_turn: u64,
    /// The jobs that cannot take a step yet, by id.
    suspended: BTreeMap<u64, Taken>,
    /// Threads that are blocked on a suspended job. Each is woken once, when a job is next queued.
    watchers: Vec<Waker>,
    closed: bool,
}

impl Queue {
    fn insert(&mut self, job: Taken) {
        let Ticket { id, priority, class } = job.ticket;
        self.last_turn += 1;
        if job.steps.is_suspended() {
            self.suspended.insert(id, job);
            return;
        }
        self.turns.insert(id, self.last_turn);
        self.jobs[class as usize].insert((Reverse(priority), self.last_turn), job);
    }

    fn remove(&mut self, ticket: Ticket) -> Option<Taken> {
        let turn = self.turns.remove(&ticket.id)?;
        self.jobs[ticket.class as usize].remove(&(Reverse(ticket.priority), turn))
    }

    fn first(&self) -> Option<Ticket> {
        let firsts = self.jobs.iter().filter_map(BTreeMap::first_key_value);
        firsts.min_by_key(|(key, _)| *key).map(|(_, job)| job.ticket)
    }

    fn first_load(&self) -> Option<Ticket> {
        self.jobs[Class::Load as usize].first_key_value().map(|(_, job)| job.ticket)
    }
}

/// What idle workers need to know of the queue, so that they need not lock it. It is written under
/// the lock, and whoever writes it fences before looking for sleepers.
#[derive(Default)]
struct Summary {
    has_jobs: AtomicBool,
    has_loads: AtomicBool,
    /// The bits of an `i32`.
    top_priority: AtomicU32,
}

pub(crate) struct Lane {
    queue: CachePadded<Lock<Queue>>,
    summary: CachePadded<Summary>,
    /// How many steps of each [`Class`] are running, on workers or not.
    running: [AtomicUsize; 2],
    capacity: usize,
    /// Whether one load may run beyond the cap.
    has_place_for_loads: bool,
}

/// Counts a step as running, until dropped.
pub(super) struct Running<'a>(&'a AtomicUsize);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Lane {
    pub(crate) fn new(services: &dyn Services, capacity: usize, has_place_for_loads: bool) -> Self {
        Self {
            queue: CachePadded::new(Lock::new(services.raw_lock(), Queue::default())),
            summary: CachePadded::default(),
            running: Default::default(),
            capacity,
            has_place_for_loads,
        }
    }

    /// The priority of the job that would be popped next.
    pub(super) fn top_priority(&self) -> Option<i32> {
        let Summary { has_jobs, top_priority, .. } = &*self.summary;
        has_jobs.load(Relaxed).then(|| top_priority.load(Relaxed).cast_signed())
    }

    fn is_running(&self, class: Class) -> bool {
        self.running[class as usize].load(Relaxed) > 0
    }

    /// Only a job that is running can have forks on offer.
    pub(super) fn may_have_forks(&self) -> bool {
        self.is_running(Class::User) || self.is_running(Class::Load)
    }

    /// With the cap reached: whether a load is queued, and only users' jobs are making progress.
    pub(super) fn is_load_crowded_out(&self) -> bool {
        self.has_place_for_loads
            && self.summary.has_loads.load(Relaxed)
            && self.is_running(Class::User)
            && !self.is_running(Class::Load)
    }

    pub(super) fn count_running(&self, ticket: Ticket) -> Running<'_> {
        let count = &self.running[ticket.class as usize];
        count.fetch_add(1, Relaxed);
        Running(count)
    }

    fn edit<R>(&self, change: impl FnOnce(&mut Queue) -> R) -> R {
        let mut watchers = Vec::new();
        let result = self.queue.with(|queue| {
            let last_turn = queue.last_turn;
            let result = change(queue);
            if queue.last_turn != last_turn {
                watchers = core::mem::take(&mut queue.watchers);
            }
            let first = queue.first().filter(|_| !queue.closed);
            if let Some(first) = first {
                self.summary.top_priority.store(first.priority.cast_unsigned(), Relaxed);
            }
            self.summary.has_jobs.store(first.is_some(), Relaxed);
            self.summary.has_loads.store(!queue.closed && queue.first_load().is_some(), Relaxed);
            result
        });
        watchers.into_iter().for_each(Waker::wake);
        result
    }

    /// Wakes `watcher` when a job is next queued.
    pub(super) fn watch(&self, watcher: &Waker) {
        self.queue.with(|queue| {
            if !queue.watchers.iter().any(|other| other.will_wake(watcher)) {
                queue.watchers.push(watcher.clone());
            }
        });
    }

    /// Queues `into_steps(job, ticket)`, or hands `job` back.
    pub(super) fn push<F>(
        &self,
        class: Class,
        priority: i32,
        job: F,
        into_steps: impl FnOnce(F, Ticket) -> Box<dyn Steps>,
    ) -> Result<Ticket, Refused<F>> {
        self.edit(|queue| {
            // An asset manager bounds the number of its own jobs.
            let waiting = queue.jobs[class as usize].len() + queue.suspended.len();
            let is_full = class == Class::User && waiting >= self.capacity;
            if queue.closed || is_full {
                return Err(Refused { job, closed: queue.closed });
            }
            // Its first turn, which no other job can have.
            let ticket = Ticket { id: queue.last_turn + 1, priority, class };
            queue.insert(Taken { ticket, steps: into_steps(job, ticket) });
            Ok(ticket)
        })
    }

    /// Takes the most urgent job.
    pub(super) fn pop(&self) -> Option<(Taken, Running<'_>)> {
        self.pop_chosen(Queue::first)
    }

    /// Takes the most urgent load, if it is still crowded out.
    pub(super) fn pop_crowded_out_load(&self) -> Option<(Taken, Running<'_>)> {
        self.pop_chosen(|queue| queue.first_load().filter(|_| self.is_load_crowded_out()))
    }

    fn pop_chosen(
        &self,
        choose: impl FnOnce(&Queue) -> Option<Ticket>,
    ) -> Option<(Taken, Running<'_>)> {
        self.edit(|queue| {
            let ticket = choose(queue).filter(|_| !queue.closed)?;
            // Counted under the lock, so that two threads cannot both take the place for loads.
            Some((queue.remove(ticket)?, self.count_running(ticket)))
        })
    }

    /// Takes a job if it is queued. Once the lane is closed, the job is cancelled instead.
    pub(super) fn remove(&self, ticket: Ticket) -> Option<Taken> {
        let (job, closed) = self.edit(|queue| (queue.remove(ticket), queue.closed));
        job.filter(|_| !closed)
    }

    /// Takes a job that is queued or suspended, to be dropped.
    pub(super) fn remove_cancelled(&self, ticket: Ticket) -> Option<Taken> {
        self.edit(|queue| queue.remove(ticket).or_else(|| queue.suspended.remove(&ticket.id)))
    }

    /// Queues a job that was suspended. The caller has published that it no longer is, so if the job is
    /// in a step, [`put_back`](Self::put_back) sees that.
    pub(super) fn resume(&self, ticket: Ticket) {
        self.edit(|queue| {
            if let Some(job) = queue.suspended.remove(&ticket.id) {
                queue.insert(job);
            }
        });
    }

    /// Queues a job that has more steps, however full the queue is, or drops it if it is cancelled.
    /// Returns it instead if it is awaited and can go on: its waiter has already looked in the queue.
    ///
    /// A handle sets its flag and then takes the lock, so it finds the job or the job sees the flag.
    pub(super) fn put_back(&self, job: Taken) -> Option<Taken> {
        let (job, cancelled) = self.edit(|queue| {
            let cancelled = queue.closed || job.steps.is_cancelled();
            if cancelled || job.steps.is_awaited() && !job.steps.is_suspended() {
                return (Some(job), cancelled);
            }
            queue.insert(job);
            (None, false)
        });
        job.filter(|_| !cancelled)
    }

    /// Refuses all later jobs, and lets none start.
    pub(crate) fn close(&self) {
        self.edit(|queue| queue.closed = true);
    }

    /// Once the lane is closed: one of the jobs that were queued, to be dropped.
    pub(crate) fn next_cancelled(&self) -> Option<Box<dyn Steps>> {
        let job = self.edit(|queue| match queue.first() {
            Some(first) => queue.remove(first),
            None => queue.suspended.pop_first().map(|(_, job)| job),
        });
        job.map(|job| job.steps)
    }
}
