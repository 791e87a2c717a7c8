//! The core's [`Platform`] on Web Workers.
//!
//! Sound because each thread has a word of its own, and the lock is a mutex held for a whole section.

#![allow(unsafe_code)]

use super::page::{self, is_worker, lock};
use super::reserve::{self, DEFAULT_STACK_SIZE, JoinHandle};
use crate::builder::{PoolBuilder, StartError};
use core::sync::atomic::{AtomicBool, Ordering};
use core::time::Duration;
use crossbeam_utils::atomic::AtomicCell;
use framemill_core::jobs::Pool;
use framemill_core::platform::{Clock, Parker, Platform, RawLock, ThreadWord};
use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};

/// A worker's stack is a whole number of these.
const WASM_PAGE: usize = 64 << 10;

thread_local! {
    /// The name of this thread in its present pool.
    static NAME: RefCell<String> = const { RefCell::new(String::new()) };
    /// That pool's threads, to be compared only.
    static OWN_THREADS: Cell<*const Threads> = const { Cell::new(core::ptr::null()) };
}

pub(crate) fn build_pool(settings: PoolBuilder) -> Result<Pool, StartError> {
    let cores = crate::global::cores();
    let workers = settings.workers.unwrap_or(cores.map_or(0, |cores| cores - 1));
    let stack_size = settings.stack_size.unwrap_or(DEFAULT_STACK_SIZE).clamp(1, 1 << 30);
    let threads = Arc::new(Threads {
        name: settings.name.unwrap_or_else(|| "framemill".into()),
        stack_size: stack_size.next_multiple_of(WASM_PAGE),
        handles: Mutex::default(),
    });
    let pool = Pool::new(Web { cores, threads: threads.clone() }, workers, settings.config)?;
    for (index, worker) in (0..workers).map_while(|index| Some((index, pool.worker()?))) {
        let on_start = settings.on_start.clone();
        let on_stop = settings.on_stop.clone();
        threads.spawn(&index.to_string(), move || {
            if let Some(hook) = on_start {
                hook(index);
            }
            worker.run();
            if let Some(hook) = on_stop {
                hook(index);
            }
        });
    }
    Ok(pool)
}

/// The threads of one pool.
struct Threads {
    name: String,
    stack_size: usize,
    handles: Mutex<Vec<JoinHandle>>,
}

impl Threads {
    fn spawn(self: &Arc<Self>, suffix: &str, body: impl FnOnce() + Send + 'static) {
        let name = format!("{}-{suffix}", self.name);
        let threads = self.clone();
        let body = Box::new(move || {
            NAME.set(name);
            OWN_THREADS.set(Arc::as_ptr(&threads));
            body();
            OWN_THREADS.set(core::ptr::null());
        });
        let handle = reserve::spawn(self.stack_size, body);
        lock(&self.handles).push(handle);
    }
}

struct Web {
    cores: Option<usize>,
    threads: Arc<Threads>,
}

impl Clock for Web {
    fn now(&self) -> Duration {
        super::clock::now()
    }
}

// SAFETY: the word is a thread-local with no destructor, so it lasts as long as its thread.
unsafe impl Platform for Web {
    fn thread_word() -> *const ThreadWord {
        thread_local!(static WORD: ThreadWord = const { ThreadWord::new() });
        WORD.with(core::ptr::from_ref)
    }

    fn parker(&self) -> Box<dyn Parker> {
        Box::new(ThreadParker::default())
    }

    fn lock(&self) -> Box<dyn RawLock> {
        Box::new(Lock::default())
    }

    fn thread_name(&self, receive: &mut dyn FnMut(&str)) {
        if is_worker() { NAME.with_borrow(|name| receive(name)) } else { receive("page") }
    }

    fn join_threads(&self) {
        // A worker that drops its own pool, in a hook or a destructor, would wait for itself.
        if OWN_THREADS.get() == Arc::as_ptr(&self.threads) {
            return;
        }
        // One at a time, and with the list unlocked: a worker may still add the standby thread.
        let next = || lock(&self.threads.handles).pop();
        while let Some(handle) = next() {
            handle.join();
        }
    }

    fn cores(&self) -> Option<usize> {
        self.cores
    }

    fn start_standby(&self, standby: Box<dyn FnOnce() + Send>) {
        self.threads.spawn("standby", standby);
    }
}

#[derive(Default)]
struct ThreadParker {
    token: AtomicBool,
    sleeper: AtomicCell<Option<Thread>>,
}

impl Parker for ThreadParker {
    fn park(&self) {
        // A park may end for no reason, so the page returns at once and its caller looks again.
        if !is_worker() {
            return page::spin();
        }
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
struct Lock(Mutex<()>);

// SAFETY: the guard is held for the whole section.
unsafe impl RawLock for Lock {
    fn with(&self, section: &mut dyn FnMut()) {
        let _guard = lock(&self.0);
        section();
    }
}
