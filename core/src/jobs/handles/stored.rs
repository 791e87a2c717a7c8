//! A job's closure and its result, as they lie in the buffer.
//!
//! Sound because a closure is run by the one thread that has claimed its job, and a result is read
//! only after that job is done. It is moved out at most once, as that uses up its only handle.

use crate::sync::UnsafeCell;
use core::mem::MaybeUninit;

/// A [`Stored`] of any type.
pub(super) trait Runnable {
    /// # Safety
    /// No other thread may use the closure or the result during the call.
    unsafe fn run(&self);
}

pub(super) struct Stored<F, T> {
    closure: UnsafeCell<Option<F>>,
    pub(super) result: ResultCell<T>,
}

impl<F, T> Stored<F, T> {
    pub(super) fn new(closure: F) -> Self {
        let value = UnsafeCell::new(MaybeUninit::uninit());
        let result = ResultCell { value, is_owned: UnsafeCell::new(false) };
        Self { closure: UnsafeCell::new(Some(closure)), result }
    }
}

impl<F: FnOnce() -> T, T> Runnable for Stored<F, T> {
    unsafe fn run(&self) {
        // SAFETY: the caller's promise.
        let closure = self.closure.with_mut(|closure| unsafe { (*closure).take() });
        let value = MaybeUninit::new(closure.expect("a job runs once")());
        // SAFETY: the caller's promise.
        self.result.value.with_mut(|result| unsafe { result.write(value) });
        // SAFETY: the caller's promise.
        self.result.is_owned.with_mut(|is_owned| unsafe { *is_owned = true });
    }
}

/// It is not an `Option`, because one job may take a `Copy` value while others are still copying it.
pub(super) struct ResultCell<T> {
    value: UnsafeCell<MaybeUninit<T>>,
    /// Whether the value is there, and has not been taken.
    is_owned: UnsafeCell<bool>,
}

impl<T> ResultCell<T> {
    /// # Safety
    /// The job must have returned, and the result must not be taken twice.
    pub(super) unsafe fn take(&self) -> T {
        // SAFETY: after the job, only the one who takes the result uses the flag.
        self.is_owned.with_mut(|is_owned| unsafe { *is_owned = false });
        // SAFETY: the job has written the value, and nobody writes it again.
        self.value.with(|value| unsafe { value.cast::<T>().read() })
    }

    /// # Safety
    /// The job must have returned.
    pub(super) unsafe fn copy(&self) -> T
    where
        T: Copy,
    {
        // SAFETY: the job has written the value, and nobody writes it again.
        self.value.with(|value| unsafe { value.cast::<T>().read() })
    }
}

impl<T> Drop for ResultCell<T> {
    fn drop(&mut self) {
        // SAFETY: no other thread has the cell any more.
        if self.is_owned.with(|is_owned| unsafe { *is_owned }) {
            // SAFETY: the job has returned, and the result has not been taken.
            drop(unsafe { self.take() });
        }
    }
}
