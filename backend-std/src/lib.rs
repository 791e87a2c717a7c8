//! The native backend of framemill: threads, time and files. Games use it through `framemill`.

mod builder;
mod pinning;
mod platform;

pub use builder::{PoolBuilder, StartError, pool};
pub use pinning::Pinning;
