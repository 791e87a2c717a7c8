//! Reads that one source makes of another.

use crate::assets::{Bytes, SourceError};
use alloc::boxed::Box;
use spin::mutex::SpinMutex;

/// Stands in for the manager in a [relayed](super::Read::relayed) read, which a source makes of
/// another source, as a pack does of the folder or server that holds it.
///
/// The other source calls these methods on any thread, perhaps before its `read` has returned.
pub trait Relay: Send + Sync + 'static {
    /// As [`Read::reserve`](super::Read::reserve). No other limit applies to a relayed read.
    fn reserve(&mut self, total: u64) -> Result<(), SourceError>;

    /// As [`Read::progress`](super::Read::progress).
    fn progress(&self, received: u64);

    /// As [`Read::is_cancelled`](super::Read::is_cancelled).
    fn is_cancelled(&self) -> bool;

    /// Takes the outcome, and what the source has said of the file, even if it then failed.
    fn finish(self: Box<Self>, result: Result<Bytes, SourceError>, file: FileInfo);
}

/// What a source has said of a file while it answered a [relayed](super::Read::relayed) read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileInfo {
    pub(super) length: Option<u64>,
    pub(super) version: Option<u64>,
}

impl FileInfo {
    /// The length of the whole file, if the source passed it to [`span`](super::Read::span).
    pub fn length(&self) -> Option<u64> {
        self.length
    }

    /// A hash of what the source passed to [`found_version`](super::Read::found_version).
    pub fn version(&self) -> Option<u64> {
        self.version
    }
}

/// The part of a read that only a relayed one has.
pub(super) struct Relayed {
    pub(super) relay: Box<dyn Relay>,
    /// Behind a lock because `Read::span`, which learns the length, takes a shared reference.
    pub(super) file: SpinMutex<FileInfo>,
    pub(super) needs_length: bool,
}
