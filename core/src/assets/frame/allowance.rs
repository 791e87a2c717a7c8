//! How much one tick may do.

use crate::platform::Clock;
use core::time::Duration;

/// A unit of bookkeeping counts as at least this long, which is about what it takes on a quick
/// machine. So a tick is bounded on a clock that is simulated or coarse too.
const UNIT: Duration = Duration::from_nanos(100);

/// However short its allowance, a tick may do the bookkeeping of an ordinary frame: this many units,
/// or this long. The model test does without, to have ticks end in the middle of everything.
const FEWEST_UNITS: u32 = if cfg!(test) { 1 } else { 1024 };
const LEAST_TIME: Duration = Duration::from_micros(500);

#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    pub(crate) time: Duration,
    /// For finishes, and again for unloads.
    pub(crate) count: usize,
}

/// What one tick has used of its allowance.
pub(super) struct Meter<'a> {
    clock: &'a dyn Clock,
    allowance: Allowance,
    began: Duration,
    units: u32,
}

impl<'a> Meter<'a> {
    pub(super) fn start(clock: &'a dyn Clock, allowance: Allowance) -> Self {
        Self { clock, allowance, began: clock.now(), units: 0 }
    }

    pub(super) fn began(&self) -> Duration {
        self.began
    }

    pub(super) fn count(&mut self, units: usize) {
        self.units = self.units.saturating_add(units.try_into().unwrap_or(u32::MAX));
    }

    pub(super) fn units(&self) -> u32 {
        self.units
    }

    fn spent(&self) -> Duration {
        self.clock.now().saturating_sub(self.began).max(UNIT * self.units)
    }

    pub(super) fn has_time(&self) -> bool {
        self.spent() < self.allowance.time
    }

    /// Finishers could use up every allowance, so bookkeeping has the first half to itself.
    pub(super) fn is_for_bookkeeping(&self) -> bool {
        let spent = self.spent();
        spent < self.allowance.time / 2 || (self.units < FEWEST_UNITS && spent < LEAST_TIME)
    }

    /// Whether there is time for another finish or unload. The first is always allowed, so that a
    /// tick with no time to spare still gets on.
    pub(super) fn would_allow(&self, tally: &Tally) -> bool {
        tally.tried == 0 || (tally.done < self.allowance.count && self.has_time())
    }

    pub(super) fn count_try(&mut self, tally: &mut Tally) {
        tally.tried += 1;
        self.count(1);
    }

    /// The two together.
    pub(super) fn allows(&mut self, tally: &mut Tally) -> bool {
        let is_allowed = self.would_allow(tally);
        if is_allowed {
            self.count_try(tally);
        }
        is_allowed
    }
}

/// A tick's finishes, or its unloads.
#[derive(Default)]
pub(super) struct Tally {
    tried: usize,
    /// Without those that had to be put off.
    pub(super) done: usize,
}
