//! What a backend supplies: time, a way to sleep, a lock, and unwinding.
//!
//! A backend with one thread needs only a [`Clock`]. One with several implements [`Platform`].
//!
//! The unsafe code here is sound as long as a backend keeps the promises that [`Platform`] and
//! [`RawLock`] state, which is why both are unsafe to implement.

#![allow(unsafe_code)]

mod lock;

use crate::sync::Arc;
use alloc::boxed::Box;
use core::any::Any;
use core::cell::Cell;
use core::time::Duration;

pub use lock::RawLock;
pub(crate) use lock::{Lock, SpinLock};

/// A monotonic clock. Any `Fn() -> Duration` is one.
pub trait Clock: Send + Sync + 'static {
    /// The time since some fixed moment. It never goes back.
    fn now(&self) -> Duration;
}

impl<F: Fn() -> Duration + Send + Sync + 'static> Clock for F {
    fn now(&self) -> Duration {
        self()
    }
}

/// What a caught panic carried.
pub type Panic = Box<dyn Any + Send>;

/// The services a pool needs in order to use several threads.
///
/// ```
/// # use framemill_core::{jobs::*, platform::*};
/// # use std::{thread, time::Duration};
/// # struct Semaphore;
/// # impl Parker for Semaphore { fn park(&self) { thread::yield_now() } fn unpark(&self) {} }
/// # impl Clock for Console { fn now(&self) -> Duration { START.elapsed() } }
/// # static START: std::sync::LazyLock<std::time::Instant> =
/// #     std::sync::LazyLock::new(std::time::Instant::now);
/// struct Console; // It also implements `Clock`.
///
/// // SAFETY: a thread-local is one thread's alone, and lasts as long as that thread.
/// unsafe impl Platform for Console {
///     fn thread_word() -> *const ThreadWord {
///         thread_local!(static WORD: ThreadWord = const { ThreadWord::new() });
///         WORD.with(std::ptr::from_ref)
///     }
///
///     fn parker(&self) -> Box<dyn Parker> {
///         Box::new(Semaphore) // your system's way to sleep
///     }
/// }
///
/// let pool = Pool::new(Console, 1, Config::new())?;
/// let worker = pool.worker().unwrap();
/// let thread = thread::spawn(|| worker.run());
/// assert_eq!(pool.join(|| 1, || 2), (1, 2));
///
/// drop(pool); // This ends `run`.
/// thread.join().unwrap();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Safety
///
/// [`thread_word`](Self::thread_word) and [`fence_all_threads`](Self::fence_all_threads) must keep
/// the promises that they state.
pub unsafe trait Platform: Clock {
    /// The address of the calling thread's word: a thread-local, or one per core on bare metal.
    ///
    /// It must be the same address on every call from one thread, stay valid for as long as that
    /// thread can call a pool, and be used by no other thread and no interrupt meanwhile.
    fn thread_word() -> *const ThreadWord
    where
        Self: Sized;

    /// Makes a place for one thread to sleep.
    fn parker(&self) -> Box<dyn Parker>;

    /// Makes a lock for short sections, which loops, joins and graph runs never take. The default
    /// spins, which is right only where threads are not preempted.
    fn lock(&self) -> Box<dyn RawLock> {
        Box::new(SpinLock::default())
    }

    /// Calls `job` once and catches its panic. The default catches nothing, which suits targets
    /// where a panic does not unwind; one that unwinds out of a stolen job then aborts.
    fn catch(&self, job: &mut dyn FnMut()) -> Result<(), Panic> {
        job();
        Ok(())
    }

    /// Continues a panic that [`catch`](Self::catch) caught, perhaps on another thread.
    fn resume(&self, _panic: Panic) -> ! {
        panic!("a job panicked")
    }

    /// Passes the calling thread's name, if it has one, to `receive`, for traces.
    fn thread_name(&self, _receive: &mut dyn FnMut(&str)) {}

    /// Called when the pool is dropped, after its workers have been told to stop. A backend joins
    /// its threads here, except the current one. It is not called if one of the pool's own jobs
    /// drops the pool, because any worker may be waiting for that job.
    fn join_threads(&self) {}

    /// How many threads can run at once, if that is known. A pool that has more spins less.
    fn cores(&self) -> Option<usize> {
        None
    }

    /// Lets another thread have this core, if one is waiting for it. Idle workers call it as they spin.
    fn yield_now(&self) {}

    /// Has the effect of a `SeqCst` fence on this thread and, at some point during the call, on every
    /// other thread that uses the pool, as Linux's `membarrier` does. Returns whether it did.
    ///
    /// It lets an idle thread take the second half of a join with no help from its owner. Without
    /// it, every join must synchronise with the other threads, and costs tens of nanoseconds
    /// instead of a few.
    fn fence_all_threads(&self) -> bool {
        false
    }

    /// Runs `standby` on a new thread, which [`join_threads`](Self::join_threads) joins. A pool with
    /// one worker calls this once at most, when background jobs keep that worker from decoding assets.
    /// The default starts nothing, and the assets wait their turn.
    fn start_standby(&self, _standby: Box<dyn FnOnce() + Send>) {}
}

/// A place for one thread at a time to sleep, with a token so that no wake is lost.
pub trait Parker: Send + Sync {
    /// Blocks until the token is set, then clears it. May also return for no reason.
    fn park(&self);

    /// Sets the token. Loops and joins call it, so it must not allocate or block.
    fn unpark(&self);
}

/// A parker as a waker, for a thread that blocks on a future.
pub(crate) struct Sleeper(Box<dyn Parker>);

impl Sleeper {
    pub(crate) fn new(parker: Box<dyn Parker>) -> Arc<Self> {
        Arc::new(Self(parker))
    }

    pub(crate) fn sleep(&self) {
        self.0.park();
    }
}

impl portable_atomic_util::task::Wake for Sleeper {
    fn wake(this: Arc<Self>) {
        this.0.unpark();
    }
}

/// The word in which a pool remembers what the calling thread is doing.
#[derive(Debug)]
pub struct ThreadWord(pub(crate) ThreadState);

#[derive(Debug)]
pub(crate) struct ThreadState {
    pub(crate) context: Cell<*const ()>,
    #[cfg_attr(feature = "std", allow(dead_code, reason = "a thread-local stands in for it"))]
    pub(crate) joins: Cell<*const ()>,
}

impl ThreadWord {
    /// The word of a thread that is in no pool.
    pub const fn new() -> Self {
        Self(ThreadState {
            context: Cell::new(core::ptr::null()),
            joins: Cell::new(core::ptr::null()),
        })
    }
}

impl Default for ThreadWord {
    fn default() -> Self {
        Self::new()
    }
}

/// [`Platform`] without its static function, so that a pool can hold any platform, or just a clock.
pub(crate) trait Services: Send + Sync {
    fn now(&self) -> Duration;
    fn parker(&self) -> Box<dyn Parker>;
    fn raw_lock(&self) -> Box<dyn RawLock>;
    fn catch(&self, job: &mut dyn FnMut()) -> Result<(), Panic>;
    fn resume(&self, panic: Panic) -> !;
    fn thread_name(&self, _receive: &mut dyn FnMut(&str)) {}
    fn join_threads(&self) {}
    fn cores(&self) -> Option<usize> {
        None
    }
    fn yield_now(&self) {}
    fn fence_all_threads(&self) -> bool {
        false
    }
    fn start_standby(&self, _standby: Box<dyn FnOnce() + Send>) {}
}

impl<P: Platform> Services for P {
    fn now(&self) -> Duration {
        Clock::now(self)
    }
    fn parker(&self) -> Box<dyn Parker> {
        Platform::parker(self)
    }
    fn raw_lock(&self) -> Box<dyn RawLock> {
        self.lock()
    }
    fn catch(&self, job: &mut dyn FnMut()) -> Result<(), Panic> {
        Platform::catch(self, job)
    }
    fn resume(&self, panic: Panic) -> ! {
        Platform::resume(self, panic)
    }
    fn thread_name(&self, receive: &mut dyn FnMut(&str)) {
        Platform::thread_name(self, receive);
    }
    fn join_threads(&self) {
        Platform::join_threads(self);
    }
    fn cores(&self) -> Option<usize> {
        Platform::cores(self)
    }
    fn yield_now(&self) {
        Platform::yield_now(self);
    }
    fn fence_all_threads(&self) -> bool {
        Platform::fence_all_threads(self)
    }
    fn start_standby(&self, standby: Box<dyn FnOnce() + Send>) {
        Platform::start_standby(self, standby);
    }
}

/// The services of a target that has only a clock.
pub(crate) struct ClockOnly<C>(pub(crate) C);

impl<C: Clock> Services for ClockOnly<C> {
    fn now(&self) -> Duration {
        self.0.now()
    }
    fn parker(&self) -> Box<dyn Parker> {
        Box::new(NeverParks)
    }
    fn raw_lock(&self) -> Box<dyn RawLock> {
        Box::new(SpinLock::default())
    }
    fn catch(&self, job: &mut dyn FnMut()) -> Result<(), Panic> {
        job();
        Ok(())
    }
    fn resume(&self, _panic: Panic) -> ! {
        panic!("a job panicked")
    }
}

struct NeverParks;

impl Parker for NeverParks {
    fn park(&self) {
        crate::sync::spin_loop();
    }
    fn unpark(&self) {}
}
