//! A framemill backend for two cores: the first makes a pool, and the second is its worker.
//!
//! Sound because each core runs one thread, and no interrupt calls a pool.

#![allow(unsafe_code)]

use crate::board;
use alloc::{boxed::Box, sync::Arc};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::time::Duration;
use cortex_m::asm;
use framemill::jobs::{Config, Pool, Worker};
use framemill::platform::{Clock, Parker, Platform, ThreadWord};
use spin::mutex::SpinMutex;

/// Set by the first core as it hands a worker over, and cleared by the second when that has ended.
static IS_BUSY: AtomicBool = AtomicBool::new(false);
static NEXT_WORKER: SpinMutex<Option<Worker>> = SpinMutex::new(None);

/// Called on the first core. The pool's worker is the second, unless another pool still has that.
pub(crate) fn pool(config: Config) -> Pool {
    let workers = if IS_BUSY.load(Acquire) { 0 } else { 1 };
    let has_worker = Arc::new(AtomicBool::new(false));
    let platform = TwoCores { has_worker: has_worker.clone() };
    let pool = Pool::new(platform, workers, config).expect("the config asks for few threads");
    // A seeded pool runs everything on its caller, and so gives out no worker.
    if workers == 1
        && let Some(worker) = pool.worker()
    {
        has_worker.store(true, Relaxed);
        IS_BUSY.store(true, Relaxed);
        *NEXT_WORKER.lock() = Some(worker);
        wake_other_core();
    }
    pool
}

/// The second core's whole program.
pub(crate) extern "C" fn serve_pools() -> ! {
    loop {
        let next = NEXT_WORKER.lock().take();
        match next {
            Some(worker) => {
                // It returns when the pool is dropped.
                worker.run();
                IS_BUSY.store(false, Release);
                wake_other_core();
            }
            None => asm::wfe(),
        }
    }
}

/// Ends the other core's `wfe`, or its next one if it is awake, so that no wake is lost.
fn wake_other_core() {
    // The store that it waits for must be visible before it wakes.
    asm::dsb();
    asm::sev();
}

struct TwoCores {
    has_worker: Arc<AtomicBool>,
}

impl Clock for TwoCores {
    fn now(&self) -> Duration {
        board::now()
    }
}

// SAFETY: each core has a word of its own for good, and see the top of this file.
unsafe impl Platform for TwoCores {
    fn thread_word() -> *const ThreadWord {
        static mut WORDS: [ThreadWord; 2] = [ThreadWord::new(), ThreadWord::new()];
        (&raw const WORDS).cast::<ThreadWord>().wrapping_add(board::core())
    }

    fn parker(&self) -> Box<dyn Parker> {
        Box::new(Token::default())
    }

    fn join_threads(&self) {
        while self.has_worker.load(Relaxed) && IS_BUSY.load(Acquire) {
            asm::wfe();
        }
    }

    fn cores(&self) -> Option<usize> {
        Some(2)
    }
}

#[derive(Default)]
struct Token(AtomicBool);

impl Parker for Token {
    fn park(&self) {
        while !self.0.swap(false, Acquire) {
            asm::wfe();
        }
    }

    fn unpark(&self) {
        self.0.store(true, Release);
        wake_other_core();
    }
}
