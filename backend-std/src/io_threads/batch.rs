//! The reads that one thread has taken, kept where the monitor can take them back.

use crossbeam_utils::atomic::AtomicCell;
use framemill_core::assets::{Bytes, Read, SourceError};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(super) type Answer = (Read, Result<Bytes, SourceError>);

#[derive(Default)]
pub(super) struct Batch {
    pub(super) unread: VecDeque<Read>,
    pub(super) answers: Vec<Answer>,
    /// What the thread is reading while the batch lies in its slot.
    pub(super) current: Target,
}

/// What a read asks for.
#[derive(Default)]
pub(super) struct Target {
    path: String,
    range: Option<Range<u64>>,
}

impl Target {
    pub(super) fn is_that_of(&self, read: &Read) -> bool {
        self.path == read.path() && self.range == read.range()
    }
}

/// Holds a thread's batch during each read. Whoever takes it out first owns it: the thread when
/// the read returns, or the monitor. That costs two swaps of a pointer for each file, and no lock.
#[derive(Default)]
pub(super) struct Slot {
    batch: AtomicCell<Option<Box<Batch>>>,
    /// Only a hint for the monitor, written by the slot's own thread.
    reads_begun: AtomicUsize,
}

impl Slot {
    pub(super) fn put(&self, mut batch: Box<Batch>, current: &Read) {
        batch.current.path.clear();
        batch.current.path.push_str(current.path());
        batch.current.range = current.range();
        self.reads_begun.store(self.reads_begun().wrapping_add(1), Relaxed);
        self.batch.store(Some(batch));
    }

    pub(super) fn take(&self) -> Option<Box<Batch>> {
        self.batch.take()
    }

    pub(super) fn reads_begun(&self) -> usize {
        self.reads_begun.load(Relaxed)
    }
}
