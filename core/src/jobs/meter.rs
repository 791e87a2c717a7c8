//! Measures a stretch of code as work and span, seeing through the loops in it.

use super::Pool;
use super::sched::Context;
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

/// The loops seen so far: how long they took, and what they cost.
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

/// One loop under a meter. It holds the meter, so that loops nested in it are not counted again.
pub(crate) struct MeteredLoop {
    meter: Meter,
    began: Duration,
}

impl MeteredLoop {
    #[inline]
    pub(crate) fn begin(cx: &Context) -> Option<Self> {
        cx.meter.take().map(|meter| Self { meter, began: cx.pool.now() })
    }

    /// The caller has run `fraction` of the items, which stand for the rest.
    #[cold]
    pub(crate) fn own_part_done(&mut self, pool: &Pool, fraction: f32, chunks: usize) {
        let work = pool.now().saturating_sub(self.began).div_f32(fraction);
        self.meter.cost.add(Cost { work, span: work.div_f32(chunks as f32) });
    }

    #[cold]
    pub(crate) fn end(mut self, cx: &Context) {
        self.meter.elapsed += cx.pool.now().saturating_sub(self.began);
        cx.meter.set(Some(self.meter));
    }
}
