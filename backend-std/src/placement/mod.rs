//! Which core a worker runs on when it is woken.

#[cfg_attr(any(target_os = "linux", target_os = "android"), path = "linux.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "android")), path = "other.rs")]
mod system;

pub(crate) use system::{Cores, Steering, register_worker};
