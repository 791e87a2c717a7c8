//! Gates force an order on threads without looking at a clock. One that never opens is a hang, which
//! the watchdog reports.

use std::sync::{Condvar, Mutex};

/// A count that threads raise and wait on.
#[derive(Default)]
pub(crate) struct Gate {
    count: Mutex<usize>,
    raised: Condvar,
}

impl Gate {
    pub(crate) fn raise(&self) {
        *self.count.lock().unwrap() += 1;
        self.raised.notify_all();
    }

    pub(crate) fn count(&self) -> usize {
        *self.count.lock().unwrap()
    }

    pub(crate) fn wait_for(&self, count: usize) {
        drop(self.raised.wait_while(self.count.lock().unwrap(), |now| *now < count).unwrap());
    }

    /// Returns once `parties` threads have come.
    pub(crate) fn meet(&self, parties: usize) {
        self.raise();
        self.wait_for(parties);
    }
}
