//! The cost of a stretch of code as work and span, seeing through the loops in it.

use core::time::Duration;

/// What something costs on one core, and on any number.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub(crate) work: Duration,
    pub(crate) span: Duration,
}

impl Cost {
    pub(crate) fn add(&mut self, other: Self) {
        self.work += other.work;
        self.span += other.span;
    }
}

/// The loops seen so far: how long they took, and what they cost. A loop takes the meter out of its
/// thread's context while it runs, so that the loops nested in it are not counted again.
#[derive(Clone, Copy, Default)]
pub(crate) struct Meter {
    elapsed: Duration,
    cost: Cost,
}

impl Meter {
    /// Adds a loop that took `elapsed`, and is `work` in all.
    pub(crate) fn add_loop(&mut self, elapsed: Duration, work: Duration, chunks: usize) {
        self.elapsed += elapsed;
        self.cost.add(Cost { work, span: work.div_f32(chunks as f32) });
    }

    /// The cost of a stretch that took `elapsed`, in which all but the loops was serial.
    pub(crate) fn total(mut self, elapsed: Duration) -> Cost {
        let serial = elapsed.saturating_sub(self.elapsed);
        self.cost.add(Cost { work: serial, span: serial });
        self.cost
    }
}
