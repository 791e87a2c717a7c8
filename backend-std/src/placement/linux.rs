//! Keeps a woken worker off its waker's core.
//!
//! Linux often wakes a thread on the core that woke it, expecting the waker to sleep. Ours goes on
//! working, so the two would take turns while another core idles. The waker therefore takes its own
//! core out of the worker's affinity mask, and the worker puts it back before it runs any job.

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
        // SAFETY: `current_core` gives only numbers that a set has room for.
        unsafe { libc::CPU_SET(core, &mut self.0) };
        self
    }
}

fn current_core() -> Option<usize> {
    // SAFETY: it takes no arguments.
    let core = usize::try_from(unsafe { libc::sched_getcpu() }).ok()?;
    (core < 8 * size_of::<libc::cpu_set_t>()).then_some(core)
}

thread_local! {
    /// The system's id of this thread, if it may be steered.
    static STEERABLE: Cell<Option<libc::pid_t>> = const { Cell::new(None) };
}

/// Only our own workers call this. The masks of the host's threads are the host's business.
pub(crate) fn allow_steering_this_thread() {
    // SAFETY: it takes no arguments.
    STEERABLE.set(Some(unsafe { libc::syscall(libc::SYS_gettid) } as libc::pid_t));
}

/// The values of [`Steering::sleeper`] that are not a thread's id.
const NOBODY: i32 = 0;
const BEING_STEERED: i32 = -1;
const STEERED: i32 = -2;
const LEFT_ALONE: i32 = -3;

/// Steers the thread that sleeps in one parker.
#[derive(Default)]
pub(crate) struct Steering {
    /// The sleeper sets its id. A waker swaps that for `BEING_STEERED`, and then says how it went.
    sleeper: AtomicI32,
    wakers_core: AtomicUsize,
}

impl Steering {
    /// Calls `park`, which returns once another thread has called [`before_wake`](Self::before_wake)
    /// and woken this one, or for no reason.
    pub(crate) fn sleep(&self, park: impl FnOnce()) {
        let Some(id) = STEERABLE.get() else { return park() };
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
        let wakers_core = self.wakers_core.load(Relaxed);
        match outcome {
            STEERED => {
                if let Some(cores) = Cores::of_this_thread() {
                    cores.with(wakers_core).give_to_this_thread();
                }
            }
            // There is no other core for it, and the waker has the work in its cache.
            LEFT_ALONE if current_core() == Some(wakers_core) => thread::yield_now(),
            _ => {}
        }
    }

    pub(crate) fn before_wake(&self) {
        let hold = |state| (state > 0).then_some(BEING_STEERED);
        let Some(core) = current_core() else { return };
        let Ok(id) = self.sleeper.fetch_update(Relaxed, Relaxed, hold) else { return };
        self.wakers_core.store(core, Relaxed);
        let elsewhere = Cores::of(id).and_then(|cores| cores.without(core));
        let is_steered = elsewhere.is_some_and(|cores| cores.give_to(id));
        // Release, paired with `sleep`: the sleeper sees which core to put back.
        self.sleeper.store(if is_steered { STEERED } else { LEFT_ALONE }, Release);
    }
}
