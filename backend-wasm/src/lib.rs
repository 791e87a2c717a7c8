//! The browser backend of framemill: one thread, fetch and the animation-frame loop. Games use it
//! through `framemill`. It is empty on targets other than wasm32.

#![cfg(target_family = "wasm")]

mod builder;
mod console;
mod fetch;
mod frames;
mod global;

pub use builder::{Pinning, PoolBuilder, StartError, pool};
pub use console::log_to_console;
pub use fetch::Folder;
pub use frames::{Frame, Frames, spawn};
