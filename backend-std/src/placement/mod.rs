//! Which core a worker runs on when it is woken.

#[cfg_attr(all(target_os = "linux", not(miri)), path = "linux.rs")]
#[cfg_attr(not(all(target_os = "linux", not(miri))), path = "other.rs")]
mod system;

pub(crate) use system::{Cores, Steering, register_worker};

/// For a thread of ours that is no worker. It has inherited the cores of the thread that started
/// it, which may be pinned to one.
pub(crate) fn unpin_this_thread() {
    if let Some(cores) = Cores::of_this_process() {
        cores.give_to_this_thread();
    }
}
