//! The browser backend of framemill: Web Workers, fetch and the animation-frame loop. Games use it
//! through `framemill`. It is empty on other targets, WASI and Emscripten among them.

#![cfg(all(target_family = "wasm", target_os = "unknown"))]

mod builder;
mod console;
mod event_loop;
mod fetch;
mod frames;
mod global;
#[cfg(feature = "threads")]
mod threads;
mod ticker;

pub use builder::{Pinning, PoolBuilder, StartError, pool};
pub use console::log_to_console;
pub use event_loop::{on_page, run, spawn};
pub use fetch::Folder;
pub use frames::{Frame, Frames};
