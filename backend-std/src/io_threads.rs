//! Threads for reads that block, so that no job worker and no frame ever waits for a disk.

use framemill_core::assets::{Bytes, ErrorKind, Read, Reader, Source, SourceError};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

/// A thread takes up to this many reads at once, and reports them together...
const BATCH: usize = 32;
/// ...for as long as that holds none of them back by more than this.
const HOLD_BACK: Duration = Duration::from_micros(300);
/// A blocking load looks only this often at a flood of reads, as each look takes a core from them.
const WAIT_IN_A_FLOOD: Duration = Duration::from_millis(2);

/// A source whose reads block. [`IoThreads`] makes a [`Source`] of it.
pub trait BlockingSource: Send + Sync + 'static {
    /// Returns the bytes that `read` asks for, [reserving](Read::reserve) them before it allocates.
    fn read(&self, read: &mut Read) -> Result<Bytes, SourceError>;

    /// As [`Source::open`].
    fn open(&self, path: &str) -> Result<Reader, SourceError> {
        let _ = path;
        Err(SourceError::new(ErrorKind::Unsupported, "this source cannot open a reader"))
    }
}

/// Runs a [`BlockingSource`] on threads of its own, which start with its first read.
///
/// Dropping it does not wait: each thread ends after the read that it is in.
pub struct IoThreads<S> {
    shared: Arc<Shared<S>>,
    threads: usize,
}

struct Shared<S> {
    source: S,
    queue: Mutex<Queue>,
    has_work: Condvar,
    ran_dry: Condvar,
}

#[derive(Default)]
struct Queue {
    reads: VecDeque<Read>,
    started: usize,
    asleep: usize,
    /// A thread has answered its reads and found no more, since the last [`Source::wait`].
    ran_dry: bool,
    /// How many reads have come since the last [`Source::wait`] began.
    lately: usize,
    closed: bool,
}

impl<S: BlockingSource> IoThreads<S> {
    /// Uses a thread for each core, but at least 2 and at most 4.
    pub fn new(source: S) -> Self {
        let threads = thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
        let (queue, has_work, ran_dry) = Default::default();
        let shared = Arc::new(Shared { source, queue, has_work, ran_dry });
        Self { shared, threads }
    }

    /// Sets the number of threads, at least 1: more for a network drive, 1 for a spinning disk.
    #[must_use]
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads.max(1);
        self
    }

    /// The source that it runs.
    pub fn source(&self) -> &S {
        &self.shared.source
    }

    fn start(&self, count: usize) {
        for _ in 0..count {
            let shared = self.shared.clone();
            let builder = thread::Builder::new().name("framemill-io".into());
            let Err(error) = builder.spawn(move || shared.serve()) else { continue };
            let mut queue = self.shared.lock();
            queue.started -= 1;
            let stranded =
                if queue.started == 0 { queue.reads.split_off(0) } else { VecDeque::new() };
            drop(queue);
            let error = SourceError::new(ErrorKind::Transient, format!("no I/O thread: {error}"));
            Read::finish_all(stranded.into_iter().map(|read| (read, Err(error.clone()))));
        }
    }
}

impl<S> Shared<S> {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<S: BlockingSource> Shared<S> {
    fn serve(&self) {
        let (mut taken, mut done, mut batch) = (VecDeque::new(), Vec::new(), 1);
        while self.take(batch, &mut taken) {
            let began = Instant::now();
            batch = BATCH.min(2 * batch);
            while let Some(mut read) = taken.pop_front() {
                let result = self.read_one(&mut read);
                done.push((read, result));
                if began.elapsed() > HOLD_BACK {
                    batch = done.len();
                    self.put_back(&mut taken);
                }
            }
            Read::finish_all(done.drain(..));
        }
    }

    fn read_one(&self, read: &mut Read) -> Result<Bytes, SourceError> {
        // Reserving nothing fails just if the read has been cancelled.
        read.reserve(0)?;
        catch_unwind(AssertUnwindSafe(|| self.source.read(read)))
            .unwrap_or_else(|_| Err(SourceError::new(ErrorKind::Panicked, "its source panicked")))
    }

    /// Waits for reads and takes up to `most`, leaving the other threads their share. Returns
    /// `false` when the source has been dropped.
    fn take(&self, most: usize, taken: &mut VecDeque<Read>) -> bool {
        let mut queue = self.lock();
        if queue.reads.is_empty() && !std::mem::replace(&mut queue.ran_dry, true) {
            self.ran_dry.notify_all();
        }
        while queue.reads.is_empty() {
            if queue.closed {
                return false;
            }
            queue.asleep += 1;
            queue = self.has_work.wait(queue).unwrap_or_else(PoisonError::into_inner);
            queue.asleep -= 1;
        }
        let count = most.min(queue.reads.len().div_ceil(queue.asleep + 1));
        taken.extend(queue.reads.drain(..count));
        true
    }

    fn put_back(&self, taken: &mut VecDeque<Read>) {
        if !taken.is_empty() {
            let mut queue = self.lock();
            taken.drain(..).rev().for_each(|read| queue.reads.push_front(read));
            self.wake(queue);
        }
    }

    fn wake(&self, queue: MutexGuard<'_, Queue>) {
        let sleepers = queue.asleep.min(queue.reads.len());
        drop(queue);
        (0..sleepers).for_each(|_| self.has_work.notify_one());
    }
}

impl<S: BlockingSource> Source for IoThreads<S> {
    fn read(&self, read: Read) {
        self.read_all(vec![read]);
    }

    fn read_all(&self, reads: Vec<Read>) {
        let mut queue = self.shared.lock();
        queue.lately = queue.lately.saturating_add(reads.len());
        queue.reads.extend(reads);
        let missing = self.threads.saturating_sub(queue.started);
        queue.started += missing;
        self.shared.wake(queue);
        self.start(missing);
    }

    fn open(&self, path: &str) -> Result<Reader, SourceError> {
        self.shared.source.open(path)
    }

    fn wait(&self) -> bool {
        let mut queue = self.shared.lock();
        let is_flood = std::mem::take(&mut queue.lately) >= BATCH;
        let longest = if is_flood { WAIT_IN_A_FLOOD } else { HOLD_BACK };
        let waited = self.shared.ran_dry.wait_timeout_while(queue, longest, |queue| !queue.ran_dry);
        waited.unwrap_or_else(PoisonError::into_inner).0.ran_dry = false;
        true
    }
}

impl<S> Drop for IoThreads<S> {
    fn drop(&mut self) {
        self.shared.lock().closed = true;
        self.shared.has_work.notify_all();
    }
}

impl<S> fmt::Debug for IoThreads<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IoThreads").field("threads", &self.threads).finish_non_exhaustive()
    }
}
