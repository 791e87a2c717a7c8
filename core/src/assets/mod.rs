//! What is in memory: sources, loaders, counted handles and a budget.

mod bytes;
mod error;
mod limits;
mod path;
mod size;
mod source;
mod text;

pub use bytes::Bytes;
pub use error::{AssetError, BoxError, ErrorKind, SourceError};
pub use limits::Limits;
pub use path::{AssetPath, PathError, fold_name};
pub use size::{Memory, Size};
pub use source::{MemorySource, MountId, Mounts, Read, ReadAt, Reader, Source};
pub use text::{TextError, decode_text};
