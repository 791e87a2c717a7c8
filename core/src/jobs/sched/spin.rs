//! Spins that are bounded in time, and how long each kind lasts.

use super::scheduler::Scheduler;
use crate::sync::spin_loop;
use core::time::Duration;

/// Long enough to bridge two loops that follow each other, and shorter than a wake from deep sleep.
const SHORTEST: Duration = Duration::from_micros(8);
/// A gap beyond this is worth a sleep: the wake that ends it costs a fraction of the time saved.
const LONGEST: Duration = Duration::from_micros(250);
/// Reading the clock takes longer than a pause, and delays noticing what the spin is for.
const TURNS_A_READING: u64 = 8;

pub(crate) struct Spin<'s> {
    scheduler: &'s Scheduler,
    limit: Duration,
    /// From this time on, the spin offers its core to other threads.
    yield_after: Duration,
    began: Duration,
    turns: u64,
}

impl<'s> Spin<'s> {
    /// For a moment in which another thread is expected to act. A user's shorter spin caps it.
    pub(crate) fn brief(scheduler: &'s Scheduler, limit: Duration) -> Self {
        Self::new(scheduler, limit.min(scheduler.shortest_spin()), Duration::MAX)
    }

    /// For a worker with nothing to do. It has nothing to lose by letting other threads go first.
    pub(crate) fn idle(scheduler: &'s Scheduler, limit: Duration) -> Self {
        let yield_after = if scheduler.is_crowded() { Duration::ZERO } else { SHORTEST };
        Self::new(scheduler, limit, yield_after)
    }

    /// For an owner whose work other threads are finishing. It never yields: a stranger who got the
    /// core could keep it for a whole time slice, whereas a sleeper gets it back when it is woken.
    pub(super) fn waiting(scheduler: &'s Scheduler) -> Self {
        // The work is already running and the frame needs this thread the moment that it ends, so the
        // spin is long. It must not be if the thread that has the work may need this very core.
        let limit = match scheduler.settings.spin {
            _ if scheduler.is_crowded() => scheduler.shortest_spin(),
            Some(fixed) => fixed.saturating_mul(6),
            None => LONGEST,
        };
        Self::new(scheduler, limit, Duration::MAX)
    }

    fn new(scheduler: &'s Scheduler, limit: Duration, yield_after: Duration) -> Self {
        Self { scheduler, limit, yield_after, began: Duration::ZERO, turns: 0 }
    }

    pub(crate) fn reset(&mut self) {
        self.turns = 0;
    }

    /// Pauses for a moment, or returns false if the time is spent.
    #[inline]
    pub(crate) fn pause(&mut self) -> bool {
        if self.turns.is_multiple_of(TURNS_A_READING) {
            let spent = self.spent();
            if spent >= self.limit {
                return false;
            }
            if spent >= self.yield_after {
                self.scheduler.services.yield_now();
            }
        }
        self.turns += 1;
        spin_loop();
        true
    }

    fn spent(&mut self) -> Duration {
        let now = self.scheduler.now();
        if self.turns == 0 {
            self.began = now;
        }
        // No turn is quicker than a nanosecond, so the count matters only on a clock that stands.
        now.saturating_sub(self.began).max(Duration::from_nanos(self.turns))
    }
}

impl Scheduler {
    pub(crate) fn shortest_spin(&self) -> Duration {
        self.settings.spin.unwrap_or(SHORTEST)
    }

    /// The longest gap in frame work that a worker can learn to stay up for.
    pub(crate) fn longest_spin(&self) -> Duration {
        if self.is_crowded() { self.shortest_spin() } else { self.settings.spin.unwrap_or(LONGEST) }
    }
}

/// How long one worker looks for frame work before it sleeps.
///
/// A frame is a run of short loops with serial gaps between them, and a worker that sleeps in a gap
/// misses most of the next loop. So the spin grows to outlast the gaps that the worker meets, and
/// shrinks each time that it was in vain.
pub(crate) struct LearnedSpin {
    limit: Duration,
    shortest: Duration,
    longest: Duration,
}

impl LearnedSpin {
    pub(crate) fn new(scheduler: &Scheduler) -> Self {
        let shortest = scheduler.shortest_spin();
        Self { limit: shortest, shortest, longest: scheduler.longest_spin() }
    }

    pub(crate) fn limit(&self) -> Duration {
        self.limit
    }

    /// Frame work has come again, after `gap` without any.
    pub(crate) fn learn(&mut self, gap: Duration) {
        let limit = if gap <= self.longest {
            // Twice, so that the spin still covers the gap after it has shrunk at the frame's end.
            self.limit.max(gap.saturating_mul(2))
        } else {
            self.limit - self.limit / 4
        };
        self.limit = limit.clamp(self.shortest, self.longest);
    }
}

#[cfg(test)]
mod tests {
    use super::{Duration, LONGEST, LearnedSpin, SHORTEST};

    #[test]
    fn the_spin_outlasts_short_gaps_and_forgets_them() {
        let mut spin = LearnedSpin { limit: SHORTEST, shortest: SHORTEST, longest: LONGEST };
        let in_a_frame = Duration::from_micros(60);
        let between_frames = Duration::from_millis(4);
        spin.learn(in_a_frame);
        spin.learn(between_frames);
        assert!(spin.limit() > in_a_frame);
        spin.learn(LONGEST);
        assert_eq!(spin.limit(), LONGEST);
        (0..12).for_each(|_| spin.learn(between_frames));
        assert_eq!(spin.limit(), SHORTEST);
    }
}
