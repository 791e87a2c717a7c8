//! Keeps a woken worker off its waker's core.
//!
//! On some machines Linux wakes a thread on the core that woke it, expecting the waker to sleep. Ours
//! goes on working, so the two would take turns while another core idles. A worker that finds itself
//! there moves away, and has its next wakes *steered*: the waker takes its own core out of the worker's
//! affinity mask, and the worker puts it back before it runs any job. That doubles the cost of a wake,
//! so it is done only where it has proved necessary.
//!
//! Sound because the only pointers that the calls get are to sets on the stack, with their true size.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::thread;

/// To the affinity calls, the calling thread.
const THIS_THREAD: libc::pid_t = 0;

/// The cores that a thread may run on.
#[derive(Clone, Copy)]
pub(crate) struct Cores(libc::cpu_set_t);

impl Cores {
    pub(crate) fn of_this_thread() -> Option<Self> {
        Self::of(THIS_THREAD)
    }

    /// The cores that any thread of the process may run on. Unlike one thread's, they are the same
    /// whoever is pinned, and they still respect a limit that the process was started with.
    pub(crate) fn of_this_process() -> Option<Self> {
        let mut all = Self::of(std::process::id() as libc::pid_t)?;
        for thread in std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten() {
            let id = thread.file_name().to_str().and_then(|name| name.parse().ok());
            let Some(cores) = id.and_then(Self::of) else { continue };
            for core in 0..8 * size_of::<libc::cpu_set_t>() {
                // SAFETY: the set has a bit for each of these numbers.
                if unsafe { libc::CPU_ISSET(core, &cores.0) } {
                    all = all.with(core);
                }
            }
        }
        Some(all)
    }

    pub(crate) fn give_to_this_thread(self) {
        self.give_to(THIS_THREAD);
    }

    fn of(thread: libc::pid_t) -> Option<Self> {
        // SAFETY: a set of no cores is all zeros.
        let mut set: libc::cpu_set_t = unsafe { std::mem::zeroed() };
        // SAFETY: the size is that of `set`.
        let status = unsafe { libc::sched_getaffinity(thread, size_of_val(&set), &raw mut set) };
        (status == 0).then_some(Self(set))
    }

    /// Returns whether the system agreed.
    fn give_to(&self, thread: libc::pid_t) -> bool {
        // SAFETY: the size is that of the set.
        unsafe { libc::sched_setaffinity(thread, size_of_val(&self.0), &raw const self.0) == 0 }
    }

    /// `None` if `core` is not among them, or is the only one.
    fn without(mut self, core: usize) -> Option<Self> {
        // SAFETY: `current_core` gives only numbers that a set has room for.
        let has_core = unsafe { libc::CPU_ISSET(core, &self.0) };
        // SAFETY: as above.
        unsafe { libc::CPU_CLR(core, &mut self.0) };
        // SAFETY: it only reads the set.
        (has_core && unsafe { libc::CPU_COUNT(&self.0) } > 0).then_some(self)
    }

    fn with(mut self, core: usize) -> Self {
        // SAFETY: the callers give only numbers that a set has room for.
        unsafe { libc::CPU_SET(core, &mut self.0) };
        self
    }
}

fn current_core() -> Option<usize> {
    // SAFETY: it takes no arguments.
    let core = usize::try_from(unsafe { libc::sched_getcpu() }).ok()?;
    (core < 8 * size_of::<libc::cpu_set_t>()).then_some(core)
}

/// How many wakes are steered after a worker has been woken on its waker's core. The number doubles
/// each time that the very next wake shows the fault to be still there.
const FEWEST_STEERED: u32 = 2;
const MOST_STEERED: u32 = 512;

/// What one of our workers has learned of how it is woken.
#[derive(Clone, Copy)]
struct Worker {
    id: libc::pid_t,
    /// With more threads than cores some must share one, and moving them about gains nothing.
    is_crowded: bool,
    steered_wakes_left: u32,
    steered_next_time: u32,
}

thread_local!(static WORKER: Cell<Option<Worker>> = const { Cell::new(None) });

/// Only our own workers call this. The masks of the host's threads are the host's business.
pub(crate) fn register_worker(is_crowded: bool) {
    // SAFETY: it takes no arguments.
    let id = unsafe { libc::syscall(libc::SYS_gettid) } as libc::pid_t;
    let steered_next_time = FEWEST_STEERED;
    WORKER.set(Some(Worker { id, is_crowded, steered_wakes_left: 0, steered_next_time }));
}

impl Worker {
    fn leave_core(&mut self, core: usize) {
        let cores = (!self.is_crowded).then(Cores::of_this_thread).flatten();
        match cores.zip(cores.and_then(|cores| cores.without(core))) {
            Some((all, elsewhere)) if elsewhere.give_to(THIS_THREAD) => {
                all.give_to_this_thread();
                self.steered_wakes_left = self.steered_next_time;
                self.steered_next_time = (self.steered_next_time * 2).min(MOST_STEERED);
            }
            // There is no other core for it, so the waker, who has the work in its cache, goes first.
            _ => thread::yield_now(),
        }
    }
}

/// The values of [`Steering::sleeper`] that are not a thread's id.
const NOBODY: i32 = 0;
const BEING_STEERED: i32 = -1;
const STEERED: i32 = -2;

const NO_CORE: usize = usize::MAX;

/// Steers the thread that sleeps in one parker.
#[derive(Default)]
pub(crate) struct Steering {
    /// A sleeper that wants to be steered sets its id. A waker swaps that for `BEING_STEERED`, and
    /// then says how it went.
    sleeper: AtomicI32,
    /// The core that the waker took out of the mask.
    barred_core: AtomicUsize,
    /// A hint.
    wakers_core: AtomicUsize,
}

impl Steering {
    /// Calls `park`, which returns once another thread has called [`before_wake`](Self::before_wake)
    /// and woken this one, or for no reason.
    pub(crate) fn sleep(&self, park: impl FnOnce()) {
        let Some(mut worker) = WORKER.get() else { return park() };
        if worker.steered_wakes_left > 0 {
            worker.steered_wakes_left -= 1;
            self.sleep_steered(worker.id, park);
        } else {
            self.wakers_core.store(NO_CORE, Relaxed);
            park();
            match current_core().filter(|&core| core == self.wakers_core.load(Relaxed)) {
                Some(core) => worker.leave_core(core),
                None => worker.steered_next_time = FEWEST_STEERED,
            }
        }
        WORKER.set(Some(worker));
    }

    fn sleep_steered(&self, id: libc::pid_t, park: impl FnOnce()) {
        self.sleeper.store(id, Relaxed);
        park();
        // While a waker holds the id, this thread must not go on: it might end, and the id be reused.
        let take_back = |state| (state != BEING_STEERED).then_some(NOBODY);
        let outcome = loop {
            match self.sleeper.fetch_update(Acquire, Relaxed, take_back) {
                Ok(outcome) => break outcome,
                Err(_) => thread::yield_now(),
            }
        };
        if outcome == STEERED
            && let Some(cores) = Cores::of_this_thread()
        {
            cores.with(self.barred_core.load(Relaxed)).give_to_this_thread();
        }
    }

    pub(crate) fn before_wake(&self) {
        let Some(core) = current_core() else { return };
        self.wakers_core.store(core, Relaxed);
        let hold = |state| (state > 0).then_some(BEING_STEERED);
        let Ok(id) = self.sleeper.fetch_update(Relaxed, Relaxed, hold) else { return };
        self.barred_core.store(core, Relaxed);
        let elsewhere = Cores::of(id).and_then(|cores| cores.without(core));
        let is_steered = elsewhere.is_some_and(|cores| cores.give_to(id));
        // Release, paired with `sleep_steered`: the sleeper sees which core to put back.
        self.sleeper.store(if is_steered { STEERED } else { NOBODY }, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(cores: Cores) -> i32 {
        // SAFETY: it only reads the set.
        unsafe { libc::CPU_COUNT(&cores.0) }
    }

    /// The thread wakes itself, which is the surest way to be on the waker's core.
    #[test]
    fn a_worker_on_its_wakers_core_is_steered_and_keeps_its_mask() {
        let mask = || count(Cores::of_this_thread().unwrap());
        let all = mask();
        if all == 1 {
            return;
        }
        register_worker(false);
        let steering = Steering::default();
        let mut masks_while_asleep = Vec::new();
        for _ in 0..100 {
            steering.sleep(|| {
                steering.before_wake();
                masks_while_asleep.push(mask());
            });
            assert_eq!(mask(), all);
        }
        let steered = masks_while_asleep.iter().filter(|&&mask| mask == all - 1).count();
        assert_eq!(masks_while_asleep[0], all, "nothing is steered before it has proved necessary");
        assert!(steered > 50, "only {steered} wakes of 100 were steered");
    }
}
