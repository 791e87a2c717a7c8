//! Measures a stretch of code as work and span, seeing through the loops in it.

use super::Pool;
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

impl Pool {
    pub(crate) fn meter(&self, job: &dyn Fn()) -> Cost {
        self.with_context(|cx| {
            let outer = cx.and_then(|cx| cx.meter.replace(Some(Meter::default())));
            let began = self.now();
            job();
            let elapsed = self.now().saturating_sub(began);
            let mut loops = cx.and_then(|cx| cx.meter.replace(outer)).unwrap_or_default();
            let serial = elapsed.saturating_sub(loops.elapsed);
            loops.cost.add(Cost { work: serial, span: serial });
            loops.cost
        })
    }
}

impl Meter {
    /// Adds a loop that took `elapsed`, and is `work` in all.
    pub(crate) fn add_loop(&mut self, elapsed: Duration, work: Duration, chunks: usize) {
        self.elapsed += elapsed;
        self.cost.add(Cost { work, span: work.div_f32(chunks as f32) });
    }
}
