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

/// One side of a fence whose other side, `Platform::fence_all_threads`, bears the whole cost. That
/// call puts a full fence into this thread at some point; loom, which cannot, has it here instead.
#[inline(always)]
pub(crate) fn light_fence() {
    #[cfg(not(loom))]
    core::sync::atomic::compiler_fence(Ordering::SeqCst);
    #[cfg(loom)]
    if loom_only::CAN_FENCE_ALL_THREADS.get() {
        fence(Ordering::SeqCst);
    }
}

#[cfg(loom)]
pub(crate) mod loom_only {
    extern crate std;

    std::thread_local! {
        /// For the model that this test runs: loom keeps all of its threads on the test's own.
        pub(crate) static CAN_FENCE_ALL_THREADS: core::cell::Cell<bool> =
            const { core::cell::Cell::new(true) };
    }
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
