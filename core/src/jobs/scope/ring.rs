//! A bounded queue of closures of any size, for any number of producers and consumers.
//!
//! A closure takes as many consecutive cells as it needs. Positions count up for ever, and each cell
//! says whose turn it is: `position` when a producer may write it, and `position + 1` when it begins
//! a closure that a consumer may read. Producers race for the tail and consumers for the head, so in a
//! long queue the two sides touch no common line.
//!
//! Sound because the cells between two positions belong to the thread that moved the tail or the
//! head across them, and pass to the other side by a release of `turn`.

#![allow(unsafe_code)]

use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{AtomicPtr, AtomicUsize, CachePadded, UnsafeCell};
use alloc::boxed::Box;
use core::borrow::Borrow;
use core::cmp::Ordering;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr;

type Bytes = MaybeUninit<[u64; 14]>;

/// Two cache lines, of which a small closure uses only the first.
#[repr(C)]
#[cfg_attr(target_pointer_width = "64", repr(align(64)))]
pub(super) struct Cell {
    turn: AtomicUsize,
    /// Set in a closure's first cell. It is atomic because consumers read it before they claim.
    job_type: AtomicPtr<JobType>,
    bytes: UnsafeCell<Bytes>,
}

// SAFETY: one thread at a time has the bytes, and only closures that are `Send` are stored in them.
unsafe impl Sync for Cell {}
// SAFETY: as above.
unsafe impl Send for Cell {}

impl Cell {
    fn new(position: usize) -> Self {
        Self {
            turn: AtomicUsize::new(position),
            job_type: AtomicPtr::new(ptr::null_mut()),
            bytes: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }
}

/// What a consumer needs to know of a closure's type.
struct JobType {
    cells: usize,
    run: unsafe fn(Span),
    drop: unsafe fn(Span),
}

impl JobType {
    fn of<F: FnOnce()>() -> &'static Self {
        const {
            &Self {
                cells: cells_for::<F>(),
                // SAFETY: the caller promises a claimed span that holds an `F`.
                run: |span| unsafe { span.take::<F>() }(),
                // SAFETY: as above.
                drop: |span| drop(unsafe { span.take::<F>() }),
            }
        }
    }
}

pub(super) const fn cells_for<F>() -> usize {
    if size_of::<F>() == 0 { 1 } else { size_of::<F>().div_ceil(size_of::<Bytes>()) }
}

/// The memory of a ring. The number of its cells is a power of two, and at least two.
pub(super) struct Storage<C> {
    head: CachePadded<AtomicUsize>,
    tail: CachePadded<AtomicUsize>,
    cells: C,
}

impl<const CELLS: usize> Storage<[Cell; CELLS]> {
    #[inline]
    pub(super) fn inline() -> Self {
        Self::new(core::array::from_fn(Cell::new))
    }
}

impl Storage<Box<[Cell]>> {
    pub(super) fn boxed(at_least: usize) -> Self {
        Self::new((0..at_least.next_power_of_two()).map(Cell::new).collect())
    }
}

impl<C: Borrow<[Cell]>> Storage<C> {
    #[inline]
    fn new(cells: C) -> Self {
        debug_assert!(cells.borrow().len() >= 2 && cells.borrow().len().is_power_of_two());
        Self { head: CachePadded::default(), tail: CachePadded::default(), cells }
    }

    #[inline]
    pub(super) fn ring(&self) -> Ring<'_> {
        Ring { head: &self.head, tail: &self.tail, cells: self.cells.borrow() }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Ring<'r> {
    head: &'r AtomicUsize,
    tail: &'r AtomicUsize,
    cells: &'r [Cell],
}

/// How a cell's turn stands to the one that is looked for. Positions wrap, so it is by their distance.
#[inline]
fn compare(turn: usize, wanted: usize) -> Ordering {
    turn.wrapping_sub(wanted).cast_signed().cmp(&0)
}

impl<'r> Ring<'r> {
    pub(super) fn capacity(self) -> usize {
        self.cells.len()
    }

    /// Claims room for an `F`, which the caller must then [`put`](Span::put) there.
    #[inline]
    pub(super) fn reserve<F>(self) -> Option<Span<'r>> {
        let count = cells_for::<F>();
        let mut start = self.tail.load(Relaxed);
        loop {
            let span = Span { cells: self.cells, start };
            // Acquire, paired with `take`: the last closure in these cells has been read.
            let turn = |at| compare(span.cell(at).turn.load(Acquire), start.wrapping_add(at));
            match (0..count).map(turn).find(|turn| turn.is_ne()) {
                // A cell is still in use from the last lap, or this closure would lap itself.
                Some(Ordering::Less) => return None,
                // Another producer has been here.
                Some(_) => start = self.tail.load(Relaxed),
                None => {
                    let end = start.wrapping_add(count);
                    match self.tail.compare_exchange(start, end, Relaxed, Relaxed) {
                        Ok(_) => return Some(span),
                        Err(now) => start = now,
                    }
                }
            }
        }
    }

    /// The oldest closure, if it has been written. It is a hint until the head is moved past it.
    #[inline]
    fn oldest(self) -> Option<(Span<'r>, &'static JobType)> {
        loop {
            let span = Span { cells: self.cells, start: self.head.load(Relaxed) };
            let first = span.cell(0);
            // Acquire, paired with `put`: the closure and its type are there.
            match compare(first.turn.load(Acquire), span.start.wrapping_add(1)) {
                // If a producer is still writing here, it will notify the scope afterwards.
                Ordering::Less => return None,
                // Another consumer has been here.
                Ordering::Greater => {}
                // SAFETY: the cell has been written, and only static types are ever stored.
                Ordering::Equal => return Some((span, unsafe { &*first.job_type.load(Relaxed) })),
            }
        }
    }

    #[inline]
    pub(super) fn pop(self) -> Option<Claimed<'r>> {
        loop {
            let (span, job_type) = self.oldest()?;
            // If the head has not moved, the cell has not been reused, so the type was the right one.
            let end = span.start.wrapping_add(job_type.cells);
            if self.head.compare_exchange(span.start, end, Relaxed, Relaxed).is_ok() {
                return Some(Claimed { span, job_type });
            }
        }
    }

    /// About how many closures can be popped: zero only if none can.
    pub(super) fn len(self) -> usize {
        let Some((span, job_type)) = self.oldest() else { return 0 };
        let cells = self.tail.load(Relaxed).wrapping_sub(span.start).min(self.capacity());
        (cells / job_type.cells).max(1)
    }
}

/// The cells of one closure, which may wrap round the end of the ring.
#[derive(Clone, Copy)]
pub(super) struct Span<'r> {
    cells: &'r [Cell],
    start: usize,
}

impl<'r> Span<'r> {
    #[inline]
    fn cell(self, at: usize) -> &'r Cell {
        &self.cells[self.start.wrapping_add(at) & (self.cells.len() - 1)]
    }

    /// Each cell that an `F` needs, with the offset and length of the bytes that it holds. Closures
    /// are copied as bytes and never used in place, so their alignment does not matter.
    #[inline]
    fn parts<F>(self) -> impl Iterator<Item = (&'r Cell, usize, usize)> {
        (0..cells_for::<F>()).map(move |at| {
            let offset = at * size_of::<Bytes>();
            (self.cell(at), offset, (size_of::<F>() - offset).min(size_of::<Bytes>()))
        })
    }

    /// # Safety
    /// The span must have been reserved for an `F`, and not yet been used. The closure must be popped
    /// before anything that it borrows is gone.
    #[inline]
    pub(super) unsafe fn put<F: FnOnce() + Send>(self, job: F) {
        let job = ManuallyDrop::new(job);
        for (cell, offset, len) in self.parts::<F>() {
            let from = ptr::from_ref(&job).cast::<u8>().wrapping_add(offset);
            // SAFETY: this thread has the cell, and `len` is within both it and the closure.
            cell.bytes.with_mut(|to| unsafe { ptr::copy_nonoverlapping(from, to.cast(), len) });
        }
        let first = self.cell(0);
        first.job_type.store(ptr::from_ref(JobType::of::<F>()).cast_mut(), Relaxed);
        first.turn.store(self.start.wrapping_add(1), Release);
    }

    /// Moves the closure out, so that its cells are free again while it runs.
    ///
    /// # Safety
    /// The span must hold an `F`, which this thread has claimed and not yet taken.
    #[inline]
    unsafe fn take<F>(self) -> F {
        let mut job = MaybeUninit::<F>::uninit();
        let mut next_turn = self.start.wrapping_add(self.cells.len());
        for (cell, offset, len) in self.parts::<F>() {
            let to = job.as_mut_ptr().cast::<u8>().wrapping_add(offset);
            // SAFETY: this thread has the cell, and `len` is within both it and the closure.
            cell.bytes.with(|from| unsafe { ptr::copy_nonoverlapping(from.cast(), to, len) });
            cell.turn.store(next_turn, Release);
            next_turn = next_turn.wrapping_add(1);
        }
        // SAFETY: every byte has been copied.
        unsafe { job.assume_init() }
    }
}

/// A closure that one thread has popped. Unless it is run, it is dropped.
pub(super) struct Claimed<'r> {
    span: Span<'r>,
    job_type: &'static JobType,
}

impl Claimed<'_> {
    #[inline]
    pub(super) fn run(self) {
        let this = ManuallyDrop::new(self);
        // SAFETY: the type was stored with this very closure, which is taken once.
        unsafe { (this.job_type.run)(this.span) };
    }
}

impl Drop for Claimed<'_> {
    fn drop(&mut self) {
        // SAFETY: as in `run`.
        unsafe { (self.job_type.drop)(self.span) };
    }
}
