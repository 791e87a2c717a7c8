//! The one door to atomics and shared cells, so that loom can stand in for them and chips without
//! compare-and-swap can emulate them. Some chips have no 64-bit atomics, so none is offered.

pub(crate) use core::sync::atomic::Ordering;
pub(crate) use crossbeam_utils::CachePadded;
pub(crate) use portable_atomic_util::Arc;

#[cfg(loom)]
pub(crate) use loom::{
    cell::UnsafeCell,
    hint::spin_loop,
    sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize, fence},
};
#[cfg(not(loom))]
pub(crate) use {
    core::hint::spin_loop,
    portable_atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize, fence},
};

/// A `SeqCst` write and a later `SeqCst` read need no fence between them. Loom weakens both to
/// acquire and release, so this stands before such a read and gives loom the fence. That orders more
/// than the real code does, so loom cannot tell if another, weaker access leans on it.
#[inline(always)]
pub(crate) fn after_seq_cst_write() {
    #[cfg(loom)]
    fence(Ordering::SeqCst);
}

/// `core::cell::UnsafeCell` with loom's interface, which brackets each access.
#[cfg(not(loom))]
#[derive(Debug, Default)]
#[repr(transparent)]
pub(crate) struct UnsafeCell<T>(core::cell::UnsafeCell<T>);

#[cfg(not(loom))]
impl<T> UnsafeCell<T> {
    #[inline]
    pub(crate) const fn new(value: T) -> Self {
        Self(core::cell::UnsafeCell::new(value))
    }

    #[inline]
    pub(crate) fn with<R>(&self, access: impl FnOnce(*const T) -> R) -> R {
        access(self.0.get())
    }

    #[inline]
    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }

    #[inline]
    pub(crate) fn into_inner(self) -> T {
        self.0.into_inner()
    }
}
