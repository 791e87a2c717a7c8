//! The platform-free core of framemill: what runs when, and what is in memory.
//!
//! Games depend on the `framemill` crate, which re-exports this one beside a backend. Depend on
//! this crate directly to write a backend.

#![no_std]
#![cfg_attr(docsrs, feature(doc_cfg))]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

pub mod assets;
pub mod graph;
pub mod jobs;
pub mod platform;
pub mod streaming;
pub mod tasks;
pub mod trace;

mod sync;
