//! Measures a shared loop, for its tuner and for a graph's profile.

use super::grain::{Tuner, WORTH_WAKING, nanos};
use crate::jobs::sched::{Context, Meter, Scheduler};
use core::cell::Cell;
use core::time::Duration;

pub(super) struct Timer<'a> {
    pub(super) scheduler: &'a Scheduler,
    tuner: Option<&'a Tuner>,
    /// The meter, and where in the thread's context it goes back to.
    meter: Option<(Meter, &'a Cell<Option<Meter>>)>,
    began: Duration,
    own_time: Duration,
    own_items: usize,
}

impl<'a> Timer<'a> {
    /// `None` if nobody wants the time.
    #[inline(always)]
    pub(super) fn new(
        scheduler: &'a Scheduler,
        cx: Option<&'a Context>,
        tuner: Option<&'a Tuner>,
    ) -> Option<Self> {
        let metered = cx.filter(|cx| cx.meter.get().is_some());
        (tuner.is_some() || metered.is_some()).then(|| Self {
            scheduler,
            tuner,
            meter: metered.and_then(|cx| Some((cx.meter.take()?, &cx.meter))),
            began: Duration::ZERO,
            own_time: Duration::ZERO,
            own_items: 0,
        })
    }

    /// Called once the loop is on offer, so that the cost of waking is left out.
    pub(super) fn start(&mut self) {
        self.began = self.scheduler.now();
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.scheduler.now().saturating_sub(self.began)
    }

    pub(super) fn end_own_part(&mut self, items: usize) {
        self.own_time = self.elapsed();
        self.own_items = items;
    }

    /// Called when all `len` items have ended.
    #[inline(never)]
    pub(super) fn record(self, len: usize, chunks: usize) {
        // The owner's items stand for all, unless it then had to wait long for another thread's.
        let elapsed = self.elapsed();
        let mut work = nanos(self.own_time) * (len as f32 / self.own_items.max(1) as f32);
        if nanos(elapsed.saturating_sub(self.own_time)) > WORTH_WAKING {
            work = work.max(nanos(elapsed));
        }
        if let Some(tuner) = self.tuner {
            tuner.record(work / len as f32);
        }
        if let Some((mut meter, home)) = self.meter {
            meter.add_loop(elapsed, Duration::from_nanos(work as u64), chunks);
            home.set(Some(meter));
        }
    }
}
