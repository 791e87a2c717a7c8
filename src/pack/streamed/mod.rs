//! A pack that is a file of another source, and is read from it by ranges.
//!
//! Reads wait in the `gate` while `opening` fetches the directory into `pieces`. After that, each
//! is a `transfer` of its own, which finds its bytes through the `layout`.

mod gate;
mod layout;
mod opening;
mod pieces;
mod transfer;

use super::{Pack, PackOptions, directory};
use alloc::{boxed::Box, format};
use core::fmt;
use framemill_core::assets::{AssetPath, ErrorKind, Mounts, PathError, Read, ReadAt, Reader};
use framemill_core::assets::{Source, SourceError};
use gate::Gate;
use layout::Layout;
use portable_atomic_util::Arc;

/// A pack that is a file of another source, such as a web server. Only its directory and the
/// entries that are asked for are fetched. Clones share the directory.
///
/// ```
/// use framemill::assets::{Assets, Folder, StreamedPack};
/// # let temporary = tempfile::tempdir()?;
/// # let root = temporary.path();
/// # framemill::assets::PackWriter::new().file("hello.txt", "Hello")?.write(root.join("game.pak"))?;
///
/// // `root` is a folder on a desktop, and a URL in a browser.
/// let pack = StreamedPack::new(Folder::new(root), "game.pak")?;
/// let pool = framemill::pool();
/// let mut assets = Assets::new(&pool, pack);
/// let hello = assets.load::<String>("hello.txt");
/// assert_eq!(assets.wait(&hello, &mut ())?, "Hello");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// If the source has no ranges, the whole pack is fetched once and kept in memory, with a warning.
#[derive(Clone)]
pub struct StreamedPack(Arc<Shared>);

struct Shared {
    source: Box<dyn Source>,
    path: AssetPath,
    options: PackOptions,
    gate: Gate,
}

/// What is kept of a pack once it is open.
#[derive(Clone)]
enum Contents {
    Directory(Arc<Layout>),
    Whole(Pack),
}

impl StreamedPack {
    /// The pack at `path` in `source`. Nothing is read yet: the first read fetches the directory,
    /// and others wait for that. If it fails, so do they, and the next read tries again.
    ///
    /// # Errors
    ///
    /// If `path` is not an [`AssetPath`].
    pub fn new(source: impl Source, path: &str) -> Result<Self, PathError> {
        PackOptions::new().streamed(source, path)
    }

    /// Fetches the directory, unless it has arrived, with no retry or time-out. Loads do not need
    /// this, but in a browser a listing does.
    ///
    /// ```
    /// # use framemill::assets::*;
    /// # fn main() -> std::process::ExitCode { framemill::run(async {
    /// # let temporary = tempfile::tempdir()?;
    /// # let root = temporary.path();
    /// # PackWriter::new().file("scripts/door.lua", "open()")?.write(root.join("level-2.pak"))?;
    /// # let mounts = Mounts::new();
    /// let pack = StreamedPack::new(Folder::new(root), "level-2.pak")?;
    /// pack.ready().await?;
    /// mounts.mount("level-2", pack)?;
    /// assert_eq!(mounts.list("level-2/scripts")?[0].as_str(), "level-2/scripts/door.lua");
    /// # Ok::<(), BoxError>(()) }) }
    /// ```
    ///
    /// # Errors
    ///
    /// If the pack cannot be read, or as [`Pack::new`].
    pub async fn ready(&self) -> Result<(), SourceError> {
        let mounts = Mounts::new();
        mounts.mount("", self.clone()).expect("the root is a valid prefix");
        // Any read waits for the directory, whether or not there is such an entry.
        match mounts.read_range(&self.0.path, 0..0).await {
            Err(error) if self.0.gate.contents().is_none() => {
                Err(error.downcast_ref::<SourceError>().expect("only the source can fail").clone())
            }
            _ => Ok(()),
        }
    }
}

impl PackOptions {
    /// As [`StreamedPack::new`].
    ///
    /// # Errors
    ///
    /// If `path` is not an [`AssetPath`].
    pub fn streamed(self, source: impl Source, path: &str) -> Result<StreamedPack, PathError> {
        Ok(StreamedPack(Arc::new(Shared {
            source: Box::new(source),
            path: AssetPath::new(path)?,
            options: self,
            gate: Gate::new(),
        })))
    }
}

impl Shared {
    fn serve(this: &Arc<Self>, contents: Contents, read: Read) {
        match contents {
            Contents::Directory(layout) => transfer::start(this.clone(), layout, read),
            Contents::Whole(pack) => pack.read(read),
        }
    }

    /// Names the pack in an error about the pack's own file.
    fn blame(&self, error: SourceError) -> SourceError {
        // Otherwise a missing pack would pass for a missing entry, and a lower mount would hide it.
        let error = match error.kind() {
            ErrorKind::NotFound => SourceError::new(ErrorKind::Io, format!("{error}")),
            _ => error,
        };
        error.context(format_args!("in the pack {}", self.path))
    }

    fn reader(&self) -> Result<Reader, SourceError> {
        self.source.open(&self.path).map_err(|error| self.blame(error))
    }
}

impl Source for StreamedPack {
    fn read(&self, read: Read) {
        // First, so that a retry does not wait for the very transfer that timed it out.
        self.0.gate.drop_cancelled();
        match self.0.gate.enter(read) {
            Some((contents, read)) => Shared::serve(&self.0, contents, read),
            None => opening::start_if_needed(&self.0),
        }
    }

    fn open(&self, path: &str) -> Result<Reader, SourceError> {
        match self.0.gate.contents() {
            Some(Contents::Whole(pack)) => pack.open(path),
            Some(Contents::Directory(layout)) => {
                let (_, entry) = layout.index.find(path)?;
                let archive = self.0.reader()?;
                if archive.size() != layout.length || !layout::is_in_place(entry, &archive)? {
                    return Err(self.0.blame(replaced()));
                }
                entry.open(&archive)
            }
            None => {
                let archive = self.0.reader()?;
                let index = directory::read(&archive, self.0.options);
                index.map_err(|error| self.0.blame(error))?.find(path)?.1.open(&archive)
            }
        }
    }

    fn list(&self, _folder: &str, found: &mut dyn FnMut(&str)) -> Result<(), SourceError> {
        match self.0.gate.contents() {
            Some(Contents::Whole(pack)) => pack.paths().for_each(found),
            Some(Contents::Directory(layout)) => layout.index.paths().for_each(found),
            None => {
                let archive = self.0.reader().map_err(|error| match error.kind() {
                    ErrorKind::Unsupported => self.0.blame(SourceError::new(
                        ErrorKind::NotReady,
                        "its directory has not arrived; await `StreamedPack::ready` first",
                    )),
                    _ => error,
                })?;
                let index = directory::read(&archive, self.0.options);
                index.map_err(|error| self.0.blame(error))?.paths().for_each(found);
            }
        }
        Ok(())
    }

    fn tick(&self, _changed: &mut dyn FnMut(&str)) {
        // The source's names are not the pack's, and packs are not reloaded.
        self.0.source.tick(&mut |_| {});
        self.0.gate.drop_cancelled();
        opening::start_if_needed(&self.0);
    }

    fn wait(&self) -> bool {
        self.0.source.wait()
    }
}

impl fmt::Debug for StreamedPack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StreamedPack").field(&self.0.path).finish()
    }
}

fn replaced() -> SourceError {
    let message = "the pack was replaced after its directory was read; mount it anew";
    SourceError::new(ErrorKind::Io, message)
}

/// Two answers that belong together were of two versions. Another try may get both from one.
fn changing() -> SourceError {
    SourceError::new(ErrorKind::Transient, "the pack was replaced while it was being read")
}

/// Whether two answers disagree on something that both of them state.
fn differ(first: Option<u64>, second: Option<u64>) -> bool {
    first.zip(second).is_some_and(|(first, second)| first != second)
}
