//! A value behind the platform's lock.
//!
//! Sound because the value is reached only inside [`RawLock::with`], whose implementor promises
//! mutual exclusion.

use crate::sync::UnsafeCell;
use alloc::boxed::Box;

/// A lock with no data.
///
/// # Safety
///
/// Sections must never overlap, not even on one thread, and each must see the writes of those
/// before it.
pub unsafe trait RawLock: Send + Sync {
    /// Calls `section` once with the lock held.
    fn with(&self, section: &mut dyn FnMut());
}

#[derive(Default)]
pub(crate) struct SpinLock(spin::mutex::SpinMutex<()>);

// SAFETY: the guard is held for the whole section.
unsafe impl RawLock for SpinLock {
    fn with(&self, section: &mut dyn FnMut()) {
        let _guard = self.0.lock();
        section();
    }
}

/// For short sections off the frame path. Never run user code under it, not even a destructor.
pub(crate) struct Lock<T> {
    raw: Box<dyn RawLock>,
    value: UnsafeCell<T>,
}

// SAFETY: one thread at a time reaches the value, as with any mutex.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub(crate) fn new(raw: Box<dyn RawLock>, value: T) -> Self {
        Self { raw, value: UnsafeCell::new(value) }
    }

    pub(crate) fn with<R>(&self, section: impl FnOnce(&mut T) -> R) -> R {
        let mut section = Some(section);
        let mut result = None;
        self.raw.with(&mut || {
            result = section.take().map(|section| {
                // SAFETY: the lock is held, so this is the only reference.
                self.value.with_mut(|value| section(unsafe { &mut *value }))
            });
        });
        result.expect("`RawLock::with` must call its section")
    }
}
