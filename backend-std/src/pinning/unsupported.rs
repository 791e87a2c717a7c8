//! Where nothing is pinned: without the `pin` feature, and on Apple's systems, whose affinity call is
//! only a hint about which threads share a cache. See unix.rs for the interface.

use super::choice::Core;

pub(super) fn allowed() -> Vec<Core> {
    Vec::new()
}

pub(super) fn current() -> Option<usize> {
    None
}

pub(super) fn pin_this_thread(_core: usize) -> bool {
    false
}
