//! What runs when, and what is in memory, in a game engine.
//!
//! | Module | What it is for |
//! |---|---|
//! | [`jobs`] | parallel loops, sorts, jobs and background work, on a [`Pool`] |
//! | [`graph`] | a frame's steps and their order, checked once |
//! | [`tasks`] | objects that update in order, made parallel afterwards |
//! | [`assets`] | loading, counted handles and a memory budget |
//! | [`streaming`] | regions and levels of detail around observers |
//! | [`trace`] | a record of all that, for Perfetto |
//! | [`platform`] | what a backend of your own supplies |
//!
//! The README has a quick start, and `docs/` the manual, which begins with a tutorial.

#![no_std]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(any(feature = "image", feature = "pack", feature = "serde", feature = "texture"))]
extern crate alloc;
#[cfg(any(feature = "image", all(feature = "backend", feature = "pack")))]
extern crate std;

pub mod assets;
#[cfg(feature = "serde")]
pub mod data;
#[cfg(feature = "gltf")]
pub mod gltf;
#[cfg(feature = "image")]
pub mod image;
#[cfg(feature = "texture")]
pub mod texture;

#[cfg(any(feature = "gltf", feature = "texture"))]
mod pace;
#[cfg(feature = "pack")]
mod pack;
#[cfg(any(feature = "gltf", feature = "serde"))]
mod parse;
#[cfg(any(feature = "image", feature = "serde", feature = "texture"))]
mod reservation;

pub use framemill_core::jobs::Pool;
pub use framemill_core::{graph, jobs, platform, streaming, tasks, trace};
#[cfg(all(feature = "backend", not(all(target_family = "wasm", target_os = "unknown"))))]
pub use framemill_std::{Frame, Frames, Pinning, PoolBuilder, StartError, pool, run};
#[cfg(all(feature = "backend", target_family = "wasm", target_os = "unknown"))]
pub use framemill_wasm::{Frame, Frames, Pinning, PoolBuilder, StartError, pool, run};

/// What only a browser has: its event loop and its console.
#[cfg(all(feature = "backend", target_family = "wasm", target_os = "unknown"))]
pub mod web {
    pub use framemill_wasm::{Frame, Frames, log_to_console, on_page, spawn};
}

/// The manual's code blocks, as tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../docs/coming-from.md")]
    mod coming_from {}
    #[doc = include_str!("../docs/backends.md")]
    mod backends {}
    #[doc = include_str!("../docs/jobs.md")]
    mod jobs {}
    #[doc = include_str!("../docs/threads.md")]
    mod threads {}
    #[doc = include_str!("../docs/algorithms.md")]
    mod algorithms {}
    #[doc = include_str!("../docs/handles.md")]
    mod handles {}
    #[doc = include_str!("../docs/background.md")]
    mod background {}
    #[doc = include_str!("../docs/graph.md")]
    mod graph {}
    #[doc = include_str!("../docs/tasks.md")]
    mod tasks {}
    #[doc = include_str!("../docs/tracing.md")]
    mod tracing {}
    #[cfg(feature = "backend")]
    #[doc = include_str!("../docs/assets.md")]
    mod assets {}
    #[cfg(feature = "backend")]
    #[doc = include_str!("../docs/budget.md")]
    mod budget {}
    #[cfg(feature = "backend")]
    #[doc = include_str!("../docs/custom-loaders.md")]
    mod custom_loaders {}
    #[cfg(feature = "backend")]
    #[doc = include_str!("../docs/asset-threads.md")]
    mod asset_threads {}
    #[cfg(feature = "backend")]
    #[doc = include_str!("../docs/generators.md")]
    mod generators {}
    #[cfg(feature = "backend")]
    #[doc = include_str!("../docs/editing.md")]
    mod editing {}
    #[cfg(feature = "backend")]
    #[doc = include_str!("../docs/hot-reload.md")]
    mod hot_reload {}
    #[cfg(feature = "backend")]
    #[doc = include_str!("../docs/sources.md")]
    mod sources {}
    #[cfg(feature = "backend")]
    #[doc = include_str!("../docs/streaming.md")]
    mod streaming {}
    #[cfg(feature = "backend")]
    #[doc = include_str!("../docs/trees.md")]
    mod trees {}
    #[cfg(all(feature = "gltf", feature = "serde"))]
    #[doc = include_str!("../docs/loaders.md")]
    mod loaders {}
    #[cfg(all(feature = "backend", feature = "texture"))]
    #[doc = include_str!("../docs/textures.md")]
    mod textures {}
    #[cfg(all(feature = "backend", feature = "gltf"))]
    #[doc = include_str!("../docs/gltf.md")]
    mod gltf {}
    #[cfg(feature = "pack")]
    #[doc = include_str!("../docs/packs.md")]
    mod packs {}
    #[cfg(feature = "backend")]
    #[doc = include_str!("../docs/web.md")]
    mod web {}
}
