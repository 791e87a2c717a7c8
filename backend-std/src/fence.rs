//! A fence on every thread of the process, from the systems that have one.

#![allow(unsafe_code)]

/// Returns whether it fenced. Kernels before 4.14 and some sandboxes refuse.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) fn fence_all_threads() -> bool {
    // From `linux/membarrier.h`. The libc crate lacks them for Android.
    const PRIVATE_EXPEDITED: libc::c_int = 1 << 3;
    const REGISTER_PRIVATE_EXPEDITED: libc::c_int = 1 << 4;

    // SAFETY: the call takes only numbers.
    let membarrier =
        |command: libc::c_int| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 };
    // A process must register once. That can take milliseconds, and happens as a pool is built.
    membarrier(PRIVATE_EXPEDITED)
        || membarrier(REGISTER_PRIVATE_EXPEDITED) && membarrier(PRIVATE_EXPEDITED)
}

/// Returns whether it fenced.
#[cfg(windows)]
pub(crate) fn fence_all_threads() -> bool {
    use std::sync::atomic::{Ordering::SeqCst, fence};

    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn FlushProcessWriteBuffers();
    }

    fence(SeqCst);
    FlushProcessWriteBuffers();
    fence(SeqCst);
    true
}

/// Returns whether it fenced.
#[cfg(not(any(target_os = "linux", target_os = "android", windows)))]
pub(crate) fn fence_all_threads() -> bool {
    false
}
