//! A record of what ran when, for [Perfetto](https://ui.perfetto.dev).
//!
//! While it is on, a pool records jobs, graph nodes, tasks, loads, saves, streaming and memory, in a
//! fixed ring for each thread. While it is off, each of those costs a branch. With the `tracing`
//! feature, the same go to the `tracing` crate's subscriber at level `DEBUG`, whether it is on or off.
//!
//! ```
//! # use framemill_core::jobs::{Config, Pool};
//! # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
//! pool.trace().start(10_000);
//! {
//!     let _span = pool.trace().span("my physics");
//!     // ...
//! }
//! let json = pool.trace().export(); // save it as trace.json
//! assert!(json.contains("my physics"));
//! ```

mod export;
mod ring;

use crate::platform::{Services, ThreadWord};
use crate::sync::{Arc, AtomicBool, AtomicUsize, Ordering::Relaxed};
use alloc::boxed::Box;
use core::cmp::Reverse;
use core::fmt;
use core::time::Duration;
use ring::{Ring, Shape};

/// A pool's trace; see [`Pool::trace`](crate::jobs::Pool::trace).
pub struct Trace {
    on: AtomicBool,
    rings: Box<[Ring]>,
    /// How often a thread has claimed a ring. It is the clock by which rings grow idle.
    claims: AtomicUsize,
    services: Arc<dyn Services>,
    thread_word: Option<fn() -> *const ThreadWord>,
}

impl Trace {
    pub(crate) fn new(
        services: Arc<dyn Services>,
        thread_word: Option<fn() -> *const ThreadWord>,
        threads: usize,
    ) -> Self {
        let rings = (0..threads.max(1)).map(|_| Ring::default()).collect();
        Self {
            on: AtomicBool::new(false),
            rings,
            claims: AtomicUsize::new(0),
            services,
            thread_word,
        }
    }

    /// Forgets what was recorded, and starts to keep the last `events` of each thread. An event
    /// takes about 128 bytes, all reserved now for every thread that the pool has room for.
    ///
    /// ```
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// pool.trace().start(1000);
    /// drop(pool.trace().span("loading screen"));
    /// pool.trace().start(1000);
    /// assert!(!pool.trace().export().contains("loading screen"));
    /// ```
    pub fn start(&self, events: usize) {
        self.rings.iter().for_each(|ring| ring.reset(events));
        self.on.store(true, Relaxed);
    }

    /// Stops recording, and keeps what was recorded.
    pub fn stop(&self) {
        self.on.store(false, Relaxed);
    }

    /// Records the time from now until the span is dropped.
    ///
    /// ```
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// pool.trace().start(1000);
    /// let span = pool.trace().span("culling");
    /// pool.for_each(0..100, 10, |_| {});
    /// drop(span);
    /// assert!(pool.trace().export().contains("culling"));
    /// ```
    #[inline]
    pub fn span<'a>(&'a self, name: &'a str) -> Span<'a> {
        self.span_of("user", name)
    }

    /// Whether anything listens: check it before working to make a name.
    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        #[cfg(feature = "tracing")]
        if tracing::enabled!(target: "framemill", tracing::Level::DEBUG) {
            return true;
        }
        self.on.load(Relaxed)
    }

    #[inline]
    pub(crate) fn span_of<'a>(&'a self, category: &'static str, name: &'a str) -> Span<'a> {
        self.begin(category, name, None)
    }

    #[inline]
    pub(crate) fn numbered_span<'a>(
        &'a self,
        category: &'static str,
        name: &'a str,
        number: u32,
    ) -> Span<'a> {
        self.begin(category, name, Some(number))
    }

    #[inline]
    fn begin<'a>(&'a self, category: &'static str, name: &'a str, number: Option<u32>) -> Span<'a> {
        Span {
            began: self.on.load(Relaxed).then(|| (self, self.services.now())),
            category,
            name,
            number,
            #[cfg(feature = "tracing")]
            _forwarded:
                tracing::debug_span!(target: "framemill", "framemill", category, name, number)
                    .entered(),
            stays_on_its_thread: core::marker::PhantomData,
        }
    }

    /// Records something that ends now and overlaps other things, such as a load.
    pub(crate) fn interval(&self, category: &'static str, name: &str, began: Duration) {
        #[cfg(feature = "tracing")]
        tracing::debug!(target: "framemill", category, name, time = ?self.services.now().saturating_sub(began));
        self.record(category, name, Shape::Interval { began });
    }

    /// Records a moment, such as an eviction, and the bytes that it concerns.
    pub(crate) fn instant(&self, category: &'static str, name: &str, bytes: Option<u64>) {
        #[cfg(feature = "tracing")]
        tracing::debug!(target: "framemill", category, name, bytes);
        self.record(category, name, Shape::Instant { bytes });
    }

    /// Records a point on a graph of memory use.
    pub(crate) fn memory(&self, name: &str, bytes: u64) {
        #[cfg(feature = "tracing")]
        tracing::debug!(target: "framemill", category = "memory", name, bytes);
        self.record("memory", name, Shape::Memory { bytes });
    }

    /// Records a point on a graph of how many there are of something.
    pub(crate) fn count(&self, name: &str, count: usize) {
        #[cfg(feature = "tracing")]
        tracing::debug!(target: "framemill", category = "count", name, count);
        self.record("count", name, Shape::Count { count });
    }

    #[inline(never)]
    fn record(&self, category: &'static str, name: &str, shape: Shape) {
        if self.on.load(Relaxed) {
            // The word's address tells threads apart.
            let thread = self.thread_word.map_or(1, |word| word().addr());
            let own = self.rings.iter().find(|ring| ring.owner() == thread);
            let ring = own.unwrap_or_else(|| self.claim_ring(thread));
            ring.mark_used(self.claims.load(Relaxed));
            ring.push(&*self.services, thread, category, name, shape);
        }
    }

    /// Gives `thread` a free ring, or else the one that has been idle longest. A thread that has
    /// ended records nothing more, so its ring goes before that of a thread which still records.
    #[cold]
    fn claim_ring(&self, thread: usize) -> &Ring {
        let claims = self.claims.fetch_add(1, Relaxed).wrapping_add(1);
        loop {
            // The owner is read first, so that a ring which is taken during the search fails the
            // claim. A failure means that another thread has succeeded, so nobody waits for anybody.
            let rings = self.rings.iter().map(|ring| (ring, ring.owner()));
            let idlest = rings.min_by_key(|(ring, _)| Reverse(ring.idleness(claims)));
            let (ring, owner) = idlest.expect("a trace has at least one ring");
            ring.mark_used(claims);
            if ring.claim(owner, thread) {
                return ring;
            }
        }
    }
}

/// A stretch of time on one thread, recorded when it is dropped.
#[must_use = "a span ends when it is dropped"]
pub struct Span<'a> {
    began: Option<(&'a Trace, Duration)>,
    category: &'static str,
    name: &'a str,
    number: Option<u32>,
    #[cfg(feature = "tracing")]
    _forwarded: tracing::span::EnteredSpan,
    /// As a forwarded span must, so that the feature breaks no program.
    stays_on_its_thread: core::marker::PhantomData<*const ()>,
}

impl Drop for Span<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some((trace, began)) = self.began {
            trace.record(self.category, self.name, Shape::Span { began, number: self.number });
        }
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").field("on", &self.on.load(Relaxed)).finish_non_exhaustive()
    }
}

impl fmt::Debug for Span<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Span").field("name", &self.name).finish_non_exhaustive()
    }
}
