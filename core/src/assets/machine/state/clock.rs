//! Time as of the last tick.

use core::time::Duration;

/// Tells the time, and also how long the process has been running to see it pass.
///
/// A closed laptop, a debugger or a hidden tab stops sources along with ticks. Counted as silence,
/// that would time out every read at once. So one gap between ticks counts for only a part of the
/// timeout, however long it was.
pub(crate) struct TickClock {
    longest_gap: Duration,
    now: Duration,
    awake: Duration,
}

impl TickClock {
    pub(crate) fn new(timeout: Duration) -> Self {
        let longest_gap = (timeout / 4).max(Duration::from_nanos(1));
        Self { longest_gap, now: Duration::ZERO, awake: Duration::ZERO }
    }

    pub(crate) fn set(&mut self, now: Duration) {
        let gap = now.saturating_sub(self.now).min(self.longest_gap);
        self.awake = self.awake.saturating_add(gap);
        self.now = now;
    }

    /// For delays, which may as well pass during a suspension.
    pub(crate) fn now(&self) -> Duration {
        self.now
    }

    /// For time-outs.
    pub(crate) fn awake(&self) -> Duration {
        self.awake
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_gap_counts_as_a_quarter_of_the_timeout() {
        let mut clock = TickClock::new(Duration::from_secs(40));
        [1, 3, 5_000].into_iter().for_each(|second| clock.set(Duration::from_secs(second)));
        assert_eq!((clock.now().as_secs(), clock.awake().as_secs()), (5_000, 13));
    }
}
