//! A spin that is bounded in time.

use crate::jobs::Pool;
use crate::sync::spin_loop;
use core::time::Duration;

pub(crate) struct Spin {
    limit: Duration,
    /// When the spin began, and how many turns it has had.
    began: Option<(Duration, u32)>,
}

impl Spin {
    pub(crate) fn new(limit: Duration) -> Self {
        Self { limit, began: None }
    }

    pub(crate) fn reset(&mut self) {
        self.began = None;
    }

    /// Pauses for a moment, or returns false if the time is spent.
    pub(crate) fn pause(&mut self, pool: &Pool) -> bool {
        let now = pool.now();
        let (began, turns) = self.began.get_or_insert((now, 0));
        *turns = turns.saturating_add(1);
        // No turn is quicker than a nanosecond, so this ends the spin only on a clock that stands.
        let counted = Duration::from_nanos(u64::from(*turns));
        let more = now.saturating_sub(*began).max(counted) < self.limit;
        if more {
            spin_loop();
        }
        more
    }
}
