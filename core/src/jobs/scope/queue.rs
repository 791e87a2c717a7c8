//! The jobs that wait in one scope, and the memory that they wait in.
//!
//! A scope begins with a small ring on its stack. If that fills, it borrows a large one from the
//! pool's [`Arena`]. Only to save the stack from a recursion without bound does it allocate more.
//!
//! Sound because a ring that has been added stays until the queue drops, when no thread can use it.

#![allow(unsafe_code)]

use super::ring::{Cell, Claimed, Ring, Span, Storage, cells_for};
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{AtomicBool, AtomicPtr};
use alloc::boxed::Box;
use core::ptr;

/// Users may count on this many jobs of up to 112 bytes being queued, and not run inside `spawn`.
const STACK_CELLS: usize = if cfg!(loom) { 2 } else { 32 };
/// While the spawner runs a long job because the ring is full, the other threads live on what is
/// queued, so each needs many small jobs there, or a few of a kilobyte.
const CELLS_A_THREAD: usize = match (cfg!(loom), usize::BITS) {
    (true, _) => 1,
    (false, 64) => 64,
    (false, _) => 32,
};
const MOST_ARENA_CELLS: usize = 1 << 14;

/// A ring that is not on a stack.
struct Extra {
    storage: Storage<Box<[Cell]>>,
    /// The ring that the scope had added before this one, or null.
    older: AtomicPtr<Extra>,
    /// Whether a scope has it; `None` if it is not the arena's, and so is freed with its scope.
    is_lent: Option<AtomicBool>,
}

impl Extra {
    fn new(cells: usize, is_lent: Option<AtomicBool>) -> Self {
        Self { storage: Storage::boxed(cells), older: AtomicPtr::new(ptr::null_mut()), is_lent }
    }
}

/// The large rings that a pool lends to scopes. There are only a few: a scope that gets none still has
/// its small ring, and by then several other scopes have plenty of jobs for idle threads.
pub(crate) struct Arena(Box<[Extra]>);

impl Arena {
    pub(crate) fn new(rings: usize, threads: usize) -> Self {
        let cells = (threads * CELLS_A_THREAD).min(MOST_ARENA_CELLS);
        Self((0..rings).map(|_| Extra::new(cells, Some(AtomicBool::new(false)))).collect())
    }

    fn lend(&self) -> Option<&Extra> {
        // Acquire, paired with `give_back`: this scope sees the ring as the last one left it.
        let take = |is_lent: &AtomicBool| !is_lent.load(Relaxed) && !is_lent.swap(true, Acquire);
        self.0.iter().find(|extra| extra.is_lent.as_ref().is_some_and(take))
    }
}

/// Returns an empty ring to the arena or to the allocator.
///
/// # Safety
/// It must have come from [`Arena::lend`] or from a box, and no thread may use it afterwards.
unsafe fn give_back(extra: *mut Extra) {
    // SAFETY: the caller's promise.
    match &unsafe { &*extra }.is_lent {
        Some(is_lent) => is_lent.store(false, Release),
        // SAFETY: a ring that is not the arena's came from a box.
        None => drop(unsafe { Box::from_raw(extra) }),
    }
}

pub(super) struct JobQueue<'p> {
    arena: &'p Arena,
    /// The head of a list, or null. No ring is smaller than the one before.
    newest: AtomicPtr<Extra>,
    on_stack: Storage<[Cell; STACK_CELLS]>,
}

impl<'p> JobQueue<'p> {
    #[inline]
    pub(super) fn new(arena: &'p Arena) -> Self {
        Self { arena, newest: AtomicPtr::new(ptr::null_mut()), on_stack: Storage::inline() }
    }

    /// Every ring, newest first.
    #[inline]
    fn rings(&self) -> impl Iterator<Item = Ring<'_>> {
        // SAFETY: a ring in the list lives as long as the queue.
        let extra = |pointer: *mut Extra| unsafe { pointer.as_ref() };
        // Acquire, paired with `add`: the ring and its link are there.
        let newest = extra(self.newest.load(Acquire));
        let extras = core::iter::successors(newest, move |newer| extra(newer.older.load(Relaxed)));
        extras.map(|extra| extra.storage.ring()).chain([self.on_stack.ring()])
    }

    /// Claims room for an `F`, without allocating.
    #[inline]
    pub(super) fn reserve<F>(&self) -> Option<Span<'_>> {
        loop {
            let newest = self.newest.load(Acquire);
            // SAFETY: a ring in the list lives as long as the queue.
            if let Some(extra) = unsafe { newest.as_ref() } {
                return extra.storage.ring().reserve::<F>();
            }
            if let Some(span) = self.on_stack.ring().reserve::<F>() {
                return Some(span);
            }
            let extra = ptr::from_ref(self.arena.lend()?).cast_mut();
            // SAFETY: it has just been lent.
            unsafe { self.add(extra, newest) };
        }
    }

    /// Claims room for an `F`, on the heap if need be.
    #[cold]
    pub(super) fn reserve_or_spill<F>(&self) -> Span<'_> {
        loop {
            // Read first: if another thread adds a ring from here on, `add` fails and that is tried.
            // It is only compared and linked to here, and `reserve` acquires it.
            let newest = self.newest.load(Relaxed);
            if let Some(span) = self.reserve::<F>() {
                return span;
            }
            // Growing fourfold keeps the list short.
            let largest = self.rings().map(Ring::capacity).fold(cells_for::<F>(), usize::max);
            let extra = Box::into_raw(Box::new(Extra::new(largest * 4, None)));
            // SAFETY: it has just been boxed.
            unsafe { self.add(extra, newest) };
        }
    }

    /// Makes `extra` the newest ring, or gives it back if `newest` no longer is.
    ///
    /// # Safety
    /// As for [`give_back`].
    #[cold]
    unsafe fn add(&self, extra: *mut Extra, newest: *mut Extra) {
        // SAFETY: the caller's promise.
        unsafe { &*extra }.older.store(newest, Relaxed);
        if self.newest.compare_exchange(newest, extra, Release, Relaxed).is_err() {
            // SAFETY: no other thread has seen it.
            unsafe { give_back(extra) };
        }
    }

    /// Claims a job. The small ring goes first, because its jobs are the oldest.
    #[inline]
    pub(super) fn pop(&self) -> Option<Claimed<'_>> {
        self.on_stack.ring().pop().or_else(|| self.rings().find_map(Ring::pop))
    }

    /// About how many jobs can be popped: zero only if none can.
    pub(super) fn len(&self) -> usize {
        self.rings().map(Ring::len).sum()
    }
}

impl Drop for JobQueue<'_> {
    #[inline]
    fn drop(&mut self) {
        debug_assert_eq!(self.len(), 0, "every job has been run or dropped");
        let mut extra = self.newest.load(Relaxed);
        while !extra.is_null() {
            // SAFETY: a ring in the list lives until it is given back.
            let older = unsafe { &*extra }.older.load(Relaxed);
            // SAFETY: the scope is over, so no thread uses its rings.
            unsafe { give_back(extra) };
            extra = older;
        }
    }
}
