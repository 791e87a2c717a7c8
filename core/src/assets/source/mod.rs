//! Where bytes come from.

mod interest;
mod journal;
mod listing;
mod memory;
mod mounts;
mod read;
mod reader;
mod relay;
mod route;
mod save;
mod subscription;

pub use interest::Interest;
pub(crate) use interest::InterestGuard;
pub use memory::MemorySource;
pub use mounts::{MountId, Mounts};
pub use read::Read;
pub(crate) use read::{Answer, Payload, ReadPolicy, Requester, Signal, Spelling};
pub use reader::{ReadAt, Reader};
pub use relay::{FileInfo, Relay};
pub(crate) use route::{Mount, Route};
pub use save::{Save, SaveSink};
pub(crate) use subscription::Subscription;

use super::{ErrorKind, SourceError};
use alloc::vec::Vec;

/// A tree of files: memory, a folder, a pack or a server.
///
/// No method but [`open`](Self::open), [`list`](Self::list) and [`wait`](Self::wait) may block,
/// because the ticking thread and job workers call them. Paths are canonical and relative to the
/// source's own root.
///
/// ```
/// # use framemill_core::{assets::*, jobs::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// /// Each file contains its own name.
/// struct Echo;
///
/// impl Source for Echo {
///     fn read(&self, read: Read) {
///         let file = Bytes::from(read.path().to_owned());
///         let span = read.span(file.len() as u64); // The read may be of a range.
///         read.finish(span.map(|span| file.slice(span.start as usize..span.end as usize)));
///     }
/// }
///
/// let mut assets = Assets::new(&pool, Echo);
/// let hello = assets.load::<String>("hello");
/// assert_eq!(assets.wait(&hello, &mut ())?, "hello");
/// # Ok::<(), BoxError>(())
/// ```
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

    /// Passes to `found` the path, from the source's root, of every file in `folder` and below it,
    /// in any order. The empty folder is the root. Other files are ignored, so a source may simply
    /// give all that it has. It may block.
    ///
    /// # Errors
    ///
    /// By default, [`ErrorKind::Unsupported`]. [`ErrorKind::NotFound`] means that there are no files.
    fn list(&self, folder: &str, found: &mut dyn FnMut(&str)) -> Result<(), SourceError> {
        let _ = (folder, found);
        Err(SourceError::new(ErrorKind::Unsupported, "this source cannot list its files"))
    }

    /// Called at the start of every tick: the time to abort [cancelled](Read::is_cancelled) reads
    /// and to report files that have `changed`, which are then reloaded. Report each change
    /// once: it reaches every manager that shares the [`Mounts`].
    fn tick(&self, changed: &mut dyn FnMut(&str)) {
        let _ = changed;
    }

    /// Called again and again while a blocking load waits. Sleeps briefly, if the source can, and
    /// returns whether its reads and saves can finish while this thread is blocked; in a browser
    /// they cannot.
    fn wait(&self) -> bool {
        true
    }
}
