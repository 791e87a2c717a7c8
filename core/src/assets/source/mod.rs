//! Where bytes come from.

mod interest;
mod journal;
mod memory;
mod mounts;
mod read;
mod reader;
mod route;
mod subscription;

pub use interest::Interest;
pub(crate) use interest::InterestGuard;
pub use memory::MemorySource;
pub use mounts::{MountId, Mounts};
pub use read::Read;
pub(crate) use read::{Answer, Payload, ReadPolicy, Requester, Signal};
pub use reader::{ReadAt, Reader};
pub(crate) use route::{Mount, Route};
pub(crate) use subscription::Subscription;

use super::{ErrorKind, SourceError};
use alloc::vec::Vec;

/// A tree of files: memory, a folder, a pack or a server.
///
/// No method but [`open`](Self::open) and [`wait`](Self::wait) may block, because the ticking
/// thread and job workers call them. Paths are canonical and relative to the source's own root.
pub trait Source: Send + Sync + 'static {
    /// Starts a read, to be [finished](Read::finish) now or later, on any thread.
    fn read(&self, read: Read);

    /// Starts several reads, most urgent first. Override it to share a lock or a wake among them.
    fn read_all(&self, reads: Vec<Read>) {
        reads.into_iter().for_each(|read| self.read(read));
    }

    /// Opens a file for reading in pieces. It may block.
    ///
    /// # Errors
    ///
    /// By default, [`ErrorKind::Unsupported`].
    fn open(&self, path: &str) -> Result<Reader, SourceError> {
        let _ = path;
        Err(SourceError::new(ErrorKind::Unsupported, "this source cannot open a reader"))
    }

    /// Called at the start of every tick: the time to abort [cancelled](Read::is_cancelled) reads
    /// and to report files that have `changed`, which are then reloaded. Report each change
    /// once: it reaches every manager that shares the [`Mounts`].
    fn tick(&self, changed: &mut dyn FnMut(&str)) {
        let _ = changed;
    }

    /// Called again and again while a blocking load waits. Sleeps briefly, if the source can, and
    /// returns whether its reads can finish while this thread is blocked; in a browser they cannot.
    fn wait(&self) -> bool {
        true
    }
}
