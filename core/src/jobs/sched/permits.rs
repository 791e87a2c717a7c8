//! The cap on how many workers do background work at once.

use crate::sync::{AtomicUsize, Ordering::Relaxed};

pub(crate) struct Permits {
    taken: AtomicUsize,
    cap: usize,
}

/// The right to do background work, until dropped.
pub(crate) struct Permit<'a>(&'a Permits);

impl Permits {
    pub(super) fn new(cap: usize) -> Self {
        Self { taken: AtomicUsize::new(0), cap }
    }

    pub(crate) fn cap(&self) -> usize {
        self.cap
    }

    pub(crate) fn any_free(&self) -> bool {
        self.taken.load(Relaxed) < self.cap
    }

    pub(crate) fn take(&self) -> Option<Permit<'_>> {
        let one_more = |taken| (taken < self.cap).then_some(taken + 1);
        self.taken.fetch_update(Relaxed, Relaxed, one_more).ok().map(|_| Permit(self))
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.taken.fetch_sub(1, Relaxed);
    }
}
