//! Running a job and releasing its dependents: what the owner and its visitors have in common.
//!
//! Sound because a job is queued only once its prerequisites are done, and run only by the thread
//! that claims it, and then only if none of them has failed.

use super::buffer::Tables;
use super::node::Node;
use crate::jobs::Pool;
use crate::jobs::sched::{MAX_PIECES, Notifier, Visitor, Work};
use crate::sync::{AtomicBool, Ordering::Relaxed};

pub(super) struct Schedule<'a> {
    pub(super) pool: &'a Pool,
    pub(super) tables: &'a Tables,
    notifier: Option<Notifier<'a>>,
    /// Spares a job from looking at its prerequisites while none can have failed.
    pub(super) has_failures: AtomicBool,
    /// The owner is unwinding, so no more jobs start.
    is_abandoned: AtomicBool,
}

/// The thread that runs a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Runner {
    /// It may run only the jobs that are wanted.
    Owner,
    Visitor,
}

/// Ends a job whose panic the platform cannot catch, so that no later wait hangs on it.
struct FailOnUnwind<'a> {
    schedule: &'a Schedule<'a>,
    node: &'a Node,
    runner: Runner,
}

impl Drop for FailOnUnwind<'_> {
    fn drop(&mut self) {
        self.schedule.fail(self.node);
        if let Some(next) = self.schedule.finish(self.node, self.runner) {
            self.schedule.share(next);
        }
    }
}

/// A job whose prerequisites are done, and that is in no queue for that yet.
#[derive(Clone, Copy)]
pub(super) struct Released {
    pub(super) job: u32,
    /// As it was when the job became ready. If it was marked later, the owner has queued it.
    pub(super) is_wanted: bool,
}

impl<'a> Schedule<'a> {
    pub(super) fn new(pool: &'a Pool, tables: &'a Tables, notifier: Option<Notifier<'a>>) -> Self {
        let has_failures = AtomicBool::new(false);
        Self { pool, tables, notifier, has_failures, is_abandoned: AtomicBool::new(false) }
    }

    pub(super) fn node(&self, job: u32) -> &'a Node {
        &self.tables.nodes[job as usize]
    }

    /// Runs a ready job, unless another thread has claimed it. Returns one of the jobs that this
    /// releases, for the same thread to go on with.
    pub(super) fn run_job(&self, job: u32, runner: Runner) -> Option<Released> {
        let node = self.node(job);
        if !node.claim() {
            return None;
        }
        if self.is_abandoned.load(Relaxed) || self.failed_prerequisite(node).is_some() {
            self.fail(node);
            return self.finish(node, runner);
        }
        // SAFETY: the owner wrote the pointer before it let the job become ready.
        let stored = node.stored.with(|stored| unsafe { *stored }).expect("a job has a closure");
        // SAFETY: the closure stays in the buffer until the owner's offer is over.
        let stored = unsafe { stored.as_ref() };
        let span = self.pool.trace().numbered_span("job", "frame job", job);
        let guard = FailOnUnwind { schedule: self, node, runner };
        // SAFETY: this thread has claimed the job.
        let outcome = self.pool.scheduler().catch(|| unsafe { stored.run() });
        core::mem::forget(guard);
        drop(span);
        if let Err(panic) = outcome {
            // SAFETY: this thread has claimed the job, and has not closed its node.
            node.panic.with_mut(|kept| unsafe { *kept = Some(panic) });
            self.fail(node);
        }
        self.finish(node, runner)
    }

    /// The prerequisites must be done, which makes their failures visible.
    pub(super) fn failed_prerequisite(&self, node: &Node) -> Option<u32> {
        if !self.has_failures.load(Relaxed) {
            return None;
        }
        node.prerequisites(&self.tables.edges).find(|&job| self.node(job).state().has_failed())
    }

    fn fail(&self, node: &Node) {
        self.has_failures.store(true, Relaxed);
        node.fail();
    }

    fn finish(&self, node: &Node, runner: Runner) -> Option<Released> {
        let (is_awaited, dependents) = node.close(&self.tables.edges);
        if is_awaited && let Some(notifier) = &self.notifier {
            notifier.end_wait_for_pieces();
        }
        let mut kept = None;
        for job in dependents {
            let state = self.node(job).count_finished(1);
            if !state.has_unfinished_prerequisites() {
                self.keep_or_share(
                    Released { job, is_wanted: state.is_wanted() },
                    runner,
                    &mut kept,
                );
            }
        }
        kept
    }

    /// A thread goes straight on to one job that it may run, whose inputs are likely to be in its cache.
    pub(super) fn keep_or_share(
        &self,
        released: Released,
        runner: Runner,
        kept: &mut Option<Released>,
    ) {
        let may_run = released.is_wanted || runner == Runner::Visitor;
        // In a seeded pool every job goes through the queue, where the seed picks among them.
        if kept.is_none() && may_run && self.pool.shuffle().is_none() {
            *kept = Some(released);
        } else {
            self.share(released);
        }
    }

    /// Queues a job, and calls for a thread to run it.
    pub(super) fn share(&self, released: Released) {
        let queue = if released.is_wanted { &self.tables.wanted } else { &self.tables.unwanted };
        queue.push(released.job);
        if let Some(notifier) = &self.notifier {
            if released.is_wanted {
                notifier.end_wait_for_pieces();
            }
            notifier.notify_work(1);
        }
    }

    fn pop(&self) -> Option<u32> {
        self.tables.wanted.pop().or_else(|| self.tables.unwanted.pop())
    }

    pub(super) fn empty_the_queues(&self) {
        while self.pop().is_some() {}
    }
}

impl Work for Schedule<'_> {
    fn run(&self, visitor: &Visitor) {
        let seat = visitor.seat();
        let mut kept: Option<Released> = None;
        while let Some(job) = kept.map(|kept| kept.job).or_else(|| self.pop()) {
            if seat < MAX_PIECES {
                // The job may come to be wanted while it runs, and the owner then helps with what it
                // forks. There are more jobs than positions, so the seat's number stands for the job.
                self.tables.running[seat].store(job, Relaxed);
                visitor.run_piece(seat, || kept = self.run_job(job, Runner::Visitor));
            } else {
                kept = self.run_job(job, Runner::Visitor);
            }
            if visitor.should_leave() {
                break;
            }
        }
        if let Some(kept) = kept {
            self.share(kept);
        }
    }

    fn unclaimed(&self) -> usize {
        self.tables.wanted.len() + self.tables.unwanted.len()
    }

    /// The owner has waited for every job by now, so whatever is still queued has already run.
    fn run_as_owner(&self, _seat: usize) {
        self.empty_the_queues();
    }

    fn discard(&self) {
        self.is_abandoned.store(true, Relaxed);
        self.empty_the_queues();
    }
}
