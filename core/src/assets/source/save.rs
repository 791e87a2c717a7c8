//! Where edited assets go.

use super::Source;
use crate::assets::{AssetPath, Bytes, ErrorKind, SourceError};
use alloc::boxed::Box;
use core::fmt;

/// A [`Source`] that also takes files. See [`Mounts::mount_sink`](super::Mounts::mount_sink).
///
/// ```
/// # use framemill_core::{assets::*, jobs::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// # impl Source for SmallCard { fn read(&self, read: Read) { self.0.read(read) } }
/// struct SmallCard(MemorySource); // Its `Source` reads from the same files.
///
/// impl SaveSink for SmallCard {
///     fn save(&self, save: Save) {
///         if save.bytes().len() > 8192 {
///             return save.finish(Err(SourceError::new(ErrorKind::Io, "the card is full")));
///         }
///         self.0.insert(save.path(), save.bytes().clone());
///         save.finish(Ok(()));
///     }
/// }
///
/// let files = MemorySource::new();
/// let mut assets = Assets::builder(&pool)
///     .mount_sink("", SmallCard(files.clone()))
///     .saver(|lives: &u8, _path| Ok(vec![*lives]))
///     .build();
/// let lives = assets.insert("lives", 3_u8, Size::ram(1));
/// assets.edit(&lives, |lives, _size| *lives -= 1)?;
/// assets.flush(&mut ())?;
/// assert_eq!(files.remove("lives").unwrap()[..], [2]);
/// # Ok::<(), BoxError>(())
/// ```
pub trait SaveSink: Source {
    /// Starts a save, to be [finished](Save::finish) now or later, on any thread. It must not block.
    ///
    /// Once it has succeeded, reads must find the new file. If it fails they must find the old one,
    /// and never a mixture. One asset has one save at a time.
    fn save(&self, save: Save);
}

type Report = Box<dyn FnOnce(Result<(), SourceError>) + Send + Sync>;

/// A whole file, which a [`SaveSink`] must store in place of any that it has. Dropping it fails it.
pub struct Save {
    path: AssetPath,
    /// Where the mount's prefix ends in `path`.
    offset: usize,
    bytes: Bytes,
    /// `None` once it has been called.
    report: Option<Report>,
}

impl Save {
    pub(crate) fn new(path: AssetPath, offset: usize, bytes: Bytes, report: Report) -> Self {
        Self { path, offset, bytes, report: Some(report) }
    }

    /// The file's canonical path, relative to the sink's root.
    pub fn path(&self) -> &str {
        &self.path[self.offset..]
    }

    /// Its contents, which are charged to the budget until the save has ended.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// Ends the save. After any error the manager keeps the asset, and tries again later.
    pub fn finish(mut self, result: Result<(), SourceError>) {
        self.end(result);
    }

    fn end(&mut self, result: Result<(), SourceError>) {
        self.bytes = Bytes::default();
        if let Some(report) = self.report.take() {
            report(result);
        }
    }
}

impl Drop for Save {
    fn drop(&mut self) {
        self.end(Err(SourceError::new(ErrorKind::Io, "the sink dropped the save")));
    }
}

impl fmt::Debug for Save {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Save");
        debug.field("path", &self.path()).field("len", &self.bytes.len()).finish_non_exhaustive()
    }
}
