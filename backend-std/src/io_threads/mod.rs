//! Threads for reads that block, so that no job worker and no frame ever waits for a disk.
//!
//! Each source has a `queue`, and borrows threads from the process's `cache` while that has reads.
//! A thread takes a `batch` at a time. If one read of it is slow, the `monitor` hands the rest on.
//! A sink has a line of its own for `saves`.

mod batch;
mod cache;
mod monitor;
mod queue;
mod saves;

pub use saves::BlockingSink;

use crate::core_count::core_count;
use batch::{Batch, Slot};
use cache::{Lease, Task};
use framemill_core::assets::{Bytes, ErrorKind, Read, Reader, Source, SourceError};
use monitor::Monitored;
use queue::Queue;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, io};

/// A thread takes up to this many reads at once, and reports them together...
const BATCH: usize = 32;
/// ...for as long as that holds none of them back by more than this.
const HOLD_BACK: Duration = Duration::from_micros(300);
/// A blocking load looks only this often at a flood of reads, as each look takes a core from them.
const WAIT_IN_A_FLOOD: Duration = Duration::from_millis(2);

/// A source whose reads block. [`IoThreads`] makes a [`Source`] of it.
///
/// ```
/// # use framemill_core::assets::*;
/// # use framemill_std::{self as framemill, *};
/// # let pool = framemill::pool();
/// # fn query(key: &str) -> Option<&'static [u8]> { (key == "motd").then_some(b"Welcome") }
/// struct Database;
///
/// impl BlockingSource for Database {
///     fn read(&self, read: &mut Read) -> Result<Bytes, SourceError> {
///         let row = query(read.path()).ok_or_else(SourceError::not_found)?; // It may block.
///         let span = read.span(row.len() as u64)?;
///         read.reserve(span.end - span.start)?;
///         Ok(row[span.start as usize..span.end as usize].to_vec().into())
///     }
/// }
///
/// let mut assets = Assets::new(&pool, IoThreads::new(Database));
/// let motd = assets.load::<String>("motd");
/// assert_eq!(assets.wait(&motd, &mut ())?, "Welcome");
/// # Ok::<(), BoxError>(())
/// ```
pub trait BlockingSource: Send + Sync + 'static {
    /// Returns the bytes that `read` asks for, [reserving](Read::reserve) them before it allocates.
    fn read(&self, read: &mut Read) -> Result<Bytes, SourceError>;

    /// As [`Source::open`].
    fn open(&self, path: &str) -> Result<Reader, SourceError> {
        let _ = path;
        Err(SourceError::new(ErrorKind::Unsupported, "this source cannot open a reader"))
    }

    /// As [`Source::list`].
    fn list(&self, folder: &str, found: &mut dyn FnMut(&str)) -> Result<(), SourceError> {
        let _ = (folder, found);
        Err(SourceError::new(ErrorKind::Unsupported, "this source cannot list its files"))
    }
}

/// Runs a [`BlockingSource`] on I/O threads. All sources share these, and use them only while they
/// have reads. [`BlockingSource`] has an example.
///
/// A slow read holds up no other. Dropping the source does not wait for the reads that it has.
pub struct IoThreads<S> {
    shared: Arc<Shared<S>>,
    threads: usize,
}

struct Shared<S> {
    source: S,
    state: Mutex<State>,
    ran_dry: Condvar,
    saves: Mutex<saves::Line>,
    _lease: Lease,
}

#[derive(Default)]
struct State {
    queue: Queue,
    /// How many reads the last batch suggests that a thread can do within `HOLD_BACK`.
    batch_size: usize,
    is_monitored: bool,
    /// A thread has answered its reads and found no more, since the last [`Source::wait`].
    ran_dry: bool,
    /// How many reads have come since the last [`Source::wait`] began.
    lately: usize,
}

/// No user code runs under these locks, so what they guard is whole even after a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<S: BlockingSource> IoThreads<S> {
    /// Uses a thread for each core, but at least 2 and at most 4.
    pub fn new(source: S) -> Self {
        let threads = core_count().map_or(2, |cores| cores.clamp(2, 4));
        let state = Mutex::new(State { batch_size: 1, ..State::default() });
        let shared = Shared {
            source,
            state,
            ran_dry: Condvar::new(),
            saves: Mutex::default(),
            _lease: Lease::new(),
        };
        Self { shared: Arc::new(shared), threads }.threads(threads)
    }

    /// Sets how many reads, and how many saves, run at once. It is at least 1. Choose more for a
    /// network drive, and 1 for a spinning disk. Up to 64 reads that have each lasted over half a
    /// second are not counted.
    #[must_use]
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads.max(1);
        lock(&self.shared.state).queue.limit = self.threads;
        self
    }

    /// The source that it runs.
    pub fn source(&self) -> &S {
        &self.shared.source
    }
}

/// The threads finish the reads that they have, so there is nothing to do here. The type was released
/// with a `Drop`, which a program's bounds can name.
impl<S> Drop for IoThreads<S> {
    fn drop(&mut self) {}
}

impl<S: BlockingSource> Shared<S> {
    fn enqueue(self: &Arc<Self>, reads: impl ExactSizeIterator<Item = Read>) {
        let mut state = lock(&self.state);
        state.lately = state.lately.saturating_add(reads.len());
        state.queue.extend(reads);
        self.unlock_and_add_threads(state);
    }

    fn unlock_and_add_threads(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let count = state.queue.claim_threads();
        drop(state);
        for _ in 0..count {
            cache::run(self.clone());
        }
    }

    /// Fills the batch. If there is nothing for this thread, it leaves the queue and gets `false`.
    fn take(self: &Arc<Self>, slot: &Arc<Slot>, batch: &mut Batch) -> bool {
        let mut state = lock(&self.state);
        let most = state.batch_size;
        state.queue.take(most, batch);
        if batch.unread.is_empty() {
            state.queue.leave(slot);
            let was_dry = std::mem::replace(&mut state.ran_dry, true);
            drop(state);
            if !was_dry {
                self.ran_dry.notify_all();
            }
            return false;
        }
        state.batch_size = BATCH.min(2 * most);
        let was_monitored = std::mem::replace(&mut state.is_monitored, true);
        drop(state);
        if !was_monitored {
            monitor::add(Arc::<Self>::downgrade(self));
        }
        true
    }

    /// Reads until the batch is done or has taken too long, and returns it with its answers.
    fn read_batch(self: &Arc<Self>, slot: &Arc<Slot>, mut batch: Box<Batch>) -> Box<Batch> {
        let began = Instant::now();
        while let Some(mut read) = batch.unread.pop_front() {
            slot.put(batch, &read);
            let result = self.read_one(&mut read);
            batch = slot.take().unwrap_or_else(|| {
                // The monitor takes a batch under this lock, so it has recorded that by now.
                let mut state = lock(&self.state);
                state.queue.resume(slot);
                self.unlock_and_add_threads(state);
                Box::default()
            });
            batch.answers.push((read, result));
            if began.elapsed() > HOLD_BACK {
                let mut state = lock(&self.state);
                state.batch_size = batch.answers.len();
                state.queue.put_back(batch.unread.drain(..));
                self.unlock_and_add_threads(state);
            }
        }
        batch
    }

    fn read_one(&self, read: &mut Read) -> Result<Bytes, SourceError> {
        // Reserving nothing fails just if the read has been cancelled.
        read.reserve(0)?;
        catch_unwind(AssertUnwindSafe(|| self.source.read(read)))
            .unwrap_or_else(|_| Err(SourceError::new(ErrorKind::Panicked, "its source panicked")))
    }
}

impl<S: BlockingSource> Task for Shared<S> {
    fn run(self: Arc<Self>) {
        let slot = Arc::new(Slot::default());
        let mut batch = Box::<Batch>::default();
        lock(&self.state).queue.join(slot.clone());
        while self.take(&slot, &mut batch) {
            batch = self.read_batch(&slot, batch);
            // Answering runs wakers. If one panics, the queue must not lose this thread for good.
            let answer = AssertUnwindSafe(|| Read::finish_all(batch.answers.drain(..)));
            drop(catch_unwind(answer));
        }
    }

    fn refuse(&self, error: &io::Error) {
        let stranded = lock(&self.state).queue.refused();
        let error = SourceError::new(ErrorKind::Transient, format!("no I/O thread: {error}"));
        Read::finish_all(stranded.into_iter().map(|read| (read, Err(error.clone()))));
    }
}

impl<S: BlockingSource> Monitored for Shared<S> {
    fn look(self: Arc<Self>) -> bool {
        let mut state = lock(&self.state);
        // Stuck threads have nothing more to hand on. The next `take` asks for looks again.
        if state.queue.active() == 0 {
            state.is_monitored = false;
            return false;
        }
        let answers = state.queue.look();
        self.unlock_and_add_threads(state);
        Read::finish_all(answers);
        true
    }
}

impl<S: BlockingSource> Source for IoThreads<S> {
    fn read(&self, read: Read) {
        self.shared.enqueue(std::iter::once(read));
    }

    fn read_all(&self, reads: Vec<Read>) {
        self.shared.enqueue(reads.into_iter());
    }

    fn open(&self, path: &str) -> Result<Reader, SourceError> {
        self.shared.source.open(path)
    }

    fn list(&self, folder: &str, found: &mut dyn FnMut(&str)) -> Result<(), SourceError> {
        self.shared.source.list(folder, found)
    }

    fn wait(&self) -> bool {
        let mut state = lock(&self.shared.state);
        let is_flood = std::mem::take(&mut state.lately) >= BATCH;
        let longest = if is_flood { WAIT_IN_A_FLOOD } else { HOLD_BACK };
        let waited = self.shared.ran_dry.wait_timeout_while(state, longest, |state| !state.ran_dry);
        waited.unwrap_or_else(PoisonError::into_inner).0.ran_dry = false;
        true
    }
}

impl<S> fmt::Debug for IoThreads<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IoThreads").field("threads", &self.threads).finish_non_exhaustive()
    }
}
