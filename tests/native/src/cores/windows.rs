//! It knows only the first processor group, which is the only one with up to 64 cores.

#![allow(unsafe_code)]

use windows_sys::Win32::System::SystemInformation::GROUP_AFFINITY;
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThread, GetThreadGroupAffinity, SetProcessAffinityMask,
};

/// The cores that the calling thread may use.
pub(crate) fn allowed() -> Vec<usize> {
    let mut affinity = GROUP_AFFINITY::default();
    // SAFETY: it takes no arguments.
    let thread = unsafe { GetCurrentThread() };
    // SAFETY: it only fills in the structure.
    assert_ne!(unsafe { GetThreadGroupAffinity(thread, &mut affinity) }, 0);
    (0..usize::BITS as usize).filter(|core| affinity.Mask >> core & 1 == 1).collect()
}

/// Holds the whole process to `cores`, as `start /affinity` does.
pub(crate) fn narrow_to(cores: &[usize]) {
    let mask = cores.iter().map(|core| 1 << core).sum();
    // SAFETY: it takes no arguments.
    let process = unsafe { GetCurrentProcess() };
    // SAFETY: it takes only numbers.
    assert_ne!(unsafe { SetProcessAffinityMask(process, mask) }, 0);
}
