//! How many threads can run at once.
//!
//! Sound because the only pointers that Windows gets are to two numbers on the stack.

#![cfg_attr(windows, allow(unsafe_code))]

/// At least 1, or `None` if the system does not say.
pub(crate) fn core_count() -> Option<usize> {
    // On Windows the standard library counts the processors, whichever of them we may use.
    #[cfg(windows)]
    if let Some(mask) = narrowed_process_mask() {
        return Some(mask.count_ones() as usize);
    }
    std::thread::available_parallelism().ok().map(usize::from)
}

/// The processors of its group that this process is held to, as by `start /affinity`. It is `None`
/// if the process may use them all.
#[cfg(windows)]
pub(crate) fn narrowed_process_mask() -> Option<usize> {
    use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetProcessAffinityMask};

    let mut allowed = 0;
    let mut all = 0;
    // SAFETY: it takes no arguments.
    let process = unsafe { GetCurrentProcess() };
    // SAFETY: it writes one number through each pointer.
    let succeeded = unsafe { GetProcessAffinityMask(process, &raw mut allowed, &raw mut all) } != 0;
    // Both are zero once the process has threads in several groups.
    (succeeded && allowed != 0 && allowed != all).then_some(allowed)
}
