//! The native backend of framemill: threads, time and files. Games use it through `framemill`.

#![cfg_attr(docsrs, feature(doc_cfg))]

mod builder;
mod core_count;
mod fence;
mod folder;
mod frames;
mod io_threads;
mod pinning;
mod placement;
mod platform;

pub use builder::{PoolBuilder, StartError, pool};
pub use folder::Folder;
pub use frames::{Frame, Frames, run};
pub use io_threads::{BlockingSink, BlockingSource, IoThreads};
pub use pinning::Pinning;
