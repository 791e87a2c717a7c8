//! A platform made of loom's threads, and what models observe it with.
//!
//! Sound because loom runs one thread at a time and panics before any access that could race, each
//! of its threads has its own word, and the lock is a mutex held for a whole section.

#![allow(unsafe_code)]

extern crate std;

use super::{Config, Pool};
use crate::platform::{Clock, Parker, Platform, RawLock, ThreadWord};
use alloc::{boxed::Box, vec::Vec};
use core::time::Duration;
use loom::cell::UnsafeCell;
use loom::sync::{Condvar, Mutex};

/// Explores every run of `body` with up to `preemptions` forced switches of thread.
pub(crate) fn model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 20_000;
    let body = alloc::sync::Arc::new(body);
    builder.check(move || {
        let body = body.clone();
        spawn(move || body()).join().unwrap();
    });
}

/// Loom's own stacks are too small for a pool.
pub(crate) fn spawn(body: impl FnOnce() + Send + 'static) -> loom::thread::JoinHandle<()> {
    loom::thread::Builder::new().stack_size(1 << 15).spawn(body).unwrap()
}

/// Like [`with_shutdown`], but the shutdown is run in one order only, which keeps a model small.
pub(crate) fn with_workers<R>(workers: usize, config: Config, body: impl FnOnce(&Pool) -> R) -> R {
    with_shutdown(workers, config, |pool| {
        let result = body(pool);
        // Unlike `stop_exploring`, this is allowed if the body has stopped already.
        loom::skip_branch();
        result
    })
}

/// A pool that never spins. Its workers have not been started.
pub(crate) fn pool(workers: usize, config: Config) -> Pool {
    Pool::new(Loom, workers, config.callers(1).spin(Duration::ZERO)).unwrap()
}

/// Runs `body` on a [`pool`], then drops the pool and joins its workers.
pub(crate) fn with_shutdown<R>(workers: usize, config: Config, body: impl FnOnce(&Pool) -> R) -> R {
    let pool = pool(workers, config);
    let seats: Vec<_> = core::iter::from_fn(|| pool.worker()).collect();
    let threads: Vec<_> = seats.into_iter().map(|worker| spawn(|| worker.run())).collect();
    let result = body(&pool);
    drop(pool);
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    result
}

/// A counter with no synchronisation of its own: loom fails the model if two uses race.
#[derive(Default)]
pub(crate) struct Watched(UnsafeCell<u32>);

// SAFETY: loom runs one thread at a time, and panics before any access that could race.
unsafe impl Sync for Watched {}

impl Watched {
    pub(crate) fn add(&self) {
        // SAFETY: as above.
        self.0.with_mut(|count| unsafe { *count += 1 });
    }

    pub(crate) fn get(&self) -> u32 {
        // SAFETY: as above.
        self.0.with(|count| unsafe { *count })
    }
}

/// A token that one thread blocks for.
#[derive(Default)]
pub(crate) struct Flag(Mutex<bool>, Condvar);

impl Flag {
    pub(crate) fn raise(&self) {
        *self.0.lock().unwrap() = true;
        self.1.notify_one();
    }

    pub(crate) fn wait(&self) {
        let mut raised = self.0.lock().unwrap();
        while !core::mem::take(&mut *raised) {
            raised = self.1.wait(raised).unwrap();
        }
    }
}

/// Blocks threads until enough have come.
#[derive(Default)]
pub(crate) struct Meeting(Mutex<usize>, Condvar);

impl Meeting {
    pub(crate) fn of(&self, parties: usize) {
        let mut present = self.0.lock().unwrap();
        *present += 1;
        if *present == parties {
            self.1.notify_all();
        }
        while *present < parties {
            present = self.1.wait(present).unwrap();
        }
    }
}

impl Parker for Flag {
    fn park(&self) {
        self.wait();
    }

    fn unpark(&self) {
        self.raise();
    }
}

struct Loom;

impl Clock for Loom {
    fn now(&self) -> Duration {
        Duration::ZERO
    }
}

// SAFETY: the word is a thread-local of loom's.
unsafe impl Platform for Loom {
    fn thread_word() -> *const ThreadWord {
        loom::thread_local!(static WORD: ThreadWord = ThreadWord::new());
        WORD.with(core::ptr::from_ref)
    }

    fn parker(&self) -> Box<dyn Parker> {
        Box::new(Flag::default())
    }

    /// `light_fence` is a real fence under loom, so one on this side is all that is missing.
    fn fence_all_threads(&self) -> bool {
        loom::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
        crate::sync::loom_only::CAN_FENCE_ALL_THREADS.get()
    }

    fn lock(&self) -> Box<dyn RawLock> {
        Box::new(LoomLock(Mutex::new(())))
    }
}

struct LoomLock(Mutex<()>);

// SAFETY: the guard is held for the whole section.
unsafe impl RawLock for LoomLock {
    fn with(&self, section: &mut dyn FnMut()) {
        let _guard = self.0.lock().unwrap();
        section();
    }
}
