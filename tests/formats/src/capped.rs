//! An allocator that refuses a thread more than a cap, and tells it its peak and its total.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

const CAP: isize = 128 << 20;

thread_local! {
    static LIVE: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
    static TOTAL: Cell<u64> = const { Cell::new(0) };
}

struct Capped;

#[global_allocator]
static HEAP: Capped = Capped;

// SAFETY: every call is refused or goes unchanged to `System`.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let live = LIVE.get().saturating_add_unsigned(layout.size());
        if live > CAP {
            return std::ptr::null_mut();
        }
        LIVE.set(live);
        PEAK.set(PEAK.get().max(live));
        TOTAL.set(TOTAL.get() + layout.size() as u64);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.set(LIVE.get().saturating_sub_unsigned(layout.size()));
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The most that `work` had allocated at once.
pub(crate) fn peak_of<R>(work: impl FnOnce() -> R) -> (u64, R) {
    let before = LIVE.get();
    PEAK.set(before);
    let result = work();
    ((PEAK.get() - before) as u64, result)
}

/// What `work` allocated and did not free.
pub(crate) fn kept_by<R>(work: impl FnOnce() -> R) -> (u64, R) {
    let before = LIVE.get();
    let result = work();
    ((LIVE.get() - before) as u64, result)
}

/// All that `work` allocated, freed or not. Unlike its time, that is the same in every run.
pub(crate) fn total_of<R>(work: impl FnOnce() -> R) -> (u64, R) {
    let before = TOTAL.get();
    let result = work();
    (TOTAL.get() - before, result)
}
