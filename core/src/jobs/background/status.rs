//! What is known of a background job whatever its result's type, and what keeps it suspended.

use super::Spawner;
use super::lane::Ticket;
use crate::jobs::Pool;
use crate::platform::Lock;
use crate::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::{Arc, AtomicBool, AtomicU32, AtomicUsize};
use alloc::vec::Vec;
use core::task::Waker;

/// Another job, with all that it takes to follow it or run it.
#[derive(Clone)]
pub(super) struct Prerequisite {
    pub(super) pool: Spawner,
    pub(super) ticket: Ticket,
    pub(super) status: Arc<Status>,
}

pub(super) struct Status {
    is_finished: AtomicBool,
    /// Whether it returned without having been cancelled. It is set before `is_finished`.
    has_completed: AtomicBool,
    is_cancelled: AtomicBool,
    /// The bits of an `f32`.
    progress: AtomicU32,
    /// How many wakes it needs before its next step: one from each prerequisite, or one for its future.
    wakes_owed: AtomicUsize,
    can_suspend: bool,
    links: Lock<Links>,
}

#[derive(Default)]
struct Links {
    /// Those that are not yet known to have finished.
    prerequisites: Vec<Prerequisite>,
    has_failed_prerequisite: bool,
    /// To be woken when it finishes. They are all the pool's own, so none runs user code.
    listeners: Vec<Waker>,
}

impl Links {
    /// Forgets finished prerequisites from the back, and returns the last that is left.
    fn unfinished_prerequisite(&mut self) -> Option<&Prerequisite> {
        while let Some(last) = self.prerequisites.pop_if(|job| job.status.is_finished()) {
            self.has_failed_prerequisite |= !last.status.has_completed.load(Relaxed);
        }
        self.prerequisites.last()
    }
}

impl Status {
    pub(super) fn new(pool: &Pool, prerequisites: Vec<Prerequisite>, is_future: bool) -> Arc<Self> {
        Arc::new(Self {
            is_finished: AtomicBool::new(false),
            has_completed: AtomicBool::new(false),
            is_cancelled: AtomicBool::new(false),
            progress: AtomicU32::new(0),
            wakes_owed: AtomicUsize::new(prerequisites.len()),
            can_suspend: is_future || !prerequisites.is_empty(),
            links: Lock::new(
                pool.scheduler().services.raw_lock(),
                Links { prerequisites, ..Links::default() },
            ),
        })
    }

    /// Once the job is in the queue: has each prerequisite wake it.
    pub(super) fn follow_prerequisites(this: &Arc<Self>, pool: &Pool, ticket: Ticket) {
        if this.can_suspend {
            for job in this.links.with(|links| links.prerequisites.clone()) {
                job.status.listen(Self::waker(this, pool, ticket));
            }
        }
    }

    /// Pays one of the wakes that the job is owed.
    pub(super) fn waker(this: &Arc<Self>, pool: &Pool, ticket: Ticket) -> Waker {
        Waker::from(Arc::new(Resume { pool: pool.view(), ticket, status: this.clone() }))
    }

    /// Before a poll: the job is suspended afterwards, unless its waker has been called by then.
    pub(super) fn suspend_until_woken(&self) {
        // Acquire, paired with the waker: if this overwrites a wake, the poll sees what it was for.
        self.wakes_owed.swap(1, AcqRel);
    }

    pub(super) fn is_suspended(&self) -> bool {
        self.wakes_owed.load(Acquire) > 0
    }

    pub(super) fn can_suspend(&self) -> bool {
        self.can_suspend
    }

    pub(super) fn unfinished_prerequisite(&self) -> Option<Prerequisite> {
        self.links.with(|links| links.unfinished_prerequisite().cloned())
    }

    /// Once the prerequisites have finished: whether they all completed.
    pub(super) fn may_start(&self) -> bool {
        let all_completed = |links: &mut Links| {
            links.unfinished_prerequisite().is_none() && !links.has_failed_prerequisite
        };
        !self.can_suspend || self.links.with(all_completed)
    }

    /// Wakes `listener` once: when the job finishes, or now if it has.
    pub(super) fn listen(&self, listener: Waker) {
        let too_late = self.links.with(|links| {
            if self.is_finished() {
                return Some(listener);
            }
            links.listeners.push(listener);
            None
        });
        if let Some(listener) = too_late {
            listener.wake();
        }
    }

    pub(super) fn set_finished(&self, has_returned: bool) {
        // A job that sees its cancellation returns early, and others must not build on half its work.
        self.has_completed.store(has_returned && !self.is_cancelled(), Relaxed);
        self.is_finished.store(true, Release);
    }

    /// After [`set_finished`](Self::set_finished). It also lets go of the prerequisites, so that a long
    /// chain of jobs is not dropped by recursion.
    pub(super) fn tell_listeners(&self) {
        self.links.with(core::mem::take).listeners.into_iter().for_each(Waker::wake);
    }

    pub(super) fn is_finished(&self) -> bool {
        self.is_finished.load(Acquire)
    }

    pub(super) fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    pub(super) fn set_progress(&self, progress: f32) {
        // Zero out of zero is not a number, and `clamp` would keep it so.
        let progress = if progress.is_nan() { 0.0 } else { progress.clamp(0.0, 1.0) };
        self.progress.store(progress.to_bits(), Relaxed);
    }

    pub(super) fn progress(&self) -> f32 {
        let has_completed = self.is_finished() && self.has_completed.load(Relaxed);
        if has_completed { 1.0 } else { f32::from_bits(self.progress.load(Relaxed)) }
    }
}

struct Resume {
    pool: Pool,
    ticket: Ticket,
    status: Arc<Status>,
}

impl portable_atomic_util::task::Wake for Resume {
    fn wake(this: Arc<Self>) {
        // It writes even if nothing is owed, so that the next poll sees what this wake is for.
        let pay = |owed: usize| Some(owed.saturating_sub(1));
        if this.status.wakes_owed.fetch_update(AcqRel, Acquire, pay) == Ok(1) {
            this.pool.shared.lane.resume(this.ticket);
            this.pool.wake_for_queued_job();
        }
    }
}
