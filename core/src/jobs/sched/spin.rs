//! A spin that is bounded in time.

use crate::jobs::Pool;
use crate::sync::spin_loop;
use core::time::Duration;

/// Reading the clock takes longer than a pause, and delays noticing what the spin is for.
const TURNS_A_READING: u64 = 8;

pub(crate) struct Spin {
    limit: Duration,
    began: Duration,
    turns: u64,
}

impl Spin {
    pub(crate) fn new(limit: Duration) -> Self {
        Self { limit, began: Duration::ZERO, turns: 0 }
    }

    pub(crate) fn reset(&mut self) {
        self.turns = 0;
    }

    /// Pauses for a moment, or returns false if the time is spent.
    #[inline]
    pub(crate) fn pause(&mut self, pool: &Pool) -> bool {
        if self.turns.is_multiple_of(TURNS_A_READING) && !self.has_time(pool) {
            return false;
        }
        self.turns += 1;
        spin_loop();
        true
    }

    fn has_time(&mut self, pool: &Pool) -> bool {
        let now = pool.now();
        if self.turns == 0 {
            self.began = now;
        }
        // No turn is quicker than a nanosecond, so this ends the spin only on a clock that stands.
        let counted = Duration::from_nanos(self.turns);
        now.saturating_sub(self.began).max(counted) < self.limit
    }
}
