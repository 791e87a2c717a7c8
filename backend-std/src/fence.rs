//! A fence on every thread of the process, from the systems that have one. Android is left out, as its
//! older releases kill a process that asks.
//!
//! Sound because the calls take no pointers.

#![allow(unsafe_code)]

/// Returns whether it fenced. Kernels before 4.14 and some sandboxes refuse.
#[cfg(all(target_os = "linux", not(miri)))]
pub(crate) fn fence_all_threads() -> bool {
    use libc::{
        MEMBARRIER_CMD_PRIVATE_EXPEDITED as FENCE,
        MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED as REGISTER,
    };

    // SAFETY: the call takes only numbers.
    let membarrier =
        |command: libc::c_int| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 };
    // A process must register once. That can take milliseconds, and happens as a pool is built.
    membarrier(FENCE) || membarrier(REGISTER) && membarrier(FENCE)
}

/// Returns whether it fenced.
#[cfg(all(windows, not(miri)))]
pub(crate) fn fence_all_threads() -> bool {
    use std::sync::atomic::{Ordering::SeqCst, fence};
    use windows_sys::Win32::System::Threading::FlushProcessWriteBuffers;

    fence(SeqCst);
    // SAFETY: it takes no arguments.
    unsafe { FlushProcessWriteBuffers() };
    fence(SeqCst);
    true
}

/// Returns whether it fenced.
#[cfg(not(any(all(target_os = "linux", not(miri)), all(windows, not(miri)))))]
pub(crate) fn fence_all_threads() -> bool {
    false
}
