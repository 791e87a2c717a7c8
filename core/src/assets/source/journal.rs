//! The latest edits, kept for the managers that did not hear of them from the source itself.

use crate::assets::AssetPath;
use crate::sync::{AtomicU32, Ordering::Relaxed};
use alloc::collections::VecDeque;
use spin::mutex::SpinMutex;

/// Older edits are dropped, so that a manager that never ticks costs a bounded amount of memory.
pub(super) const MOST_EDITS: usize = 1 << 14;

#[derive(Clone)]
pub(super) struct Edit {
    pub(super) path: AssetPath,
    /// The subscription that the source told, which needs no second report.
    pub(super) heard_by: u32,
}

/// Edits are numbered from 0, and the numbers wrap.
#[derive(Default)]
pub(super) struct Journal {
    edits: SpinMutex<VecDeque<Edit>>,
    /// The number of the next edit. It is written under the lock, which also orders the edits
    /// themselves, so a load outside the lock can be relaxed.
    end: AtomicU32,
}

impl Journal {
    pub(super) fn end(&self) -> u32 {
        self.end.load(Relaxed)
    }

    pub(super) fn push(&self, edit: Edit) {
        // The allocator may block, so memory is allocated and freed only outside the lock.
        let mut spare = VecDeque::new();
        loop {
            let mut edits = self.edits.lock();
            let oldest = if edits.len() == MOST_EDITS { edits.pop_front() } else { None };
            if spare.capacity() > edits.capacity() {
                spare.append(&mut edits);
                core::mem::swap(&mut spare, &mut edits);
            }
            let len = edits.len();
            if len < edits.capacity() {
                edits.push_back(edit);
                self.end.fetch_add(1, Relaxed);
                drop(edits);
                drop(oldest);
                return;
            }
            drop(edits);
            spare = VecDeque::with_capacity((2 * len).max(16));
        }
    }

    /// The edit with this number, or `None` if it has been dropped.
    pub(super) fn get(&self, number: u32) -> Option<Edit> {
        let edits = self.edits.lock();
        let age = self.end().wrapping_sub(number) as usize;
        edits.get(edits.len().checked_sub(age)?).cloned()
    }
}
