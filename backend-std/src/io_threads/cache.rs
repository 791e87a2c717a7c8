//! The process's I/O threads. A source borrows them only while it has reads, so 500 packs that are
//! mostly idle need no more threads than one does.

use super::lock;
use crate::placement::unpin_this_thread;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, thread};

/// A thread that has had no task for this long ends.
const LONGEST_IDLE: Duration = Duration::from_secs(10);

/// WASI and Emscripten have files but, unless built for them, no threads. The caller reads there.
pub(super) const HAS_THREADS: bool =
    cfg!(any(not(target_family = "wasm"), target_feature = "atomics"));

/// Work that may block for good. No task ever waits for another to end.
pub(super) trait Task: Send + Sync {
    fn run(self: Arc<Self>);

    /// Called instead of `run` when the system refuses a thread.
    fn refuse(&self, error: &io::Error);
}

struct Cache {
    tasks: VecDeque<Arc<dyn Task>>,
    /// Threads that wait for a task, including those that have been woken and have yet to run.
    idle: usize,
    is_starting: bool,
    leases: usize,
}

static CACHE: Mutex<Cache> =
    Mutex::new(Cache { tasks: VecDeque::new(), idle: 0, is_starting: false, leases: 0 });
static HAS_TASK: Condvar = Condvar::new();

/// Each source holds one. Idle threads end with the last, so that none outlives its users.
pub(super) struct Lease(());

impl Lease {
    pub(super) fn new() -> Self {
        lock(&CACHE).leases += 1;
        Self(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut cache = lock(&CACHE);
        cache.leases -= 1;
        if cache.leases == 0 {
            HAS_TASK.notify_all();
        }
    }
}

/// Has `task` run on an idle thread, or else on a new one.
pub(super) fn run(task: Arc<dyn Task>) {
    if !HAS_THREADS {
        return task.run();
    }
    let mut cache = lock(&CACHE);
    cache.tasks.push_back(task);
    let has_idle_thread = cache.tasks.len() <= cache.idle;
    start_thread_if_needed(cache);
    if has_idle_thread {
        HAS_TASK.notify_one();
    }
}

/// Threads start one at a time, each starting the next. A burst of short tasks is therefore over
/// before many have started, and a frame pays for one start at most.
fn start_thread_if_needed(mut cache: MutexGuard<'_, Cache>) {
    if cache.is_starting || cache.tasks.len() <= cache.idle {
        return;
    }
    cache.is_starting = true;
    drop(cache);
    let Err(error) = thread::Builder::new().name("framemill-io".into()).spawn(work) else { return };

    let mut cache = lock(&CACHE);
    cache.is_starting = false;
    let with_threads = cache.idle.min(cache.tasks.len());
    let refused = cache.tasks.split_off(with_threads);
    drop(cache);
    for task in refused {
        task.refuse(&error);
    }
}

fn work() {
    unpin_this_thread();
    let mut cache = lock(&CACHE);
    cache.is_starting = false;
    loop {
        cache.idle += 1;
        let has_to_wait = |cache: &mut Cache| cache.tasks.is_empty() && cache.leases > 0;
        let waited = HAS_TASK.wait_timeout_while(cache, LONGEST_IDLE, has_to_wait);
        cache = waited.unwrap_or_else(PoisonError::into_inner).0;
        cache.idle -= 1;
        let Some(task) = cache.tasks.pop_front() else { return };
        start_thread_if_needed(cache);
        task.run();
        cache = lock(&CACHE);
    }
}
