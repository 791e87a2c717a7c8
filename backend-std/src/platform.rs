//! The core's [`Platform`] on top of the standard library.

#![allow(unsafe_code)]

use crossbeam_utils::atomic::AtomicCell;
use framemill_core::platform::{Clock, Panic, Parker, Platform, RawLock, ThreadWord};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

/// The workers that the builder has started, for the pool's drop to join.
pub(crate) type Threads = Arc<Mutex<Vec<JoinHandle<()>>>>;

pub(crate) struct Native {
    epoch: Instant,
    threads: Threads,
}

impl Native {
    pub(crate) fn new(threads: Threads) -> Self {
        Self { epoch: Instant::now(), threads }
    }
}

impl Clock for Native {
    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }
}

// SAFETY: the word is a thread-local with no destructor, so it lasts as long as its thread.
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
        let threads =
            std::mem::take(&mut *self.threads.lock().unwrap_or_else(PoisonError::into_inner));
        let current = thread::current().id();
        for worker in threads.into_iter().filter(|worker| worker.thread().id() != current) {
            if worker.join().is_err() {
                log::error!("a worker thread had ended with a panic, in a hook or a destructor");
            }
        }
    }
}

/// Parks whichever thread comes, with no lock on either side.
#[derive(Default)]
struct ThreadParker {
    token: AtomicBool,
    sleeper: AtomicCell<Option<Thread>>,
}

impl Parker for ThreadParker {
    fn park(&self) {
        // The two sides swap `sleeper`, so whichever is second sees what the first did.
        self.sleeper.swap(Some(thread::current()));
        if !self.token.swap(false, Ordering::Acquire) {
            thread::park();
            self.token.swap(false, Ordering::Acquire);
        }
    }

    fn unpark(&self) {
        self.token.store(true, Ordering::Release);
        if let Some(sleeper) = self.sleeper.take() {
            sleeper.unpark();
        }
    }
}

#[derive(Default)]
struct OsLock(Mutex<()>);

// SAFETY: the guard is held for the whole section.
unsafe impl RawLock for OsLock {
    fn with(&self, section: &mut dyn FnMut()) {
        let _guard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        section();
    }
}
