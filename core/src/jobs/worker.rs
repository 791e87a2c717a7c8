//! Threads that serve a pool: for good, or for as long as there is work.

use super::Pool;
use super::sched::{Context, Role, Search, Spin, Thief, Wanted};
use core::fmt;

/// The right to be one of a pool's workers. Send it to a thread or core and [`run`](Self::run) it.
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    pool: Pool,
    /// `None` once it has been run.
    seat: Option<usize>,
}

/// A request that one of the host's threads help; see [`Config::helpers`](super::Config::helpers).
/// Dropping it declines.
#[must_use = "a helper does nothing until `help` is called"]
pub struct Helper {
    pool: Pool,
    /// Whether the pool counts this helper as present.
    called: bool,
}

impl Pool {
    /// Takes a free place for a worker: one of those given to [`Pool::new`] or
    /// [`Config::lent_threads`](super::Config::lent_threads).
    pub fn worker(&self) -> Option<Worker> {
        let seat = self.shared.seats.take(Role::Worker)?;
        Some(Worker { pool: self.view(), seat: Some(seat) })
    }
}

impl Worker {
    /// Works, and sleeps when there is nothing to do, until the pool is dropped.
    pub fn run(mut self) {
        let Some(seat) = self.seat.take() else { return };
        self.pool.sit(seat, |cx| {
            while !cx.pool.is_stopping() {
                serve(cx);
                cx.sleep_idle(|| cx.pool.is_stopping() || cx.pool.has_work());
            }
        });
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(seat) = self.seat {
            self.pool.shared.seats.vacate(seat);
        }
    }
}

impl Helper {
    pub(crate) fn new(pool: Pool) -> Self {
        Self { pool, called: true }
    }

    /// Works until nothing is left. On a thread that is inside a job it declines, because a job
    /// must never be held up by unrelated work.
    pub fn help(mut self) {
        let pool = &self.pool;
        while self.called && !pool.is_in_job() {
            let Some(seat) = pool.shared.seats.take(Role::Helper) else { return };
            pool.sit(seat, serve);
            // Leaving is a helper's way to sleep: announce, then look again.
            pool.shared.sleepers.helper_left();
            self.called =
                !pool.is_stopping() && pool.has_work() && pool.shared.sleepers.call_helper();
        }
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        if self.called {
            self.pool.shared.sleepers.helper_left();
        }
    }
}

/// Works, frame work first, until a whole spin has found nothing or the pool stops.
fn serve(cx: &Context) {
    let (pool, thief) = (cx.pool, &mut Thief::woken(cx));
    let mut spin = Spin::new(pool.shared.spin);
    while !pool.is_stopping() {
        let frame = thief.search(Wanted::Frame, &|| false);
        // A missed offer keeps the thread up too, or each of a stream of tiny jobs would wake it.
        if frame == Search::Worked || serve_background(cx, thief) || frame == Search::Missed {
            spin.reset();
        } else if !spin.pause(pool) {
            return;
        }
    }
}

/// Does one piece of background work if the cap allows: part of a running job, or else a new step.
fn serve_background(cx: &Context, thief: &mut Thief) -> bool {
    let pool = cx.pool;
    if !pool.has_background_work() {
        return false;
    }
    let Some(permit) = pool.shared.lane.permit() else { return false };
    if thief.search(Wanted::Background, &|| false) != Search::Worked
        && pool.catch(|| pool.run_next_step()).is_err()
    {
        // A job's own panic goes to its handle. This one has no owner, and must not end the worker.
        log::error!("a background job's destructor or waker panicked");
    }
    drop(permit);
    // Nobody was woken for what came while the cap was reached, and this thread is now needed.
    if pool.sees(Wanted::Frame) && pool.has_background_work() {
        pool.wake_for_background();
    }
    true
}

impl Pool {
    fn has_background_work(&self) -> bool {
        let lane = &self.shared.lane;
        lane.has_permit()
            && (lane.has_jobs() || lane.may_have_forks() && self.sees(Wanted::Background))
    }

    fn has_work(&self) -> bool {
        self.sees(Wanted::Frame) || self.has_background_work()
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").finish_non_exhaustive()
    }
}

impl fmt::Debug for Helper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Helper").finish_non_exhaustive()
    }
}
