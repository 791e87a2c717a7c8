//! One job's place in the order: what it waits for, who waits for it, and who may run it.
//!
//! Sound because of all who try to [`claim`](Node::claim) a job one succeeds, and only that thread
//! touches its cells until it has [`close`](Node::close)d the node.

use super::stored::Runnable;
use crate::platform::Panic;
use crate::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::{AtomicU32, UnsafeCell};
use core::ops::Range;
use core::ptr::NonNull;

// The parts of `Node::state`.
/// How many prerequisites have yet to finish.
const UNFINISHED: u32 = (1 << 29) - 1;
/// The owner's wait cannot end without this job, and so may run it.
const WANTED: u32 = 1 << 29;
const CLAIMED: u32 = 1 << 30;
/// It panicked, or was not run because a prerequisite had failed.
const FAILED: u32 = 1 << 31;

// The parts of `Node::dependents`.
/// The end of a list of edges.
const END: u32 = 1 << 30;
/// The owner may be asleep until this job is done.
const AWAITED: u32 = 1 << 31;
/// The job is done, and takes no more dependents.
const CLOSED: u32 = u32::MAX;

/// Says that `dependent` starts after `prerequisite`. The owner writes it before it links it.
#[derive(Default)]
pub(super) struct Edge {
    pub(super) prerequisite: AtomicU32,
    pub(super) dependent: AtomicU32,
    /// The next edge that has the same prerequisite.
    next: AtomicU32,
}

/// It has a cache line to itself, because neighbouring jobs often run on different threads.
#[derive(Default)]
#[cfg_attr(target_pointer_width = "64", repr(align(64)))]
pub(super) struct Node {
    state: AtomicU32,
    /// The head of the list of edges to the jobs that wait for this one.
    dependents: AtomicU32,
    /// The edges from its own prerequisites lie side by side.
    first_edge: AtomicU32,
    edges_end: AtomicU32,
    pub(super) stored: UnsafeCell<Option<NonNull<dyn Runnable>>>,
    pub(super) panic: UnsafeCell<Option<Panic>>,
}

// SAFETY: one thread at a time has the cells, and only closures and results that are `Send` are stored.
unsafe impl Sync for Node {}
// SAFETY: as above.
unsafe impl Send for Node {}

/// A node's state at one moment.
#[derive(Clone, Copy)]
pub(super) struct State(u32);

impl State {
    pub(super) fn has_unfinished_prerequisites(self) -> bool {
        self.0 & UNFINISHED != 0
    }

    pub(super) fn is_wanted(self) -> bool {
        self.0 & WANTED != 0
    }

    pub(super) fn is_claimed(self) -> bool {
        self.0 & CLAIMED != 0
    }

    pub(super) fn has_failed(self) -> bool {
        self.0 & FAILED != 0
    }
}

impl Node {
    /// Sets the node up for a new job. It counts one prerequisite too many, so that it cannot start
    /// while the owner is still linking it.
    pub(super) fn begin(&self, edges: Range<usize>) {
        self.state.store(edges.len() as u32 + 1, Relaxed);
        self.dependents.store(END, Relaxed);
        self.first_edge.store(edges.start as u32, Relaxed);
        self.edges_end.store(edges.end as u32, Relaxed);
    }

    pub(super) fn prerequisites<'e>(&self, edges: &'e [Edge]) -> impl Iterator<Item = u32> + 'e {
        let own = self.first_edge.load(Relaxed) as usize..self.edges_end.load(Relaxed) as usize;
        edges[own].iter().map(|edge| edge.prerequisite.load(Relaxed))
    }

    pub(super) fn state(&self) -> State {
        State(self.state.load(Relaxed))
    }

    /// Adds `edges[index]` to the dependents, or returns false if this job is already done.
    pub(super) fn link(&self, edges: &[Edge], index: usize) -> bool {
        let in_front = |head: u32| {
            edges[index].next.store(head & !AWAITED, Relaxed);
            (head != CLOSED).then_some(index as u32 | head & AWAITED)
        };
        // Both orderings pair with `close`: it sees the edge, or this thread sees what the job did.
        self.dependents.fetch_update(Release, Acquire, in_front).is_ok()
    }

    /// Counts prerequisites as finished, and returns the new state.
    pub(super) fn count_finished(&self, prerequisites: u32) -> State {
        // Whoever claims the job must see the work of all its prerequisites.
        State(self.state.fetch_sub(prerequisites, AcqRel) - prerequisites)
    }

    /// Marks the job as wanted, and returns the state before. The mark shares a word with the count,
    /// so exactly one thread sees the job become both wanted and ready.
    pub(super) fn want(&self) -> State {
        State(self.state.fetch_or(WANTED, Relaxed))
    }

    /// Takes the right to run the job, which is ready, unless another thread has.
    pub(super) fn claim(&self) -> bool {
        let before = State(self.state.fetch_or(CLAIMED, Acquire));
        debug_assert!(!before.has_unfinished_prerequisites());
        !before.is_claimed()
    }

    /// Called before [`close`](Self::close), which publishes it.
    pub(super) fn fail(&self) {
        self.state.fetch_or(FAILED, Relaxed);
    }

    /// Publishes that the job is done. Returns whether the owner awaits it, and its dependents.
    pub(super) fn close<'e>(&self, edges: &'e [Edge]) -> (bool, impl Iterator<Item = u32> + 'e) {
        let head = self.dependents.swap(CLOSED, AcqRel);
        let edge = |index: u32| (index != END).then(|| &edges[index as usize]);
        let list =
            core::iter::successors(edge(head & !AWAITED), move |at| edge(at.next.load(Relaxed)));
        (head & AWAITED != 0, list.map(|edge| edge.dependent.load(Relaxed)))
    }

    /// Asks whoever closes the node to wake the owner.
    pub(super) fn set_awaited(&self) {
        self.dependents.fetch_or(AWAITED, Relaxed);
    }

    /// If so, this thread sees all that the job did.
    pub(super) fn is_done(&self) -> bool {
        self.dependents.load(Acquire) == CLOSED
    }
}
