//! Threads that serve a pool: for good, or for as long as there is work.

use super::Pool;
use super::sched::{Context, LearnedSpin, Role, Search, Spin, Thief, Wanted};
use core::fmt;
use core::time::Duration;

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
    /// [`Config::lent_threads`](super::Config::lent_threads). It returns `None` when all are taken.
    /// [`Platform`](crate::platform::Platform) has an example.
    pub fn worker(&self) -> Option<Worker> {
        let seat = self.scheduler().seats.take(Role::Worker)?;
        Some(Worker { pool: self.view(), seat: Some(seat) })
    }
}

impl Worker {
    /// Works, and sleeps when there is nothing to do, until the pool is dropped.
    pub fn run(mut self) {
        let Some(seat) = self.seat.take() else { return };
        let pool = &self.pool;
        pool.scheduler().sit(seat, |cx| {
            let mut server = Server::new(pool, cx);
            while !pool.is_stopping() {
                server.serve();
                cx.sleep_idle(|| pool.is_stopping() || pool.has_work());
            }
        });
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(seat) = self.seat {
            self.pool.scheduler().seats.vacate(seat);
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
        let scheduler = pool.scheduler();
        while self.called && !scheduler.is_in_any_job() {
            let Some(seat) = scheduler.seats.take(Role::Helper) else { return };
            scheduler.sit(seat, |cx| Server::new(pool, cx).serve());
            // Leaving is a helper's way to sleep: announce, then look again.
            scheduler.sleepers.helper_left();
            self.called =
                !pool.is_stopping() && pool.has_work() && scheduler.sleepers.call_helper();
        }
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        if self.called {
            self.pool.scheduler().sleepers.helper_left();
        }
    }
}

/// What a worker remembers from one search for work to the next.
struct Server<'c, 's> {
    pool: &'c Pool,
    thief: Thief<'c, 's>,
    spin: LearnedSpin,
    /// When this thread last had frame work to do, or saw some go by.
    frame_work_ended: Option<Duration>,
}

impl<'c, 's> Server<'c, 's> {
    fn new(pool: &'c Pool, cx: &'c Context<'s>) -> Self {
        let spin = LearnedSpin::new(pool.scheduler());
        Self { pool, thief: Thief::new(cx), spin, frame_work_ended: None }
    }

    /// Works, frame work first, until a whole spin has found nothing or the pool stops.
    fn serve(&mut self) {
        let scheduler = self.pool.scheduler();
        let short_spin = || Spin::idle(scheduler, scheduler.shortest_spin());
        let mut spin = short_spin();
        self.thief.take_next_at_once();
        while !self.pool.is_stopping() {
            let frame = self.thief.search(Wanted::FRAME, &|| false);
            // A missed offer keeps the thread up too, or each of a stream of tiny jobs would wake it.
            if frame != Search::Empty {
                self.learn_gap();
                spin = Spin::idle(scheduler, self.spin.limit());
            }
            if frame != Search::Worked && self.pool.serve_background(&mut self.thief) {
                spin = short_spin();
            } else if frame == Search::Empty && !spin.pause() {
                return;
            }
        }
    }

    fn learn_gap(&mut self) {
        if let Some(ended) = self.frame_work_ended.replace(self.pool.now()) {
            self.spin.learn(self.thief.found_at().saturating_sub(ended));
        }
    }
}

impl Pool {
    fn has_work(&self) -> bool {
        self.scheduler().sees(Wanted::FRAME) || self.has_background_work()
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
