//! Which core a worker runs on when it is woken.

#[cfg_attr(all(target_os = "linux", not(miri)), path = "linux.rs")]
#[cfg_attr(not(all(target_os = "linux", not(miri))), path = "other.rs")]
mod system;

pub(crate) use system::{Cores, Steering, register_worker};
