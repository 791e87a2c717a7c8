//! Two closures, perhaps in parallel.
//!
//! Sound because the second closure and its result are touched by whoever the [`JoinStack`] gives
//! them to, and a join does not end, even in a panic, until it has them back.

#![allow(unsafe_code)]

#[cfg(all(test, loom))]
mod loom_models;
mod stack;

use super::Pool;
use super::sched::{JobRef, Meanwhile, Reservation, Scheduler, WakeHints, WorkKind, current_joins};
use crate::platform::Panic;
use crate::sync::UnsafeCell;
use core::mem::ManuallyDrop;
use core::ptr;
use stack::{JoinStack, RunHalf};

/// The second closure of a join, on its owner's stack.
#[repr(C)]
struct Half<F, R> {
    run: RunHalf,
    contents: UnsafeCell<Contents<F, R>>,
}

/// It holds the closure until a thief has run it. The stack knows which, so no join pays for a tag.
#[repr(C)]
union Contents<F, R> {
    job: ManuallyDrop<F>,
    outcome: ManuallyDrop<Result<R, Panic>>,
}

impl<F: FnOnce() -> R + Send, R: Send> Half<F, R> {
    #[inline(always)]
    fn new(job: F) -> Self {
        let contents = UnsafeCell::new(Contents { job: ManuallyDrop::new(job) });
        Self { run: Self::run_stolen, contents }
    }

    /// # Safety
    /// `half` must point to a `Self` that this thread has claimed, and has not run.
    unsafe fn run_stolen(half: *const (), scheduler: &Scheduler) {
        // SAFETY: the caller's promise.
        let half = unsafe { &*half.cast::<Self>() };
        // SAFETY: the caller's promise.
        let job = unsafe { half.take_job() };
        let outcome = ManuallyDrop::new(scheduler.catch(job));
        // SAFETY: the owner leaves the contents alone until this thread says that the half has ended.
        half.contents.with_mut(|contents| unsafe { contents.write(Contents { outcome }) });
    }
}

impl<F, R> Half<F, R> {
    /// # Safety
    /// The half must be this thread's, and still hold its closure.
    #[inline(always)]
    unsafe fn take_job(&self) -> F {
        // SAFETY: the caller's promise. Each field of a `repr(C)` union starts where the union does.
        self.contents.with_mut(|contents| unsafe { contents.cast::<F>().read() })
    }

    /// Waits for the thief, and takes what came of the closure.
    ///
    /// # Safety
    /// The caller must be the owner, which has popped the half at `index` and found it stolen.
    #[cold]
    unsafe fn wait(&self, stack: &JoinStack, index: u32, meanwhile: Meanwhile) -> Result<R, Panic> {
        stack.wait(index, meanwhile);
        // SAFETY: the thief has written the outcome, and is done with the half.
        self.contents.with_mut(|contents| unsafe { contents.cast::<Result<R, Panic>>().read() })
    }

    /// Like [`wait`](Self::wait), and continues the closure's panic.
    ///
    /// # Safety
    /// As for `wait`.
    #[cold]
    #[inline(never)]
    unsafe fn result(&self, stack: &JoinStack, index: u32) -> R {
        // SAFETY: the caller's promise.
        let outcome = unsafe { self.wait(stack, index, Meanwhile::Help) };
        outcome.unwrap_or_else(|panic| stack.scheduler().services.resume(panic))
    }
}

/// Gets a half back if the first closure panics. It is forgotten otherwise.
struct OnUnwind<'a, F, R> {
    stack: &'a JoinStack<'a, 'a>,
    index: u32,
    half: &'a Half<F, R>,
}

impl<F, R> Drop for OnUnwind<'_, F, R> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: a guard is dropped by the owner, after those of all newer halves.
        unsafe { drop_half(self.stack, self.index, self.half) };
    }
}

/// # Safety
/// The caller must be the owner, and `half` the newest on `stack`, at `index`.
#[cold]
#[inline(never)]
unsafe fn drop_half<F, R>(stack: &JoinStack, index: u32, half: &Half<F, R>) {
    // SAFETY: the caller's promise.
    if unsafe { stack.pop(index) } {
        // SAFETY: no thief got it.
        let job = unsafe { half.take_job() };
        stack.scheduler().ignore_panic(|| drop(job));
    } else {
        // SAFETY: it was found stolen.
        let outcome = unsafe { half.wait(stack, index, Meanwhile::Idle) };
        stack.scheduler().ignore_panic(|| drop(outcome));
    }
}

/// # Safety
/// This thread must own `stack`, and be in the job that made it. `index` must be its next. `half`
/// must hold its closure, which this call takes.
#[inline(always)]
unsafe fn join_on<A, B, RA, RB>(
    stack: &JoinStack,
    index: u32,
    first: A,
    half: &Half<B, RB>,
) -> (RA, RB)
where
    A: FnOnce() -> RA,
    B: FnOnce() -> RB + Send,
    RB: Send,
{
    // Made before the push, which may call the user's hook for helpers once the half is public.
    let guard = OnUnwind { stack, index, half };
    // SAFETY: the half is popped below or by the guard, and waited for if it was stolen.
    unsafe { stack.push(index, ptr::from_ref(half).cast()) };
    let first = first();
    core::mem::forget(guard);
    // SAFETY: the joins inside `first` have popped their halves, so this one is the newest.
    if unsafe { stack.pop(index) } {
        // SAFETY: no thief got it.
        let second = unsafe { half.take_job() };
        return (first, second());
    }
    // SAFETY: it was found stolen.
    (first, unsafe { half.result(stack, index) })
}

impl Pool {
    /// Runs two closures, in parallel if a thread is free, and returns both results.
    ///
    /// Use it for recursive work such as trees. An idle thread can take `second` at any time while
    /// `first` runs. Even so, a join deep in a recursion costs only a few nanoseconds on Linux and
    /// Windows, and in a pool with no workers. Elsewhere it costs a few atomic operations.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let (mut enemies, mut bullets) = (vec![3, 1, 2], vec![9, 8]);
    /// pool.join(|| enemies.sort(), || bullets.sort());
    /// assert_eq!((enemies[0], bullets[0]), (1, 8));
    /// ```
    ///
    /// # Panics
    /// If either closure does, once the other has ended or has been dropped without running.
    #[inline]
    pub fn join<A, B, RA, RB>(&self, first: A, second: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        self.join_with(&const { WakeHints::unknown(1) }, first, second)
    }

    /// `hints` apply if this is the outermost join of its job.
    #[inline(always)]
    pub(super) fn join_with<A, B, RA, RB>(&self, hints: &WakeHints, first: A, second: B) -> (RA, RB)
    where
        A: FnOnce() -> RA,
        B: FnOnce() -> RB + Send,
        RB: Send,
    {
        // Made before the paths part, so that the closure is built in place. Copying it here from
        // where it had just been written, field by field, would stall the processor.
        let half = Half::new(second);
        let stack = current_joins(self.thread_word_if_sharing).cast::<JoinStack>();
        // SAFETY: only `join_outermost` sets it, to a stack that outlives the setting.
        if let Some(stack) = unsafe { stack.as_ref() }
            && ptr::eq(stack.scheduler(), self.scheduler())
            && let Some(index) = stack.next_index()
        {
            // SAFETY: the setting is this thread's, and each job that it takes starts with no stack.
            return unsafe { join_on(stack, index, first, &half) };
        }
        if self.thread_word_if_sharing.is_none() && self.shuffle().is_none() {
            // SAFETY: the half has just been made.
            let second = unsafe { half.take_job() };
            return (first(), second());
        }
        // The tuple is a copy that only this path makes. Without it, every join would put `first` in
        // memory for the sake of this call.
        // SAFETY: the half has just been made.
        unsafe { self.join_outermost(hints, (first, &half)) }
    }

    /// Offers a new stack, for this join and those nested in it.
    ///
    /// # Safety
    /// `half` must hold its closure, which this call takes.
    #[cold]
    #[inline(never)]
    unsafe fn join_outermost<A, B, RA, RB>(
        &self,
        hints: &WakeHints,
        (first, half): (A, &Half<B, RB>),
    ) -> (RA, RB)
    where
        A: FnOnce() -> RA,
        B: FnOnce() -> RB + Send,
        RB: Send,
    {
        self.scheduler().with_context(|cx| {
            let reservation = Reservation::new(cx);
            let Some(own) = reservation.own_slot() else {
                // SAFETY: the caller's promise.
                let second = unsafe { half.take_job() };
                if self.is_reordered() {
                    let second = second();
                    return (first(), second);
                }
                return (first(), second());
            };
            let stack = JoinStack::new(own, *hints);
            let job = JobRef::new(&stack, WorkKind::Growing);
            // The first push wakes a thread, once there is something to take.
            reservation.share(&job, WakeHints { wake: false, ..*hints }, || {
                // SAFETY: this thread has just made the stack, which is empty.
                let join = || unsafe { join_on(&stack, 0, first, half) };
                own.cx.with_joins(ptr::from_ref(&stack).cast(), join)
            })
        })
    }
}
