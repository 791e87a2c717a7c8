//! The changed files, on their way from the watcher's thread to a tick.

use super::lock;
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A checkout of more files than this is handed over in several ticks.
const MOST_IN_A_TICK: usize = 512;

#[derive(Default)]
pub(super) struct Changes {
    /// A set stays bounded while nobody ticks, and its order keeps a folder's files together.
    names: Mutex<BTreeSet<String>>,
    /// Written under the lock. A tick that sees it late gets the names in the next.
    has_names: AtomicBool,
}

impl Changes {
    pub(super) fn add(&self, found: Vec<String>) {
        if !found.is_empty() {
            let mut names = lock(&self.names);
            names.extend(found);
            self.has_names.store(true, Relaxed);
        }
    }

    pub(super) fn take_some(&self) -> Vec<String> {
        if !self.has_names.load(Relaxed) {
            return Vec::new();
        }
        // A frame must not wait while the watcher's thread adds a whole checkout.
        let Ok(mut names) = self.names.try_lock() else { return Vec::new() };
        let taken = std::iter::from_fn(|| names.pop_first()).take(MOST_IN_A_TICK).collect();
        self.has_names.store(!names.is_empty(), Relaxed);
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkout_is_handed_over_in_pieces_and_a_tick_never_waits() {
        let changes = Changes::default();
        for _ in 0..2 {
            changes.add((0..MOST_IN_A_TICK + 3).map(|file| file.to_string()).collect());
        }
        let held = lock(&changes.names);
        assert!(changes.take_some().is_empty());
        drop(held);
        assert_eq!([(); 3].map(|()| changes.take_some().len()), [MOST_IN_A_TICK, 3, 0]);
        assert!(!changes.has_names.load(Relaxed));
    }
}
