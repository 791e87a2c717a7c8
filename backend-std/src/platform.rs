//! The core's [`Platform`] on top of the standard library.
//!
//! Sound because each thread's word is a thread-local that lasts as long as the thread, the fence
//! is the system's own, and the lock is a mutex held for a whole section.

#![allow(unsafe_code)]

use crate::placement::{Cores, Steering};
use crossbeam_utils::atomic::AtomicCell;
use framemill_core::platform::{Clock, Panic, Parker, Platform, RawLock, ThreadWord};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

/// The workers that the builder has started, for the pool's drop to join.
pub(crate) type Threads = Arc<Mutex<Vec<JoinHandle<()>>>>;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Native {
    epoch: Instant,
    threads: Threads,
    cores: Option<usize>,
    /// How to start the standby thread, until that has been done.
    standby: Mutex<Option<thread::Builder>>,
    /// The builder's. Whoever starts the standby thread may be pinned, and it would inherit that.
    standby_cores: Option<Cores>,
}

impl Native {
    pub(crate) fn new(
        threads: Threads,
        cores: Option<usize>,
        standby: Option<thread::Builder>,
    ) -> Self {
        Self {
            epoch: Instant::now(),
            threads,
            cores,
            standby: Mutex::new(standby),
            standby_cores: Cores::of_this_thread(),
        }
    }
}

impl Clock for Native {
    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }
}

// SAFETY: the word is a thread-local with no destructor, so it lasts as long as its thread. The
// fence is the system's own.
unsafe impl Platform for Native {
    fn thread_word() -> *const ThreadWord {
        thread_local!(static WORD: ThreadWord = const { ThreadWord::new() });
        WORD.with(std::ptr::from_ref)
    }

    fn parker(&self) -> Box<dyn Parker> {
        Box::new(ThreadParker::default())
    }

    fn lock(&self) -> Box<dyn RawLock> {
        Box::new(OsLock::default())
    }

    fn catch(&self, job: &mut dyn FnMut()) -> Result<(), Panic> {
        panic::catch_unwind(AssertUnwindSafe(job))
    }

    fn resume(&self, panic: Panic) -> ! {
        panic::resume_unwind(panic)
    }

    fn thread_name(&self, receive: &mut dyn FnMut(&str)) {
        thread::current().name().into_iter().for_each(receive);
    }

    fn join_threads(&self) {
        // One at a time, and with the list unlocked: a worker may still add the standby thread.
        let next = || lock(&self.threads).pop();
        while let Some(worker) = next() {
            if worker.thread().id() != thread::current().id() && worker.join().is_err() {
                log::error!("a worker thread had ended with a panic, in a hook or a destructor");
            }
        }
    }

    fn cores(&self) -> Option<usize> {
        self.cores
    }

    fn yield_now(&self) {
        thread::yield_now();
    }

    fn fence_all_threads(&self) -> bool {
        crate::fence::fence_all_threads()
    }

    fn start_standby(&self, standby: Box<dyn FnOnce() + Send>) {
        let Some(builder) = lock(&self.standby).take() else { return };
        let cores = self.standby_cores;
        let started = builder.spawn(move || {
            if let Some(cores) = cores {
                cores.give_to_this_thread();
            }
            standby();
        });
        match started {
            Ok(thread) => lock(&self.threads).push(thread),
            Err(error) => log::warn!("could not start a thread to decode assets on: {error}"),
        }
    }
}

/// Parks whichever thread comes, with no lock on either side.
#[derive(Default)]
struct ThreadParker {
    token: AtomicBool,
    sleeper: AtomicCell<Option<Thread>>,
    steering: Steering,
}

impl Parker for ThreadParker {
    fn park(&self) {
        // The two sides swap `sleeper`, so whichever is second sees what the first did.
        self.sleeper.swap(Some(thread::current()));
        if !self.token.swap(false, Ordering::Acquire) {
            self.steering.sleep(thread::park);
            self.token.swap(false, Ordering::Acquire);
        }
    }

    fn unpark(&self) {
        self.token.store(true, Ordering::Release);
        if let Some(sleeper) = self.sleeper.take() {
            self.steering.before_wake();
            sleeper.unpark();
        }
    }
}

#[derive(Default)]
struct OsLock(Mutex<()>);

// SAFETY: the guard is held for the whole section.
unsafe impl RawLock for OsLock {
    fn with(&self, section: &mut dyn FnMut()) {
        let _guard = lock(&self.0);
        section();
    }
}
