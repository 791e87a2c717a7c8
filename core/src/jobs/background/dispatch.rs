//! Which thread runs which background step, and who is woken for one.

use super::lane::{Running, Taken};
use crate::jobs::Pool;
use crate::jobs::sched::{Search, Thief, Urgency, Wanted};
use crate::platform::Parker;
use crate::sync::{AtomicBool, Ordering, fence};
use alloc::boxed::Box;

/// The thread that decodes assets while users' jobs hold a pool's only worker.
pub(crate) struct Standby {
    is_started: AtomicBool,
    parker: Box<dyn Parker>,
}

impl Standby {
    pub(crate) fn new(parker: Box<dyn Parker>) -> Self {
        Self { is_started: AtomicBool::new(false), parker }
    }

    /// The parker keeps a wake that comes early, so the thread need not announce that it sleeps.
    pub(crate) fn wake(&self) {
        self.parker.unpark();
    }
}

impl Pool {
    /// Whether an idle worker could start on background work.
    pub(crate) fn has_background_work(&self) -> bool {
        let lane = &self.shared.lane;
        if self.scheduler().permits.any_free() {
            lane.top_priority().is_some() || self.top_fork_priority().is_some()
        } else {
            lane.is_load_crowded_out()
        }
    }

    /// The priority of the most urgent background job that has forks on offer. While frame work is
    /// on offer it is `None`: that goes first, and whoever does it looks again afterwards.
    fn top_fork_priority(&self) -> Option<i32> {
        if !self.shared.lane.may_have_forks() {
            return None;
        }
        match self.scheduler().most_urgent_offer()? {
            Urgency::Background(priority) => Some(priority),
            Urgency::Frame => None,
        }
    }

    /// A worker does one piece of background work if it may, and says whether it did or missed one.
    pub(crate) fn serve_background(&self, thief: &mut Thief) -> bool {
        if !self.has_background_work() {
            return false;
        }
        let lane = &self.shared.lane;
        let served = match self.scheduler().permits.take() {
            // A running job makes progress without help, so a queued one of equal priority goes first.
            Some(_permit) => match self.top_fork_priority() {
                Some(priority) if Some(priority) > lane.top_priority() => {
                    self.help(priority, thief)
                }
                _ => self.run_unowned(lane.pop()),
            },
            None => self.run_unowned(lane.pop_crowded_out_load()),
        };
        // Nobody was woken for what came while the cap was reached. This thread would take that next,
        // unless the frame needs it.
        if self.scheduler().sees(Wanted::FRAME) {
            self.wake_for_background();
        }
        served
    }

    /// Helps with what a job of `priority` has forked, until something comes that should go first.
    fn help(&self, priority: i32, thief: &mut Thief) -> bool {
        // The permit for this may have been the last, and a load may be waiting.
        self.wake_for_queued_job();
        let is_called_away = || {
            self.shared.lane.top_priority() >= Some(priority)
                || self.scheduler().most_urgent_offer() > Some(Urgency::Background(priority))
        };
        thief.search(Wanted::background(priority), &is_called_away) != Search::Empty
    }

    /// Runs a step, if there is one, on a thread that has no caller to pass a panic to.
    fn run_unowned(&self, popped: Option<(Taken, Running)>) -> bool {
        let Some((job, running)) = popped else { return false };
        let scheduler = self.scheduler();
        // A job's own panic goes to its handle. This one has no owner, and must not end the thread.
        if let Err(panic) = scheduler.catch(|| self.run_popped(job, running)) {
            log::error!("a background job's destructor or waker panicked");
            scheduler.ignore_panic(|| drop(panic));
        }
        true
    }

    /// Runs one step of a job that nobody on this thread waits for.
    pub(super) fn run_popped(&self, job: Taken, running: Running) {
        // This step may be long, so it must not be left to this thread to start the next.
        self.wake_for_queued_job();
        if let Some(awaited) = self.run_step(job, running) {
            awaited.steps.hand_to_waiter();
        }
    }

    /// Runs one step. Returns the job if it has more, and a thread is blocked on it.
    pub(super) fn run_step(&self, mut job: Taken, _running: Running) -> Option<Taken> {
        let _span = self.trace().span_of("job", "background job");
        // The job ends inside the context, so that if it drops the pool, that knows whose job it is in.
        self.scheduler().with_context(move |cx| {
            let has_more = match cx {
                Some(cx) => cx.in_background(job.ticket.priority, || job.steps.step(self)),
                None => job.steps.step(self),
            };
            if has_more { self.shared.lane.put_back(job) } else { None }
        })
    }

    /// After queueing a job, or changing what may run: wakes a thread if a queued job can start.
    pub(super) fn wake_for_queued_job(&self) {
        // Pairs with a sleeper's fence, and with this one on another thread: of a thread that queues
        // a load and one that fills the cap, at least one sees that the load is crowded out.
        fence(Ordering::SeqCst);
        let lane = &self.shared.lane;
        let scheduler = self.scheduler();
        if scheduler.permits.any_free() {
            if lane.top_priority().is_some() {
                scheduler.wake_idle(1);
            }
        } else if lane.is_load_crowded_out() {
            match &self.shared.standby {
                Some(standby) => self.call_standby(standby),
                None => scheduler.wake_idle(1),
            }
        }
    }

    /// After freeing a permit that this thread will not take again at once.
    fn wake_for_background(&self) {
        self.wake_for_queued_job();
        if self.shared.lane.may_have_forks() {
            self.scheduler().wake_idle(1);
        }
    }

    fn call_standby(&self, standby: &Standby) {
        if standby.is_started.swap(true, Ordering::Relaxed) {
            standby.wake();
        } else {
            let pool = self.view();
            self.scheduler().services.start_standby(Box::new(move || pool.stand_by()));
        }
    }

    fn stand_by(&self) {
        let Some(standby) = &self.shared.standby else { return };
        let lane = &self.shared.lane;
        while !self.is_stopping() {
            let worker_is_held = !self.scheduler().permits.any_free();
            if worker_is_held && self.run_unowned(lane.pop_crowded_out_load()) {
                // The worker may have come free, and gone to sleep while the job was out of the queue.
                self.wake_for_queued_job();
            } else {
                standby.parker.park();
            }
        }
    }
}
