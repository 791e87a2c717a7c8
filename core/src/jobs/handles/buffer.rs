//! The memory that frame jobs live in, and the errors for when it runs out.

use super::node::{Edge, Node};
use super::ready::ReadyQueue;
use crate::jobs::sched::MAX_PIECES;
use crate::sync::AtomicU32;
use alloc::{boxed::Box, vec::Vec};
use core::fmt;
use core::mem::MaybeUninit;

/// Jobs and edges are numbered in fields of 29 bits.
const MOST: usize = 1 << 28;

/// Room for the jobs of one call of [`Pool::frame_jobs`](crate::jobs::Pool::frame_jobs). It never
/// grows. Keep it between frames.
pub struct JobBuffer {
    pub(super) shared: Tables,
    /// For closures and results.
    pub(super) bytes: Box<[MaybeUninit<u8>]>,
    /// The owner's stack of jobs whose prerequisites it has yet to mark as wanted.
    pub(super) to_mark: Vec<u32>,
}

/// The part of a buffer that every thread uses.
pub(super) struct Tables {
    pub(super) nodes: Box<[Node]>,
    pub(super) edges: Box<[Edge]>,
    /// The ready jobs that the owner's wait may run. Other threads take these first.
    pub(super) wanted: ReadyQueue,
    /// The other ready jobs. One that comes to be wanted stays here too, and runs from either queue.
    pub(super) unwanted: ReadyQueue,
    /// For each seat, the job that its thread last began.
    pub(super) running: Box<[AtomicU32]>,
}

impl JobBuffer {
    /// Room for `jobs` jobs that have, on average, four prerequisites and 128 bytes of closure and
    /// result.
    ///
    /// # Panics
    /// If that is more than 2^28 prerequisites.
    #[track_caller]
    pub fn new(jobs: usize) -> Self {
        Self::with_capacity(jobs, jobs.saturating_mul(4), jobs.saturating_mul(128))
    }

    /// Room for `jobs` jobs, which between them have `prerequisites` prerequisites, and `bytes` of
    /// closures and results.
    ///
    /// # Panics
    /// If there are more than 2^28 jobs or prerequisites.
    #[track_caller]
    pub fn with_capacity(jobs: usize, prerequisites: usize, bytes: usize) -> Self {
        assert!(
            jobs.max(prerequisites) <= MOST,
            "a job buffer holds at most {MOST} jobs and as many prerequisites, \
             not {jobs} and {prerequisites}"
        );
        let shared = Tables {
            nodes: (0..jobs).map(|_| Node::default()).collect(),
            edges: (0..prerequisites).map(|_| Edge::default()).collect(),
            wanted: ReadyQueue::new(jobs),
            unwanted: ReadyQueue::new(jobs),
            running: (0..MAX_PIECES).map(|_| AtomicU32::new(0)).collect(),
        };
        Self { shared, bytes: Box::new_uninit_slice(bytes), to_mark: Vec::with_capacity(jobs) }
    }
}

impl fmt::Debug for JobBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobBuffer")
            .field("jobs", &self.shared.nodes.len())
            .field("prerequisites", &self.shared.edges.len())
            .field("bytes", &self.bytes.len())
            .finish()
    }
}

/// A [`JobBuffer`] had no room for another job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the job buffer has room for only {capacity} {of}: make a larger `JobBuffer`")]
pub struct BufferFull {
    pub(super) capacity: usize,
    pub(super) of: &'static str,
}

/// A frame job was refused. It holds what the call was given, so that the work can be done another
/// way. `?` turns it into a [`BufferFull`], which borrows nothing.
pub struct NotStarted<W> {
    pub(super) cause: BufferFull,
    pub(super) work: W,
}

impl<W> NotStarted<W> {
    /// The arguments of the call.
    pub fn into_inner(self) -> W {
        self.work
    }
}

impl<W> From<NotStarted<W>> for BufferFull {
    fn from(refusal: NotStarted<W>) -> Self {
        refusal.cause
    }
}

impl<W> fmt::Display for NotStarted<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.cause, f)
    }
}

/// As `Display`, since this is what `unwrap` prints.
impl<W> fmt::Debug for NotStarted<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<W> core::error::Error for NotStarted<W> {}
