//! One thread's latest events. Recording neither allocates nor waits: an event that meets an export
//! in progress is counted as lost.

use crate::platform::Services;
use crate::sync::{AtomicUsize, CachePadded, Ordering::Relaxed};
use alloc::collections::VecDeque;
use core::time::Duration;
use spin::mutex::SpinMutex;

type Name = heapless::String<63, u8>;

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Span { began: Duration },
    Interval { began: Duration },
    Instant { bytes: u64 },
    Counter { bytes: u64 },
}

#[derive(Clone)]
pub(super) struct Event {
    pub(super) category: &'static str,
    pub(super) name: Name,
    pub(super) shape: Shape,
    /// When it was recorded, which is the end of a span.
    pub(super) time: Duration,
}

#[derive(Clone, Default)]
pub(super) struct Log {
    pub(super) thread_name: Name,
    pub(super) events: VecDeque<Event>,
    capacity: usize,
}

#[derive(Default)]
pub(super) struct Ring {
    /// Zero until a thread claims the ring.
    thread: AtomicUsize,
    lost: AtomicUsize,
    log: CachePadded<SpinMutex<Log>>,
}

/// `name`, or as much as fits of its end, which is the telling part of a path.
fn shorten(name: &str) -> Name {
    Name::try_from(name).unwrap_or_else(|_| {
        let start = name.ceil_char_boundary(name.len() - 60);
        "…".chars().chain(name[start..].chars()).collect()
    })
}

impl Ring {
    pub(super) fn reset(&self, capacity: usize) {
        let fresh = Log { events: VecDeque::with_capacity(capacity), capacity, ..Log::default() };
        let _old = core::mem::replace(&mut *self.log.lock(), fresh);
        self.thread.store(0, Relaxed);
        self.lost.store(0, Relaxed);
    }

    /// Whether this is the ring of `thread`, which claims it if it is nobody's.
    pub(super) fn belongs_to(&self, thread: usize) -> bool {
        match self.thread.load(Relaxed) {
            0 => self.thread.compare_exchange(0, thread, Relaxed, Relaxed).is_ok(),
            owner => owner == thread,
        }
    }

    pub(super) fn push(
        &self,
        services: &dyn Services,
        category: &'static str,
        name: &str,
        shape: Shape,
    ) {
        let event = Event { category, name: shorten(name), shape, time: services.now() };
        let Some(mut log) = self.log.try_lock().filter(|log| log.capacity > 0) else {
            self.lost.fetch_add(1, Relaxed);
            return;
        };
        if log.events.is_empty() {
            services.thread_name(&mut |name| log.thread_name = shorten(name));
        } else if log.events.len() == log.capacity {
            log.events.pop_front();
            self.lost.fetch_add(1, Relaxed);
        }
        log.events.push_back(event);
    }

    /// A copy of the events, and how many were overwritten or lost.
    pub(super) fn snapshot(&self) -> (Log, usize) {
        (self.log.lock().clone(), self.lost.load(Relaxed))
    }
}
