//! What runs when, and what is in memory, in a game engine.

#![no_std]

pub use framemill_core::platform;
