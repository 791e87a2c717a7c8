//! What is in memory: sources, loaders, counted handles and a budget.
//!
//! ```
//! # use framemill_core::{assets::*, jobs::*};
//! # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
//! let mut assets = Assets::new(&pool, MemorySource::new().with("hello.txt", "Hello"));
//! let hello = assets.load::<String>("hello.txt");
//! assert_eq!(assets.wait(&hello, &mut ())?, "Hello");
//! # Ok::<(), AssetError>(())
//! ```
//!
//! A load is read by a [`Source`], decoded by a [`Loader`] in a background job, waits for its
//! dependencies, and is published by [`Assets::tick`], after its [`Finisher`] if it has one.

pub mod sim;

mod builder;
mod bytes;
mod editing;
mod error;
mod event;
mod explain;
mod frame;
mod group;
mod identity;
mod limits;
mod machine;
mod manager;
#[cfg(all(test, not(loom)))]
mod model_test;
mod runtime;
mod server;
mod shared;
mod size;
mod source;
mod text;
mod values;

pub use builder::AssetsBuilder;
pub use bytes::Bytes;
pub use error::{AssetError, BoxError, ErrorKind, SourceError};
pub use event::{AssetType, Event, Stats};
pub use explain::Explanation;
pub use frame::finisher::{FinishContext, Finisher, Host};
pub use group::Group;
pub use identity::handle::{AssetId, Handle, State, UntypedId};
pub use identity::path::{AssetPath, PathError, fold_name};
pub use identity::request::{AsRequest, AssetList, Request};
pub(crate) use identity::{rank, request};
pub use limits::Limits;
pub use manager::Assets;
pub use runtime::context::{LoadContext, Part};
pub use runtime::generator::Generator;
pub use runtime::loader::Loader;
pub use server::AssetServer;
pub use shared::SharedAssets;
pub use size::{Memory, Size};
pub use source::{FileInfo, Relay};
pub use source::{Interest, MemorySource, MountId, Mounts, Read, ReadAt, Reader, Source};
pub use source::{Save, SaveSink};
pub use text::{TextError, decode_text};
pub use values::Pinned;
