//! What is in memory: sources, loaders, counted handles and a budget.
//!
//! ```
//! use framemill::assets::{Assets, Folder};
//! # let temporary = tempfile::tempdir()?;
//! # let root = temporary.path();
//! # std::fs::write(root.join("hello.txt"), "Hello")?;
//!
//! let pool = framemill::pool();
//! let mut assets = Assets::new(&pool, Folder::new(root));
//! let hello = assets.load::<String>("hello.txt");
//! assert_eq!(assets.wait(&hello, &mut ())?, "Hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A load is read by a [`Source`], decoded by a [`Loader`] in a background job, waits for its
//! dependencies, and is published by [`Assets::tick`], after its [`Finisher`] if it has one.

pub use framemill_core::assets::*;
#[cfg(all(feature = "backend", not(all(target_family = "wasm", target_os = "unknown"))))]
pub use framemill_std::{BlockingSink, BlockingSource, Folder, IoThreads};
#[cfg(all(feature = "backend", target_family = "wasm", target_os = "unknown"))]
pub use framemill_wasm::Folder;

#[cfg(all(
    feature = "pack",
    feature = "backend",
    not(all(target_family = "wasm", target_os = "unknown"))
))]
pub use crate::pack::native::PackWriter;
#[cfg(feature = "pack")]
pub use crate::pack::{Pack, PackEntry, PackOptions, StreamedPack};
