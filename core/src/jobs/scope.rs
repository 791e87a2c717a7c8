//! Any number of borrowing closures, kept in cells on the scope's stack.
//!
//! Sound because a cell belongs to whoever cleared its bit, in `free` to write it or in `ready` to
//! read it, and passes on with a release that sets the other bit; and because every closure is run
//! or dropped before the scope returns, so before anything that it borrows.

#![allow(unsafe_code)]

use super::Pool;
use super::sched::{JobRef, Notifier, Reservation, WakeHints, Work, WorkKind};
use crate::sync::{AtomicU32, AtomicUsize, CachePadded, Ordering, UnsafeCell};
use core::fmt;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

const CELLS: usize = if cfg!(loom) { 2 } else { 32 };
/// The cells are dealt into this many racks at most, so that no line is written by every worker for
/// every job.
const RACKS: usize = if cfg!(loom) { 1 } else { 4 };

/// Room for a closure, and what moves it out to run or drop it.
#[repr(C, align(16))]
struct Stored {
    closure: MaybeUninit<[u8; 112]>,
    take: unsafe fn(&Cell, &mut Emptied, bool),
}

type Cell = UnsafeCell<MaybeUninit<Stored>>;

/// The bitmaps of some of the cells.
#[derive(Default)]
struct Shard {
    free: CachePadded<AtomicU32>,
    ready: CachePadded<AtomicU32>,
}

struct Cells<'p> {
    pool: &'p Pool,
    /// Their number is a power of two.
    racks: &'p [Shard],
    /// Where spawning goes on. It only spreads the jobs, so spawners may race on it.
    turn: CachePadded<AtomicUsize>,
    cells: [Cell; CELLS],
}

// SAFETY: the bitmaps give each cell to one thread at a time, and only `Send` closures are stored.
unsafe impl Sync for Cells<'_> {}

/// Cells that one thread has emptied and not yet given back.
struct Emptied<'a> {
    free: &'a AtomicU32,
    bits: u32,
    /// Whether they go back as soon as the latest has been read.
    due: bool,
}

impl Emptied<'_> {
    fn give_back(&mut self) {
        if self.bits != 0 {
            self.free.fetch_or(core::mem::take(&mut self.bits), Ordering::Release);
        }
    }
}

impl Drop for Emptied<'_> {
    fn drop(&mut self) {
        self.give_back();
    }
}

/// Clears the bit of `bitmap` that `choose` picks among those set, and returns its index.
#[inline]
fn claim(bitmap: &AtomicU32, choose: impl Fn(u32) -> u32) -> Option<usize> {
    let mut bits = bitmap.load(Ordering::Relaxed);
    while bits != 0 {
        let index = choose(bits);
        match bitmap.compare_exchange(bits, bits ^ 1 << index, Ordering::Acquire, Ordering::Relaxed)
        {
            Ok(_) => return Some(index as usize),
            Err(now) => bits = now,
        }
    }
    None
}

/// # Safety
/// `cell` must hold an `F` that the caller has claimed.
unsafe fn take<F: FnOnce()>(cell: &Cell, emptied: &mut Emptied, run: bool) {
    // SAFETY: the closure is the first field, and is read once.
    let job = cell.with(|stored| unsafe { stored.cast::<F>().read() });
    if emptied.due {
        emptied.give_back();
    }
    if run {
        job();
    }
}

impl Cells<'_> {
    /// Every rack, beginning with number `first`.
    #[inline]
    fn tour(&self, first: usize) -> impl Iterator<Item = (usize, &Shard)> {
        let numbers =
            (0..self.racks.len()).map(move |step| (first + step) & (self.racks.len() - 1));
        numbers.map(|number| (number, &self.racks[number]))
    }

    #[inline]
    fn claim_free(&self) -> Option<(&Shard, usize)> {
        self.tour(self.turn.load(Ordering::Relaxed)).find_map(|(number, rack)| {
            let index = claim(&rack.free, u32::trailing_zeros)?;
            self.turn.store(number + 1, Ordering::Relaxed);
            Some((rack, index))
        })
    }

    /// Empties the cells, running their closures or only dropping them.
    fn drain(&self, seat: usize, run: bool) {
        let has_jobs = |(_, rack): &(_, &Shard)| rack.ready.load(Ordering::Relaxed) != 0;
        while let Some((_, rack)) = self.tour(seat).find(has_jobs) {
            self.drain_rack(rack, run);
        }
    }

    fn drain_rack(&self, rack: &Shard, run: bool) {
        let choose = |bits: u32| {
            let skip = self.pool.shuffle().map_or(0, |s| s.below(bits.count_ones() as usize));
            (0..skip).fold(bits, |bits, _| bits & (bits - 1)).trailing_zeros()
        };
        let size = (CELLS >> self.racks.len().trailing_zeros()) as u32;
        let mut emptied = Emptied { free: &rack.free, bits: 0, due: true };
        while let Some(index) = claim(&rack.ready, choose) {
            emptied.bits |= 1 << index;
            // While jobs are piled up, cells go back a quarter of a rack at a time, so that a spawner
            // that finds none free reads a quiet line.
            let piled_up = || rack.ready.load(Ordering::Relaxed).count_ones() >= size / 2;
            emptied.due = emptied.bits.count_ones() >= size / 4 || !piled_up();
            let cell = &self.cells[index];
            // SAFETY: a ready cell has been written, and this thread has claimed it.
            let take = cell.with(|stored| unsafe { (*stored.cast::<Stored>()).take });
            // SAFETY: `take` was stored with this very closure.
            unsafe { take(cell, &mut emptied, run) };
        }
    }
}

impl Work for Cells<'_> {
    fn run(&self, seat: usize) {
        self.drain(seat, true);
    }

    fn unclaimed(&self) -> usize {
        self.racks.iter().map(|rack| rack.ready.load(Ordering::Relaxed).count_ones() as usize).sum()
    }

    fn abandon(&self) {
        self.drain(0, false);
    }
}

/// Spawns jobs that borrow from the stack; see [`Pool::scope`].
pub struct Scope<'scope, 'env: 'scope> {
    cells: &'scope Cells<'scope>,
    sign: Option<Notifier<'scope>>,
    /// Invariant, so that neither lifetime can be shrunk to admit a shorter borrow.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

impl<'scope> Scope<'scope, '_> {
    /// Runs `job` before the scope ends.
    ///
    /// It may run before `spawn` returns: that happens when 32 jobs are already waiting, and when
    /// the closure captures more than 112 bytes (or needs alignment beyond 16), so capture large
    /// values by reference.
    #[inline]
    pub fn spawn<F: FnOnce() + Send + 'scope>(&'scope self, job: F) {
        let cells = self.cells;
        let fits = size_of::<F>() <= core::mem::offset_of!(Stored, take)
            && align_of::<F>() <= align_of::<Stored>();
        if fits
            && !cells.pool.shuffle().is_some_and(|shuffle| shuffle.coin())
            && let Some((rack, index)) = cells.claim_free()
        {
            cells.cells[index].with_mut(|cell| {
                let stored = cell.cast::<Stored>();
                // SAFETY: this thread has claimed the cell, and the closure fits its first field.
                unsafe { stored.cast::<F>().write(job) };
                // SAFETY: as above; a function pointer has no old value to drop.
                unsafe { (*stored).take = take::<F> };
            });
            rack.ready.fetch_or(1 << index, Ordering::SeqCst);
            self.sign.as_ref().inspect(|sign| sign.notify_work(1));
        } else {
            job();
        }
    }
}

impl Pool {
    /// Runs `body`, which may spawn jobs that borrow from the stack, and returns when all are done.
    /// Jobs may spawn more through the same scope.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut islands = [vec![3, 1], vec![2, 0], vec![5]];
    /// pool.scope(|scope| {
    ///     for island in &mut islands {
    ///         scope.spawn(|| island.sort());
    ///     }
    /// });
    /// assert_eq!(islands[1], [0, 2]);
    /// ```
    pub fn scope<'env, R>(
        &self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> R {
        self.with_context(|cx| {
            let racks: [Shard; RACKS] = Default::default();
            let racks = &racks[..self.workers().next_power_of_two().min(RACKS)];
            let size = CELLS >> racks.len().trailing_zeros();
            for (number, rack) in racks.iter().enumerate() {
                rack.free.store(u32::MAX >> (32 - size) << (number * size), Ordering::Relaxed);
            }
            let cells = Cells {
                pool: self,
                racks,
                turn: CachePadded::default(),
                cells: core::array::from_fn(|_| UnsafeCell::new(MaybeUninit::uninit())),
            };
            let posting = JobRef::new(&cells, WorkKind::Growing);
            let slot = Reservation::new(cx);
            let scope = Scope { cells: &cells, sign: slot.sign(), lifetimes: PhantomData };
            let seat = slot.seat();
            slot.share(&posting, WakeHints::unknown(0), || (body(&scope), cells.run(seat)).0)
        })
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
