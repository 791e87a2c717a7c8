//! A loop that lasts for many frames, in steps of a bounded time.

use super::{Job, JobBuilder, JobContext, Refused};
use crate::jobs::Pool;
use crate::platform::Lock;
use alloc::vec::Vec;
use core::ops::ControlFlow;
use core::time::Duration;

/// No thread starts an item later than this in a step. It is as long as a frame loop's longest chunk.
const STEP_TIME: Duration = Duration::from_micros(500);
/// This ends a step where the clock is coarse or stands still.
const MOST_ITEMS_A_STEP: usize = 16_384;

impl JobBuilder<'_> {
    /// Queues a parallel loop over `items`, which are its result. `body` gets each with its index.
    ///
    /// It runs in steps of half a millisecond, or of one item if that is longer, so frames and loads get
    /// its threads back promptly. It reports its progress and can be cancelled. It reads the clock for
    /// every item, so an item should be a microsecond of work or more.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # use core::time::Duration;
    /// # let pool = Pool::single_threaded(|| Duration::ZERO, Config::new());
    /// # let trace_rays = |texel: usize| texel as f32;
    /// let lightmap = vec![0.0_f32; 256 * 256];
    /// let bake = pool.background(-1).run_loop(lightmap, move |at, texel| *texel = trace_rays(at))?;
    /// while !bake.is_finished() {
    ///     println!("{:.0}%", bake.progress() * 100.0);
    ///     pool.pump(Duration::from_millis(2)); // once a frame, if there are no workers
    /// }
    /// assert_eq!(bake.wait()?[300], 300.0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the background queue is full, or the pool has been dropped. The error holds `(items, body)`.
    #[allow(clippy::type_complexity, reason = "the error hands back every argument")]
    pub fn run_loop<T, F>(self, items: Vec<T>, body: F) -> Result<Job<Vec<T>>, Refused<(Vec<T>, F)>>
    where
        F: Fn(usize, &mut T) + Send + Sync + 'static,
        T: Send + 'static,
    {
        self.step((items, body), |(mut items, body)| {
            let mut done = 0;
            move |job: &JobContext| {
                done += run_for_a_step(job.pool(), &mut items[done..], |at, item| {
                    body(done + at, item)
                });
                if done == items.len() {
                    return ControlFlow::Break(core::mem::take(&mut items));
                }
                job.set_progress(done as f32 / items.len() as f32);
                ControlFlow::Continue(())
            }
        })
    }
}

/// Runs `body` on items from the front until the step's time is up, and returns on how many.
///
/// Threads take one item at a time. A batch sized by the earlier items could last for seconds, as when
/// a lightmap's empty texels are followed by lit ones.
fn run_for_a_step<T: Send>(
    pool: &Pool,
    items: &mut [T],
    body: impl Fn(usize, &mut T) + Sync,
) -> usize {
    let scheduler = pool.scheduler();
    let deadline = pool.now() + STEP_TIME;
    let most = items.len().min(MOST_ITEMS_A_STEP);
    let rest = Lock::new(scheduler.services.raw_lock(), items[..most].iter_mut().enumerate());
    let threads = scheduler.permits.cap().min(pool.workers() + 1);
    pool.for_each(0..threads, 1, |_| {
        loop {
            let is_late = pool.now() >= deadline;
            // However late it is, a step runs one item, or the loop might never end.
            let next =
                rest.with(|rest| if is_late && rest.len() < most { None } else { rest.next() });
            let Some((at, item)) = next else { return };
            body(at, item);
        }
    });
    most - rest.with(|rest| rest.len())
}
