//! A platform that holds threads up at random, as a busy machine does once in a while: around every
//! lock, at every look at the clock, and on waking. It brings out the rare orders of events.

#![allow(unsafe_code)]

use framemill::Pool;
use framemill::jobs::Config;
use framemill::platform::{Clock, Panic, Parker, Platform, RawLock, ThreadWord};
use framemill_acceptance::tools::Dice;
use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// A pool on this platform, with its workers started.
pub(crate) fn pool(workers: usize, config: Config) -> Pool {
    HABIT.set(Habit::new());
    let threads = Arc::<Mutex<Vec<_>>>::default();
    let can_fence = HABIT.with_borrow_mut(|habit| habit.dice.below(4) > 0);
    let platform = Stalling { epoch: Instant::now(), threads: threads.clone(), can_fence };
    let pool = Pool::new(platform, workers, config).unwrap();
    // A seeded pool gives out no workers.
    for worker in (0..workers).map_while(|_| pool.worker()) {
        // A thread allocates as it starts, and cases count allocations.
        let (started, has_started) = mpsc::channel();
        let thread = thread::spawn(move || {
            started.send(()).unwrap();
            worker.run();
        });
        has_started.recv().unwrap();
        threads.lock().unwrap().push(thread);
    }
    pool
}

/// How one thread stalls. Threads differ, because most races need one quick side and one slow.
struct Habit {
    dice: Dice,
    one_in: usize,
    longest_micros: usize,
    /// No stall begins before this, so that a long case takes about twice its usual time.
    rested_at: Instant,
}

thread_local!(static HABIT: RefCell<Habit> = RefCell::new(Habit::new()));

impl Habit {
    /// How far a thread may run into debt, which lets a short case stall at every turn.
    const CREDIT: Duration = Duration::from_millis(20);

    fn new() -> Self {
        let mut dice = Dice(RandomState::new().hash_one(0));
        let one_in = [2, 8, 64, 4_096][dice.below(4)];
        let longest_micros = [20, 300, 3_000, 30_000][dice.below(4)];
        Self { dice, one_in, longest_micros, rested_at: Instant::now() }
    }

    fn stall(&mut self) {
        if self.dice.below(self.one_in) > 0 {
            return;
        }
        let began = Instant::now();
        if began + Self::CREDIT < self.rested_at {
            return;
        }
        let time = Duration::from_micros(self.dice.below(self.longest_micros) as u64);
        // A sleep cannot be this short.
        while began.elapsed() < time.min(Duration::from_micros(50)) {}
        thread::sleep(time.saturating_sub(began.elapsed()));
        self.rested_at = self.rested_at.max(began) + 2 * began.elapsed();
    }
}

fn stall() {
    HABIT.with_borrow_mut(Habit::stall);
}

struct Stalling {
    epoch: Instant,
    threads: Arc<Mutex<Vec<JoinHandle<()>>>>,
    /// Joins take another path where a platform cannot.
    can_fence: bool,
}

#[cfg(target_os = "linux")]
fn membarrier() -> bool {
    // SAFETY: the call takes only numbers.
    let call = |command: libc::c_int| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) };
    call(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0
        && call(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0
}

#[cfg(not(target_os = "linux"))]
fn membarrier() -> bool {
    false
}

impl Clock for Stalling {
    fn now(&self) -> Duration {
        stall();
        self.epoch.elapsed()
    }
}

// SAFETY: the word is a thread-local with no destructor, so it lasts as long as its thread. The
// fence is the system's own.
unsafe impl Platform for Stalling {
    fn thread_word() -> *const ThreadWord {
        thread_local!(static WORD: ThreadWord = const { ThreadWord::new() });
        WORD.with(std::ptr::from_ref)
    }

    fn parker(&self) -> Box<dyn Parker> {
        Box::new(SlowParker::default())
    }

    fn lock(&self) -> Box<dyn RawLock> {
        Box::new(SlowLock::default())
    }

    fn catch(&self, job: &mut dyn FnMut()) -> Result<(), Panic> {
        panic::catch_unwind(AssertUnwindSafe(job))
    }

    fn resume(&self, panic: Panic) -> ! {
        panic::resume_unwind(panic)
    }

    fn fence_all_threads(&self) -> bool {
        let fenced = self.can_fence && membarrier();
        stall();
        fenced
    }

    fn join_threads(&self) {
        let threads = std::mem::take(&mut *self.threads.lock().unwrap());
        let others = threads.into_iter().filter(|at| at.thread().id() != thread::current().id());
        others.for_each(|worker| worker.join().unwrap());
    }
}

#[derive(Default)]
struct SlowParker {
    token: Mutex<bool>,
    set: Condvar,
}

impl Parker for SlowParker {
    fn park(&self) {
        stall();
        *self.set.wait_while(self.token.lock().unwrap(), |token| !*token).unwrap() = false;
        stall();
    }

    fn unpark(&self) {
        *self.token.lock().unwrap() = true;
        self.set.notify_one();
        stall();
    }
}

#[derive(Default)]
struct SlowLock(Mutex<()>);

// SAFETY: the guard is held for the whole section.
unsafe impl RawLock for SlowLock {
    fn with(&self, section: &mut dyn FnMut()) {
        stall();
        let guard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        section();
        drop(guard);
        stall();
    }
}
