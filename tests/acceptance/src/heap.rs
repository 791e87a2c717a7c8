//! A global allocator that counts, for the cases that measure memory.

#![allow(unsafe_code)]

use core::alloc::{GlobalAlloc, Layout};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What a [`Counting`] allocator has seen.
#[derive(Debug)]
pub struct HeapStats {
    allocations: AtomicUsize,
    live: AtomicUsize,
    peak: AtomicUsize,
}

impl HeapStats {
    /// How many allocations there have been.
    pub fn allocations(&self) -> usize {
        self.allocations.load(Relaxed)
    }

    /// The bytes allocated now.
    pub fn live(&self) -> usize {
        self.live.load(Relaxed)
    }

    /// The most bytes allocated at once since [`reset_peak`](Self::reset_peak).
    pub fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }

    /// Starts a new peak from the bytes allocated now.
    pub fn reset_peak(&self) {
        self.peak.store(self.live(), Relaxed);
    }
}

/// Wraps an allocator and counts what passes through it.
#[derive(Debug)]
pub struct Counting<A> {
    /// The allocator that does the work.
    pub inner: A,
    /// The counts.
    pub stats: HeapStats,
}

impl<A> Counting<A> {
    /// Counts for `inner`.
    pub const fn new(inner: A) -> Self {
        let (allocations, live, peak) =
            (AtomicUsize::new(0), AtomicUsize::new(0), AtomicUsize::new(0));
        Self { inner, stats: HeapStats { allocations, live, peak } }
    }
}

// SAFETY: every call goes unchanged to `inner`.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Counting<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.stats.allocations.fetch_add(1, Relaxed);
        let live = self.stats.live.fetch_add(layout.size(), Relaxed) + layout.size();
        self.stats.peak.fetch_max(live, Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { self.inner.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.stats.live.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { self.inner.dealloc(pointer, layout) }
    }
}
