//! One thread's latest events. Recording neither allocates nor waits: an event that meets an export
//! in progress is counted as lost.
//!
//! Nothing tells a pool that a thread has ended, so a ring can pass from a thread that has gone quiet
//! to one that has none. The earlier events stay, and a handover mark shows where they end.

use crate::platform::Services;
use crate::sync::{AtomicUsize, CachePadded, Ordering::Relaxed};
use alloc::collections::VecDeque;
use core::time::Duration;
use spin::mutex::SpinMutex;

type Name = heapless::String<63, u8>;

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Span {
        began: Duration,
        /// Tells apart spans of one name, such as the jobs of one call of `frame_jobs`.
        number: Option<u32>,
    },
    Interval {
        began: Duration,
    },
    Instant {
        bytes: Option<u64>,
    },
    Memory {
        bytes: u64,
    },
    Count {
        count: usize,
    },
    /// The events after this one are from `thread`, whose name this one carries.
    Handover {
        thread: usize,
    },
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
    /// The thread that recorded the events before the first handover, and its name.
    pub(super) first_thread: usize,
    pub(super) first_name: Name,
    /// The thread that recorded the latest event.
    last_thread: usize,
    pub(super) events: VecDeque<Event>,
    capacity: usize,
}

#[derive(Default)]
pub(super) struct Ring {
    /// Zero until a thread claims the ring.
    thread: AtomicUsize,
    /// How many claims the trace had counted when the ring was last used.
    last_used: AtomicUsize,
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

impl Log {
    /// Adds `event`, and returns whether a recorded event was overwritten to make room.
    fn append(&mut self, event: Event) -> bool {
        let oldest =
            if self.events.len() == self.capacity { self.events.pop_front() } else { None };
        self.events.push_back(event);
        match oldest {
            Some(Event { shape: Shape::Handover { thread }, name, .. }) => {
                self.first_thread = thread;
                self.first_name = name;
                false
            }
            Some(_) => true,
            None => false,
        }
    }
}

impl Ring {
    pub(super) fn reset(&self, capacity: usize) {
        let fresh = Log { events: VecDeque::with_capacity(capacity), capacity, ..Log::default() };
        let _old = core::mem::replace(&mut *self.log.lock(), fresh);
        self.thread.store(0, Relaxed);
        self.lost.store(0, Relaxed);
    }

    /// The thread that has claimed the ring, or zero.
    pub(super) fn owner(&self) -> usize {
        self.thread.load(Relaxed)
    }

    /// Passes the ring from `owner` to `thread`, unless another thread has just taken it.
    pub(super) fn claim(&self, owner: usize, thread: usize) -> bool {
        self.thread.compare_exchange(owner, thread, Relaxed, Relaxed).is_ok()
    }

    pub(super) fn mark_used(&self, claims: usize) {
        // Other threads read this cache line to find their own rings, so write it only on a change.
        if self.last_used.load(Relaxed) != claims {
            self.last_used.store(claims, Relaxed);
        }
    }

    /// How many claims there have been since the ring was last used. A ring with no owner is the
    /// idlest of all.
    pub(super) fn idleness(&self, claims: usize) -> isize {
        if self.owner() == 0 {
            return isize::MAX;
        }
        // Signed, because the ring may have been used since the caller read `claims`.
        claims.wrapping_sub(self.last_used.load(Relaxed)).cast_signed()
    }

    pub(super) fn push(
        &self,
        services: &dyn Services,
        thread: usize,
        category: &'static str,
        name: &str,
        shape: Shape,
    ) {
        let time = services.now();
        let event = Event { category, name: shorten(name), shape, time };
        let Some(mut log) = self.log.try_lock().filter(|log| log.capacity > 0) else {
            self.lost.fetch_add(1, Relaxed);
            return;
        };
        // The ring may have changed hands since this thread found it. So the owner is only a hint,
        // and whose events these are is settled here, under the lock.
        if log.last_thread != thread {
            log.last_thread = thread;
            let mut name = Name::new();
            services.thread_name(&mut |given| name = shorten(given));
            if log.events.is_empty() {
                log.first_thread = thread;
                log.first_name = name;
            } else if log.append(Event { category, name, shape: Shape::Handover { thread }, time })
            {
                self.lost.fetch_add(1, Relaxed);
            }
        }
        if log.append(event) {
            self.lost.fetch_add(1, Relaxed);
        }
    }

    /// A copy of the events, and how many were overwritten or lost.
    pub(super) fn snapshot(&self) -> (Log, usize) {
        (self.log.lock().clone(), self.lost.load(Relaxed))
    }
}
