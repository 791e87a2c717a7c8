//! What a thread is doing in a pool: a record on its stack, which its thread word points to.
//!
//! Sound because the word is private to the thread, and is set only for the length of the call that
//! owns the record: whatever finds the record there runs inside that call.

#![allow(unsafe_code)]

use super::current_joins::ThreadWordFn;
use super::current_joins::{JoinsGuard, thread_tag};
use super::meter::{Cost, Meter};
use super::queue::{JobPosition, Queue, Urgency};
use super::scheduler::Scheduler;
use super::sleep::Reason;
use crate::platform::ThreadWord;
use crate::sync::AtomicU32;
use core::cell::Cell;
use core::ptr;

pub(crate) struct Context<'s> {
    pub(crate) scheduler: &'s Scheduler,
    pub(crate) seat: usize,
    pub(super) queue: &'s Queue,
    pub(super) job: Cell<CurrentJob>,
    /// Set while a graph node is being measured.
    pub(crate) meter: Cell<Option<Meter>>,
    /// How many scoped jobs this thread is running inside their `spawn`.
    pub(crate) inline_spawns: AtomicU32,
    /// The record of another pool's call that encloses this one, or null.
    outer: *const (),
}

/// The job that a thread has taken from another, or from the background queue.
#[derive(Clone, Copy)]
pub(super) struct CurrentJob {
    /// The parent of any new offer. An owner's own part of an offer needs no position of its own:
    /// what it forks has ended before the owner, who alone could wait for it, starts to wait.
    pub(super) position: JobPosition,
    pub(super) urgency: Urgency,
    /// How many forks lie above it, roughly. Fewer suggest a larger job.
    pub(super) level: u32,
}

impl CurrentJob {
    /// A job that descends from nothing.
    #[inline]
    fn root(urgency: Urgency) -> Self {
        Self { position: JobPosition::ROOT, urgency, level: 0 }
    }
}

/// Puts a cell's old value back, also on a panic.
struct Restore<'a, T: Copy>(&'a Cell<T>, T);

impl<T: Copy> Drop for Restore<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

impl Context<'_> {
    /// Runs `body` as `job`.
    #[inline]
    pub(super) fn run_as<R>(&self, job: CurrentJob, body: impl FnOnce() -> R) -> R {
        let _restore = Restore(&self.job, self.job.replace(job));
        // Its joins are not part of those of the job that this thread was in.
        self.with_joins(ptr::null(), body)
    }

    /// Runs a background job: what it forks descends from nothing and counts against the cap.
    pub(crate) fn in_background<R>(&self, priority: i32, body: impl FnOnce() -> R) -> R {
        self.run_as(CurrentJob::root(Urgency::Background(priority)), body)
    }

    /// Runs `body` with `joins` as this thread's [`current_joins`](super::current_joins()).
    #[inline]
    pub(crate) fn with_joins<R>(&self, joins: *const (), body: impl FnOnce() -> R) -> R {
        let _restore = JoinsGuard::set(self.scheduler.settings.thread_word, joins);
        body()
    }

    /// Sleeps as an idle worker, unless `stay_up` finds a reason not to.
    pub(crate) fn sleep_idle(&self, stay_up: impl FnOnce() -> bool) {
        self.sleep(Reason::Idle, stay_up);
    }

    pub(super) fn sleep(&self, reason: Reason, stay_up: impl FnOnce() -> bool) {
        let slot = &self.scheduler.seats.all[self.seat].sleep_slot;
        self.scheduler.sleepers.sleep(slot, reason, stay_up);
    }
}

/// A thread's stay in a seat, which ends on a panic too.
struct SeatGuard<'s> {
    cx: Context<'s>,
    word: &'s ThreadWord,
    /// An enclosing stack is another pool's, whose context cannot be reached from inside this one.
    _no_joins: JoinsGuard,
}

impl<'s> SeatGuard<'s> {
    /// Begins a stay in `storage`, which must be a local that is neither moved nor leaked.
    #[inline]
    fn begin<'a>(
        storage: &'a mut Option<Self>,
        scheduler: &'s Scheduler,
        word: &'s ThreadWord,
        seat: usize,
    ) -> &'a Context<'s> {
        let cx = Context {
            scheduler,
            seat,
            queue: &scheduler.seats.all[seat].queue,
            job: Cell::new(CurrentJob::root(Urgency::Frame)),
            meter: Cell::new(None),
            inline_spawns: AtomicU32::new(0),
            outer: word.0.context.get(),
        };
        let _no_joins = JoinsGuard::set(scheduler.settings.thread_word, ptr::null());
        let guard: &Self = storage.insert(Self { cx, word, _no_joins });
        word.0.context.set(ptr::from_ref(&guard.cx).cast());
        &guard.cx
    }
}

impl Drop for SeatGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.word.0.context.set(self.cx.outer);
        self.cx.scheduler.seats.vacate(self.cx.seat);
    }
}

/// The record of the innermost call that this thread is in, which may be another pool's.
///
/// # Safety
/// `thread_word` must be a platform's. The record must not be kept beyond the caller's return, and
/// its lifetime must not be used to store anything in it.
#[inline]
unsafe fn current_context<'a>(thread_word: ThreadWordFn) -> Option<&'a Context<'a>> {
    // SAFETY: `Platform::thread_word` promises a live word that is this thread's alone.
    let word = unsafe { &*thread_word() };
    // SAFETY: a word that is set points to the record of a call that encloses the caller.
    unsafe { word.0.context.get().cast::<Context>().as_ref() }
}

impl Scheduler {
    /// The schedulers whose calls this thread is inside, innermost first, and its seat in each.
    fn enclosing(&self) -> impl Iterator<Item = (*const Self, usize)> {
        // SAFETY: the records are only read, by callers that use the iterator up before they return.
        let innermost = self.settings.thread_word.and_then(|word| unsafe { current_context(word) });
        // SAFETY: an outer record belongs to a call that encloses the inner one.
        let outer = |cx: &&Context| unsafe { cx.outer.cast::<Context>().as_ref() };
        core::iter::successors(innermost, outer).map(|cx| (ptr::from_ref(cx.scheduler), cx.seat))
    }

    /// Whether this thread is inside a job of any pool.
    pub(crate) fn is_in_any_job(&self) -> bool {
        self.enclosing().next().is_some()
    }

    /// Whether this thread is inside a job of this pool.
    pub(crate) fn is_in_own_job(&self) -> bool {
        self.enclosing().any(|(scheduler, _)| ptr::eq(scheduler, self))
    }

    /// The seat that this thread is in. The first is its maker's for good, even in a pool that has none.
    pub(crate) fn current_seat(&self) -> Option<usize> {
        match self.enclosing().find(|&(scheduler, _)| ptr::eq(scheduler, self)) {
            Some((_, seat)) => Some(seat),
            None => (self.thread_tag() == self.maker).then_some(0),
        }
    }

    pub(crate) fn thread_tag(&self) -> Option<usize> {
        thread_tag(self.settings.thread_word)
    }

    /// Runs `job` in this thread's seat, taking a caller's seat for the call if it has none. With no
    /// seat to be had, `job` gets `None` and must work alone.
    #[inline(always)]
    pub(crate) fn with_context<R>(&self, job: impl FnOnce(Option<&Context>) -> R) -> R {
        let mut storage = None;
        let cx = self.settings.thread_word.and_then(|thread_word| {
            // SAFETY: `Platform::thread_word` promises a live word that is this thread's alone.
            let word = unsafe { &*thread_word() };
            // SAFETY: a word that is set points to the record of a call that encloses this one. To
            // `job` both lifetimes are opaque, so it can neither keep nor use them.
            match unsafe { word.0.context.get().cast::<Context>().as_ref() } {
                Some(cx) if ptr::eq(cx.scheduler, self) => Some(cx),
                _ => {
                    let seat = self.seats.take_for_caller(word)?;
                    Some(SeatGuard::begin(&mut storage, self, word, seat))
                }
            }
        });
        job(cx)
    }

    /// Runs `job` in `seat`, which the caller has taken, and then vacates it.
    pub(crate) fn sit(&self, seat: usize, job: impl FnOnce(&Context)) {
        let thread_word = self.settings.thread_word.expect("a pool with seats has a thread word");
        // SAFETY: the word is live and this thread's alone, and is used only within this call.
        let word = unsafe { &*thread_word() };
        job(SeatGuard::begin(&mut None, self, word, seat));
    }

    /// Runs `job`, and measures it.
    pub(crate) fn meter(&self, job: &dyn Fn()) -> Cost {
        self.with_context(|cx| {
            let outer = cx.and_then(|cx| cx.meter.replace(Some(Meter::default())));
            let began = self.now();
            job();
            let elapsed = self.now().saturating_sub(began);
            let loops = cx.and_then(|cx| cx.meter.replace(outer));
            loops.unwrap_or_default().total(elapsed)
        })
    }
}
